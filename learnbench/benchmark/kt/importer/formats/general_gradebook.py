"""A gradebook of unknown origin: one row per student, and one column per question."""

import math
import re
from dataclasses import replace

import numpy as np

from learnbench.benchmark.kt.importer.answers import parse_number, parse_pass_mark, parse_scores
from learnbench.benchmark.kt.importer.gradebook import drop_rows, encode_gradebook
from learnbench.benchmark.kt.importer.options import ImportOptions
from learnbench.benchmark.kt.importer.rows import EncodedRows
from learnbench.benchmark.kt.importer.schema import (
    ROLE_ALIASES,
    ColumnSchema,
    format_names,
    normalize_column_name,
    require_roles,
)
from learnbench.benchmark.kt.importer.table import Table
from learnbench.benchmark.kt.log import Bools, Floats, Ints

_MAXIMUM_LABEL_PATTERN = r"(?i)points\Wpossible|max(imum)?\W+(points|score|marks?)|out\Wof"
SUMMARY_LABEL_PATTERN = (
    rf"{_MAXIMUM_LABEL_PATTERN}|((grand|class|group|overall)\W)?(totals?|average|mean):?"
)
_METADATA_COLUMN_PATTERN = re.compile(
    r"(first|last|sur)name|id|idnumber|sis\w*id|class|section|group|cohort|year|gender|sex|passed"
    r"|(total|overall|average)\w*|\w*total(real|percentage)?|sum|mean|percent(age)?"
    r"|(\w*(current|final))?(score|points|grade)"
    r"|started(on)?|completed|timetaken|duration|lastdownloadedfromthiscourse"
)
_MAXIMUM_IN_NAME_PATTERN = (
    r"(?i)(?: /|\(/|out of |\(max\.? ?)([\d.,]+)\)?$|\(([\d.,]+) ?(?:pts?|points?|marks?)\)$"
)
_MIN_STUDENTS_FOR_INFERENCE = 8
_REMEDY = (
    " The table was read as a gradebook: exclude other columns with --ignore, or for a log with "
    "one row per attempt pass --question and --correct."
)


def encode_table(table: Table, schema: ColumnSchema, options: ImportOptions) -> EncodedRows:
    if "student" not in schema.roles and re.fullmatch(r"column \d+", table.names[0]):
        schema = replace(schema, roles=schema.roles | {"student": [0]})  # an empty corner cell
    require_roles(table, schema, "student")
    reserved_keys = {*ROLE_ALIASES["student"], *ROLE_ALIASES["time"]}
    keys = {
        index: normalize_column_name(name)
        for index, name in enumerate(table.names)
        if index not in {*schema.ignored, *schema.roles["student"], *schema.roles.get("time", [])}
        and not re.fullmatch(r"column \d+", name)
    }
    questions = [
        index
        for index, key in keys.items()
        if key not in reserved_keys and not _METADATA_COLUMN_PATTERN.fullmatch(key)
    ]
    if len(questions) < 2 or options.is_explicit("correct") or "correct" in keys.values():
        table.raise_header_error(
            f"no column names the question or the KCs; found {format_names(table.names, 30)}. "
            "Pass --question or --kcs. In a gradebook, exclude a column of totals with --ignore."
        )
    students = table.columns[schema.roles["student"][0]]

    def match_labels(pattern: str) -> Bools:
        return students.match(pattern) | (students.match("") & table.columns[0].match(pattern))

    maximum_rows = np.flatnonzero(match_labels(_MAXIMUM_LABEL_PATTERN))
    maxima = {index: _get_maximum(table, index, maximum_rows) for index in questions}
    table, notes = drop_rows(table, match_labels(SUMMARY_LABEL_PATTERN), "summaries")
    points = np.column_stack([parse_scores(table.columns[i], options).points for i in questions])
    if len(table) >= _MIN_STUDENTS_FOR_INFERENCE:
        is_aggregate = _find_aggregate_rows(points)
        table, aggregate_notes = drop_rows(table, is_aggregate, "column totals or averages")
        points, notes = points[~is_aggregate], notes + aggregate_notes
        is_total = _find_total_columns(points)
        for index in np.array(questions)[is_total]:
            notes.append(f"the column {table.names[index]!r} totals other columns, and is ignored")
            del maxima[index]
        _check_score_ranges(table, maxima, points[:, ~is_total], options)
    return encode_gradebook(table, schema, options, maxima, notes=notes, remedy=_REMEDY)


