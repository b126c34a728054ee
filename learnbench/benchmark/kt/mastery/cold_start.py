"""Predict on new questions and KCs with any model, by substituting known questions."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from learnbench.benchmark.kt.contract import KTModel
from learnbench.benchmark.kt.log import Course, Floats, Ints, Log
from learnbench.benchmark.kt.mastery.vocabulary import Vocabulary
from learnbench.benchmark.kt.protocol import predict_checked


class ColdStartPredictor:
    """Predicts on a `course` that extends the course in the model's `vocabulary`.

    A new question with a known KC is replaced by the median-difficulty question of the most
    similar known KC set. A new KC is traced in isolation: a student's attempts on the KC form a
    separate history on the median-difficulty question of the whole course.
    """

    def __init__(self, model: KTModel[Any], vocabulary: Vocabulary, course: Course) -> None:
        self._model, self._course, self._vocabulary = model, course, vocabulary
        known_course = vocabulary.course
        all_sets = sparse.csr_array(course.set_has_kc[:, : known_course.n_kcs]).astype(float)
        known_sets = sparse.csr_array(known_course.set_has_kc).astype(float)
        nearest_sets = _compute_jaccard_similarity(all_sets, known_sets).argmax(axis=1)
        set_substitutes = np.where(all_sets.sum(axis=1) > 0, vocabulary.typical[nearest_sets], -1)
        # (questions,): the known question to predict on, or -1 if all KCs of the question are new.
        self._substitutes = set_substitutes[course.question_set]
        self._substitutes[: known_course.n_questions] = np.arange(known_course.n_questions)

    def predict(self, log: Log) -> Floats:
        predicted, substitutes = np.empty(len(log)), self._substitutes[log.question]
        has_only_new_kcs = substitutes < 0
        if not has_only_new_kcs.all():
            histories, _ = self._build_known_kc_histories(log)
            predicted[~has_only_new_kcs] = predict_checked(self._model, histories)
        if has_only_new_kcs.any():
            rows, histories, _ = self._build_new_kc_histories(log)
            sums = np.bincount(rows, predict_checked(self._model, histories), len(log))
            kc_counts = np.bincount(rows, minlength=len(log))
            predicted[has_only_new_kcs] = sums[has_only_new_kcs] / kc_counts[has_only_new_kcs]
        return predicted

    def predict_next(self, log: Log, questions: Ints) -> Floats:
        """See `KTModel.predict_next`. A question with only new KCs uses the first KC's history."""
        predicted = np.empty((log.n_students, len(questions)))
        substitutes = self._substitutes[questions]
        has_only_new_kcs = substitutes < 0
        if not has_only_new_kcs.all():
            histories, students = self._build_known_kc_histories(log)
            predicted[:, ~has_only_new_kcs] = self._predict_next_by_group(
                histories, students, log.n_students, substitutes[~has_only_new_kcs]
            )
        if has_only_new_kcs.any():
            _, histories, group_ids = self._build_new_kc_histories(log)
            group_count = log.n_students * self._course.n_kcs
            probabilities = self._predict_next_by_group(
                histories, group_ids, group_count, self._vocabulary.typical[-1:]
            )
            first_kcs = self._course.question_kcs[questions[has_only_new_kcs], 0]
            predicted[:, has_only_new_kcs] = probabilities.reshape(log.n_students, -1)[:, first_kcs]
        return predicted

    def _build_known_kc_histories(self, log: Log) -> tuple[Log, Ints]:
        """Return the attempts that have a substitute question, and each history's student."""
        substitutes = self._substitutes[log.question]
        rows = np.flatnonzero(substitutes >= 0)
        return _group_into_histories(log, rows, log.student[rows], substitutes[rows])

    def _build_new_kc_histories(self, log: Log) -> tuple[Ints, Log, Ints]:
        """Build one history per student and new KC.

        Returns:
            The source rows in `log`, the histories, and each history's `student * n_kcs + kc`.
        """
        kcs = self._course.question_kcs[log.question]
        rows, columns = np.nonzero(kcs >= self._vocabulary.course.n_kcs)
        group_ids = log.student[rows] * self._course.n_kcs + kcs[rows, columns]
        order = np.argsort(group_ids, kind="stable")
        questions = np.full(len(rows), self._vocabulary.typical[-1])
        return rows[order], *_group_into_histories(log, rows[order], group_ids[order], questions)

    def _predict_next_by_group(
        self, histories: Log, group_ids: Ints, group_count: int, questions: Ints
    ) -> Floats:
        """Return (group_count, questions). A group not in `group_ids` has an empty history."""
        first_attempts = Log(
            offsets=np.arange(len(questions) + 1),
            question=questions,
            correct=np.zeros_like(questions),
        )
        if histories.time is not None:
            first_attempts = replace(first_attempts, time=np.zeros(len(questions)))
        predicted = np.tile(predict_checked(self._model, first_attempts), (group_count, 1))
        if len(group_ids):
            predicted[group_ids] = self._model.predict_next(histories, questions)
        return predicted


def _compute_jaccard_similarity(first: Any, second: Any) -> Any:
    """Return the sparse Jaccard similarity between the rows of two sparse binary matrices."""
    intersections = (first @ second.T).tocoo()
    rows, columns = intersections.row, intersections.col
    unions = first.sum(axis=1)[rows] + second.sum(axis=1)[columns] - intersections.data
    return sparse.csr_array((intersections.data / unions, (rows, columns)), intersections.shape)


def _group_into_histories(
    log: Log, rows: Ints, group_ids: Ints, questions: Ints
) -> tuple[Log, Ints]:
    """Return `rows` of `log` as one history per value of the sorted `group_ids`, and the values."""
    unique_ids, starts = np.unique(group_ids, return_index=True)
    histories = Log(
        offsets=np.append(starts, len(rows)),
        question=questions,
        correct=log.correct[rows],
        time=None if log.time is None else log.time[rows],
    )
    return histories, unique_ids
