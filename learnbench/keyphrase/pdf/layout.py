"""Extract the text lines of each PDF page in reading order, with pdfminer.six."""

import logging
import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice, product
from pathlib import Path
from typing import Any, BinaryIO

from pdfminer.converter import PDFPageAggregator
from pdfminer.layout import LAParams, LTChar, LTPage, LTTextBox
from pdfminer.pdfdocument import PDFEncryptionError
from pdfminer.pdfinterp import PDFPageInterpreter, PDFResourceManager
from pdfminer.pdfpage import PDFPage
from pdfminer.utils import Matrix

from learnbench.benchmark.errors import DataError

MAX_BYTES = 200_000_000
MAX_PAGES = 2_000
MAX_PAGE_CHARACTERS = 100_000  # a dense printed page has about 6,000
_MAX_TEXT_RUNS = 400  # per page; with more runs, column detection is too slow and is disabled
_GRID_CELL_SIZE = 8  # points, in the spatial index of glyphs
_MONOSPACE_FONT = re.compile(
    r"(?i)mono(?!type)|courier|consol|menlo|monaco|cmtt|sftt|nimbusmon|typewriter|(?<!uni)(?<!en)code"
)


@dataclass(frozen=True)
class Line:
    text: str
    font_size: float  # of the largest glyph
    left: float
    right: float
    y: float  # from the bottom of the page
    relative_y: float  # `y` divided by the page height
    is_monospace: bool  # whether every glyph is in a monospace font


@dataclass(frozen=True)
class PageLayout:
    lines: list[Line]
    has_images: bool
    unmapped_glyph_count: int  # glyphs without a Unicode mapping


def read_page_layouts(path: Path) -> list[PageLayout]:
    """Parse the PDF at `path`. Raise `DataError` if the file is invalid or above a limit."""
    logging.getLogger("pdfminer").setLevel(logging.ERROR)
    if (byte_count := path.stat().st_size) > MAX_BYTES:
        raise DataError(
            f"{path}: the file has over {MAX_BYTES:,} bytes. Split the PDF, or compress its images."
        )
    with path.open("rb") as file:
        if b"%PDF-" not in file.read(1024):
            cause = "the file is not a PDF" if byte_count else "the file is empty"
            raise DataError(f"{path}: {cause}. Export the slides as a PDF.")
        # pdfminer silently reads the remaining part of a truncated file.
        file.seek(max(0, byte_count - 4096))
        if b"%%EOF" not in file.read():
            raise DataError(f"{path}: the file is truncated. Download or export the PDF again.")
        try:
            return list(_parse_pages(file))
        except DataError as error:
            raise DataError(f"{path}: {error}") from None
        except PDFEncryptionError:
            raise DataError(
                f"{path}: the PDF is encrypted. Save a copy without a password."
            ) from None
        except Exception as error:  # pdfminer raises arbitrary exceptions for a corrupt file
            cause = f"{type(error).__name__}: {str(error)[:80]}"
            raise DataError(
                f"{path}: the file is damaged ({cause}). Export the PDF again."
            ) from None


def _parse_pages(file: BinaryIO) -> Iterator[PageLayout]:
    pages = list(islice(PDFPage.get_pages(file), MAX_PAGES + 1))
    if len(pages) > MAX_PAGES:
        raise DataError(f"the PDF has over {MAX_PAGES:,} pages. Split the PDF.")
    resources = PDFResourceManager()
    for page in pages:
        device = _render_page(page, resources)
        if angle := max(device.angle_counts, key=device.angle_counts.__getitem__, default=0):
            page.rotate = (page.rotate + angle) % 360  # makes most of the text upright
            device = _render_page(page, resources)
        layout = device.get_result()
        layout.analyze(LAParams(boxes_flow=0.5 if device.run_count < _MAX_TEXT_RUNS else None))
        lines = list(_extract_lines(layout))
        yield PageLayout(lines, device.has_images, device.unmapped_glyph_count)


def _render_page(page: PDFPage, resources: PDFResourceManager) -> _TextDevice:
    device = _TextDevice(resources)
    PDFPageInterpreter(resources, device).process_page(page)
    return device


