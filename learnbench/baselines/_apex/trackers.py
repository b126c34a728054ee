"""Running summaries of each student's answers, compiled by numba.

Every function takes a `Log`'s `offsets`, and `correct`, where -1 marks an unanswered candidate
question. Row t of a result depends only on the student's answers before t.
"""

import math

import numpy as np
from numba import njit

from learnbench.benchmark.kt.log import Floats, Ints

MAX_LOOKBACK = 100  # earlier attempts that `average_neighbor_errors` reads
SUMMARY_COUNT = 12
# Columns of a key's state in `summarize_history`. An EMA is an exponential moving average.
_ABILITY, _VARIANCE, _COUNT, _RESIDUAL_SUM, _LAST_RESIDUAL, _FAST_EMA, _SLOW_EMA = range(7)
_STREAK, _LAST_STEP, _CENTERED_ANSWER_SUM, _FIRST_RESIDUAL, _EASINESS_EMA = range(7, 12)
_STATE_WIDTH = 12


@njit(cache=True)
def summarize_history(
    offsets: Ints,
    correct: Ints,
    keys: Ints,
    easiness: Floats,
    prior: Floats,
    initial_variance: float,
    drift: float,
) -> Floats:
    """Return (attempts, SUMMARY_COUNT): summaries of earlier attempts per key, averaged over keys.

    A residual is the answer minus sigmoid(`easiness`). The last column is a logit: `prior` plus
    an ability that is updated like an Elo rating.

    Args:
        keys: (attempts, max keys), such as each attempt's KCs, padded with -1.
        initial_variance: the ability's variance before the first attempt.
        drift: the variance added after each attempt.
    """
    summaries = np.zeros((len(correct), SUMMARY_COUNT), dtype=np.float32)
    states = np.zeros((keys.max() + 1, _STATE_WIDTH))
    for student in range(len(offsets) - 1):
        for key in keys[offsets[student] : offsets[student + 1]].ravel():
            states[key] = 0
            states[key, _VARIANCE] = initial_variance
        step = 0
        for t in range(offsets[student], offsets[student + 1]):
            key_count = 0
            while key_count < keys.shape[1] and keys[t, key_count] >= 0:
                key_count += 1
            for key in keys[t, :key_count]:
                state = states[key]
                summary = (
                    state[_ABILITY],
                    math.log1p(state[_COUNT]),
                    state[_RESIDUAL_SUM] / (state[_COUNT] + 2),
                    state[_CENTERED_ANSWER_SUM] / (state[_COUNT] + 2),
                    state[_FIRST_RESIDUAL],
                    state[_LAST_RESIDUAL],
                    state[_FAST_EMA],
                    state[_SLOW_EMA],
                    math.copysign(math.log1p(abs(state[_STREAK])), state[_STREAK]),
                    math.log1p(step - state[_LAST_STEP]) if state[_COUNT] else 0.0,
                    state[_EASINESS_EMA],
                )
                for column in range(SUMMARY_COUNT - 1):
                    summaries[t, column] += summary[column] / key_count
            summaries[t, -1] = prior[t] + summaries[t, 0]
            if correct[t] < 0:
                continue
            probability = 1 / (1 + math.exp(-summaries[t, -1]))
            residual = correct[t] - 1 / (1 + math.exp(-easiness[t]))
            sign = 2.0 * correct[t] - 1
            for key in keys[t, :key_count]:
                state = states[key]
                state[_VARIANCE] = 1 / (1 / state[_VARIANCE] + probability * (1 - probability))
                state[_ABILITY] += state[_VARIANCE] * (correct[t] - probability)
                state[_VARIANCE] += drift
                state[_FIRST_RESIDUAL] = state[_FIRST_RESIDUAL] if state[_COUNT] else residual
                state[_COUNT] += 1
                state[_RESIDUAL_SUM] += residual
                state[_CENTERED_ANSWER_SUM] += sign / 2
                state[_LAST_RESIDUAL] = residual
                state[_FAST_EMA] += 0.3 * (residual - state[_FAST_EMA])
                state[_SLOW_EMA] += 0.07 * (residual - state[_SLOW_EMA])
                state[_STREAK] = state[_STREAK] + sign if state[_STREAK] * sign > 0 else sign
                state[_EASINESS_EMA] += 0.3 * (easiness[t] - state[_EASINESS_EMA])
                state[_LAST_STEP] = step
            step += 1
    return summaries


@njit(cache=True, fastmath=True)
def filter_abilities(
    offsets: Ints, correct: Ints, loadings: Floats, easiness: Floats, decay: float
) -> Floats:
    """Return (attempts, 3): the ability along `loadings`, its variance, and ability + `easiness`.

    A Kalman filter over latent abilities, which start at a standard normal prior and revert to
    the prior at the rate `decay`.
    """
    ability_count = loadings.shape[1]
    estimates = np.zeros((len(correct), 3), dtype=np.float32)
    gain = np.zeros(ability_count)
    for student in range(len(offsets) - 1):
        mean, covariance = np.zeros(ability_count), np.eye(ability_count)
        for t in range(offsets[student], offsets[student + 1]):
            ability = variance = 0.0
            for i in range(ability_count):
                gain[i] = 0
                for j in range(ability_count):
                    gain[i] += covariance[i, j] * loadings[t, j]
                ability += mean[i] * loadings[t, i]
                variance += gain[i] * loadings[t, i]
            estimates[t, 0], estimates[t, 1] = ability, variance
            estimates[t, 2] = ability + easiness[t]
            if correct[t] < 0:
                continue
            probability = 1 / (1 + math.exp(-ability - easiness[t]))
            information = probability * (1 - probability)
            scale = 1 / (1 + information * variance)
            for i in range(ability_count):
                mean[i] = (mean[i] + gain[i] * scale * (correct[t] - probability)) * (1 - decay)
                for j in range(ability_count):
                    covariance[i, j] -= gain[i] * gain[j] * information * scale
                    covariance[i, j] *= 1 - 2 * decay
                covariance[i, i] += 2 * decay
    return estimates


@njit(cache=True, fastmath=True)
def average_neighbor_errors(
    offsets: Ints, correct: Ints, embeddings: Floats, errors: Floats
) -> Floats:
    """Return (attempts, 5): kernel-weighted means of recent `errors`, by embedding similarity.

    The columns are the mean and log total weight under a wide kernel, the same under a narrow
    kernel, and the similarity to the previous question.
    """
    averages = np.zeros((len(correct), 5), dtype=np.float32)
    for student in range(len(offsets) - 1):
        history_end = offsets[student]  # answered attempts precede the candidates
        for t in range(offsets[student], offsets[student + 1]):
            wide_sum = wide_weight = narrow_sum = narrow_weight = 0.0
            similarity = np.float32(0)
            for past in range(max(offsets[student], history_end - MAX_LOOKBACK), history_end):
                similarity = np.float32(0)
                for i in range(embeddings.shape[1]):
                    similarity += embeddings[t, i] * embeddings[past, i]
                weight = max(float(similarity), 0.0) ** 4
                wide_sum += weight * errors[past]
                wide_weight += weight
                narrow_sum += weight**4 * errors[past]
                narrow_weight += weight**4
            averages[t, 0] = wide_sum / (wide_weight + 1)
            averages[t, 1] = math.log1p(wide_weight)
            averages[t, 2] = narrow_sum / (narrow_weight + 1)
            averages[t, 3] = math.log1p(narrow_weight)
            averages[t, 4] = similarity
            history_end += correct[t] >= 0
    return averages
