"""Encode a table with one row per student or submission, and one column per question."""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from learnbench.benchmark.kt.importer.answers import UNANSWERED, judge_scores, parse_scores
from learnbench.benchmark.kt.importer.options import ImportOptions
from learnbench.benchmark.kt.importer.rows import FILE_ORDER, EncodedRows, encode_identifiers
from learnbench.benchmark.kt.importer.schema import (
    ColumnSchema,
    Roles,
    check_unique_columns,
    format_names,
    require_roles,
)
from learnbench.benchmark.kt.importer.table import Table
from learnbench.benchmark.kt.importer.timestamps import read_timestamps
from learnbench.benchmark.kt.log import Bools, Ints


def drop_rows(table: Table, is_dropped: Bools, description: str) -> tuple[Table, list[str]]:
    """Return `table` without the rows that are not students, and a note that names them."""
    if not is_dropped.any():
        return table, []
    labels = [
        next(filter(None, (column.get_text(row) for column in table.columns)))
        for row in np.flatnonzero(is_dropped)[:100]
    ]
    note = f"ignored as {description}: {format_names(list(dict.fromkeys(labels)), 6)}"
    return table.select(~is_dropped), [note]


def encode_gradebook(
    table: Table,
    schema: ColumnSchema,
    options: ImportOptions,
    maxima: Mapping[int, float],
    *,
    has_submissions: bool = False,
    is_text_unanswered: bool = False,
    notes: list[str] | None = None,
    remedy: str = "",
) -> EncodedRows:
    """Read each row's answers in column order.

    Args:
        maxima: the maximum score, or NaN, by the index of each question's column.
        has_submissions: a student can have several rows, which the role `time` sorts.
        is_text_unanswered: the format writes a status, such as "EX", in place of a missing score.
        remedy: a sentence for the error about an invalid score.
    """
    require_roles(table, schema, "student")
    notes = list(notes or [])
    roles: Roles = {
        role: schema.roles[role] for role in ("student", "time") if role in schema.roles
    }
    excluded = {*schema.ignored, *roles["student"]}
    scores = {
        index: parse_scores(table.columns[index], options, maximum)
        for index, maximum in maxima.items()
        if index not in excluded
    }
    text_columns = [i for i in scores if scores[i].is_text and math.isnan(maxima[i])]
    if len(text_columns) < len(scores):
        notes += [
            f"the column {scores.pop(index).column.name!r} holds no answers, and is ignored"
            for index in text_columns
        ]
    if not scores:
        table.raise_header_error("no column has a question's scores. Export the scores as well.")
    questions = [table.names[index] for index in scores]
    check_unique_columns(table, questions)
    if is_text_unanswered:
        statuses: set[str] = set()
        for index, cells in scores.items():
            statuses.update(cells.column.select(cells.is_invalid).values)
            scores[index] = replace(cells, is_invalid=np.zeros_like(cells.is_invalid))
        if statuses:
            notes.append(f"cells with {format_names(sorted(statuses), 6)} count as unanswered")
    answers = np.column_stack(judge_scores(table, [*scores.values()], options.pass_mark, remedy))
    unanswered_count = int((answers == UNANSWERED).sum())
    has_answer = (answers != UNANSWERED).any(axis=1)
    table, answers = table.select(has_answer), answers[has_answer]
    student_codes, students = encode_identifiers(table, roles["student"], "student")
    rows: Ints = np.arange(len(table))
    order = FILE_ORDER
    is_repeated = pd.Series(student_codes).duplicated().to_numpy()
    if not is_repeated.any():
        roles.pop("time", None)
    elif not has_submissions:
        table.raise_cell_error(
            is_repeated,
            table.columns[roles["student"][0]],
            "as an earlier row does, but a gradebook has one row per student. Pass --student for "
            "each column that tells students apart, or for a log with one row per attempt pass "
            "--question and --correct.",
        )
    schema = replace(schema, roles=roles, gradebook=list(scores))
    if "time" in roles:
        rows = _sort_submissions(table, schema, options)
        order = f"by {schema.join_names('time')}, then column order"
    if is_repeated.any():
        notes.append(f"{len(rows) - len(students):,} rows are further submissions of the quiz")
    if duplicate_count := len(table) - len(rows):
        notes.append(f"{duplicate_count:,} rows duplicate a submission, and are ignored")
    row_indices, question_codes = np.nonzero(answers[rows] != UNANSWERED)
    rows = rows[row_indices]
    columns = {"student": student_codes[rows], "question": question_codes, "kcs": 0, "row": rows}
    return EncodedRows(
        table=table,
        schema=schema,
        frame=pd.DataFrame(columns | {"correct": answers[rows, question_codes]}),
        students=students,
        questions=questions,
        order=order,
        unanswered_count=unanswered_count,
        notes=notes,
    )


def _sort_submissions(table: Table, schema: ColumnSchema, options: ImportOptions) -> Ints:
    """Return row indices in time order. Duplicates are dropped only if rows have a time of day."""
    time_columns = [table.columns[index] for index in schema.roles["time"]]
    times = read_timestamps(table, time_columns, options)
    rows = np.arange(len(table))
    if (steps := np.diff(times.values)).any() and (steps <= 0).all():  # newest first
        rows = rows[::-1]
    rows = rows[times.values[rows].argsort(kind="stable")]
    if times.is_date_only or options.keep_duplicates:
        return rows
    codes = {i: column.codes for i, column in enumerate(table.columns) if i not in schema.ignored}
    return rows[~pd.DataFrame(codes).duplicated().to_numpy()[rows]]