def _extract_lines(page: LTPage) -> Iterator[Line]:
    for box in (item for item in page if isinstance(item, LTTextBox)):
        for line in box:
            text = " ".join("".join(filter(_is_text_character, line.get_text())).split())
            glyphs = [item for item in line if isinstance(item, LTChar) and item.get_text().strip()]
            if text and glyphs:
                font_names = {str(glyph.fontname) for glyph in glyphs}
                yield Line(
                    text=text,
                    font_size=max(glyph.size for glyph in glyphs),
                    left=line.x0,
                    right=line.x1,
                    y=line.y0,
                    relative_y=line.y0 / (page.height or 1),
                    is_monospace=all(map(_MONOSPACE_FONT.search, font_names)),
                )


def _is_text_character(character: str) -> bool:
    """Return True for printable characters, whitespace, and private-use characters (bullets)."""
    return character.isprintable() or character.isspace() or "\ue000" <= character <= "\uf8ff"


class _TextDevice(PDFPageAggregator):
    """Collect the glyphs of a page, including those in figures, without overprinted duplicates."""

    def __init__(self, resources: PDFResourceManager) -> None:
        super().__init__(resources)
        self.has_images = False
        self.unmapped_glyph_count = 0
        self.run_count = 0  # sequences of horizontally adjacent glyphs
        self.angle_counts = Counter[int]()  # glyph counts by rotation, in multiples of 90 degrees
        self._glyph_count = 0
        self._glyphs_by_cell: dict[tuple[str, int, int], list[LTChar]] = defaultdict(list)
        self._previous_glyph: LTChar | None = None

    def render_char(self, matrix: Matrix, *args: Any) -> float:
        a, b, shear, d, x, y = matrix
        # Remove the shear of unrotated text: a slanted bounding box would cover the next space.
        advance = super().render_char((a, b, shear if b else 0, d, x, y), *args)
        self._glyph_count += 1
        self.angle_counts[90 * round(math.degrees(math.atan2(b, a)) / 90) % 360] += 1
        if self._glyph_count > MAX_PAGE_CHARACTERS:
            raise DataError(
                f"a page has over {MAX_PAGE_CHARACTERS:,} characters. Remove that page."
            )
        glyph, previous_glyph = self.cur_item._objs[-1], self._previous_glyph
        assert isinstance(glyph, LTChar)
        is_on_page = glyph.is_hoverlap(self.cur_item) and glyph.is_voverlap(self.cur_item)
        if is_on_page and self._try_index_glyph(glyph):
            if not previous_glyph or glyph.hdistance(previous_glyph) >= glyph.size:
                self.run_count += 1
            self._previous_glyph = glyph
        else:
            self.cur_item._objs.pop()
        return advance

    def _try_index_glyph(self, glyph: LTChar) -> bool:
        """Add `glyph` to the spatial index, or return False if `glyph` is a duplicate.

        Synthetic bold and shadows draw the same glyph again at a small offset.
        """
        x_tolerance = max(0.01, min(0.1 * glyph.size, 0.5 * glyph.width))
        y_tolerance = 0.1 * glyph.size
        text = glyph.get_text()
        column, row = int(glyph.x0 // _GRID_CELL_SIZE), int(glyph.y0 // _GRID_CELL_SIZE)
        for dx, dy in product((-1, 0, 1), repeat=2):
            for other in self._glyphs_by_cell.get((text, column + dx, row + dy), ())[-50:]:
                x_offset, y_offset = abs(other.x0 - glyph.x0), abs(other.y0 - glyph.y0)
                if x_offset < x_tolerance and y_offset < y_tolerance:
                    return False
        self._glyphs_by_cell[text, column, row].append(glyph)
        return True

    def handle_undefined_char(self, *_: Any) -> str:
        self.unmapped_glyph_count += 1
        return " "

    def render_image(self, *_: Any) -> None:
        self.has_images = True

    def _ignore_event(self, *_: Any) -> None:
        """Skip vector graphics, and figure boundaries, so that a figure's text joins the page."""

    paint_path = begin_figure = end_figure = _ignore_event  # type: ignore[assignment]
