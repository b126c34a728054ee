"""Convert rows to attempts: sort, drop duplicates, and merge the rows of each attempt.

Each `rows` DataFrame has the columns of `EncodedRows.frame`.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from learnbench.benchmark.kt.importer.grouping import find_changes, get_group_ids, is_function_of
from learnbench.benchmark.kt.importer.rows import EncodedRows
from learnbench.benchmark.kt.log import Bools, Ints

_MIN_AGREEMENT_RATE = 0.95
_MIN_INCORRECT_AGREEMENT_RATE = 0.75
# The longest gap between the rows of one attempt, in seconds, with and without question ids.
_MAX_GAP, _MAX_GAP_WITHOUT_QUESTIONS = 2.0, 0.5


@dataclass(frozen=True)
class MergeResult:
    rows: Any  # sorted and without duplicates, with an `attempt` id column
    attempts: Any  # the first row of each attempt, with the same columns
    duplicate_count: int

    @property
    def tie_count(self) -> int:
        """The number of attempts at the same time as the student's previous attempt."""
        if "time" not in self.attempts:
            return 0
        return int((~find_changes(self.attempts.student, self.attempts.time)).sum())


def merge_rows(encoded: EncodedRows, *, keep_duplicates: bool) -> MergeResult:
    rows = _sort_rows(encoded.frame)
    if encoded.attempt_ids is not None:
        rows = rows.assign(attempt=encoded.attempt_ids[rows.row])
        is_duplicate = rows.duplicated(["attempt", "kcs"])
        rows = rows[~is_duplicate]
        return MergeResult(rows, rows[~rows.attempt.duplicated()], int(is_duplicate.sum()))
    has_precise_times = _has_precise_times(rows, encoded)
    if has_precise_times and not keep_duplicates and encoded.identity_columns != []:
        rows = rows[~_find_duplicates(rows, encoded)]
    attempts = rows = rows.assign(attempt=_group_rows(rows, encoded, has_precise_times))
    if (np.diff(rows.attempt) <= 0).any():  # otherwise every row is an attempt already
        # Within a group, the nth row of each KC belongs to the nth attempt.
        retry = rows.groupby(["attempt", "kcs"]).cumcount()
        rows = rows.assign(attempt=get_group_ids(rows.attempt, retry))
        attempts = rows[~rows.attempt.duplicated()]
    return MergeResult(rows, attempts, len(encoded.frame) - len(rows))


def _sort_rows(rows: Any) -> Any:
    """Sort by student, time and file order. The order of a newest-first file is reversed."""
    rows = rows.sort_values("student", kind="stable")
    if "time" not in rows:
        return rows
    time_deltas = np.diff(rows.time)[np.diff(rows.student) == 0]
    if (time_deltas >= 0).all():
        return rows
    if (time_deltas <= 0).all():
        rows = rows[::-1]
    return rows.iloc[np.lexsort((rows.time, rows.student))]


def _has_precise_times(rows: Any, encoded: EncodedRows) -> bool:
    """Return whether `time` distinguishes repeated attempts at a question."""
    if encoded.times is None or encoded.times.is_date_only:
        return False
    if encoded.questions is None:
        # Rows with one timestamp and one answer are one attempt. The questions of a quiz that is
        # submitted as a whole also share a timestamp, but have different answers.
        return _have_consistent_answers(rows, _get_time_clusters(rows, encoded))
    if encoded.times.is_datetime:
        return True
    is_tie = ~find_changes(rows.student, rows.time)  # numbers of days or weeks are not precise
    return bool((is_tie & find_changes(rows.question)).mean() < 0.2)


def _find_duplicates(rows: Any, encoded: EncodedRows) -> Bools:
    is_tie = ~find_changes(rows.student, rows.time)
    is_candidate = is_tie | np.roll(is_tie, -1)
    table, table_rows = encoded.table, rows.row.to_numpy()[is_candidate]
    indices = encoded.identity_columns or set(range(len(table.columns))) - {*encoded.schema.ignored}
    cells = pd.DataFrame({index: table.columns[index].codes[table_rows] for index in indices})
    is_candidate[is_candidate] = cells.duplicated().to_numpy()
    return is_candidate


def _get_time_clusters(rows: Any, encoded: EncodedRows) -> Ints:
    """Return an id for each run of a student's rows that were logged at nearly the same time."""
    is_datetime = encoded.times is not None and encoded.times.is_datetime
    max_gap = _MAX_GAP_WITHOUT_QUESTIONS if encoded.questions is None else _MAX_GAP
    has_gap = np.diff(rows.time, prepend=0) > (max_gap if is_datetime else 0)
    if encoded.questions is not None and not is_datetime:  # such as a number for each row
        has_gap &= find_changes(rows.question, rows.correct) | ~find_changes(rows.kcs)
    return (find_changes(rows.student) | has_gap).cumsum()


def _group_rows(rows: Any, encoded: EncodedRows, has_precise_times: bool) -> Ints:
    """Return an id that is equal for rows that can be the KCs of one attempt."""
    if encoded.questions is None:
        can_merge = has_precise_times
    else:
        can_merge = not is_function_of(rows.kcs, rows.question)
    if not can_merge:
        return np.arange(len(rows))
    if has_precise_times:
        return get_group_ids(_get_time_clusters(rows, encoded), rows.question, rows.correct)
    return _group_by_position(rows)


def _have_consistent_answers(rows: Any, group_ids: Ints) -> bool:
    """Return whether the rows of a group nearly always have the same answer.

    The groups with an incorrect answer are also counted alone, since most agree in an easy course.
    """
    sizes, correct_counts = np.bincount(group_ids), np.bincount(group_ids, rows.correct)
    sizes, correct_counts = sizes[sizes > 1], correct_counts[sizes > 1]
    mixed_count = ((correct_counts > 0) & (correct_counts < sizes)).sum()
    return bool(
        mixed_count <= (1 - _MIN_AGREEMENT_RATE) * len(sizes)
        and mixed_count <= (1 - _MIN_INCORRECT_AGREEMENT_RATE) * (correct_counts < sizes).sum()
    )


def _group_by_position(rows: Any) -> Ints:
    """Group adjacent rows with the same question and answer, for logs without precise times.

    In a file sorted by KC, the rows of one attempt are not adjacent. If a question's KCs have the
    same answers from each student, the question's rows are grouped by occurrence index instead.
    """
    keys = [rows[name] for name in ("student", "time", "question", "correct") if name in rows]
    run_ids = find_changes(*keys).cumsum()
    occurrence = rows.groupby(["student", "question", "kcs"]).cumcount()
    matched_ids = get_group_ids(*keys, occurrence)
    kc_cell_counts = rows.groupby("question").kcs.transform("nunique")
    is_complete = kc_cell_counts == np.bincount(matched_ids)[matched_ids]
    complete_fraction = is_complete.groupby(rows.question).transform("mean")
    is_consistent = _have_consistent_answers(
        rows, get_group_ids(rows.student, rows.question, occurrence)
    )
    is_expanded = complete_fraction >= (0.75 if is_consistent else 1)
    return np.where(is_expanded, run_ids[-1] + 1 + matched_ids, run_ids)
