"""Apex's statistics and trackers, against worked examples and reference formulas."""

import math
from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit

from learnbench.baselines._apex import features, trackers
from learnbench.baselines.apex import Apex
from learnbench.benchmark.kt import metrics
from learnbench.benchmark.kt.datasets.dataset import build_dataset
from learnbench.benchmark.kt.datasets.simulator import simulate
from learnbench.benchmark.kt.kit.question_statistics import fit_question_statistics
from learnbench.benchmark.model import Context
from tests.helpers import make_random_dataset, make_student_log

OFFSETS = np.array([0, 4])  # one student with four attempts


def create_apex(dataset, **settings):
    return Apex(Apex.create_config("cpu", {"width": 16} | settings), dataset.course, Context())


def test_easiness_controls_for_student_ability():
    """Both questions have a correct rate of 0.5, but only strong students attempted "hard"."""
    rows = [(student, f"common{index}", student < 20) for student, index in np.ndindex(40, 9)]
    rows += [(student, "hard" if student < 20 else "easy", student % 2) for student in range(40)]
    student, question, correct = zip(*rows, strict=True)
    dataset = build_dataset(student=student, question=question, correct=correct, tags={})
    easiness = fit_question_statistics(dataset.course, dataset.log).own[:, 0]
    assert easiness[dataset.questions.index("easy")] > easiness[dataset.questions.index("hard")] + 1


def test_easiness_recovers_the_simulators_difficulty():
    dataset = simulate()
    easiness = fit_question_statistics(dataset.course, dataset.log).own[:, 0]
    assert np.corrcoef(easiness, dataset.course.generator.difficulty)[0, 1] < -0.9


@pytest.mark.parametrize(("cross_fit", "low", "high"), [(True, 0.46, 0.54), (False, 0.8, 1)])
def test_cross_fitting_keeps_the_target_out_of_the_features(cross_fit, low, high):
    dataset = make_random_dataset([25] * 120, question_count=1500)
    model = create_apex(dataset, cross_fit=cross_fit)
    model.build()
    model.prepare(dataset.log)
    assert low < metrics.compute_auc(dataset.log.correct, model.features(dataset.log)[:, 3]) < high


def test_summarize_history_matches_a_worked_example():
    correct, easiness = np.array([1, 0, 1, 1], "i1"), np.array([0, 1, -1, 0], "f4")
    keys = np.array([[0, -1], [1, -1], [0, 1], [0, -1]], "i4")
    summaries = trackers.summarize_history(OFFSETS, correct, keys, easiness, easiness, 1.0, 0.0)
    abilities = [0.5 / 1.25, -expit(1) / (1 + expit(1) * expit(-1))]
    assert not summaries[:2, :-1].any()
    assert summaries[2, 0] == pytest.approx(np.mean(abilities))
    assert summaries[2, -1] == pytest.approx(np.mean(abilities) - 1)
    assert summaries[2, 9] == pytest.approx((math.log(3) + math.log(2)) / 2)  # mean log step gap
    residuals = [0.5, expit(1)]
    assert summaries[3, [1, 2, 4, 5, 8]] == pytest.approx(
        [math.log(3), sum(residuals) / 4, *residuals, math.log(3)]
    )


def test_filter_abilities_matches_an_information_form_kalman_filter():
    rng = np.random.default_rng(0)
    loadings, easiness = rng.normal(size=(4, 3)).astype("f4"), np.zeros(4, "f4")
    correct = np.array([1, 0, 0, 1], "i1")
    estimates = trackers.filter_abilities(OFFSETS, correct, loadings, easiness, 0.0)
    mean, precision = np.zeros(3), np.eye(3)
    for x, answer, row in zip(loadings, correct, estimates, strict=True):
        assert row[:2] == pytest.approx([mean @ x, x @ np.linalg.solve(precision, x)], abs=1e-5)
        probability = expit(mean @ x)
        precision += probability * (1 - probability) * np.outer(x, x)
        mean += np.linalg.solve(precision, x) * (answer - probability)


def test_neighbor_errors_are_weighted_by_similarity():
    embeddings = np.array([[1, 0], [0, 1], [-1, 0], [0.8, 0.6]], "f4")
    errors = np.array([1.0, -1, 5, 9])
    averages = trackers.average_neighbor_errors(OFFSETS, np.ones(4, "i1"), embeddings, errors)
    total_weight = 0.8**4 + 0.6**4
    assert averages[3, [0, 1, 4]] == pytest.approx(
        [(0.8**4 - 0.6**4) / (total_weight + 1), math.log1p(total_weight), -0.8]
    )


