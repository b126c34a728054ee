"""The contract tests, which run on every installed KT model."""

from dataclasses import dataclass, replace
from functools import cache
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
import torch

import learnbench
from learnbench.benchmark.job import Outcome
from learnbench.benchmark.kt import protocol
from learnbench.benchmark.kt.contract import KTModel
from learnbench.benchmark.kt.datasets.simulator import simulate
from learnbench.benchmark.kt.folds import split_students
from learnbench.benchmark.kt.log import Floats
from learnbench.benchmark.kt.metrics import compute_auc
from learnbench.benchmark.kt.requirements import prepare_course
from learnbench.benchmark.model import PROFILES, Context
from learnbench.benchmark.registry.discovery import list_installed_models
from tests.helpers import make_random_dataset, make_student_log, make_trained_model

MODEL_FILES = list_installed_models("kt")
# Short windows make the short histories cross window boundaries.
SMALL_SETTINGS = {
    "width": 16,
    "max_epochs": 2,
    "window": 12,
    "pretrain_steps": 40,
    "pretrain_epochs": 9,
}
_SIMULATED = simulate(student_count=40, question_count=40, seed=1)
# The longest history sets the cost of a recurrent model, so histories end in their third window.
DATASET = replace(
    _SIMULATED, log=_SIMULATED.log.select(np.arange(40), _SIMULATED.log.lengths.clip(max=32))
)
SPLIT = split_students(DATASET.log.n_students, 0)
TEST_LOG = DATASET.log.select(SPLIT.test)


@dataclass(frozen=True)
class ProtocolResult:
    model: KTModel
    outcome: Outcome
    test_predictions: Floats


@pytest.fixture(scope="module", params=MODEL_FILES)
def model_name(request):
    """Module scope sorts the tests by model, so that an xdist worker reuses its cached fit."""
    return request.param


@pytest.fixture
def model(model_name):
    return run_protocol(model_name).model


def create_small_config(model_class):
    fields = vars(model_class.create_config("cpu"))
    settings = {key: value for key, value in SMALL_SETTINGS.items() if key in fields}
    return model_class.create_config("cpu", settings)


@cache
def run_protocol(model_name):
    """Run fold 0 of `DATASET` once, and keep the fitted model for all tests that only predict."""
    model_class = MODEL_FILES[model_name].load()
    config = create_small_config(model_class)
    with patch.object(protocol, "predict_checked", wraps=protocol.predict_checked) as spy:
        outcome, predictions = protocol.evaluate_model(model_class, config, DATASET, 0, Context())
    return ProtocolResult(spy.call_args.args[0], outcome, predictions.get("probability"))


def fit_model(model_name, dataset, train_students, valid_students, device="cpu"):
    model_class = MODEL_FILES[model_name].load()
    course, _ = prepare_course(model_class, dataset)
    model = model_class(create_small_config(model_class), course, Context(device=device))
    model.fit(dataset.log.select(train_students), dataset.log.select(valid_students))
    return model


@cache
def make_random_label_dataset():
    """Questions are rare and have two KCs, which exposes leaks through question statistics."""
    dataset = make_random_dataset([25] * 200, question_count=1500, kc_count=10, kcs_per_question=2)
    generator = simulate(student_count=1000, question_count=2000).course.generator
    return replace(dataset, course=replace(dataset.course, generator=generator))


def assert_probabilities(predicted, attempt_count):
    assert np.shape(predicted) == (attempt_count,)
    assert np.all((predicted >= 0) & (predicted <= 1))


def test_has_docstring_and_valid_profiles(model_name):
    model_class = MODEL_FILES[model_name].load()
    assert model_class.__doc__
    assert set(model_class.profiles) <= set(PROFILES)
    configs = {profile: vars(model_class.create_config(profile)) for profile in PROFILES}
    for profile, settings in model_class.profiles.items():
        assert settings.items() <= configs[profile].items()
    cpu_config, paper_config = configs["cpu"], configs["paper"]
    assert model_class.get_search_space().keys() <= cpu_config.keys() - {"width", "max_epochs"}
    if issubclass(model_class, torch.nn.Module):
        assert "Departure" in model_class.__doc__ or model_class.caveat == "reconstruction"
        assert cpu_config["width"] <= min(64, paper_config["width"])
        assert cpu_config["max_epochs"] <= paper_config["max_epochs"]


def test_passes_leak_audit_on_every_test_student(model_name):
    outcome = run_protocol(model_name).outcome
    assert outcome.status == "ok", outcome.cause
    assert outcome.audit == f"passed on {TEST_LOG.n_students} students and {len(TEST_LOG)} attempts"


