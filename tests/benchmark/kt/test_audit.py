import os
import signal
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch import nn

from learnbench.benchmark.errors import LearnbenchError
from learnbench.benchmark.kt.audit import chance, isolation
from learnbench.benchmark.kt.audit.probes import LeakError, predict_with_audit
from learnbench.benchmark.kt.kit.layers import Interaction, previous
from learnbench.benchmark.kt.neural import NeuralModel
from learnbench.benchmark.kt.protocol import evaluate_model
from learnbench.benchmark.model import Context
from tests.helpers import make_random_dataset

DATASET = make_random_dataset([3, 9, 20, 14, 1, 30] * 10)


class CausalModel(NeuralModel):
    def build(self):
        self.embed = Interaction(self.course, 8)
        self.attention = nn.MultiheadAttention(8, 1, batch_first=True)
        self.readout = nn.Linear(8, 1)

    def forward(self, batch):
        return self.readout(self.encode_history(self.embed(batch), batch))[..., 0]

    def encode_history(self, embeddings, batch):
        return previous(embeddings)


class CurrentAnswerModel(CausalModel):
    def encode_history(self, embeddings, batch):
        return embeddings


class UnmaskedAttentionModel(CausalModel):
    def encode_history(self, embeddings, batch):
        return previous(
            self.attention(embeddings, embeddings, embeddings, key_padding_mask=~batch.mask)[0]
        )


class BatchPoolingModel(CausalModel):
    def encode_history(self, embeddings, batch):
        return previous(embeddings + embeddings.mean(dim=0))


def run_protocol(model_class):
    return evaluate_model(
        model_class, model_class.create_config("cpu", {"max_epochs": 1}), DATASET, 0, Context()
    )[0]


def test_causal_model_passes():
    assert run_protocol(CausalModel).status == "ok"


@pytest.mark.parametrize(
    ("model_class", "step", "perturbation"),
    [
        (CurrentAnswerModel, "step 1 of", "its own answer changed"),
        (UnmaskedAttentionModel, "step 2 of", "its own answer changed"),
        (BatchPoolingModel, "step 2 of", "the other students in the log changed"),
    ],
)
def test_leaking_model_is_rejected_with_first_changed_step(model_class, step, perturbation):
    outcome = run_protocol(model_class)
    assert (outcome.status, outcome.metrics) == ("leaking", {})
    assert step in outcome.cause
    assert perturbation in outcome.cause


def run_audit(predict):
    return predict_with_audit(predict, DATASET.log, 0)


def test_detects_leak_at_single_late_step():
    with pytest.raises(LeakError, match="step 8 of"):
        run_audit(lambda log: np.where(log.step == 7, 0.1 + 0.8 * log.correct, 0.5))


def test_detects_dependence_on_later_answers():
    with pytest.raises(LeakError, match="later answers changed"):
        run_audit(lambda log: 0.1 + 0.8 * np.roll(log.correct * (log.step > 0), -1))


def test_detects_dependence_on_future_questions():
    with pytest.raises(LeakError, match="were removed"):
        run_audit(lambda log: 1 / log.lengths[log.student])


def test_detects_dependence_on_other_students():
    with pytest.raises(LeakError, match="the other students in the log changed"):
        run_audit(lambda log: log.student / 100)


def test_nondeterministic_predictions_raise_error_other_than_leak():
    rng = np.random.default_rng(0)
    with pytest.raises(LearnbenchError, match="two different results") as error:
        run_audit(lambda log: rng.random(len(log)))
    assert not isinstance(error.value, LeakError)


def predict_running_mean(log):
    correct_counts = np.cumsum(log.correct) - log.correct
    return (correct_counts - correct_counts[log.offsets[log.student]] + 1) / (log.step + 2)


def test_scored_call_is_the_first_call_of_the_model():
    logs = []

    def predict(log):
        logs.append(log)
        return predict_running_mean(log)

    np.testing.assert_array_equal(run_audit(predict).predicted, predict_running_mean(DATASET.log))
    assert logs == [DATASET.log]


def test_model_that_deadlocks_in_a_fork_passes(monkeypatch):
    monkeypatch.setattr(isolation, "DEADLOCK_TIMEOUT_SECONDS", 0.05)
    with ThreadPoolExecutor(1) as pool:
        pool.submit(int).result()  # starts the thread, which a forked process lacks
        audit = run_audit(lambda log: pool.submit(predict_running_mean, log).result())
    np.testing.assert_array_equal(audit.predicted, predict_running_mean(DATASET.log))


def test_model_that_crashes_in_a_fork_passes():
    parent_pid = os.getpid()

    def predict(log):
        if os.getpid() != parent_pid:
            os.kill(os.getpid(), signal.SIGKILL)
        return predict_running_mean(log)

    assert run_audit(predict).summary.startswith("passed")


def test_fork_runs_torch_after_the_parent_used_several_threads():
    def predict(log):
        return torch.ones(1_000_000).exp().numpy()[: len(log)]

    torch.set_num_threads(2)
    try:
        expected = predict(DATASET.log)
        np.testing.assert_array_equal(*isolation.predict_in_fork(predict, [DATASET.log]), expected)
    finally:
        torch.set_num_threads(1)


@pytest.mark.parametrize("direction", [1, -1])
def test_chance_test_keeps_its_false_alarm_probability_for_a_causal_model(direction, monkeypatch):
    """Running means on long histories correlate the predictions with earlier random answers."""
    monkeypatch.setattr(chance, "FALSE_ALARM_PROBABILITY", 0.05)
    log, rng = make_random_dataset([100] * 3).log, np.random.default_rng(0)
    alarm_count = 0
    for _ in range(100):
        logs = [replace(log, correct=rng.integers(2, size=len(log))) for _ in range(2)]
        predictions = [direction * predict_running_mean(random_log) for random_log in logs]
        alarm_count += bool(chance.find_dependence(logs[0], *predictions))
    assert alarm_count <= 5


def test_chance_limit_holds_for_weights_that_stop_at_the_limit():
    """Setting all later weights to 0 when the sum reaches the limit maximizes false alarms."""
    sums = np.random.default_rng(0).choice([-1, 1], (2000, 1000)).cumsum(axis=1)
    limits = [chance.compute_limit(variance, 0.1) for variance in range(1, 1001)]
    assert 0.02 < (np.abs(sums) >= limits).any(axis=1).mean() <= 0.1
