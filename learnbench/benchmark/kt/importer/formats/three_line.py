"""The three-line format of DKT and DKVMN, and its variants with four (AKT) or six lines (pyKT)."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import batched

from learnbench.benchmark.errors import DataError
from learnbench.benchmark.kt.importer.formats._sequences import History, encode_histories
from learnbench.benchmark.kt.importer.header import Row, get_row_width
from learnbench.benchmark.kt.importer.options import ImportOptions
from learnbench.benchmark.kt.importer.row_source import RowSource
from learnbench.benchmark.kt.importer.rows import EncodedRows

SIGNATURE = "no header, and for each student a count, a line of KC ids and a line of answers"
# The fields that follow each student's first line, and the index of the student in that line.
_LAYOUTS: dict[tuple[str, ...], int] = {
    ("concepts", "responses"): 1,
    ("questions", "concepts", "responses"): -1,
    ("questions", "concepts", "responses", "timestamps", "usetimes"): 0,
}


def matches_signature(source: RowSource) -> bool:
    return _find_layout(source) is not None


def read_rows(source: RowSource, options: ImportOptions) -> EncodedRows:
    return encode_histories(source, _iter_histories(source), options)


def _iter_blocks(rows: Iterable[Row], fields: Sequence[str]) -> Iterator[tuple[Row, ...]]:
    """Yield each student's lines, without the empty cells that a spreadsheet appends."""
    trimmed_rows = ((line, cells[: get_row_width(cells)]) for line, cells in rows)
    return batched((row for row in trimmed_rows if row[1]), len(fields) + 1)


def _get_lists(block: Sequence[Row], fields: Sequence[str]) -> dict[str, Sequence[str]]:
    rows = zip(fields, block[1:], strict=True)
    return {name: cells for name, (_, cells) in rows if list(cells) != ["NA"]}


def _is_valid_block(block: Sequence[Row], fields: Sequence[str]) -> bool:
    lists = _get_lists(block, fields)
    return (
        len(block[0][1]) <= 2
        and any(cell.strip().isdigit() for cell in block[0][1])
        and len(set(map(len, lists.values()))) == 1
        and set(map(str.strip, lists.get("responses", "?"))) <= {"0", "1", "-1", "0.0", "1.0"}
    )


def _find_layout(source: RowSource) -> tuple[str, ...] | None:
    """Return the fields of the layout that fits most of the first blocks, including the first."""
    for fields in _LAYOUTS:
        blocks = _iter_blocks(source.first_rows, fields)
        is_valid = [_is_valid_block(block, fields) for block in blocks if len(block) > len(fields)]
        if is_valid and is_valid[0] and sum(is_valid) > 0.7 * len(is_valid):
            return fields
    return None


def _iter_histories(source: RowSource) -> Iterator[History]:
    fields = _find_layout(source) or ()
    for number, block in enumerate(_iter_blocks(source.iter_rows(), fields), start=1):
        line, first_cells = block[0]
        if len(block) <= len(fields) or not _is_valid_block(block, fields):
            raise DataError(
                f"{source.location_prefix}{line}: a student needs a line with a count or an id, "
                f"and then lines of equal length with the {', '.join(fields)}. Responses are 0 or "
                "1. Fix or remove this student's lines."
            )
        has_id = len(first_cells) == 2 and len(fields) > 2
        student = first_cells[_LAYOUTS[fields]] if has_id else str(number)
        yield line, student, _get_lists(block, fields)
