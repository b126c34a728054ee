"""Parse a dictd dictionary in FOLDOC's markup: {link}, <category>, and numbered senses."""

import gzip
import re
import string
from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from pathlib import Path

_BASE64_DIGITS = f"{string.ascii_uppercase}{string.ascii_lowercase}{string.digits}+/"
_PARAGRAPH_NUMBER = re.compile(r"(?:^|\n\s*\n)\s*(\d{1,2})\. (?=(<)?)")
_CATEGORIES = re.compile(r"<([^<>@:]+)> ?")
_SHARED_CATEGORIES = re.compile(rf"(?:\s*{_CATEGORIES.pattern}\s*(?=1\. ))?")  # before sense 1
_LINK = re.compile(r"\{([^{}]+)\}")
_DATE = re.compile(r"\(\d{4}-\d\d-\d\d\)")


@dataclass(frozen=True)
class Sense:
    text: str  # without markup
    links: list[str]  # the link texts, not resolved to headwords
    categories: list[str]


@dataclass(frozen=True)
class Entry:
    headword: str
    senses: list[Sense]
    alias: str | None  # the target term, if the body is a single link


def read_dictd(index_path: Path, data_path: Path) -> Iterator[Entry]:
    """Yield the entries in file order. The index has each entry's byte offset and length."""
    content, spans = gzip.decompress(data_path.read_bytes()), set()
    for line in index_path.read_text(encoding="utf-8").splitlines():
        key, *numbers = line.split("\t")
        if not key.startswith(("00-database", "00database")):
            spans.add(tuple(map(_parse_base64_integer, numbers)))
    return (
        parse_entry(content[offset : offset + length].decode()) for offset, length in sorted(spans)
    )


def _parse_base64_integer(digits: str) -> int:
    return reduce(lambda value, digit: 64 * value + _BASE64_DIGITS.index(digit), digits, 0)


def parse_entry(text: str) -> Entry:
    """Parse a headword line, optional unindented alternative spellings, and an indented body."""
    headword, body = text.partition("\n")[0], re.split(r"\n(?=\s)", text, maxsplit=1)[-1]
    alias_match = re.fullmatch(r"\{([^{}]+)\}\.?", " ".join(body.split()))
    _, shared_categories, body = _SHARED_CATEGORIES.split(body, maxsplit=1)
    sense_texts = (" ".join(sense_text.split()) for sense_text in _split_senses(body))
    senses = [
        _parse_sense(sense_text, shared_categories or "")
        for sense_text in filter(None, sense_texts)
    ]
    return Entry(headword.strip(), senses, alias_match[1] if alias_match else None)


def _split_senses(body: str) -> Iterator[str]:
    """Split `body` at each numbered paragraph that has a category or the next sense number.

    Other numbered paragraphs are list items inside a sense, such as those after a second "1.".
    """
    start, sense_number, item_number = 0, 0, 0
    for match in _PARAGRAPH_NUMBER.finditer(body):
        number, has_category = int(match[1]), bool(match[2])
        is_list_item = number == item_number + 1 if sense_number else match.start() > 0
        if has_category or (number == sense_number + 1 and not is_list_item):
            yield body[start : match.start()]
            start, sense_number, item_number = match.end(), number, 0
        else:
            item_number = number
    yield body[start:]


def _parse_sense(body: str, default_categories: str) -> Sense:
    """Parse one sense. `default_categories` applies if `body` starts with no category list."""
    match = _CATEGORIES.match(body)
    text = _DATE.sub("", _LINK.sub(r"\1", body[match.end() if match else 0 :]))
    category_list = match[1] if match else default_categories
    categories = [name.strip() for name in category_list.split(",") if name.strip()]
    return Sense(" ".join(text.split()), [*map(str.strip, _LINK.findall(body))], categories)
