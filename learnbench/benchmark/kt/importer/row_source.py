"""Read the rows of a text file, a workbook, a Parquet file or a DataFrame as a `Table`."""

from array import array
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from learnbench.benchmark.errors import DataError, check_name
from learnbench.benchmark.filesystem import require_file
from learnbench.benchmark.kt.importer import limits
from learnbench.benchmark.kt.importer.delimited_text import iter_text_rows
from learnbench.benchmark.kt.importer.header import Row, find_header_index, score_header_row
from learnbench.benchmark.kt.importer.options import ImportOptions
from learnbench.benchmark.kt.importer.table import Column, Table
from learnbench.benchmark.kt.importer.workbook import format_cell, iter_sheet_rows, open_workbook

HEADER_SEARCH_ROWS = 50
PARQUET_SUFFIXES = (".parquet", ".pq")
_CELLS_PER_CHUNK = 200_000


@dataclass(frozen=True)
class RowSource:
    location_prefix: str  # precedes a line number in error messages
    iter_rows: Callable[[], Iterator[Row]]  # of a DataFrame, only the header and the first rows
    options: ImportOptions
    frame: Any = None

    @cached_property
    def first_rows(self) -> list[Row]:
        return list(islice(self.iter_rows(), HEADER_SEARCH_ROWS))

    @cached_property
    def header_index(self) -> int:
        return 0 if self.frame is not None else find_header_index(self.first_rows, self.options)

    @cached_property
    def header(self) -> list[str]:
        cells = self.first_rows[self.header_index][1] if self.first_rows else []
        return [cell.strip() for cell in cells]

    @property
    def first_data_rows(self) -> list[Sequence[str]]:
        return [cells for _, cells in self.first_rows[self.header_index + 1 :] if any(cells)]

    @property
    def header_location(self) -> str:
        if self.frame is not None:
            return self.location_prefix.removesuffix(", row ")
        line = self.first_rows[self.header_index][0] if self.first_rows else 1
        return f"{self.location_prefix}{line}"

    def score_header(self) -> tuple[int, int]:
        return score_header_row(self.header, self.options)

    def read_table(self) -> Table:
        """Read the nonempty rows below the header. A column without a name is named by number."""
        if not any(self.header):
            raise DataError(
                f"{self.header_location}: no header found. A log needs a header and one row per "
                "attempt."
            )
        if self.frame is None:
            arrays, lines = self._read_cells()
        else:
            limits.check_size(self.header_location, self.frame.size, limits.MAX_CELLS, "cells")
            arrays = [_to_string_array(column) for _, column in self.frame.items()]
            lines = np.arange(1, len(self.frame) + 1)
        columns, is_nonempty = [], np.zeros(len(lines), dtype=bool)
        for number, name in enumerate(self.header, start=1):
            column = Column.from_texts(name or f"column {number}", arrays.pop(0))
            has_text = (column.values != "").to_numpy(bool)
            is_nonempty |= has_text[column.codes]
            if name or has_text.any():
                columns.append(column)
        return Table(self.location_prefix, self.header_location, columns, lines).select(is_nonempty)

    def _read_cells(self) -> tuple[list[Any], Any]:
        header = self.first_rows[self.header_index][1]
        width, lines = len(header), array("q")
        # Keep only strings: retaining one list per row would slow down the garbage collector.
        buffered_cells: list[str] = []
        chunks: list[list[Any]] = [[] for _ in header]

        def flush_buffer() -> None:
            limits.check_size(self.header_location, len(lines) * width, limits.MAX_CELLS, "cells")
            for index, column_chunks in enumerate(chunks):
                column_chunks.append(pa.array(buffered_cells[index::width], pa.large_string()))
            buffered_cells.clear()

        for line, cells in islice(self.iter_rows(), self.header_index + 1, None):
            if len(cells) != width:
                if "".join(cells[width:]).strip():
                    raise DataError(
                        f"{self.location_prefix}{line}: this row has {len(cells)} cells and the "
                        f"header has {width}. Put quotes around a value that contains the "
                        "delimiter."
                    )
                cells = [*cells, *[""] * width][:width]
            if cells != header:  # concatenated files repeat the header
                lines.append(line)
                buffered_cells.extend(cells)
                if len(buffered_cells) >= _CELLS_PER_CHUNK:
                    flush_buffer()
        flush_buffer()
        return list(map(pa.chunked_array, chunks)), np.asarray(lines)


