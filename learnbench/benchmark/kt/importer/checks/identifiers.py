"""Check that each student and each question of a log is one student or one question."""

import re
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import bdtrc

from learnbench.benchmark.kt.importer.checks.context import CheckContext, UnusedColumn
from learnbench.benchmark.kt.importer.grouping import (
    count_pairs,
    find_changes,
    get_group_ids,
    get_group_values,
    is_function_of,
)
from learnbench.benchmark.kt.log import Bools, Floats, Ints

_MAX_P_VALUE = 0.002
_MIN_PART_SIZE = 2.5  # mean attempts per student and value
# Values cannot tell a repeat of a whole quiz from another quiz, so for a column that is an exact
# counter of repeats, the name decides.
_ATTEMPT_COUNTER_PATTERN = re.compile(
    r"(?i)attempt|opportun|repe(at|tition)|(?<![a-z])(re)?(try|tries|trial|take|round|view)(?![a-z])"
)


def check_question_kcs(context: CheckContext) -> None:
    """Reject questions whose KCs vary, as when each quiz numbers its questions from 1."""
    rows, encoded = context.merged.rows, context.encoded
    if not context.has_questions or is_function_of(rows.kcs, rows.question):
        return
    tagged = rows[np.array([bool(kcs) for kcs in encoded.kc_sets])[rows.kcs]]
    cell_counts = tagged.groupby("question").kcs.transform("nunique")
    is_partial = tagged.groupby("attempt").kcs.transform("size") < cell_counts
    kc_cells = tagged.groupby("question").kcs.agg(frozenset)
    # If only adjacency has merged the rows, equal KCs for all questions are quizzes in disguise.
    is_uniform = (not encoded.times or encoded.times.is_date_only) and kc_cells.nunique() == 1
    attempt, names = int(np.argmax(context.item == tagged.question.iloc[is_partial.argmax()])), []
    for unused in context.unused_columns:
        group_ids = get_group_ids(tagged.question, unused.column.codes[tagged.row])
        if group_ids.max() < len(tagged) / 3 and is_function_of(tagged.kcs, group_ids):
            names.append(unused.name)
    if names and (is_partial.mean() > 0.1 or (is_uniform and cell_counts.max() > 1)):
        remedy = (
            f"--ignore {names[0]!r}" if is_partial.mean() <= 0.1 else "--skip-check question-kcs"
        )
        context.raise_error(
            attempt,
            f"the unused column {names[0]!r} splits a question into several with different KCs. "
            f"If they are different questions, pass "
            f"{context.format_added_column('question', names[0])}. Otherwise pass {remedy}.",
        )
    if is_partial.mean() > 0.5:
        kc_name = context.schema.get_names("kcs")[0]
        context.raise_error(
            attempt,
            f"most questions have different KCs from one attempt to the next. If {kc_name!r} "
            f"tells questions apart, pass {context.format_added_column('question', kc_name)} "
            f"--kcs {kc_name!r}. To give each question all its KCs, pass --skip-check "
            "question-kcs.",
        )


def check_splits(context: CheckContext) -> None:
    """Reject an unused column that splits a student or a question into several."""
    varying_columns = context.varying_columns
    for unused in context.unused_columns:
        is_identifier_like = 1 < len(unused.column.values) <= len(context.item) / 2
        if not is_identifier_like or context.is_item_attribute(unused) or unused.times is not None:
            continue
        roles, attempt = [], 0
        if unused in varying_columns and not (parts := _StudentParts(context, unused)).are_sessions:
            attempt = int((find_changes(unused.codes) & context.has_previous).argmax())
            if parts.repeat_questions():
                roles = ["student", "question"][: 1 + context.has_questions]
            elif parts.are_separate_people():
                roles = ["student"]
        if not roles and context.has_questions and _changes_difficulty(context, unused):
            roles = ["question"]
        if roles:
            remedies = " ".join(
                f"If it tells {role}s apart, pass {context.format_added_column(role, unused.name)}."
                for role in roles
            )
            context.raise_error(
                attempt,
                f"the unused column {unused.name!r} splits one {' or one '.join(roles)} into "
                f"several. {remedies} Otherwise pass --ignore {unused.name!r}.",
            )


