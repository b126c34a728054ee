"""Run a fitted model on perturbed logs, and then on the log to score.

Each probe runs in a forked process, so the probes and the scored call all start from the fitted
state. A model that cannot run in a fork runs in this process. The order of the probes then protects
the score: the first call has random answers, so a cache that it fills holds no real answer.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from time import perf_counter

import numpy as np

from learnbench.benchmark.errors import LearnbenchError
from learnbench.benchmark.kt.audit.chance import find_dependence
from learnbench.benchmark.kt.audit.cutoffs import select_cutoff_rows
from learnbench.benchmark.kt.audit.isolation import (
    ForkError,
    IsolatedPredict,
    Predict,
    predict_in_fork,
    predict_on_copy,
)
from learnbench.benchmark.kt.log import Floats, Ints, Log

# Rounding differs by up to about 1e-6 between batches of different shapes. The tolerance is a
# fraction of the predictions' standard deviation, because AUC is invariant to their scale.
RELATIVE_TOLERANCE, MIN_TOLERANCE, MAX_TOLERANCE = 0.01, 1e-6, 1e-4
_REPEAT_STUDENTS, _REPEAT_STEPS = 32, 32
_RANDOM_STREAM = 0xA0D17  # makes the answers independent of a model's generator with the same seed


class LeakError(LearnbenchError):
    """A prediction depends on its own answer, on a later attempt or on another student."""


@dataclass(frozen=True)
class AuditedPredictions:
    predicted: Floats
    seconds: float  # of the call that returned `predicted`
    summary: str


@dataclass(frozen=True)
class _Probe:
    """A log and its predictions. History i is a perturbed prefix of student `students[i]`."""

    log: Log
    predicted: Floats
    students: Ints


def predict_with_audit(predict: Predict, log: Log, seed: int) -> AuditedPredictions:
    """Return `predict(log)`, or raise `LeakError`. `predict` must not have seen `log` before."""
    isolated_predict = partial(predict_in_fork, predict)
    try:
        probes = _run_probes(isolated_predict, log, seed)
    except ForkError:  # an exception of the model recurs here, with its traceback
        isolated_predict = partial(predict_on_copy, predict)
        probes = _run_probes(isolated_predict, log, seed)
    start_time = perf_counter()
    predicted = predict(log)
    seconds = perf_counter() - start_time
    for probe in probes:
        _check_probe(isolated_predict, log, predicted, probe)
    summary = f"passed on {log.n_students} students and {len(log)} attempts"
    return AuditedPredictions(predicted, seconds, summary)


def _run_probes(isolated_predict: IsolatedPredict, log: Log, seed: int) -> list[_Probe]:
    """Run the checks on random answers, and return the probes to compare with the scored call."""
    rng = np.random.default_rng([seed, _RANDOM_STREAM])

    def probe_random_answers() -> _Probe:
        answers = rng.integers(2, size=len(log)).astype(log.correct.dtype)
        random_log = replace(log, correct=answers)
        return _Probe(random_log, isolated_predict([random_log])[0], np.arange(log.n_students))

    first, second = probe_random_answers(), probe_random_answers()
    _check_probe(isolated_predict, first.log, first.predicted, second)
    if description := find_dependence(first.log, first.predicted, second.predicted):
        raise LeakError(description)

    students: Ints = np.arange(min(log.n_students, _REPEAT_STUDENTS))
    sample = first.log.select(students, log.lengths[students].clip(max=_REPEAT_STEPS))
    _check_repeatable(*isolated_predict([sample, sample]))

    # High where a prediction moved in the same direction as its own answer.
    answer_changes = first.log.correct.astype(int) - second.log.correct
    suspicion = (first.predicted - second.predicted) * answer_changes
    cutoff_rows = select_cutoff_rows(log, suspicion, rng)
    students = log.student[cutoff_rows]
    prefixes = log.select(students, log.step[cutoff_rows] + 1)
    is_last = prefixes.step == prefixes.lengths[prefixes.student] - 1
    prefixes = replace(prefixes, correct=prefixes.correct ^ is_last)
    return [_Probe(prefixes, isolated_predict([prefixes])[0], students), first]


def _check_repeatable(first_predicted: Floats, second_predicted: Floats) -> None:
    difference = np.abs(first_predicted - second_predicted).max()
    if difference > _compute_tolerance(first_predicted):
        raise LearnbenchError(
            "predict() returned two different results for the same log (difference "
            f"{difference:.2g}), so the leak audit cannot run. Disable dropout and sampling in "
            "predict(), and do not modify the model's state there."
        )


def _check_probe(
    isolated_predict: IsolatedPredict, log: Log, predicted: Floats, probe: _Probe
) -> None:
    """Require `probe` to equal `predicted`, up to and including each first changed answer."""
    rows = log.rows(probe.students, probe.log.lengths)
    student, step = probe.log.student, probe.log.step
    cutoff_steps = probe.log.lengths - 1
    is_changed_answer = probe.log.correct != log.correct[rows]
    np.minimum.at(cutoff_steps, student[is_changed_answer], step[is_changed_answer])
    tolerance = _compute_tolerance(predicted)
    is_changed = np.abs(probe.predicted - predicted[rows]) > tolerance
    violations = np.flatnonzero(is_changed & (step <= cutoff_steps[student]))
    if not len(violations):
        return
    violation = violations[step[violations].argmin()]
    row, changed_value = rows[violation], probe.predicted[violation]
    cause = "other students, later attempts and the answers from that step on changed together"
    with suppress(ForkError):
        _check_repeatable(predicted, *isolated_predict([log]))
        for description, history in _iter_single_perturbations(log, row):
            value = isolated_predict([history])[0][step[violation]]
            if abs(value - predicted[row]) > tolerance:
                cause, changed_value = description, value
                break
    raise LeakError(
        f"The prediction for step {step[violation] + 1} of student {log.student[row] + 1} "
        f"changed from {predicted[row]:.6f} to {changed_value:.6f} when {cause}."
    )


def _iter_single_perturbations(log: Log, row: int) -> Iterator[tuple[str, Log]]:
    """Yield versions of the history of attempt `row` that identify the cause of a violation."""
    students, step = log.student[[row]], log.step[row]
    history = log.select(students)
    yield "the other students in the log changed", history
    for answers, mask in (
        ("its own answer", history.step == step),
        ("later answers", history.step > step),
    ):
        yield f"{answers} changed", replace(history, correct=history.correct ^ mask)
    yield (
        "the later attempts, with their questions and timestamps, were removed",
        log.select(students, np.array([step + 1])),
    )


def _compute_tolerance(predicted: Floats) -> float:
    return float(np.clip(RELATIVE_TOLERANCE * predicted.std(), MIN_TOLERANCE, MAX_TOLERANCE))