def open_row_source(source: Any, options: ImportOptions) -> RowSource:
    """Open `source`, a path or a DataFrame."""
    if isinstance(source, pd.DataFrame):
        return _open_frame(source, "DataFrame", options)
    if not isinstance(source, str | Path):
        raise DataError(f"The log must be a path or a DataFrame, not a {type(source).__name__}.")
    path = Path(source).expanduser()
    require_file(path)
    limits.check_size(path, path.stat().st_size, limits.MAX_BYTES, "bytes")
    if path.suffix.lower() in PARQUET_SUFFIXES:
        return _open_parquet(path, options)
    if path.suffix.lower() in (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"):
        return _open_sheet(path, options)
    return _open_text(path, options)


def _open_text(path: Path, options: ImportOptions) -> RowSource:
    def open_with_delimiter(delimiter: str, max_lines: int | None = None) -> RowSource:
        iter_rows = partial(iter_text_rows, path, options.encoding, delimiter, max_lines)
        return RowSource(f"{path}:", iter_rows, options)

    scores = {
        delimiter: open_with_delimiter(delimiter, HEADER_SEARCH_ROWS).score_header()
        for delimiter in ",\t;|"
    }
    return open_with_delimiter(max(scores, key=scores.__getitem__))


def _open_sheet(path: Path, options: ImportOptions) -> RowSource:
    with open_workbook(path) as workbook:
        names = workbook.sheet_names
        if options.sheet and (options.is_explicit("sheet") or options.sheet in names):
            check_name("sheet", options.sheet, names)
            names = [options.sheet]
        sources = {
            name: RowSource(
                f"{path}, sheet {name!r}, row ",
                partial(iter_sheet_rows, workbook.get_sheet_by_name(name, load_merged_cells=False)),
                options,
            )
            for name in names
        }
    log_names = [name for name, source in sources.items() if source.score_header()[0]] or names[:1]
    if len(log_names) > 1:
        choices = ", ".join(map(repr, log_names))
        raise DataError(f"{path}: sheets {choices} could each be the log. Pass --sheet.")
    return sources[log_names[0]]


def _open_parquet(path: Path, options: ImportOptions) -> RowSource:
    try:
        metadata = pq.read_metadata(path)
        limits.check_size(path, metadata.num_rows * metadata.num_columns, limits.MAX_CELLS, "cells")
        frame = pd.read_parquet(path, dtype_backend="pyarrow")
    except (pa.ArrowException, OSError) as error:
        raise DataError(
            f"{path} is not readable Parquet ({error}). Export the file again."
        ) from None
    return _open_frame(frame, str(path), options)


def _open_frame(frame: Any, name: str, options: ImportOptions) -> RowSource:
    def iter_first_rows() -> Iterator[Row]:
        yield 0, list(map(format_cell, frame.columns))
        for line, cells in enumerate(frame.iloc[:HEADER_SEARCH_ROWS].to_numpy(object), start=1):
            yield line, list(map(format_cell, cells))

    source = RowSource(f"{name}, row ", iter_first_rows, options, frame)
    if any(frame.index.names):
        frame = frame.reset_index([n for n in frame.index.names if n and n not in frame.columns])
    elif not (isinstance(frame.index, pd.RangeIndex) or source.score_header()[0]):
        frame = frame.reset_index(names="")  # a gradebook's students can be its index
    return replace(source, frame=frame)


def _to_string_array(column: Any) -> Any:
    if isinstance(column.dtype, pd.SparseDtype):
        column = column.sparse.to_dense()
    if column.dtype.kind in "iubMU" or isinstance(column.dtype, pd.StringDtype):
        return pa.array(column).cast(pa.large_string()).fill_null("")
    if column.dtype.kind == "f" or isinstance(column.dtype, pd.CategoricalDtype):
        codes, values = pd.factorize(column, use_na_sentinel=False)
        return pa.array(list(map(format_cell, values)), pa.large_string()).take(codes)
    return pa.array(list(map(format_cell, column)), pa.large_string())
