"""Per-question statistics, fitted on the training students' answers."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.special import expit, logit

from learnbench.benchmark.kt.log import Course, Floats, Ints, Log

# L2 penalties on the Rasch model's effects.
_SET_PENALTY, _QUESTION_PENALTY, _STUDENT_PENALTY, _STUDENT_SET_PENALTY = 1.0, 1.5, 2.0, 2.5
_RASCH_ITERATIONS = 6
_COOCCURRENCE_WINDOW = 4  # maximum distance in steps between two co-occurring questions
EMBEDDING_WIDTH = 32
FACTOR_COUNT = 8
_KEY_BASE = 2**31  # packs two integers into one key: high * _KEY_BASE + low


@dataclass(frozen=True, kw_only=True)
class QuestionStatistics:
    """Arrays with one row per question, per consecutive question pair, or per (question, day).

    The field names are stored in trained models.
    """

    own: Floats  # (questions, 6): easiness, then other statistics of the question's answers
    context: Floats  # (questions, 13): of its students, steps and neighbors; NaN if unanswered
    place: Floats  # (questions, EMBEDDING_WIDTH), unit embeddings of the co-occurrence graph
    factors: Floats  # (questions, FACTOR_COUNT), loadings on latent abilities
    pair_keys: Ints  # (pairs,), ascending
    pairs: Floats  # (pairs, 4): log count, frequency, effect after an incorrect and correct answer
    day_keys: Ints  # (days,), ascending, one per (question, day) with an answer
    day_sums: Floats  # (days + 1, 2), prefix sums of the residuals and their Fisher information
    blank: Floats  # (KC sets + 1, 6), `own` of an unanswered question; the last is for a new set

    def get_pair_features(
        self, previous_question: Ints, previous_answer: Ints, question: Ints
    ) -> Floats:
        """Return (attempts, 3): each pair's log count, frequency and effect, or 0 if unseen.

        `previous_question` is -1 for a student's first attempt.
        """
        keys = _make_pair_keys(previous_question, question)
        indices = np.searchsorted(self.pair_keys, keys).clip(max=len(self.pair_keys) - 1)
        rows = self.pairs[indices] * (self.pair_keys[indices] == keys)[:, None]
        return np.column_stack([rows[:, :2], np.where(previous_answer, rows[:, 3], rows[:, 2])])

    def compute_date_effect(self, time: Floats, question: Ints, radius_days: int) -> Floats:
        """Return (attempts,), the shift in each question's easiness within `radius_days`."""
        keys = _make_day_keys(question, time)
        starts = np.searchsorted(self.day_keys, keys - radius_days)
        ends = np.searchsorted(self.day_keys, keys + radius_days, side="right")
        residual, information = (self.day_sums[ends] - self.day_sums[starts]).T
        return residual / (information + 4)

    def extend_to_course(self, course: Course) -> Self:
        """Return a copy with rows for the new questions of `course`, treated as unanswered."""
        kc_sets = course.question_set[len(self.own) :].clip(max=len(self.blank) - 1)
        padding = ((0, len(kc_sets)), (0, 0))
        return replace(
            self,
            own=np.vstack([self.own, self.blank[kc_sets]]),
            context=np.pad(self.context, padding, constant_values=np.nan),
            place=np.pad(self.place, padding),
            factors=np.pad(self.factors, padding),
        )


