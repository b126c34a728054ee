"""Extract the prose of a PDF by page, and deduplicate headers, footers and paragraphs."""

import logging
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from learnbench.benchmark.errors import DataError
from learnbench.benchmark.filesystem import require_file
from learnbench.benchmark.keyphrase.normalization import split_paragraphs
from learnbench.keyphrase.pdf.layout import Line, PageLayout, read_page_layouts

logger = logging.getLogger("learnbench")

_MARGIN_FRACTION = 0.1  # of the page height, at the top and at the bottom
_COPYRIGHT = re.compile(r"(?i)©|^copyright\b.*\d{4}|is licen[sc]ed under|all rights reserved")
_BULLET = re.compile(r"[^\w\s(\"'.\u2018\u201c]|\d{1,2}[.)] ")


@dataclass(frozen=True)
class PdfText:
    title: str  # the lines in the largest fonts on the first page with text
    pages: list[str]  # the text of each page, without running headers and footers
    text: str  # the distinct paragraphs of all pages, and then each header and footer once


def read_pdf(path: Path) -> PdfText:
    """Read the text of `path`, without copyright notices and monospace lines (source code)."""
    require_file(path)
    layouts = read_page_layouts(path)
    _check_text_layer(path, layouts)
    distinct_lines = {line for layout in layouts for line in layout.lines}
    line_lengths = [len(line.text) for line in distinct_lines]
    font_sizes = [line.font_size for line in distinct_lines]
    body_font_size = float(np.median(np.repeat(font_sizes, line_lengths)))
    # If nearly all the text is monospace, the font does not indicate source code.
    monospace_length = sum(len(line.text) for line in distinct_lines if line.is_monospace)
    monospace_is_code = monospace_length < 0.9 * sum(line_lengths)
    pages = [
        [
            line
            for line in layout.lines
            if not (monospace_is_code and line.is_monospace)
            and not _is_copyright_notice(line, body_font_size)
        ]
        for layout in layouts
    ]
    running_lines = _find_running_lines(pages, body_font_size)
    page_texts, distinct_paragraphs, running_texts = [], dict[str, None](), dict[str, str]()
    for page in pages:
        body_lines = [line for line in page if line not in running_lines]
        paragraphs = dict.fromkeys(_join_wrapped_lines(body_lines))
        page_texts.append("\n".join(paragraphs))
        distinct_paragraphs |= paragraphs
        for line in page:
            if line in running_lines:
                running_texts.setdefault(_mask_numbers(line.text), line.text)
    text = "\n\n".join(distinct_paragraphs | dict.fromkeys(running_texts.values()))
    if not text:
        raise DataError(f"{path}: the PDF has no prose, only source code or copyright notices.")
    return PdfText(_extract_title(pages), page_texts, text)


def _check_text_layer(path: Path, layouts: Sequence[PageLayout]) -> None:
    """Raise if the PDF has no extractable text, and warn if many pages are scanned."""
    character_count = sum(len(line.text) for layout in layouts for line in layout.lines)
    scanned_count = sum(layout.has_images and not layout.lines for layout in layouts)
    remedy = "Export the PDF again from the slides, or add a text layer with an OCR program"
    if sum(layout.unmapped_glyph_count for layout in layouts) > character_count:
        raise DataError(f"{path}: the PDF's fonts have no Unicode mapping. {remedy}.")
    if not character_count:
        cause = "has only scanned images, with no text" if scanned_count else "has no text"
        raise DataError(f"{path}: the PDF {cause}. {remedy}.")
    if scanned_count > len(layouts) / 4:
        logger.warning("%s: %d of %d pages have only images.", path, scanned_count, len(layouts))


def _is_small_print(line: Line, body_font_size: float) -> bool:
    """Return True for a font smaller than the body's, or for a body-sized font in a margin."""
    is_in_margin = not _MARGIN_FRACTION < line.relative_y < 1 - _MARGIN_FRACTION
    return line.font_size < body_font_size * (1.01 if is_in_margin else 0.85)


def _is_copyright_notice(line: Line, body_font_size: float) -> bool:
    return line.text.startswith("©") or (
        _is_small_print(line, body_font_size) and bool(_COPYRIGHT.search(line.text))
    )


def _find_running_lines(pages: Sequence[Sequence[Line]], body_font_size: float) -> set[Line]:
    """Return the headers and footers: small print that repeats at the same y on many pages."""
    keys = {
        line: (_mask_numbers(line.text), round(line.y / 4))
        for page in pages
        for line in page
        if _is_small_print(line, body_font_size)
    }
    page_counts = Counter(
        key for page in pages for key in {keys[line] for line in page if line in keys}
    )
    return {line for line, key in keys.items() if page_counts[key] > max(2, len(pages) / 3)}


def _mask_numbers(text: str) -> str:
    """Replace numbers with 0, so that footers that differ only in the page number are equal."""
    return re.sub(r"\d+", "0", text)


def _join_wrapped_lines(lines: Sequence[Line]) -> list[str]:
    """Return the paragraphs of one page."""
    paragraphs: list[list[Line]] = []
    for line in lines:
        if paragraphs and _continues_paragraph(line, paragraphs[-1], lines):
            paragraphs[-1].append(line)
        else:
            paragraphs.append([line])
    texts = ("\n".join(line.text for line in paragraph) for paragraph in paragraphs)
    return [*filter(None, (" ".join(split_paragraphs(text)) for text in texts))]


def _continues_paragraph(line: Line, paragraph: Sequence[Line], page: Sequence[Line]) -> bool:
    """Return True if the last line of `paragraph` was wrapped onto `line`."""
    previous, font_size = paragraph[-1], line.font_size
    if abs(previous.font_size - font_size) > 0.5 or not 0 < previous.y - line.y < 2 * font_size:
        return False
    if _BULLET.match(line.text) or len(previous.text) <= 20:
        return False
    column_right = max(
        other.right for other in page if abs(other.left - previous.left) < 2 * font_size
    )
    first_word_width = (line.right - line.left) * (len(line.text.split()[0]) + 1) / len(line.text)
    wrap_threshold = column_right - 0.1 * (column_right - previous.left)
    overflows = previous.right + first_word_width > wrap_threshold
    has_hanging_indent = bool(_BULLET.match(paragraph[0].text)) and line.left > paragraph[0].left
    return (has_hanging_indent or line.text[0].islower()) and overflows


def _extract_title(pages: Sequence[Sequence[Line]]) -> str:
    first_page = next(filter(None, pages), [])
    max_font_size = max((line.font_size for line in first_page), default=0)
    return " ".join([line.text for line in first_page if line.font_size > 0.7 * max_font_size][:3])
