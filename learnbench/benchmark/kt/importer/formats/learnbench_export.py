"""The tables that `learnbench data export` writes."""

import csv
import io
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from learnbench.benchmark.kt.importer.formats import general_table
from learnbench.benchmark.kt.importer.grouping import find_changes, get_group_ids, is_function_of
from learnbench.benchmark.kt.importer.kc_lists import KCSet, encode_kc_sets
from learnbench.benchmark.kt.importer.options import ImportOptions
from learnbench.benchmark.kt.importer.row_source import PARQUET_SUFFIXES, RowSource
from learnbench.benchmark.kt.importer.rows import EncodedRows, encode_rows
from learnbench.benchmark.kt.importer.schema import infer_schema
from learnbench.benchmark.kt.importer.table import Table
from learnbench.benchmark.reporting.escaping import escape_spreadsheet_formula

SIGNATURE = "exactly the columns 'student', 'step', 'question', 'kcs', 'correct' and maybe 'time'"
_COLUMN_NAMES = ["student", "step", "question", "kcs", "correct", "time"]
_STUDENT, _STEP, _QUESTION, _KCS, _CORRECT = range(5)


def escape_name(name: str) -> str:
    """Prefix an apostrophe to a formula, and to a name that resembles an escaped formula."""
    return f"'{name}" if _is_formula(name.lstrip("'")) else name


def _unescape_name(text: str) -> str:
    return text.removeprefix("'") if _is_formula(text.lstrip("'")) else text


def _is_formula(text: str) -> bool:
    return escape_spreadsheet_formula(text) != text


def join_kc_names(names: Iterable[str]) -> str:
    """Join `names` with "|", and quote a name that contains "|" or a quote."""
    buffer = io.StringIO()
    csv.writer(buffer, delimiter="|").writerow(filter(None, names))
    return buffer.getvalue().removesuffix("\r\n")


def matches_signature(source: RowSource) -> bool:
    return list(filter(None, source.header)) in (_COLUMN_NAMES, _COLUMN_NAMES[:-1])


def read_rows(source: RowSource, options: ImportOptions) -> EncodedRows:
    """Each row is an attempt, and `step` gives the order, even after a spreadsheet has sorted."""
    table = source.read_table()
    if not _is_export(table, options):
        return general_table.encode_table(table, options)
    if not source.header_location.lower().endswith(PARQUET_SUFFIXES):
        for index in (_STUDENT, _QUESTION, _KCS):
            column = table.columns[index]
            names = list(map(_unescape_name, column.values))
            table = table.replace_column(index, column.replace_values(names))
    date_options = ImportOptions(date_order=options.date_order, inherited=options.inherited)
    rows = encode_rows(table, infer_schema(table, date_options), date_options, kc_separator=r"\|")
    kc_cells, steps = table.columns[_KCS], table.columns[_STEP]
    kc_sets = [
        KCSet(next(csv.reader([text], delimiter="|"), ())) - {""} for text in kc_cells.values
    ]
    kc_codes, kc_sets = encode_kc_sets(kc_cells.codes, kc_sets)
    frame = rows.frame.assign(kcs=kc_codes)
    frame = frame.iloc[np.lexsort((steps.numbers[steps.codes], frame.student))]
    if rows.times and (np.diff(frame.time) < 0)[~find_changes(frame.student)[1:]].any():
        return general_table.encode_table(table, options)
    return replace(
        rows,
        frame=frame,
        kc_sets=kc_sets,
        order=rows.order if rows.times else "by 'step'",
        attempt_ids=np.arange(len(table)),
    )


def _is_export(table: Table, options: ImportOptions) -> bool:
    """Return whether the values are those of an export: another log can have the same header."""
    if table.names != _COLUMN_NAMES[: len(table.names)] or not len(table):
        return False
    columns = table.columns
    step_ids = get_group_ids(columns[_STUDENT].codes, columns[_STEP].codes)
    return bool(
        columns[_STEP].match(r"\d+([.,]0+)?").all()
        and columns[_CORRECT].match(r"[01]([.,]0+)?").all()
        and step_ids.max() + 1 == len(table)
        # A question has the same KCs in every row.
        and (
            columns[_QUESTION].match("").all()
            or is_function_of(columns[_KCS].codes, columns[_QUESTION].codes)
        )
        and not options.is_explicit("kc_separator")
    )