class _StudentParts:
    """The attempts of each student, partitioned by the values of an unused column."""

    def __init__(self, context: CheckContext, unused: UnusedColumn) -> None:
        self.context, self.unused = context, unused
        self.ids = get_group_ids(context.student, unused.codes)
        self.sizes = np.bincount(self.ids)
        self.students = get_group_values(context.student, self.ids)
        self.counts = np.bincount(self.students)  # parts per student
        self.is_split: Bools = self.counts > 1
        self.lengths = np.bincount(context.student)
        self.split_length = int(self.lengths[self.is_split].sum())
        self.are_large = self.split_length >= _MIN_PART_SIZE * self.counts[self.is_split].sum()
        self.have_digits = bool(unused.column.values.str.contains(r"\d").all())  # ids, not names
        self.is_nested = len(self.sizes) <= 1.05 * len(unused.column.values)  # a student per value

    @cached_property
    def are_interleaved(self) -> bool:
        run_counts = np.bincount(self.context.student, find_changes(self.ids))
        return bool((run_counts > self.counts)[self.is_split].mean() >= 0.5)

    @property
    def are_sessions(self) -> bool:
        """Whether the values are ids of successive periods, and many students have several."""
        return bool(
            self.is_nested
            and self.is_split.mean() > 0.3
            and self.context.time is not None
            and self.have_digits
            and not self.are_interleaved
        )

    def repeat_questions(self) -> bool:
        """Return whether questions recur across a student's parts, but not within a part."""
        context, codes = self.context, self.unused.codes
        if not context.has_questions and (
            self.is_nested or self.are_interleaved or not self.are_large
        ):
            return False
        earlier, later = context.repeats
        is_split = self.is_split[context.student[earlier]]
        earlier, later = earlier[is_split], later[is_split]
        is_across = codes[earlier] != codes[later]
        if is_across.sum() < 0.1 * self.split_length or self._counts_attempts(earlier, later):
            return False
        if self.are_large:
            pair_counts = self.lengths * (self.lengths - 1)
            within_counts = np.bincount(self.students, self.sizes * (self.sizes - 1))
            chance = (
                1 - (within_counts / np.maximum(pair_counts, 1))[context.student[earlier]].mean()
            )
        else:
            chance = 1 - ((np.bincount(codes) / len(codes)) ** 2).sum()
            if chance > (0.8 if self.unused.column.is_numeric else 0.98):
                return False
        # A repeat after an incorrect answer can be a retry, with another hint count or response.
        follows_correct = context.correct[earlier] == 1
        samples = [is_across[follows_correct]]
        if follows_correct.mean() >= context.correct.mean() / 2:
            samples.append(is_across)
        return any(
            len(sample) >= 0.05 * self.split_length
            and sample.mean() >= 0.9
            and bdtrc(sample.sum() - 1, len(sample), chance) < _MAX_P_VALUE
            for sample in samples
        )

    def _counts_attempts(self, earlier: Ints, later: Ints) -> bool:
        """Return whether the column counts repeats that are not the same for every student."""
        column, context = self.unused.column, self.context
        digits = column.values.str.extract(r"^\D*(\d+)\D*$")[0] if not column.is_numeric else None
        numbers = column.numbers if digits is None else digits.astype(float).to_numpy()
        numbers = numbers[self.unused.codes]
        is_first = np.ones(len(numbers), dtype=bool)
        is_first[later] = False
        if np.isnan(numbers).all() or not (
            (numbers[later] > numbers[earlier]).mean() >= 0.95
            or (numbers[is_first] == np.nanmin(numbers)).mean() >= 0.95
        ):
            return False
        if _ATTEMPT_COUNTER_PATTERN.search(column.name) or not context.has_questions:
            return True
        is_split = self.is_split[context.student]
        if is_split.mean() < 0.5 and (numbers[~is_split] > np.nanmin(numbers)).mean() > 0.2:
            return False  # a counter would have its first value for the other students
        group_ids = get_group_ids(context.student[is_split], context.item[is_split])
        repeat_counts = np.bincount(group_ids)[group_ids]
        is_regular = is_function_of(repeat_counts, context.item[is_split], min_share=0.8)
        return not (is_regular and len(later) >= 0.3 * self.split_length)

    def are_separate_people(self) -> bool:
        """Return whether the parts behave like different students, whatever their questions."""
        if not self.are_large:
            return False
        context = self.context
        is_sequential = context.time is not None and not self.are_interleaved
        if self._is_personal_attribute(is_sequential) or self._are_grouped_in_file():
            return True
        if self.is_nested:  # the values are names, or the ids of students who work concurrently
            return not self.have_digits or (context.time is not None and self.are_interleaved)
        if self._are_simultaneous():
            return True
        item_rates = pd.Series(context.correct).groupby(context.item).transform("mean").to_numpy()
        return not is_sequential and _have_unrelated_rates(
            context.correct - item_rates, context.student, self.unused.codes
        )

    def _is_personal_attribute(self, is_sequential: bool) -> bool:
        """Return whether most students have one value, as with a surname or a class."""
        is_single = (self.counts == 1) & (self.lengths > 2)
        if is_single.sum() < max(self.is_split.sum(), 5):
            return False
        student_values = get_group_values(self.unused.codes, self.context.student)[is_single]
        if np.bincount(student_values).max() > 0.8 * len(student_values):  # such as 0 hints
            return False
        # A student who has changed class has no more attempts than others, and no overlap.
        size_ratio = np.median(self.lengths[self.is_split]) / np.median(self.lengths[is_single])
        is_doubled = bool(size_ratio >= 1.7)
        if len(np.unique(student_values)) > max(len(student_values) / 3, 5):
            return is_doubled or self.are_interleaved or not self.have_digits
        return is_doubled and not is_sequential

    def _are_grouped_in_file(self) -> bool:
        """Return whether the file lists each part as it would list a student."""
        context = self.context
        order = context.row.argsort()
        run_counts = np.bincount(context.student[order], find_changes(self.ids[order]))
        if run_counts[self.is_split].sum() > 1.1 * self.counts[self.is_split].sum():
            return False
        if context.time is not None and self.are_interleaved:
            return True
        value_count = len(self.unused.column.values)
        if self.is_nested or find_changes(self.unused.codes[order]).sum() > value_count:
            return False
        if context.time is None:
            return True
        spans = pd.Series(context.time).groupby(self.unused.codes).agg(["min", "max"])
        spans = spans.sort_values("min")  # successive periods, such as weeks, do not overlap
        return bool((spans["min"] < spans["max"].shift()).any())

    def _are_simultaneous(self) -> bool:
        """Return whether different parts have the same times, and no part repeats a time."""
        context = self.context
        if context.encoded.times is None or context.encoded.times.is_date_only:
            return False
        is_tie = ~find_changes(context.student, context.time)
        return bool(
            is_tie.sum() >= max(0.25 * self.split_length, 20)
            and count_pairs(get_group_ids(self.ids, context.time)) == 0
            and self.counts.max() <= self.sizes.mean()
        )


