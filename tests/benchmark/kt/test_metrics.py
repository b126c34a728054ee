import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as sk

from learnbench.benchmark.kt import metrics
from tests.helpers import make_random_dataset

PROBABILITIES = st.sampled_from([0.25, 0.5]) | st.floats(0.001, 0.999)


@given(st.lists(st.tuples(st.integers(0, 1), PROBABILITIES), max_size=60))
def test_metrics_agree_with_scikit_learn(pairs):
    correct, predicted = map(np.array, zip(*[(1, 0.9), *pairs, (0, 0.5), (1, 0.5)], strict=True))
    actual = metrics.compute_metrics(correct, predicted, np.arange(len(correct)))
    assert actual["auc"] == pytest.approx(sk.roc_auc_score(correct, predicted))
    assert actual["auc_without_first"] == pytest.approx(
        sk.roc_auc_score(correct[1:], predicted[1:])
    )
    assert actual["accuracy"] == pytest.approx(sk.accuracy_score(correct, predicted > 0.5))
    assert actual["log_loss"] == pytest.approx(sk.log_loss(correct, predicted))
    assert actual["rmse"] == pytest.approx(sk.root_mean_squared_error(correct, predicted))


def test_calibration_error_weights_bins_by_attempt_count():
    correct, predicted = np.array([0, 0, 1, 1]), np.array([0.11, 0.13, 0.15, 1.0])
    assert metrics.compute_metrics(correct, predicted, np.arange(4))[
        "calibration_error"
    ] == pytest.approx((1 - 0.39) / 4)


@pytest.mark.parametrize("correct", [[1, 1], [0, 0], []])
def test_auc_over_one_class_is_undefined(correct):
    assert (
        metrics.compute_auc(np.array(correct, dtype=int), np.linspace(0, 1, len(correct))) is None
    )


def test_validation_score_is_auc_or_negative_log_loss_for_one_class():
    predicted = np.array([0.2, 0.6, 0.4, 0.9])
    assert metrics.compute_validation_score(np.array([0, 0, 1, 1]), predicted) == 0.75
    one_class_score = metrics.compute_validation_score(np.ones(4, dtype=int), predicted)
    assert one_class_score == pytest.approx(np.log(predicted).mean())


def test_bootstrap_metrics_equal_metrics_of_resampled_students():
    log = make_random_dataset([5, 9, 2, 7, 12]).log
    predicted = np.random.default_rng(0).random(len(log))
    rows = log.rows(np.random.RandomState(3).randint(5, size=5))
    actual = metrics.compute_bootstrap_metrics(log, predicted, 3)
    assert actual["auc"][0] == pytest.approx(
        sk.roc_auc_score(log.correct[rows], predicted[rows]), abs=1e-5
    )
    hits = (predicted[rows] > 0.5) == log.correct[rows]
    assert actual["accuracy"][0] == pytest.approx(hits.mean(), abs=1e-5)
