"""Iterate over the rows of a CSV or TSV file."""

import csv
import re
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

from learnbench.benchmark.errors import DataError
from learnbench.benchmark.kt.importer.header import Row

_MAX_CELL_LENGTH = 2**26  # a cell of a sequence file has a student's whole history
_QUOTED_CELL_PATTERN = re.compile(r'"((?=.*[,;"].*")(?:[^"]|"")*+)"')


def iter_text_rows(
    path: Path, encoding: str, delimiter: str, max_lines: int | None = None
) -> Iterator[Row]:
    """With `max_lines`, which can end inside a quoted value, invalid quoting is not an error."""
    csv.field_size_limit(max(csv.field_size_limit(), _MAX_CELL_LENGTH))
    line = 1
    try:
        with path.open(encoding=encoding, newline="") as file:
            first_lines = list(islice(file, max_lines or 50))
            # DataShop never quotes a cell, and a step name can start with a quote.
            is_unquoted = delimiter == "\t" and any(
                "\tAnon Student Id\t" in f"\t{text}" for text in first_lines
            )
            reader = csv.reader(
                first_lines if max_lines else chain(first_lines, file),
                delimiter=delimiter,
                quoting=csv.QUOTE_NONE if is_unquoted else csv.QUOTE_MINIMAL,
                skipinitialspace=True,
                strict=not max_lines,
            )
            for cells in map(_unquote_cells, reader) if is_unquoted else reader:
                yield line, cells
                line = reader.line_num + 1
    except csv.Error as error:
        raise DataError(
            f"{path}:{line}: this row is not valid CSV ({error}). Close every quoted value, and "
            "double any quote inside a value."
        ) from None
    except (UnicodeError, LookupError) as error:
        location, cause = str(path), str(error)
        if isinstance(error, UnicodeDecodeError):
            location, cause = f"{path}:{_find_undecodable_line(path, encoding)}", error.reason
        raise DataError(
            f"{location}: the file cannot be decoded as {encoding.removesuffix('-sig')} ({cause}). "
            "Save the file as CSV UTF-8, or pass --encoding, such as cp1252 or utf-16."
        ) from None


def _unquote_cells(cells: list[str]) -> list[str]:
    """Remove the quotes that a spreadsheet adds to a cell with a comma, semicolon or quote."""
    if '"' not in "".join(cells):
        return cells
    matches = map(_QUOTED_CELL_PATTERN.fullmatch, cells)
    return [
        match[1].replace('""', '"') if match else cell
        for cell, match in zip(cells, matches, strict=True)
    ]


def _find_undecodable_line(path: Path, encoding: str) -> int:
    try:
        with path.open(encoding=encoding, errors="replace", newline="") as file:
            return next((line for line, text in enumerate(file, start=1) if "\ufffd" in text), 1)
    except UnicodeError:  # a missing byte-order mark
        return 1