def fit_question_statistics(
    course: Course, log: Log, student_fraction: float = 1.0
) -> QuestionStatistics:
    """Fit on `log`, which holds `student_fraction` of the students. Counts are scaled to all."""
    question, student, correct = log.question, log.student, log.correct.astype(float)
    kc_set = course.question_set[question]
    student_set = np.unique(student * course.n_sets + kc_set, return_inverse=True)[1]
    overall_rate = (correct.sum() + 1) / (len(correct) + 2)
    (set_effect, question_effect, general_ability, set_ability), probability = _fit_rasch_model(
        correct,
        logit(overall_rate),
        [
            (kc_set, course.n_sets + 1, _SET_PENALTY),
            (question, course.n_questions, _QUESTION_PENALTY),
            (student, log.n_students, _STUDENT_PENALTY),
            (student_set, student_set.max() + 1, _STUDENT_SET_PENALTY),
        ],
    )

    def sum_by_question(values: Floats | None = None) -> Any:
        return np.bincount(question, values, course.n_questions)

    def compute_mean_deviation(values: Any) -> Floats:
        """Return each question's mean of `values` minus the overall mean, shrunk toward 0."""
        return sum_by_question(values - values.mean()) / (answer_count + 2)

    answer_count, set_easiness = sum_by_question(), logit(overall_rate) + set_effect
    log_answer_count = _compute_log_count(answer_count / student_fraction)
    prior = set_easiness[course.question_set]
    easiness = prior + question_effect
    smoothed_rate = (sum_by_question(correct) + 3 * expit(prior)) / (answer_count + 3)
    # One Newton step approximates the leave-one-out ability for each answer.
    information = probability * (1 - probability)
    curvature = np.bincount(student_set, information)[student_set] + _STUDENT_SET_PENALTY
    influence = (correct - probability) / curvature
    ability = general_ability[student] + set_ability[student_set] - influence
    residual = correct - expit(easiness[question] + ability)
    discrimination = sum_by_question(residual * ability) / (
        sum_by_question(information * ability**2) + 5
    )

    is_first = log.step == 0
    previous_question = np.where(is_first, -1, np.roll(question, 1))
    previous_answer = np.where(is_first, 0, np.roll(log.correct, 1))
    pair_keys, pair = np.unique(_make_pair_keys(previous_question, question), return_inverse=True)
    pair_count = np.bincount(pair)
    residual_sums, information_sums = (
        np.bincount(2 * pair + previous_answer, values, 2 * len(pair_keys))
        for values in (residual, information)
    )
    pair_effect = (residual_sums / (information_sums + 1.5)).reshape(-1, 2)

    attempt_days = np.empty(0, np.int64) if log.time is None else _make_day_keys(question, log.time)
    day_keys, day = np.unique(attempt_days, return_inverse=True)
    day_totals = np.column_stack(
        [np.bincount(day, values[: len(day)]) for values in (residual, information)]
    )

    cooccurrences = _count_cooccurrences(log, course.n_questions)
    degree = cooccurrences.sum(axis=1)
    adjacency = sparse.diags_array(1 / (degree + 4 * student_fraction)) @ cooccurrences
    mean_ability = compute_mean_deviation(general_ability[student])
    node_features = [
        question_effect,
        adjacency @ question_effect,
        question_effect**2,
        smoothed_rate - overall_rate,
        log_answer_count,
        mean_ability,
        discrimination,
    ]
    neighbor_count = np.diff(cooccurrences.indptr).clip(min=1)
    context = [
        *(adjacency @ feature for feature in node_features),
        _compute_log_count(degree / student_fraction / neighbor_count),  # high if order is fixed
        mean_ability,
        compute_mean_deviation(set_ability[student_set]),
        compute_mean_deviation(np.where(is_first, 0.5, previous_answer)),
        compute_mean_deviation(~is_first & (np.roll(kc_set, 1) == kc_set)),
        compute_mean_deviation(np.log1p(log.step)),
    ]
    general_residual = correct - expit(easiness[question] + general_ability[student])
    residual_matrix = sparse.csr_array(
        (general_residual, (student, question)), (log.n_students, len(answer_count))
    )
    return QuestionStatistics(
        own=_stack_columns(
            easiness, prior, logit(smoothed_rate), question_effect, log_answer_count, discrimination
        ),
        context=_stack_columns(np.where(answer_count > 0, context, np.nan).T),
        place=_embed_graph(adjacency),
        factors=_compute_factor_loadings(residual_matrix, answer_count),
        pair_keys=pair_keys,
        pairs=_stack_columns(
            _compute_log_count(pair_count / student_fraction),
            pair_count / (answer_count[pair_keys % _KEY_BASE] + student_fraction),
            pair_effect,
        ),
        day_keys=day_keys,
        day_sums=np.pad(day_totals.cumsum(axis=0), ((1, 0), (0, 0))),
        blank=_stack_columns(*[set_easiness] * 3, np.zeros((len(set_easiness), 3))),
    )


