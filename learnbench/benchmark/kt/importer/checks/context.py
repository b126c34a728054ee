"""The attempts of a log, and the statistics that several checks share."""

from dataclasses import dataclass
from functools import cached_property
from typing import NoReturn

import numpy as np

from learnbench.benchmark.kt.importer.deduplication import MergeResult
from learnbench.benchmark.kt.importer.grouping import find_changes, get_group_ids, is_function_of
from learnbench.benchmark.kt.importer.options import ImportOptions, format_option
from learnbench.benchmark.kt.importer.rows import EncodedRows
from learnbench.benchmark.kt.importer.table import Column
from learnbench.benchmark.kt.importer.timestamps import find_timestamps
from learnbench.benchmark.kt.log import Bools, Floats, Ints


@dataclass(frozen=True, eq=False)
class UnusedColumn:
    column: Column
    codes: Ints  # for each attempt
    options: ImportOptions

    @property
    def name(self) -> str:
        return self.column.name

    @cached_property
    def numbers(self) -> Floats:
        return self.column.numbers[self.codes]

    @cached_property
    def times(self) -> Floats | None:
        """The time of each attempt or NaN, if the column holds dates or times of day."""
        times = find_timestamps(self.column, self.options)
        return None if times is None else times[self.codes]


class CheckContext:
    """Each array has one entry per attempt, sorted by student and time."""

    def __init__(self, encoded: EncodedRows, merged: MergeResult, options: ImportOptions) -> None:
        self.encoded, self.merged, self.options = encoded, merged, options
        self.schema, self.has_questions = encoded.schema, encoded.questions is not None
        attempts = merged.attempts
        self.student: Ints = attempts.student.to_numpy()
        self.kcs: Ints = attempts.kcs.to_numpy()
        self.item: Ints = attempts.question.to_numpy() if self.has_questions else self.kcs
        self.correct: Ints = attempts.correct.to_numpy()
        self.row: Ints = attempts.row.to_numpy()
        self.time: Floats | None = attempts.time.to_numpy() if encoded.times else None
        self.has_previous: Bools = ~find_changes(self.student)

    @cached_property
    def unused_columns(self) -> list[UnusedColumn]:
        columns = [self.encoded.table.columns[index] for index in self.schema.unused_columns]
        return [UnusedColumn(column, column.codes[self.row], self.options) for column in columns]

    @cached_property
    def varying_columns(self) -> list[UnusedColumn]:
        """The unused columns that have several values for some student."""
        return [
            unused
            for unused in self.unused_columns
            if (find_changes(unused.codes) & self.has_previous).any()
        ]

    @cached_property
    def is_grouped_by_student(self) -> bool:
        """Whether most rows of the file follow a row of the same student."""
        changes = find_changes(self.encoded.frame.student)
        return bool(changes.sum() <= 1.2 * len(self.encoded.students))

    @cached_property
    def repeats(self) -> tuple[Ints, Ints]:
        """The indices (earlier, later) of a student's successive attempts at the same item."""
        group_ids = get_group_ids(self.student, self.item)
        indices = np.flatnonzero(np.bincount(group_ids)[group_ids] > 1)
        indices = indices[group_ids[indices].argsort(stable=True)]
        is_repeat = np.diff(group_ids[indices]) == 0
        return indices[:-1][is_repeat], indices[1:][is_repeat]

    def get_steps(self, values: Floats | Ints) -> Floats:
        """Return the differences between each student's consecutive `values`, without NaN."""
        steps = np.diff(values.astype(float))[self.has_previous[1:]]
        return steps[~np.isnan(steps)]

    def determines_answer(self, unused: UnusedColumn) -> bool:
        """Return whether the column and the item imply the answer, as a chosen option does."""
        group_ids = get_group_ids(self.item, unused.codes)
        sizes, correct_counts = np.bincount(group_ids), np.bincount(group_ids, self.correct)
        mixed_pair_count = (correct_counts * (sizes - correct_counts)).sum()
        rate = self.correct.mean()
        return bool(mixed_pair_count < 0.1 * rate * (1 - rate) * (sizes * (sizes - 1)).sum())

    def is_item_attribute(self, unused: UnusedColumn) -> bool:
        """Return whether each question or each KC has one value, as a title has."""
        frame = self.encoded.frame
        codes = unused.column.codes[frame.row]
        return is_function_of(codes, frame.question) or is_function_of(codes, frame.kcs)

    def format_added_column(self, role: str, name: str) -> str:
        """Format the options that read the column `name` together with those of `role`."""
        return format_option(role, [*self.schema.get_names(role), name])

    def raise_error(self, attempt: int | np.integer, message: str) -> NoReturn:
        self.encoded.table.raise_row_error(self.row[attempt], message)