def test_count_flops_matches_the_executed_operations(monkeypatch):
    """Run the trackers uncompiled, on a float subclass that counts its arithmetic operations."""
    operation_count = 0

    class CountingFloat(float):
        pass

    def make_counting_method(name):
        def apply_operation(*operands):
            nonlocal operation_count
            operation_count += 1
            return CountingFloat(getattr(float, name)(*map(float, operands)))

        return apply_operation

    for name in ("add", "sub", "mul", "truediv", "pow"):
        for method_name in (f"__{name}__", f"__r{name}__"):
            setattr(CountingFloat, method_name, make_counting_method(method_name))

    def make_counting_function(function):
        return lambda x: CountingFloat(function(x)) + 0

    for name in ("exp", "log1p"):
        monkeypatch.setattr(math, name, make_counting_function(getattr(math, name)))
    monkeypatch.setattr(trackers, "float", CountingFloat, raising=False)
    to_counting_array = np.frompyfunc(CountingFloat, 1, 1)

    class CountingNumpy:
        float32 = CountingFloat
        zeros = staticmethod(lambda shape, dtype=None: to_counting_array(np.zeros(shape)))
        eye = staticmethod(lambda size: to_counting_array(np.eye(size)))

    def wrap_kernel(kernel):
        def run_uncompiled(*arguments):
            counting_arguments = [
                to_counting_array(value)
                if getattr(value, "dtype", None) in ("i1", "f4", "f8")
                else value
                for value in arguments
            ]
            return kernel.py_func(*counting_arguments).astype("f4")

        return run_uncompiled

    dataset = make_random_dataset([30, 8])
    statistics, groups = (
        fit_question_statistics(dataset.course, dataset.log),
        features.FeatureGroups(),
    )
    for name in ("summarize_history", "filter_abilities", "average_neighbor_errors"):
        monkeypatch.setattr(trackers, name, wrap_kernel(getattr(trackers, name)))
    monkeypatch.setattr(trackers, "np", CountingNumpy)
    features.compute_features(dataset.log, dataset.course, statistics, groups)
    expected = features.count_flops(dataset.log, dataset.course, groups)
    assert operation_count / len(dataset.log) == pytest.approx(expected, rel=0.1)


def test_a_timestamp_affects_only_later_predictions():
    dataset = simulate(student_count=30)
    times = np.random.default_rng(0).exponential(60, len(dataset.log)).cumsum()
    log = replace(dataset.log, time=times)
    model = create_apex(dataset, max_epochs=1)
    model.fit(log, log)
    history = log.select(np.array([log.lengths.argmax()]))
    delayed = replace(history, time=history.time + 1e5 * (history.step >= 5))
    changed_steps = np.flatnonzero(model.predict(delayed) != model.predict(history))
    assert changed_steps[0] == 6
    assert np.isfinite(model.predict(replace(history, time=None))).all()


def test_the_date_effect_detects_a_change_in_easiness_between_cohorts():
    year = 365 * 86_400
    rows = [
        (student, question, question == "changed" and student < 30, (student >= 30) * year)
        for student in range(60)
        for question in ("changed", "same")
    ]
    student, question, correct, time = zip(*rows, strict=True)
    dataset = build_dataset(student=student, question=question, correct=correct, time=time, tags={})
    statistics = fit_question_statistics(dataset.course, dataset.log)
    year_0, year_1, year_2 = statistics.compute_date_effect(
        year * np.arange(3.0), np.zeros(3, int), 7
    )
    assert year_0 > 0.5 > year_2 == 0 > -0.5 > year_1


def test_apex_learns_that_retries_are_correct():
    """In the training log, an immediate retry after an incorrect answer is always correct."""
    rng, rows = np.random.default_rng(0), []
    for student, step in np.ndindex(60, 15):
        question, correct = rng.integers(300), rng.random() < 0.5
        rows.append((student, question, correct))
        if not correct and step % 2:
            rows.append((student, question, True))
    student, question, correct = zip(*rows, strict=True)
    dataset = build_dataset(student=student, question=question, correct=correct, tags={})
    model = create_apex(dataset, max_epochs=8)
    model.fit(dataset.log.select(np.arange(50)), dataset.log.select(np.arange(50, 60)))
    _, retry, first_attempt = model.predict(make_student_log([7, 7, 8], [0, 1, 0]))
    assert retry > 0.85 > first_attempt


@pytest.mark.parametrize(
    "component", ["history", "neighbours", "order", "factors", "calendar", "recurrent"]
)
def test_each_component_can_be_disabled(component):
    dataset = simulate(student_count=30)
    model = create_apex(dataset, max_epochs=2, **{component: False})
    model.fit(dataset.log, dataset.log)
    assert metrics.compute_auc(dataset.log.correct, model.predict(dataset.log)) > 0.6