def _fit_rasch_model(
    correct: Floats, intercept: float, terms: list[tuple[Ints, int, float]]
) -> tuple[list[Floats], Floats]:
    """Return each term's effects, and the fitted probabilities.

    A term is (each attempt's level, level count, L2 penalty).
    """
    logits = np.full(len(correct), intercept)
    effects: list[Floats] = [np.zeros(level_count) for _, level_count, _ in terms]
    for _ in range(_RASCH_ITERATIONS):
        for (levels, level_count, penalty), effect in zip(terms, effects, strict=True):
            probability = expit(logits)
            gradient = np.bincount(levels, correct - probability, level_count) - penalty * effect
            curvature = np.bincount(levels, probability * (1 - probability), level_count) + penalty
            step = (gradient / curvature).clip(-1, 1)
            effect += step
            logits += step[levels]
    return effects, expit(logits)


def _count_cooccurrences(log: Log, question_count: int) -> Any:
    """Return sparse (questions, questions) counts of pairs within `_COOCCURRENCE_WINDOW` steps."""
    question, step = log.question, log.step
    counts = sparse.csr_array((question_count, question_count), dtype=np.float32)
    for lag in range(1, _COOCCURRENCE_WINDOW + 1):
        indices = np.flatnonzero((step >= lag) & (question != np.roll(question, lag)))
        coordinates = question[indices - lag], question[indices]
        counts += sparse.csr_array((np.ones(len(indices), np.float32), coordinates), counts.shape)
    return counts + counts.T


def _embed_graph(adjacency: Any) -> Floats:
    """Propagate random vectors three times, so that connected questions get similar embeddings."""
    rng = np.random.default_rng(0)
    embeddings = rng.standard_normal((adjacency.shape[0], EMBEDDING_WIDTH), np.float32)
    for _ in range(3):
        embeddings = adjacency @ embeddings
    return _stack_columns(embeddings / (np.linalg.norm(embeddings, axis=1, keepdims=True) + 1e-12))


def _compute_factor_loadings(residual_matrix: Any, answer_count: Floats) -> Floats:
    """Return the leading right singular vectors, by subspace iteration, scaled as loadings."""
    scale = 1 / np.sqrt(answer_count + 30)  # shrinks the loadings of rarely answered questions
    matrix = (residual_matrix * scale).tocsr()
    basis = np.random.default_rng(0).standard_normal((matrix.shape[0], 2 * FACTOR_COUNT))
    for _ in range(8):
        basis = np.linalg.qr(matrix @ (matrix.T @ basis))[0]
    loadings = matrix.T @ basis
    eigenvectors = np.linalg.eigh(loadings.T @ loadings)[1][:, ::-1][:, :FACTOR_COUNT]
    loadings = 4 * scale[:, None] * (loadings @ eigenvectors)
    padding = np.zeros((len(answer_count), FACTOR_COUNT - loadings.shape[1]))
    return _stack_columns(loadings, padding)


def _compute_log_count(count: Floats | Ints) -> Floats:
    """Return log(1 + count), with `count` saturating at 50."""
    return np.log1p(count / (1 + count / 50))


def _make_pair_keys(previous_question: Ints, question: Ints) -> Ints:
    return (previous_question.astype(np.int64) + 1) * _KEY_BASE + question


def _make_day_keys(question: Ints, time: Floats) -> Ints:
    return question.astype(np.int64) * _KEY_BASE + (time // 86_400).astype(np.int64)


def _stack_columns(*columns: Any) -> Floats:
    return np.column_stack(columns).astype(np.float32)
