"""A table of text cells, dictionary-encoded, with the line number of each row."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NoReturn

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from learnbench.benchmark.errors import DataError
from learnbench.benchmark.kt.log import Bools, Floats, Ints

TEXT_DTYPE = pd.StringDtype("pyarrow")
NUMBER_PATTERN = r"[-+]?(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][-+]?\d+)?"


@dataclass(frozen=True, eq=False)
class Column:
    name: str
    codes: Ints  # (rows,), indices into `values`
    values: Any  # a Series of the distinct texts, without surrounding whitespace

    @staticmethod
    def from_texts(name: str, texts: Any) -> Column:
        """Encode `texts`, an Arrow string array or a sequence of strings."""
        if not isinstance(texts, pa.Array | pa.ChunkedArray):
            texts = pa.array(texts, pa.large_string())
        encoded = pc.dictionary_encode(texts)
        if isinstance(encoded, pa.ChunkedArray):
            encoded = encoded.combine_chunks()
        column = Column(
            name, encoded.indices.to_numpy(), pd.Series(encoded.dictionary, dtype=TEXT_DTYPE)
        )
        return column.replace_values(column.values.str.strip())

    def replace_values(self, values: Any) -> Column:
        """Return a copy with `values` in place of `self.values`. Equal values share a code."""
        values = pd.Series(values, dtype=TEXT_DTYPE)
        if values.equals(self.values):
            return self
        codes, distinct_values = pd.factorize(values)
        return Column(self.name, codes.astype(np.int32)[self.codes], pd.Series(distinct_values))

    def select(self, rows: Ints | Bools) -> Column:
        codes = self.codes[rows]
        is_used = np.bincount(codes, minlength=len(self.values)) > 0
        new_codes = is_used.cumsum(dtype=np.int32) - 1
        return Column(self.name, new_codes[codes], self.values[is_used].reset_index(drop=True))

    def get_text(self, row: int) -> str:
        return str(self.values.iloc[self.codes[row]])

    def match(self, pattern: str) -> Bools:
        """Return for each row whether the whole cell matches `pattern`."""
        return self.values.str.fullmatch(pattern).to_numpy(bool)[self.codes]

    @cached_property
    def numbers(self) -> Floats:
        """The number in each of `values`, or NaN. A comma is a decimal separator."""
        texts = self.values.where(self.values.str.fullmatch(NUMBER_PATTERN), "nan")
        return pa.array(texts.str.replace(",", ".")).cast(pa.float64()).to_numpy()

    @cached_property
    def is_numeric(self) -> bool:
        """Whether the column has a number, and otherwise at most one marker such as "NA"."""
        is_number = ~np.isnan(self.numbers)
        return bool(is_number.any() and (~is_number & (self.values != "")).sum() <= 1)


def join_columns(columns: Sequence[Column], separator: str) -> Column:
    """Return one column whose cells are those of `columns`, joined by `separator`."""
    joined = columns[0]
    for column in columns[1:]:
        codes, pairs = pd.factorize(joined.codes.astype(np.int64) << 32 | column.codes)
        left, right = joined.values.array[pairs >> 32], column.values.array[pairs & 0xFFFFFFFF]
        joined = Column(joined.name, codes, pd.Series([], dtype=TEXT_DTYPE))
        joined = joined.replace_values(left + separator + right)
    return joined


@dataclass(frozen=True, eq=False)
class Table:
    location_prefix: str  # precedes a line number in error messages
    header_location: str
    columns: list[Column]
    lines: Ints

    def __len__(self) -> int:
        return len(self.lines)

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    def select(self, mask: Bools) -> Table:
        if mask.all():
            return self
        columns = [column.select(mask) for column in self.columns]
        return replace(self, columns=columns, lines=self.lines[mask])

    def replace_column(self, index: int, column: Column) -> Table:
        return replace(self, columns=[*self.columns[:index], column, *self.columns[index + 1 :]])

    def raise_header_error(self, message: str) -> NoReturn:
        raise DataError(f"{self.header_location}: {message}") from None

    def raise_row_error(self, row: int, message: str) -> NoReturn:
        raise DataError(f"{self.location_prefix}{self.lines[row]}: {message}") from None

    def raise_cell_error(self, is_invalid: Bools, column: Column, message: str) -> NoReturn:
        """Raise for the first row in which `is_invalid` is true."""
        row = int(np.argmax(is_invalid))
        value = column.get_text(row)
        description = f"holds {value[:60]!r}" if value else "is empty"
        self.raise_row_error(row, f"column {column.name!r} {description}, {message}")
