"""Apex's input features, computed for each attempt from earlier answers only."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from learnbench.baselines._apex import trackers
from learnbench.benchmark.kt.kit.question_statistics import (
    EMBEDDING_WIDTH,
    FACTOR_COUNT,
    QuestionStatistics,
)
from learnbench.benchmark.kt.log import Course, Floats, Ints, Log


@dataclass(frozen=True, kw_only=True)
class FeatureGroups:
    """Switches for the feature groups, for ablation."""

    history: bool = True  # running summaries: overall, per KC, per KC set and per question
    neighbours: bool = True  # statistics of, and errors on, co-occurring questions
    order: bool = True  # the effect of the previous question and answer
    factors: bool = True  # a multidimensional ability estimate
    calendar: bool = True  # time gaps, and the question's easiness around that date

    @property
    def feature_count(self) -> int:
        group_sizes = [
            (self.history, 4 * trackers.SUMMARY_COUNT),
            (self.neighbours, 18),
            (self.order, 3),
            (self.factors, 3),
            (self.calendar, 5),
        ]
        return 6 + sum(size for is_enabled, size in group_sizes if is_enabled)


def compute_features(
    log: Log,
    course: Course,
    statistics: QuestionStatistics,
    groups: FeatureGroups,
    candidate_count: int = 0,
    as_unseen: bool = False,
) -> Floats:
    """Return (attempts, groups.feature_count).

    Args:
        candidate_count: the number of trailing attempts per student that are unanswered
            candidates for the next question.
        as_unseen: treat each candidate as a question that the student has never attempted.
    """
    offsets, question, step = log.offsets.astype(np.int64), log.question, log.step
    history_length = log.lengths[log.student] - candidate_count
    prior_count = np.minimum(step, history_length)
    correct = np.where(step < history_length, log.correct, -1).astype(np.int8)
    previous_index = np.arange(len(log)) - step + prior_count - 1
    question_key = np.where(as_unseen & (correct < 0), course.n_questions, question)
    nan_if_unanswered = np.where(np.isnan(statistics.context[question, :1]), np.nan, 0)
    easiness = statistics.own[question, 0]
    blocks = [statistics.own[question]]
    if groups.calendar:
        blocks += _compute_calendar_features(log, statistics, previous_index, prior_count)

    def summarize_by_key(keys: Ints, prior: Floats, variance: float, drift: float) -> Floats:
        keys = keys.reshape(len(log), -1).astype(np.int32)
        return trackers.summarize_history(
            offsets, correct, keys, easiness, prior.copy(), variance, drift
        )

    overall = summarize_by_key(0 * question, easiness, 0.6, 0.003)
    if groups.history:  # each level's prior is the previous level's logit
        by_kc = summarize_by_key(course.question_kcs[question], overall[:, -1], 0.5, 0.02)
        by_kc_set = summarize_by_key(course.question_set[question], by_kc[:, -1], 0.3, 0.05)
        by_question = summarize_by_key(question_key, by_kc_set[:, -1], 0.5, 0.1)
        blocks += [overall, by_kc, by_kc_set, by_question]
    if groups.neighbours:
        errors = correct - expit(overall[:, -1])
        embeddings = statistics.place[question]
        neighbor_errors = trackers.average_neighbor_errors(offsets, correct, embeddings, errors)
        blocks += [statistics.context[question], neighbor_errors + nan_if_unanswered]
    if groups.order:
        previous_question = np.where(prior_count > 0, question[previous_index], -1)
        previous_answer = correct[previous_index] * (prior_count > 0)
        pair_question = np.where(previous_question == question, question_key, question)
        pairs = statistics.get_pair_features(previous_question, previous_answer, pair_question)
        blocks.append(pairs + nan_if_unanswered)
    if groups.factors:
        loadings = np.pad(statistics.factors[question], ((0, 0), (0, 1)), constant_values=0.8)
        blocks.append(trackers.filter_abilities(offsets, correct, loadings, easiness, 0.002))
    return np.column_stack([block.astype(np.float32, copy=False) for block in blocks])


def _compute_calendar_features(
    log: Log, statistics: QuestionStatistics, previous_index: Ints, prior_count: Ints
) -> list[Floats]:
    """Return the last two log time gaps, and the date effects at the previous attempt's time.

    The current attempt's timestamp is never read, because it may be the time of the answer.
    """
    if log.time is None:
        return [np.full((len(log), 5), np.nan)]
    log_gaps = np.log1p(np.diff(log.time, prepend=np.nan).clip(min=0))
    recent_gaps = [
        np.where(prior_count > lag + 1, log_gaps[(previous_index - lag).clip(0)], np.nan)
        for lag in (0, 1)
    ]
    previous_time = log.time[previous_index]
    return recent_gaps + [
        statistics.compute_date_effect(previous_time, log.question, radius_days) * (prior_count > 0)
        for radius_days in (1, 7, 90)
    ]


def count_flops(log: Log, course: Course, groups: FeatureGroups) -> float:
    """Return the trackers' FLOPs per attempt, counted manually from their loops."""
    mean_kc_count = (course.question_kcs[log.question] >= 0).sum() / len(log)
    key_counts = [1, mean_kc_count, 1, 1] if groups.history else [1]
    flops = sum(12 + 57 * key_count for key_count in key_counts)
    if groups.neighbours:
        mean_lookback = np.minimum(log.step, trackers.MAX_LOOKBACK).mean()
        flops += 6 + mean_lookback * (2 * EMBEDDING_WIDTH + 9)
    if groups.factors:
        ability_count = FACTOR_COUNT + 1
        flops += 10 + 13 * ability_count + 8 * ability_count**2
    return float(flops)