def _changes_difficulty(context: CheckContext, unused: UnusedColumn) -> bool:
    """Return whether a question's success rate is unrelated from one value to another."""
    if len(unused.column.values) > 200:
        return False
    is_first_try = np.ones(len(context.item), dtype=bool)
    is_first_try[context.repeats[1]] = False
    answers, item, codes = (a[is_first_try] for a in (context.correct, context.item, unused.codes))
    return _have_unrelated_rates(answers, item, codes) and not context.determines_answer(unused)


def _have_unrelated_rates(answers: Floats | Ints, groups: Ints, codes: Ints) -> bool:
    """Return whether the parts of a group differ in `answers` as much as different groups do.

    This is a two-way analysis of variance. A column that predicts the answer by itself, such as a
    hint count, describes the attempt and is not an identifier.
    """
    variance = answers.var()
    part_ids = get_group_ids(groups, codes)
    # The statistic is unreliable for a part in which the rarer answer is not expected to occur.
    is_large = np.bincount(part_ids)[part_ids] * variance >= 1.5
    if is_large.mean() < 0.5:
        return False
    residuals = answers - pd.Series(answers).groupby(codes).transform("mean").to_numpy()
    if residuals.var() < 0.95 * variance:
        return False
    residuals, groups = residuals[is_large], groups[is_large]
    part_ids = get_group_ids(part_ids[is_large])
    sizes = np.bincount(part_ids)
    part_groups, part_sums = get_group_values(groups, part_ids), np.bincount(part_ids, residuals)
    group_sizes = np.bincount(groups)
    total_squares = (part_sums**2 / sizes).sum()
    group_squares = (np.bincount(part_groups, part_sums) ** 2 / np.maximum(group_sizes, 1)).sum()
    group_count = int((group_sizes > 0).sum())
    within_degrees = len(sizes) - group_count
    if within_degrees < 5:
        return False
    # Each is near 0 if rates differ only by chance.
    within_excess = (total_squares - group_squares) / variance / within_degrees - 1
    between_excess = group_squares / variance / group_count - 1
    return bool(within_excess > max(0.5, 6 * np.sqrt(2 / within_degrees), 0.5 * between_excess))
