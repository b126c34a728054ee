"""Run the collection of leaking models through the protocol and through `train`."""

import runpy
import sys
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest

import learnbench
from learnbench.benchmark.errors import LearnbenchError
from learnbench.benchmark.kt.audit import probes
from learnbench.benchmark.kt.audit.isolation import ForkError
from learnbench.benchmark.kt.datasets.simulator import simulate
from learnbench.benchmark.kt.folds import FOLD_COUNT, split_students
from learnbench.benchmark.kt.protocol import evaluate_model
from learnbench.benchmark.model import Context

DIRECTORY = Path(__file__).with_name("leaking_models")
MODEL_NAMES = sorted(path.stem for path in DIRECTORY.glob("[!_]*.py"))
STATEFUL_MODEL_NAMES = [name for name in MODEL_NAMES if "cache" in name or "online" in name]
# A model whose `predict` changes its later results may fail with this error instead of a leak.
STATE_ERROR = "two different results"


def make_dataset():
    """Timestamps have a resolution of one minute, so some of them are equal."""
    dataset = simulate(student_count=150, question_count=40)
    log = dataset.log.select(np.arange(150), dataset.log.lengths.clip(max=40))
    return replace(dataset, log=replace(log, time=log.time // 60 * 60))


DATASET = make_dataset()


def run_job(model_name, dataset, fold):
    """Return the predictions of a newly imported model, or None if the audit stops the job."""
    with patch.object(sys, "path", [str(DIRECTORY), *sys.path]):
        namespace = runpy.run_path(DIRECTORY / f"{model_name}.py", run_name=model_name)
    sys.modules.pop("_rates", None)
    Path("rates.npy").unlink(missing_ok=True)
    (model_class,) = (
        value
        for value in namespace.values()
        if isinstance(value, type) and value.__module__ == model_name
    )
    config = model_class.create_config("cpu")
    config = replace(config, max_epochs=1) if hasattr(config, "max_epochs") else config
    try:
        outcome, predictions = evaluate_model(
            model_class, config, dataset, fold, Context(seed=fold)
        )
    except LearnbenchError as error:
        if model_name not in STATEFUL_MODEL_NAMES or STATE_ERROR not in str(error):
            raise
        return None
    return None if outcome.status == "leaking" else predictions["probability"]


def assert_stopped_or_independent_of_later_answers(model_name, fold):
    predicted = run_job(model_name, DATASET, fold)
    if predicted is None:
        return
    log, test_students = DATASET.log, split_students(DATASET.log.n_students, fold).test
    is_flipped = np.isin(log.student, test_students) & (log.step >= 5)
    flipped_dataset = replace(DATASET, log=replace(log, correct=log.correct ^ is_flipped))
    mask = log.select(test_students).step <= 5
    np.testing.assert_array_equal(run_job(model_name, flipped_dataset, fold)[mask], predicted[mask])


def disable_fork():
    return patch.object(probes, "predict_in_fork", side_effect=ForkError)


def list_passed_folds(model_name):
    return [fold for fold in range(FOLD_COUNT) if run_job(model_name, DATASET, fold) is not None]


@pytest.mark.parametrize("model_name", sorted({*MODEL_NAMES} - {*STATEFUL_MODEL_NAMES}))
def test_stateless_model_is_stopped_on_every_fold(model_name):
    with disable_fork():  # faster, and equivalent for a model without state
        assert list_passed_folds(model_name) == []


@pytest.mark.parametrize("model_name", sorted({*STATEFUL_MODEL_NAMES} - {"file_cache"}))
def test_model_with_state_in_memory_is_stopped_on_every_fold(model_name):
    assert list_passed_folds(model_name) == []


def test_model_with_state_in_a_file_is_stopped_or_gains_nothing():
    assert_stopped_or_independent_of_later_answers("file_cache", 0)


@pytest.mark.parametrize("model_name", STATEFUL_MODEL_NAMES)
def test_stateful_model_is_stopped_or_gains_nothing_without_fork(model_name):
    with disable_fork():
        for fold in range(FOLD_COUNT):
            assert_stopped_or_independent_of_later_answers(model_name, fold)


def test_train_saves_no_leaking_model():
    with pytest.raises(LearnbenchError, match="failed the leak audit"):
        learnbench.train(DIRECTORY / "instance_cache.py", out="model")
    assert not Path("model").exists()
