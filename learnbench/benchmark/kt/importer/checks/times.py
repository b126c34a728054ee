"""Check that the time column gives the order of attempts, and that no other column does."""

from typing import Any

import numpy as np
import pandas as pd

from learnbench.benchmark.kt.importer.checks.context import CheckContext, UnusedColumn
from learnbench.benchmark.kt.importer.grouping import (
    count_pairs,
    find_changes,
    get_group_ids,
    get_group_values,
    is_function_of,
)
from learnbench.benchmark.kt.importer.options import format_option
from learnbench.benchmark.kt.importer.timestamps import is_duration_like
from learnbench.benchmark.kt.log import Floats

_MAX_DURATION = 1e7  # three hours in milliseconds
_MIN_EXPECTED_TIES = 10


def check_duration(context: CheckContext) -> None:
    """Reject a time column without dates whose values are not a plausible order."""
    times, values, frame = context.encoded.times, context.time, context.encoded.frame
    if times is None or values is None or (times.is_datetime and not times.has_clock_column):
        return
    file_steps = np.sign(context.get_steps(context.row)[context.get_steps(values) > 0])
    is_file_order = len(file_steps) == 0 or abs(file_steps.mean()) > 0.7
    if is_file_order:  # harmless, unless the file itself is sorted by a duration
        is_duration = (
            not times.is_datetime
            and _predicts_answer(frame.time, frame.correct)
            and not _is_order_key(context, values)
        )
    elif times.has_clock_column:
        is_duration = is_duration_like(values)
    else:
        is_duration = not _is_order_key(context, values)
        if is_duration and "time" not in context.schema.detected_roles:
            # A column that the user has named can be the only order of a shuffled file.
            is_duration = context.is_grouped_by_student or _predicts_answer(
                frame.time, frame.correct
            )
    if is_duration:
        *date_names, name = context.schema.get_names("time")
        remedy = " ".join([format_option("ignore", [name]), format_option("time", date_names)])
        remedy = "Export the log unsorted" if is_file_order else f"Pass {remedy.strip()}"
        context.raise_error(
            0,
            f"column {name!r} behaves like a duration, not a time, and an order by duration "
            f"leaks the answers. {remedy}, or pass --time with the column that gives the order. If "
            f"{name!r} does give it, pass --skip-check duration.",
        )


def _is_order_key(context: CheckContext, values: Floats) -> bool:
    """Return whether `values` have a structure that independent durations lack."""
    if np.median(values) > _MAX_DURATION:
        return True
    # Students have separate ranges of values.
    ranks = pd.Series(values).rank()
    if (ranks - ranks.groupby(context.student).transform("mean")).var() < 0.2 * ranks.var():
        return True
    # A counter repeats no value for a student, and a row id repeats none at all.
    value_ids, all_pair_count = get_group_ids(values), len(values) * (len(values) - 1) / 2
    tie_rate = count_pairs(value_ids) / all_pair_count
    if (values % 1 == 0).all():
        tie_rate = max(tie_rate, 1 / (float(np.ptp(values)) + 1))
    ties_and_pairs = [
        (count_pairs(get_group_ids(context.student, value_ids)), count_pairs(context.student)),
        (count_pairs(value_ids), all_pair_count),
    ]
    return _is_step_counter(context.merged.attempts, values) or any(
        tie_rate * pair_count >= max(_MIN_EXPECTED_TIES, 10 * tie_count)
        for tie_count, pair_count in ties_and_pairs
    )


def _predicts_answer(values: Floats, correct: Floats) -> bool:
    correlation = pd.Series(values).rank().corr(correct) if np.ptp(correct) else 0
    return bool(correlation < -max(0.15, 4 / np.sqrt(len(values))))


def _is_step_counter(rows: Any, values: Floats) -> bool:
    """Return whether `values` number each student's attempts consecutively, in some order."""
    if np.isnan(values).any() or (values % 1).any():
        return False
    student = rows.student.to_numpy()
    starts = np.flatnonzero(find_changes(student))
    lowest, highest = (extreme.reduceat(values, starts) for extreme in (np.minimum, np.maximum))
    spans, lengths = highest - lowest + 1, np.diff(starts, append=len(values))
    is_tested = lengths > 2
    # Unanswered rows leave gaps, and an attempt can have a row for each of a few KCs.
    is_counter = (0.8 * spans <= lengths) & (spans > 2)
    if is_counter.sum() < max(0.8 * is_tested.sum(), 1) or len(values) > 4 * spans.sum():
        return False
    step_ids = get_group_ids(student, values)  # the rows of one attempt share a step
    step_counts = np.bincount(get_group_values(student, step_ids))[student[starts]]
    return bool(
        (step_counts >= 0.8 * spans)[is_tested].mean() >= 0.9
        and is_function_of(2 * rows.question.astype(int) + rows.correct, step_ids, min_share=0.98)
    )


def check_unused_times(context: CheckContext) -> None:
    """Reject an unused column of times or step numbers that gives another order."""
    times = context.encoded.times
    for unused in sorted(context.varying_columns, key=lambda unused: unused.times is None):
        values = _get_order_values(context, unused)
        if values is None:
            continue
        steps = np.diff(values, prepend=np.nan)
        is_compared = context.has_previous & ~np.isnan(steps) & (steps != 0)
        max_reversed_share = 0.01
        if times and context.time is not None:
            is_settled = "time" not in context.schema.detected_roles or unused.times is None
            is_clock = np.nanmax(values) < 86_400 and not unused.column.is_numeric
            if times.is_datetime and context.is_item_attribute(unused):  # such as a due date
                continue
            if is_settled or is_clock or times.is_date_only:
                # The column can still order the attempts that have the same time.
                is_tie = np.diff(context.time, prepend=np.nan) == 0
                if is_settled or is_clock:
                    is_compared &= is_tie
                if not times.is_date_only and is_compared.mean() < 0.2:
                    continue
            max_reversed_share = 0.05 if times.is_date_only else 0.2
        is_reversed = is_compared & (steps < 0)
        if is_reversed.sum() > max_reversed_share * is_compared.sum():
            is_time_of_day = times and times.is_date_only and unused.times is not None
            names = [unused.name]
            if is_time_of_day and np.nanmax(values) < 86_400:
                names = [context.schema.get_names("time")[0], unused.name]
            context.raise_error(
                is_reversed.argmax(),
                f"the unused column {unused.name!r} behaves like a time, and gives another order "
                f"than {context.schema.join_names('time') or 'the file'}. Pass "
                f"{format_option('time', names)} to sort by that column, or --ignore "
                f"{unused.name!r}.",
            )
        if not times and unused.times is not None:
            context.encoded.notes.append(
                f"the column {unused.name!r} holds times in file order; to keep them, pass --time "
                f"{unused.name!r}"
            )


def _get_order_values(context: CheckContext, unused: UnusedColumn) -> Floats | None:
    # In file order, an attribute of a question is its number in a book, and not a step.
    is_number = unused.column.is_numeric
    if is_number and context.is_grouped_by_student and is_function_of(unused.codes, context.item):
        return unused.times if np.nanmin(unused.numbers) > 1e7 else None
    if unused.times is not None:
        return unused.times
    rows, column = context.merged.rows, unused.column
    is_step = is_number and _is_step_counter(rows, column.numbers[column.codes[rows.row]])
    return unused.numbers if is_step else None
