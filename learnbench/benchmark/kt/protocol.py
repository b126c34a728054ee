"""One KT job: split, fit, audit, predict and score."""

from dataclasses import dataclass
from functools import partial
from time import perf_counter
from typing import Any

import numpy as np

from learnbench.benchmark.errors import LearnbenchError
from learnbench.benchmark.execution.tuning import HyperparameterSearch
from learnbench.benchmark.job import MetricValues, Outcome, Predictions
from learnbench.benchmark.kt import metrics
from learnbench.benchmark.kt.audit.probes import LeakError, predict_with_audit
from learnbench.benchmark.kt.contract import KTModel, TrainingSummary
from learnbench.benchmark.kt.datasets.dataset import Dataset
from learnbench.benchmark.kt.folds import split_students
from learnbench.benchmark.kt.log import Course, Floats, Log
from learnbench.benchmark.kt.requirements import prepare_course
from learnbench.benchmark.kt.response_times import hide_response_times
from learnbench.benchmark.model import Context


@dataclass(frozen=True)
class _FitResult:
    model: KTModel[Any]
    summary: TrainingSummary
    seconds: float


def evaluate_model(
    model_class: type[KTModel[Any]],
    config: Any,
    dataset: Dataset,
    fold: int,
    context: Context,
    search: HyperparameterSearch | None = None,
) -> tuple[Outcome, Predictions]:
    """Fit and score `model_class` on one fold. With `search`, tune `config` on validation data."""
    split = split_students(dataset.log.n_students, fold)
    model_log = hide_response_times(dataset.log, dataset.time_marks)
    train, valid, test = map(model_log.select, (split.train, split.valid, split.test))
    course, notes = prepare_course(model_class, dataset)

    def fit_model(config: Any, context: Context) -> _FitResult:
        model, start_time = model_class(config, course, context), perf_counter()
        summary = model.fit(train, valid)
        summary = summary if isinstance(summary, TrainingSummary) else TrainingSummary()
        return _FitResult(model, summary, perf_counter() - start_time)

    def score_fit(fit: _FitResult) -> float:
        return metrics.compute_validation_score(valid.correct, predict_checked(fit.model, valid))

    if search:
        best_fit, trials = search.find_best_fit(config, context, fit_model, score_fit)
        if not search.space:
            notes.append("it declares nothing to tune")
    else:
        best_fit, trials = fit_model(config, context), []
    model, summary = best_fit.model, best_fit.summary

    context.report("audit")
    try:
        audit = predict_with_audit(partial(predict_checked, model), test, context.seed)
    except LeakError as error:
        return Outcome(status="leaking", cause=str(error), audit="failed"), {}
    predicted = audit.predicted

    costs = {
        "parameters": model.count_parameters(),
        "flops_per_attempt": model.count_flops(test),
        "train_attempts_per_s": summary.attempts_per_s or len(train) / best_fit.seconds,
        "inference_attempts_per_s": len(test) / audit.seconds,
        "seconds_to_best_epoch": summary.seconds_to_best or best_fit.seconds,
        "fit_seconds": best_fit.seconds,
    }
    counts = {
        f"{part}_{unit}": count
        for part, log in {"train": train, "valid": valid, "test": test}.items()
        for unit, count in {"students": log.n_students, "attempts": len(log)}.items()
    }
    calibration_bins = metrics.compute_calibration_bins(test.correct, predicted)
    outcome = Outcome(
        status="ok",
        metrics=metrics.compute_metrics(test.correct, predicted, test.step),
        costs=_to_metric_values(costs),
        counts=counts | _count_unseen_attempts(course, train, test),
        diagnostics=_to_metric_values(summary.diagnostics),
        curve=list(map(_to_metric_values, summary.curve)),
        calibration=list(map(_to_metric_values, calibration_bins)),
        paired=metrics.compute_bootstrap_metrics(test, predicted, fold),
        trials=trials,
        audit=audit.summary,
        notes=notes,
    )
    kc_set_names = get_kc_set_names(dataset.course, dataset.kcs)
    return outcome, {
        "student": (test.student, [dataset.students[index] for index in split.test]),
        "step": test.step + 1,
        "question": (test.question, dataset.questions),
        "kcs": (dataset.course.question_set[test.question], kc_set_names),
        "correct": test.correct,
        "probability": predicted,
    }


def get_kc_set_names(course: Course, kc_names: list[str]) -> list[str]:
    """Return the value of the `kcs` column for each KC set: the KC names, joined by "|"."""
    return ["|".join(kc_names[kc] for kc in kcs if kc >= 0) for kcs in course.set_kcs]


def predict_checked(model: KTModel[Any], log: Log) -> Floats:
    """Return `model.predict(log)`, or raise unless the result is one probability per attempt."""
    predicted = np.array(model.predict(log), dtype=np.float64)
    if predicted.shape != (len(log),):
        raise LearnbenchError(
            f"predict returned shape {predicted.shape} for {len(log)} attempts. "
            "Return one probability per attempt, including each student's first attempt."
        )
    invalid_rows = np.flatnonzero(~((predicted >= 0) & (predicted <= 1)))
    if len(invalid_rows):
        row = invalid_rows[0]
        raise LearnbenchError(
            f"predict returned NaN or a value outside [0, 1] for {len(invalid_rows)} of {len(log)} "
            f"attempts; the first is {predicted[row]} at step {log.step[row] + 1}."
        )
    return predicted


def _count_unseen_attempts(course: Course, train: Log, test: Log) -> dict[str, int]:
    """Count the attempts in `test` with a question or a KC that has no answer in `train`."""
    is_seen_question, is_seen_kc = course.answered(train)
    kcs = course.question_kcs
    has_unseen_kc: Any = np.any(~is_seen_kc[kcs] & (kcs >= 0), axis=1)
    return {
        "test_attempts_with_unseen_question": int((~is_seen_question)[test.question].sum()),
        "test_attempts_with_unseen_kc": int(has_unseen_kc[test.question].sum()),
    }


def _to_metric_values(values: dict[str, Any]) -> MetricValues:
    """Round `values` to 9 significant digits for a record. Non-finite values become None."""
    return {
        key: float(f"{float(value):.9g}") if value is not None and np.isfinite(value) else None
        for key, value in values.items()
    }
