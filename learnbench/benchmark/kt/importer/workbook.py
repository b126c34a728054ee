"""Open an Excel or OpenDocument workbook, and iterate over the rows of a sheet."""

import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook

from learnbench.benchmark.errors import DataError
from learnbench.benchmark.kt.importer import limits
from learnbench.benchmark.kt.importer.header import Row

_MAX_SPARSE_AREA = 5_000_000  # in cells. Calamine allocates the whole range of a sheet.
_MAX_AREA_PER_VALUE = 100
_CELL_WITH_VALUE_PATTERN = re.compile(rb'<c r="([A-Z]{1,3})(\d{1,9})"[^>/]*>(?!</c>)')


@contextmanager
def open_workbook(path: Path) -> Iterator[CalamineWorkbook]:
    try:
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                unpacked_size = sum(member.file_size for member in archive.infolist())
                limits.check_size(path, unpacked_size, limits.MAX_BYTES, "bytes unpacked")
                for name in archive.namelist():
                    if re.fullmatch(r"xl/worksheets/[^/]+\.xml", name):
                        with archive.open(name) as file:
                            _check_sheet_area(file, f"{path}, {Path(name).stem}")
        with CalamineWorkbook.from_path(path) as workbook:
            yield workbook
    except (CalamineError, zipfile.BadZipFile) as error:
        raise DataError(
            f"{path} is not a readable workbook ({error}). Save the file again as .xlsx or CSV."
        ) from None


def _check_sheet_area(file: IO[bytes], location: str) -> None:
    """Reject a sheet whose range is nearly empty because of a distant cell."""
    value_count = 0
    last_row_by_column: dict[bytes, bytes] = {}
    while block := file.read(2**22):
        references = _CELL_WITH_VALUE_PATTERN.findall(block)
        value_count += len(references)
        last_row_by_column.update(references)
    if not value_count:
        return
    cells = [
        (int(row), sum((letter - 64) * 26**power for power, letter in enumerate(name[::-1])), name)
        for name, row in last_row_by_column.items()
    ]
    area = max(cell[0] for cell in cells) * max(cell[1] for cell in cells)
    if area > max(_MAX_SPARSE_AREA, _MAX_AREA_PER_VALUE * value_count):
        row, _, name = max(cells, key=lambda cell: cell[0] * cell[1])
        raise DataError(
            f"{location}: cell {name.decode()}{row} is far outside the table, and extends the "
            f"sheet to {area:,} cells, of which {value_count:,} have a value. Delete that cell, "
            "or copy the table to a new workbook."
        )


def iter_sheet_rows(sheet: CalamineSheet) -> Iterator[Row]:
    if sheet.start is None:
        return
    for line, cells in enumerate(sheet.iter_rows(), start=1):
        if cells.count("") < len(cells):
            yield line, list(map(format_cell, cells))


def format_cell(value: Any) -> str:
    """Format a cell as text. An integral float has no decimal point: 7.0 gives "7"."""
    if isinstance(value, list | tuple | set | np.ndarray):
        return "|".join(map(format_cell, value))
    if pd.isna(value):
        return ""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)
