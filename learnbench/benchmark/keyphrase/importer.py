"""Read a user's keyphrase corpus from JSON Lines, or from one JSON array of objects."""

import json
import logging
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from learnbench.benchmark.errors import DataError
from learnbench.benchmark.filesystem import read_text
from learnbench.benchmark.keyphrase.corpus import Corpus, Entry

logger = logging.getLogger("learnbench")

MAX_BYTES = 200_000_000
MAX_DOCUMENTS = 100_000
_MAX_ABSENT_GOLD_FRACTION = 0.75  # a higher fraction logs a warning
_FIELD_ALIASES = {
    "text": ("text", "abstract", "document", "body", "content"),
    "keyphrases": ("keyphrases", "keywords", "keyword", "phrases", "gold"),
}
_EXAMPLE = '{"text": "...", "keyphrases": ["hash table", "collision"]}'
_FORMAT_REMEDY = f"Write one JSON object per line, or one array of objects, such as {_EXAMPLE}."


def read_corpus(path: Path, encoding: str = "utf-8-sig") -> Corpus:
    """Parse and validate `path`. A `DataError` names the line of the first invalid document."""
    entries, line_numbers = list[Entry](), dict[str, int]()  # line numbers by entry id
    values = _parse_values(path, read_text(path, encoding, MAX_BYTES))
    for document_number, (line_number, value) in enumerate(values, start=1):
        if document_number > MAX_DOCUMENTS:
            raise DataError(
                f"{path}: the file has over {MAX_DOCUMENTS:,} documents. Import a sample."
            )
        try:
            entry = _parse_entry(value, default_id=document_number)
            if entry.id in line_numbers:
                raise ValueError(
                    f"id {entry.id!r} is already used on line {line_numbers[entry.id]}. Make the "
                    "ids unique"
                )
        except ValueError as error:
            raise DataError(f"{path}:{line_number}: document {document_number}: {error}.") from None
        entries.append(entry)
        line_numbers[entry.id] = line_number
    if not entries:
        raise DataError(f"{path}: the file has no documents. {_FORMAT_REMEDY}")
    _warn_if_gold_absent(path, entries, line_numbers)
    return Corpus(entries)


def _parse_values(path: Path, text: str) -> Iterator[tuple[int, Any]]:
    """Yield (line number, JSON value) for each array item, or for each non-blank line."""
    text = re.sub("\r\n?", "\n", text)
    if text.lstrip().startswith("["):
        items = _parse_json(path, text, first_line_number=1)
        yield from zip(_find_item_line_numbers(text, len(items)), items, strict=True)
        return
    # str.splitlines would also split at characters that are valid in a JSON string.
    for line_number, line in enumerate(text.split("\n"), start=1):
        if line.strip():
            yield line_number, _parse_json(path, line, line_number)


def _parse_json(path: Path, text: str, first_line_number: int) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        line_number = first_line_number + error.lineno - 1
        cause = f"{error.msg}: column {error.colno}"
    except (ValueError, RecursionError) as error:  # an integer or nesting above Python's limits
        line_number, cause = first_line_number, str(error)
    raise DataError(f"{path}:{line_number}: invalid JSON ({cause}). {_FORMAT_REMEDY}")


def _find_item_line_numbers(array_text: str, item_count: int) -> Iterator[int]:
    """Yield the first line of each item of a valid JSON array, for error messages."""
    decoder, separator = json.JSONDecoder(), re.compile(r"\s*[\[,]\s*")
    line_number, start, end = 1, 0, 0
    for _ in range(item_count):
        match = separator.match(array_text, end)
        assert match is not None
        line_number += array_text.count("\n", start, match.end())
        start, end = match.end(), decoder.raw_decode(array_text, match.end())[1]
        yield line_number


def _parse_entry(value: Any, default_id: int) -> Entry:
    """Convert one JSON value to an entry, or raise `ValueError` with the cause and the remedy."""
    if not isinstance(value, dict):
        raise ValueError(f"{value!r:.40} is not a JSON object. Use the form {_EXAMPLE}")
    fields = {key.strip().lower(): field_value for key, field_value in value.items()}
    text, keyphrases = _get_field(fields, "text"), _get_field(fields, "keyphrases")
    if not isinstance(text, str) or not text.strip():
        raise ValueError("the text is empty or not a string. Add the text, or remove the document")
    gold = _parse_keyphrases(keyphrases)
    title = fields.get("title")
    if isinstance(title, str) and not text.lstrip().startswith(title.strip()):
        text = f"{title}\n\n{text}"
    entry_id = str(default_id if fields.get("id") is None else fields["id"])
    if not entry_id.isprintable():
        raise ValueError(f"id {entry_id!r} has a non-printable character. Remove the character")
    return Entry(entry_id, text.strip(), gold)


def _get_field(fields: Mapping[str, Any], field_name: str) -> Any:
    """Return the value of `field_name`, or else of its only alias in `fields`."""
    keys = [key for key in _FIELD_ALIASES[field_name] if key in fields]
    if not keys:
        raise ValueError(f"no key {field_name!r} among {[*fields][:8]}. Use the form {_EXAMPLE}")
    if len(keys) > 1 and field_name not in keys:
        raise ValueError(f"the keys {keys} are ambiguous. Rename the correct key to {field_name!r}")
    return fields[keys[0]]


def _parse_keyphrases(value: Any) -> list[str]:
    if isinstance(value, str):
        if "," in value and not re.search("[;|]", value):
            raise ValueError(
                f"a comma in {value!r:.40} may be a separator or part of a keyphrase. Write the "
                "keyphrases as a JSON list"
            )
        value = re.split("[;|\n]", value)
    if not isinstance(value, list) or not all(isinstance(phrase, str) for phrase in value):
        raise ValueError(f"the keyphrases are not a list of strings. Use the form {_EXAMPLE}")
    phrases = [" ".join(phrase.split()) for phrase in value if phrase.strip()]
    if not phrases:
        raise ValueError("no keyphrases to score against. Add keyphrases, or remove the document")
    return phrases


def _warn_if_gold_absent(
    path: Path, entries: Sequence[Entry], line_numbers: Mapping[str, int]
) -> None:
    absent_phrases = []  # (line number, phrase)
    for entry in entries:
        text = " ".join(entry.text.lower().split())
        absent_phrases += [
            (line_numbers[entry.id], phrase) for phrase in entry.gold if phrase.lower() not in text
        ]
    gold_count = sum(len(entry.gold) for entry in entries)
    if len(absent_phrases) > _MAX_ABSENT_GOLD_FRACTION * gold_count:
        logger.warning(
            "%s: %d of %d keyphrases do not occur in their text, and so cannot be extracted. "
            "The first is on line %d: %.60r. Check that each keyphrase is a separate string.",
            *(path, len(absent_phrases), gold_count, *absent_phrases[0]),
        )
