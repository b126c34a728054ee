"""Test that predictions are at chance level on independent, uniformly random answers.

Each test computes S = sum(w * e) and V = sum(w**2), where e is an answer coded as -1 or 1, and the
weight w in [-1, 1] derives from a prediction that must not depend on e. For a causal model, w is a
function of the answers before e in log order. Then E[exp(a * S - a**2 * V / 2)] <= 1 for every a,
however the predictions depend on those answers. Averaging over a ~ N(0, 1) and applying Markov's
inequality gives

    P(S**2 >= (V + 1) * (2 * ln(1 / alpha) + ln(V + 1))) <= alpha.

The weights come from a comparison with the predictions on a second, independent set of answers.
Ranks among the tested predictions themselves would depend on later answers, and void the bound.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from learnbench.benchmark.kt.log import Floats, Ints, Log
from learnbench.benchmark.kt.metrics import compute_auc

FALSE_ALARM_PROBABILITY = 1e-6  # per audit, shared equally by all tests
MAX_WINDOW = 512
_MIN_CHANGE = 1e-12  # above the rounding error of float64


@dataclass(frozen=True)
class _Pairing:
    """The prediction at `prediction_rows[i]` must not depend on the answer at `answer_rows[i]`."""

    answer_description: str
    prediction_rows: Ints
    answer_rows: Ints
    step_groups: dict[str, slice]  # the steps of the answers of each test, by description


def find_dependence(log: Log, predicted: Floats, reference: Floats) -> str:
    """Describe the first test in which `predicted` is not at chance level, or return "".

    Args:
        log: a log with independent, uniformly random answers.
        predicted: the predictions on `log`.
        reference: the predictions on the same attempts with other random answers.
    """
    step, signs = log.step, 2.0 * log.correct - 1
    pairings, weightings = list(_iter_pairings(log)), _compute_weightings(predicted, reference)
    test_count = len(weightings) * sum(len(pairing.step_groups) for pairing in pairings)
    for pairing in pairings:
        answer_steps = step[pairing.answer_rows]
        for weights in weightings:
            terms = weights[pairing.prediction_rows] * signs[pairing.answer_rows]
            sums, variances = (np.bincount(answer_steps, values) for values in (terms, terms**2))
            for group_description, steps in pairing.step_groups.items():
                total, variance = abs(sums[steps].sum()), variances[steps].sum()
                limit = compute_limit(variance, FALSE_ALARM_PROBABILITY / test_count)
                if total >= limit:
                    mask = np.isin(answer_steps, np.arange(len(sums))[steps])
                    answers = log.correct[pairing.answer_rows[mask]]
                    auc = compute_auc(answers, predicted[pairing.prediction_rows[mask]]) or 0.0
                    return (
                        "With random answers, the predictions depend on "
                        f"{pairing.answer_description}{group_description}: AUC {auc:.3f} on "
                        f"{len(answers):,} attempts, z = {total / variance**0.5:.1f} "
                        f"(maximum {limit / variance**0.5:.1f})."
                    )
    return ""


def compute_limit(variance: float, alpha: float) -> float:
    """Return the value that |S| reaches with probability at most `alpha`, given V = `variance`."""
    return float(np.sqrt((variance + 1) * (np.log1p(variance) - 2 * np.log(alpha))))


def _compute_weightings(predicted: Floats, reference: Floats) -> list[Floats]:
    """Return two weights per attempt. Neither depends on the magnitude of a leak.

    The first is the prediction's rank in `reference`, for which S / n estimates AUC - 0.5. The
    second is the direction of the change from `reference`, which cancels the question's difficulty.
    """
    sorted_reference, change = np.sort(reference), predicted - reference
    lower_ranks = np.searchsorted(sorted_reference, predicted, side="left")
    upper_ranks = np.searchsorted(sorted_reference, predicted, side="right")
    return [
        (lower_ranks + upper_ranks) / len(reference) - 1,
        np.sign(change) * (np.abs(change) > _MIN_CHANGE),
    ]


def _iter_pairings(log: Log) -> Iterator[_Pairing]:
    rows, all_steps = np.arange(len(log)), {"": slice(None)}
    step_groups = all_steps | {" at step 1": slice(1)}
    for window in range(2, min(MAX_WINDOW, int(log.lengths.max())) + 1):
        step_groups[f" at the end of each {window}-step window"] = slice(window - 1, None, window)
        step_groups[f" after each {window}-step window"] = slice(window, None, window)
    yield _Pairing("the attempt's own answer", rows, rows, step_groups)
    later_rows = rows[log.step > 0]
    yield _Pairing("the student's next answer", later_rows - 1, later_rows, all_steps)
    order = np.argsort(log.question, kind="stable")
    is_pair = np.diff(log.question[order]) == 0
    yield _Pairing(
        "other answers to the same question", order[:-1][is_pair], order[1:][is_pair], all_steps
    )
