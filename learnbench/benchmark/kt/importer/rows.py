"""Encode the answered rows of a table with one row per attempt as integer codes."""

import math
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from learnbench.benchmark.kt.importer.answers import UNANSWERED, judge_scores, parse_scores
from learnbench.benchmark.kt.importer.kc_lists import KCSet, read_kc_sets
from learnbench.benchmark.kt.importer.options import ImportOptions
from learnbench.benchmark.kt.importer.schema import (
    ColumnSchema,
    normalize_column_name,
    require_roles,
)
from learnbench.benchmark.kt.importer.table import Column, Table, join_columns
from learnbench.benchmark.kt.importer.timestamps import Timestamps, read_timestamps
from learnbench.benchmark.kt.log import Ints

FILE_ORDER = "file order; identical rows are retries"


@dataclass(frozen=True, kw_only=True)
class EncodedRows:
    """The answered rows of a log, as every format's reader returns them."""

    table: Table
    schema: ColumnSchema
    # Integer columns `student`, `question`, `kcs`, `correct` and `row` (an index into `table`), and
    # an optional float column `time`. A role that the log lacks has the code 0.
    frame: Any
    students: list[str]
    questions: list[str] | None
    kc_sets: list[KCSet] = field(default_factory=lambda: [KCSet()])
    times: Timestamps | None = None
    order: str = FILE_ORDER  # a description for the report
    unanswered_count: int = 0
    notes: list[str] = field(default_factory=list)
    # Rows that agree in these columns are duplicates. None: all columns. Empty: no duplicates.
    identity_columns: Sequence[int] | None = None
    attempt_ids: Ints | None = None  # for each row, if the format states which rows are one attempt
    has_start_times: bool = False  # the format's times are those at which questions were shown
    is_general: bool = False  # no known format defines the meaning of the columns


def encode_rows(
    table: Table, schema: ColumnSchema, options: ImportOptions, kc_separator: str | None = None
) -> EncodedRows:
    """`kc_separator` is a regular expression, for a format that defines the separator."""
    for required_roles in [("student",), ("question", "kcs"), ("correct",)]:
        require_roles(table, schema, *required_roles)
    roles = schema.roles
    answers = _read_answers(table, schema, options)
    is_answered = answers != UNANSWERED
    table = table.select(is_answered)
    columns: dict[str, Any] = {"correct": answers[is_answered]}
    columns["row"] = np.arange(len(table), dtype=np.int32)
    columns["student"], students = encode_identifiers(table, roles["student"], "student")
    columns["question"] = columns["kcs"] = np.int8(0)
    questions, kc_sets, times = None, [KCSet()], None
    # An empty question column, as in the export of a dataset without questions, is absent.
    if any((table.columns[index].values != "").any() for index in roles.get("question", [])):
        columns["question"], questions = encode_identifiers(table, roles["question"], "question")
    if "kcs" in roles and len(table):
        separator = re.escape(options.kc_separator) if options.kc_separator else kc_separator
        kc_columns = [table.columns[index] for index in roles["kcs"]]
        columns["kcs"], kc_sets = read_kc_sets(table, kc_columns, separator)
    if "time" in roles and len(table):
        times = read_timestamps(table, [table.columns[index] for index in roles["time"]], options)
        if normalize_column_name(schema.get_names("time")[0]).endswith("id"):
            times = _read_order_ids(table.columns[roles["time"][0]], times)
        columns["time"] = times.values
    return EncodedRows(
        table=table,
        schema=schema,
        frame=pd.DataFrame(columns, copy=False),
        students=students,
        questions=questions,
        kc_sets=kc_sets,
        times=times,
        order=times.describe() if times else FILE_ORDER,
        unanswered_count=int((~is_answered).sum()),
    )


def _read_order_ids(column: Column, times: Timestamps) -> Timestamps:
    """Ids give an order, even if they lie in the range of Unix times or spreadsheet dates."""
    if np.isnan(column.numbers).any():
        return times
    return Timestamps(column.numbers[column.codes], is_datetime=False, is_date_only=False)


def _read_answers(table: Table, schema: ColumnSchema, options: ImportOptions) -> Ints:
    column = table.columns[schema.roles["correct"][0]]
    maximum: Any = math.nan
    if "max_score" in schema.roles:
        maxima = table.columns[schema.roles["max_score"][0]]
        maximum = maxima.numbers[maxima.codes]
    scores, pass_mark = parse_scores(column, options, maximum), options.pass_mark
    # An inherited pass mark is for scores, and not for another column that has the verdicts.
    if (
        "pass_mark" in options.inherited
        and "correct" in schema.detected_roles
        and "correct" in normalize_column_name(column.name)
        and np.isin(np.nan_to_num(scores.points), (0, 1)).all()
    ):
        pass_mark = None
    return judge_scores(table, [scores], pass_mark)[0]


def encode_identifiers(table: Table, indices: list[int], role: str) -> tuple[Ints, list[str]]:
    """Return the codes and the distinct NFC-normalized names of the columns `indices`."""
    columns = [table.columns[index] for index in indices]
    if (is_empty := np.logical_and.reduce([column.match("") for column in columns])).any():
        table.raise_cell_error(
            is_empty,
            columns[0],
            f"but every answer needs a {role}. Fill in the cell, or remove the row.",
        )
    joined = join_columns(columns, " / ")
    joined = joined.replace_values([unicodedata.normalize("NFC", text) for text in joined.values])
    return joined.codes, joined.values.tolist()