def _get_maximum(table: Table, index: int, maximum_rows: Ints) -> float:
    if len(maximum_rows):
        return parse_number(table.columns[index].get_text(maximum_rows[0]))
    match = re.search(_MAXIMUM_IN_NAME_PATTERN, table.names[index])
    return parse_number(match[1] or match[2]) if match else math.nan


def _find_aggregate_rows(points: Floats) -> Bools:
    """Find a first or last row that has the sums or means of the others, whatever its label."""
    is_aggregate = np.zeros(len(points), dtype=bool)
    points = points[:, ~np.isnan(points).all(axis=0)]
    for row in (0, -1):
        others = np.delete(points, row, axis=0)
        sums, counts = np.nansum(others, axis=0), np.maximum((~np.isnan(others)).sum(axis=0), 1)
        is_new_value = (others != points[row]).all(axis=0)
        is_aggregate[row] = is_new_value.sum() > len(sums) / 2 and any(
            np.allclose(points[row], aggregate, rtol=0, atol=tolerance)
            for aggregate, tolerance in [
                (sums, 0.01),
                (sums / counts, 0.05),
                (100 * sums / counts, 0.5),
            ]
        )
    return is_aggregate


def _find_total_columns(points: Floats) -> Bools:
    """Find the columns that are proportional to the sum of adjacent columns, and leak answers."""
    points = np.nan_to_num(points[:1000])
    value_counts = np.array([len(np.unique(column)) for column in points.T])
    is_total = np.zeros(points.shape[1], dtype=bool)
    for index in np.flatnonzero(value_counts > 2):
        total = points[:, index]
        for side in (np.arange(index)[::-1], np.arange(index + 1, len(is_total))):
            side = side[~is_total[side]]
            # A run of adjacent columns, or all the columns on one side.
            sums = points[:, side].cumsum(axis=1)[:, 1:]
            scales = total.sum() / np.maximum(sums.sum(axis=0), 1e-9)
            errors = np.abs(sums * scales - total[:, None]).max(axis=0)
            has_more_values = value_counts[index] > np.minimum.accumulate(value_counts[side])[1:]
            is_total[index] |= (has_more_values & (errors <= 0.01 * total.max())).any()
    return is_total


def _check_score_ranges(
    table: Table, maxima: dict[int, float], points: Floats, options: ImportOptions
) -> None:
    """With a pass mark any number is a score, so reject a column such as an id or an age."""
    if options.pass_mark is None or "score-range" in options.skip_check:
        return
    threshold, is_share = parse_pass_mark(options.pass_mark)
    is_scored = ~np.isnan(points).all(axis=0) & np.isnan([*maxima.values()])
    if is_share or is_scored.sum() < 2:
        return
    lowest, highest = np.nanmin(points[:, is_scored], 0), np.nanmax(points[:, is_scored], 0)
    typical_highest = float(np.quantile(highest, 0.5, method="lower"))
    is_outlier = (lowest > typical_highest) | (highest > 4 * max(typical_highest, threshold))
    is_outlier |= (highest > 0) & (highest < threshold) & (highest < typical_highest / 2)
    if is_outlier.any():
        outlier = is_outlier.argmax()
        name = table.names[np.array([*maxima])[is_scored][outlier]]
        table.raise_header_error(
            f"column {name!r} ranges from {lowest[outlier]:g} to {highest[outlier]:g}, and most "
            f"columns reach {typical_highest:g}. Pass --ignore {name!r} if it is not a question. "
            "If maxima differ, add a row 'Points possible' and pass a share such as --pass-mark "
            "60%. Otherwise pass --skip-check score-range."
        )
