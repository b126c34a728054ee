"""Normalize Unicode, remove markup, and split a text into paragraphs."""

import re
import unicodedata
from collections.abc import Iterator
from itertools import pairwise

_MAX_WORD_CHARACTERS = 100  # spaCy's run time is quadratic in the length of a word
_CODE_BLOCK = re.compile(r"(?ms)^```.*?^```")
_URL = re.compile(r"(?<=\])\([^()\s]{1,500}\)|\b(?:https?://|www\.)\S+")
# Bullets, including Word's private-use characters, and table cell borders.
_INLINE_SEPARATOR = re.compile(r"[\u2022\u2023\u25a0-\u25ff\ue000-\uf8ff]|(?<=\S) \| ")
_LIST_MARKER = re.compile(r"^(?:[-*+#>]+ ?|\d{1,3}[.)] ?(?=[^\W\d]))")
_HYPHENATED_WORD = re.compile(r"\b([^\W\d]{2,40})-(\n?)([^\W\dA-Z]{2,40})\b")


def normalize_unicode(text: str) -> str:
    """Apply NFC, expand ligatures, use ASCII apostrophes, and remove invisible characters."""
    text = re.sub("[\ufb00-\ufb06]", lambda match: unicodedata.normalize("NFKC", match[0]), text)
    text = re.sub("[\xad\u200b\ufeff\ud800-\udfff]", "", text.replace("\u2019", "'"))
    return unicodedata.normalize("NFC", text)


def split_paragraphs(text: str) -> Iterator[str]:
    """Yield the paragraphs of `text`, without code blocks, URLs and list markers.

    A single line break ends a paragraph only if the line is too short to have been wrapped.
    """
    text = _CODE_BLOCK.sub("\n", "\n".join(normalize_unicode(text).splitlines()))
    text = re.sub(r"[\x00-\x08\x0e-\x1f\x7f`]", " ", _URL.sub(" ", _dehyphenate_text(text)))
    lines = []
    for line in text.split("\n"):
        # In a Markdown table row, every "|" is a cell border, even without adjacent spaces.
        parts = line.split("|") if line.startswith("|") else _INLINE_SEPARATOR.split(line)
        for part_index, part in enumerate(parts):
            content = " ".join(word for word in part.split() if len(word) <= _MAX_WORD_CHARACTERS)
            unmarked_content = _LIST_MARKER.sub("", content)
            if part_index > 0 or unmarked_content != content:
                lines.append("")  # a list item or a table cell starts a paragraph
            lines.append(unmarked_content)
    paragraph_lines: list[str] = []
    for line, next_line in pairwise([*lines, ""]):
        if line:
            paragraph_lines.append(line)
        is_wrapped = next_line and len(line) >= (30 if next_line[0].islower() else 60)
        if paragraph_lines and not is_wrapped:
            yield " ".join(paragraph_lines)
            paragraph_lines = []


def _dehyphenate_text(text: str) -> str:
    """Join words split at a line break. Keep the hyphen if the compound also occurs mid-line."""
    compounds = {
        (prefix.lower(), suffix)
        for prefix, line_break, suffix in _HYPHENATED_WORD.findall(text)
        if not line_break
    }

    def join_word(match: re.Match[str]) -> str:
        prefix, _, suffix = match.groups()
        return f"{prefix}-{suffix}" if (prefix.lower(), suffix) in compounds else prefix + suffix

    return _HYPHENATED_WORD.sub(join_word, text)
