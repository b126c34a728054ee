"""Split the cells of a KC column into sets of KC names."""

import ast
import re
import unicodedata
from collections.abc import Sequence

import pandas as pd

from learnbench.benchmark.kt.importer.table import Column, Table
from learnbench.benchmark.kt.log import Ints

KCSet = frozenset[str]
DEFAULT_SEPARATOR = r"\||~~"
_NUMBER_SEPARATOR = r"[;,_ |]|~~"
_NUMBER_LIST_PATTERN = r"(\d[\d.;,_ |~]*)?"
_DECIMAL_LIKE_PATTERN = r"\d+[,_]\d+"


def read_kc_sets(
    table: Table, columns: Sequence[Column], separator: str | None
) -> tuple[Ints, list[KCSet]]:
    """Return a code for each row, and the union of the KCs in `columns` for each code.

    `separator` is a regular expression. If it is None, the values determine the separator.
    """
    codes, kc_sets = None, [KCSet()]
    for column in columns:
        pattern = separator or _infer_separator(table, column)
        column_sets = [_split_cell(text, pattern) for text in column.values]
        if codes is None:
            codes, kc_sets = column.codes, column_sets
        else:
            codes, pairs = pd.factorize(codes.astype("int64") * len(column_sets) + column.codes)
            indices = (divmod(pair, len(column_sets)) for pair in pairs)
            kc_sets = [kc_sets[left] | column_sets[right] for left, right in indices]
    return encode_kc_sets(codes, kc_sets)


def encode_kc_sets(codes: Ints | None, kc_sets: list[KCSet]) -> tuple[Ints, list[KCSet]]:
    """Give equal sets the same code."""
    set_codes, distinct_sets = pd.factorize(pd.Series(kc_sets, dtype=object))
    return set_codes.astype("int32")[codes], list(distinct_sets)


def _infer_separator(table: Table, column: Column) -> str:
    """A column of numbers can use any punctuation. A name such as "area; volume" stays whole."""
    texts = column.values[~column.values.str.fullmatch(r"(?i)na|n/a|nan|null|none|-")]
    if not texts.str.fullmatch(_NUMBER_LIST_PATTERN).all():
        return DEFAULT_SEPARATOR
    lists = texts[texts.str.contains("[,_]")]
    if len(lists) and lists.str.fullmatch(_DECIMAL_LIKE_PATTERN).all():
        separator = lists.iloc[0].strip("0123456789")
        table.raise_cell_error(
            column.match(_DECIMAL_LIKE_PATTERN),
            column,
            f"which could be one KC or two. Pass --kc-separator {separator!r} for two, or "
            "--kc-separator '|' for one.",
        )
    return _NUMBER_SEPARATOR


def _split_cell(text: str, separator: str) -> KCSet:
    names = _parse_list_literal(text)
    if names is None:
        names = re.split(separator, text)
    return KCSet(unicodedata.normalize("NFC", name.strip()) for name in names) - {""}


def _parse_list_literal(text: str) -> list[str] | None:
    """Return the items of a list such as [5, 2], [5 2] or ["area", "volume"], or else None."""
    if re.fullmatch(r"\[[\d.,; ]*\]", text):
        return re.split("[,; ]", text[1:-1])
    quoted_text = r"""(?:'(?:[^'\\\n]|\\.)*'|"(?:[^"\\\n]|\\.)*")"""
    if re.fullmatch(rf"\[ *(?:{quoted_text}[, ]*)+\]", text):
        try:
            return [ast.literal_eval(item) for item in re.findall(quoted_text, text)]
        except (SyntaxError, ValueError):
            return None
    return None