def test_protocol_reports_costs(model_name):
    result = run_protocol(model_name)
    assert result.outcome.costs["parameters"] is not None
    if isinstance(result.model, torch.nn.Module):
        assert result.outcome.costs["flops_per_attempt"] > 0


def test_answer_does_not_affect_current_or_earlier_predictions(model):
    """Copy i of one history has every answer from step i on flipped."""
    length, rng = 27, np.random.default_rng(0)
    history = make_student_log(rng.integers(6, size=length), rng.integers(2, size=length))
    copies = history.select(np.zeros(length, dtype=int))
    flipped = replace(copies, correct=copies.correct ^ (copies.step >= copies.student))
    mask = copies.step <= copies.student
    np.testing.assert_allclose(model.predict(flipped)[mask], model.predict(copies)[mask], atol=1e-6)


def test_predictions_are_independent_of_batching_and_padding(model_name):
    result = run_protocol(model_name)
    histories = [TEST_LOG.select(np.array([student])) for student in range(TEST_LOG.n_students)]
    unbatched = np.concatenate([result.model.predict(history) for history in histories])
    np.testing.assert_allclose(unbatched, result.test_predictions, atol=1e-5)


@pytest.mark.parametrize("length", [1, 2, 450])
def test_predicts_every_attempt_for_any_history_length(model, length):
    steps = np.arange(length)
    log = make_student_log(steps % 40, (steps % 3 > 0).astype(np.int8))
    assert_probabilities(model.predict(log), length)


def test_predict_next_equals_predict_on_extended_history(model):
    lengths = np.array([1, 12, 13, 24, 30, 7])
    log = DATASET.log.select(np.flatnonzero(DATASET.log.lengths >= 30)[:6], lengths)
    questions = np.array([3, 0, log.question[-1], 39, 3])
    actual = model.predict_next(log, questions)
    for column, question in enumerate(questions):
        extended_log = replace(
            log,
            offsets=log.offsets + np.arange(len(log.offsets)),
            question=np.insert(log.question, log.offsets[1:], question),
            correct=np.insert(log.correct, log.offsets[1:], 1),
            time=np.insert(log.time, log.offsets[1:], log.time[log.offsets[1:] - 1]),
        )
        expected = model.predict(extended_log)[extended_log.offsets[1:] - 1]
        np.testing.assert_allclose(actual[:, column], expected, rtol=0, atol=1e-5)


def test_reloaded_model_predicts_identically(model_name):
    result = run_protocol(model_name)
    make_trained_model(model_name, result.model, DATASET).save("checkpoint")
    reloaded_model = learnbench.load_model("checkpoint").model
    np.testing.assert_array_equal(reloaded_model.predict(TEST_LOG), result.test_predictions)


def test_traces_new_students_questions_and_kcs(model_name, model):
    rows = [("a", "1", "kc-01", 1), ("a", "new", "kc-01|kc-19", 0), ("b", "newer", "x|kc-02", 1)]
    rows += [("b", "newest", "x|y", 0), ("c", "newest", "x|y", 1)]
    log = pd.DataFrame(rows, columns=["student", "question", "kcs", "correct"])
    tracing = learnbench.predict(make_trained_model(model_name, model, DATASET), log)
    assert tracing.new == {"questions": 3, "KCs": 2}
    assert_probabilities(tracing.attempts.probability, 5)
    assert_probabilities(tracing.mastery.mastery, 3 * 22)


def test_same_seed_gives_identical_predictions(model_name):
    expected = run_protocol(model_name).test_predictions
    refitted_model = fit_model(model_name, DATASET, SPLIT.train, SPLIT.valid)
    np.testing.assert_array_equal(refitted_model.predict(TEST_LOG), expected)


def test_handles_unseen_questions_and_single_class_labels(model_name):
    log = DATASET.log
    log = replace(log, question=log.question % 2, correct=np.ones_like(log.correct))
    model = fit_model(model_name, replace(DATASET, log=log), np.arange(14, 20), np.arange(10, 14))
    assert_probabilities(model.predict(TEST_LOG), len(TEST_LOG))


def test_auc_is_one_half_on_random_labels(model_name):
    dataset = make_random_label_dataset()
    test_log = dataset.log.select(np.arange(60, 200))
    predicted = fit_model(model_name, dataset, np.arange(4, 60), np.arange(4)).predict(test_log)
    # The tolerance is 3.5 standard errors.
    assert compute_auc(test_log.correct, predicted) == pytest.approx(0.5, abs=0.035)
