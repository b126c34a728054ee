"""DataShop's exports by transaction and by student-step, which include the KDD Cup 2010 files."""

from dataclasses import replace

import numpy as np

from learnbench.benchmark.kt.importer.grouping import get_group_ids, is_function_of
from learnbench.benchmark.kt.importer.options import ImportOptions
from learnbench.benchmark.kt.importer.row_source import RowSource
from learnbench.benchmark.kt.importer.rows import EncodedRows, encode_rows
from learnbench.benchmark.kt.importer.schema import (
    ColumnSchema,
    find_columns,
    format_names,
    has_columns,
    infer_schema,
)
from learnbench.benchmark.kt.importer.table import Table
from learnbench.benchmark.kt.importer.timestamps import read_timestamps
from learnbench.benchmark.kt.log import Bools

SIGNATURE = "the columns 'Anon Student Id', 'Problem Name', and 'Outcome' or 'First Attempt'"
_ANSWER_COLUMNS = ("outcome", "firstattempt", "correctfirstattempt")
# A tutor chooses the words for its outcomes. As in the step table, a hint request is incorrect.
_CORRECT_PATTERN = r"(?i)correct|ok|true|1([.,]0+)?"
_INCORRECT_PATTERN = r"(?i)incorrect|error|bug|.*hint.*|false|0([.,]0+)?"


def matches_signature(source: RowSource) -> bool:
    return any(
        has_columns(source.header, f"anonstudentid problemname {key}") for key in _ANSWER_COLUMNS
    )


def read_rows(source: RowSource, options: ImportOptions) -> EncodedRows:
    table = source.read_table()
    schema = infer_schema(table, options, _find_default_roles(table))
    notes: list[str] = []
    if find_columns(schema.get_names("correct"), "outcome|first attempt"):
        table, notes = _normalize_outcomes(table, schema.roles["correct"][0])
    is_transactions = bool(find_columns(schema.get_names("correct"), "outcome"))
    if is_transactions and not options.all_tries:
        is_later_try = _find_later_tries(table, schema, options)
        table = table.select(~is_later_try)
        if is_later_try.any():
            notes.append(f"{is_later_try.sum():,} later tries are left out; --all-tries keeps them")
    rows = encode_rows(table, schema, options, kc_separator="~~")
    # An export of several samples repeats a row for each sample that contains the row.
    export_columns = {*find_columns(table.names, "row|sample( name)?"), *schema.ignored}
    identity_columns = [index for index in range(len(table.names)) if index not in export_columns]
    has_start_times = bool(find_columns(schema.get_names("time"), "step start time"))
    return replace(
        rows, notes=notes, identity_columns=identity_columns, has_start_times=has_start_times
    )


def _find_default_roles(table: Table) -> dict[str, list[int]]:
    """A question is a step of a problem, and of a unit if several units have the same step."""
    names = table.names
    question = find_columns(names, "problem.?name") + find_columns(names, "step.?name")
    levels = find_columns(names, r"problem.?hierarchy|level ?\(.*\)")
    step_ids = get_group_ids(*(table.columns[index].codes for index in question))
    if not all(is_function_of(table.columns[index].codes, step_ids) for index in levels):
        question = levels + question
    return {"student": find_columns(names, "anon.?student.?id"), "question": question}


def _normalize_outcomes(table: Table, index: int) -> tuple[Table, list[str]]:
    """Replace outcomes with 1 and 0. Any other outcome, such as STUDY, is not an answer."""
    column = table.columns[index]
    is_correct = column.values.str.fullmatch(_CORRECT_PATTERN).to_numpy(bool)
    is_incorrect = column.values.str.fullmatch(_INCORRECT_PATTERN).to_numpy(bool)
    others = sorted(filter(None, column.values[~is_correct & ~is_incorrect]))
    verdicts = np.select([is_correct, is_incorrect], ["correct", "incorrect"], "")
    notes = [f"rows with the outcome {format_names(others, 6)} count as unanswered"]
    return table.replace_column(index, column.replace_values(verdicts)), notes if others else []


def _find_later_tries(table: Table, schema: ColumnSchema, options: ImportOptions) -> Bools:
    if indices := find_columns(table.names, "attempt.?at.?step"):
        counter = table.columns[indices[0]]
        if counter.is_numeric:
            return counter.numbers[counter.codes] > 1
    # DataShop's import format has no counter: find the first answer in each view of a step.
    views = find_columns(table.names, "problem.?view|problem.?start.?time")
    keys = [*schema.roles.get("student", []), *schema.roles.get("question", []), *views]
    step_ids = get_group_ids(*(table.columns[index].codes for index in keys))
    rows = np.flatnonzero(~table.columns[schema.roles["correct"][0]].match(""))
    if "time" in schema.roles and len(rows):
        time_columns = [table.columns[index] for index in schema.roles["time"]]
        rows = rows[read_timestamps(table, time_columns, options).values[rows].argsort(stable=True)]
    is_later_try = np.zeros(len(table), dtype=bool)
    is_later_try[np.delete(rows, np.unique(step_ids[rows], return_index=True)[1])] = True
    return is_later_try
