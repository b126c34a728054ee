"""The questions and KCs that a model was trained on."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from learnbench.benchmark.kt.datasets.dataset import Dataset
from learnbench.benchmark.kt.log import Course, Floats, Ints, Log
from learnbench.benchmark.kt.response_times import TimeMarks, hide_response_times

PROBES_PER_KC = 3  # the questions whose mean probability defines the mastery of a KC


@dataclass(frozen=True, kw_only=True, eq=False)
class Vocabulary:
    """A course, identifiers and representative questions, without student data.

    Checkpoints store the field names.
    """

    course: Course
    questions: list[str]
    kcs: list[str]
    lacks: str | None = None  # see `Dataset`
    questions_as_kcs: bool | None = None
    # Of the training data. None in a checkpoint of learnbench 0.3, whose model reads raw times.
    time_marks: TimeMarks | None = None
    probes: Ints  # (KCs, PROBES_PER_KC), a hard, a medium and an easy question of each KC
    typical: Ints  # (KC sets + 1,), the median question of each KC set, then of the whole course

    @staticmethod
    def from_dataset(dataset: Dataset) -> Vocabulary:
        course, log = dataset.course, dataset.log
        attempt_counts = np.bincount(log.question, minlength=course.n_questions)
        correct_counts = np.bincount(log.question, log.correct, course.n_questions)
        correct_rates = (correct_counts + 2 * log.correct.mean()) / (attempt_counts + 2)

        def select_quantile_questions(groups: Ints, questions: Ints, quantile_count: int) -> Ints:
            rates, weights = correct_rates[questions], attempt_counts[questions] + 1e-3
            return questions[_find_weighted_quantiles(groups, rates, weights, quantile_count)]

        all_questions = np.arange(course.n_questions)
        pair_questions, pair_columns = np.nonzero(course.question_kcs >= 0)
        pair_kcs = course.question_kcs[pair_questions, pair_columns]
        median_questions = [
            select_quantile_questions(groups, all_questions, 1)[:, 0]
            for groups in (course.question_set, np.zeros_like(all_questions))
        ]
        return Vocabulary(
            course=course,
            questions=dataset.questions,
            kcs=dataset.kcs,
            lacks=dataset.lacks,
            questions_as_kcs=dataset.questions_as_kcs,
            time_marks=dataset.time_marks or "answer",
            probes=select_quantile_questions(pair_kcs, pair_questions, PROBES_PER_KC),
            typical=np.concatenate(median_questions),
        )

    def restrict_times(self, log: Log, time_marks: TimeMarks | None) -> Log:
        """Hide response times if the times of `log` or of the training data mark answers."""
        if self.time_marks is None:
            return log
        return hide_response_times(log, time_marks if self.time_marks == "start" else "answer")


def _find_weighted_quantiles(
    groups: Ints, values: Floats, weights: Floats, quantile_count: int
) -> Ints:
    """Return (groups, quantile_count): the index of the value at (i + 0.5) / quantile_count."""
    order = np.lexsort((values, groups))
    group_weights = np.bincount(groups, weights)[:, None]
    group_starts = group_weights.cumsum(axis=0) - group_weights
    targets = group_starts + group_weights * (np.arange(quantile_count) + 0.5) / quantile_count
    return order[np.searchsorted(weights[order].cumsum(), targets)]
