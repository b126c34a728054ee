"""Resuming an interrupted fit, and the messages for common mistakes in a neural model."""

from dataclasses import dataclass

import numpy as np
import pytest

from learnbench.baselines.apex import Apex
from learnbench.baselines.dkt import DKT, DKTConfig
from learnbench.baselines.gkt import GKT
from learnbench.benchmark.errors import LearnbenchError
from learnbench.benchmark.model import Context
from tests.helpers import make_random_dataset

DATASET = make_random_dataset([6] * 24)
TRAIN, VALID = DATASET.log.select(np.arange(16)), DATASET.log.select(np.arange(16, 24))


def fit_model(model_class, context=None, **settings):
    config = model_class.create_config("cpu", {"width": 8, "max_epochs": 1} | settings)
    model = model_class(config, DATASET.course, context or Context())
    return model, model.fit(TRAIN, VALID)


@pytest.mark.parametrize("model_class", [DKT, Apex, GKT])
def test_an_interrupted_fit_resumes_with_the_same_result(model_class, tmp_path, monkeypatch):
    monkeypatch.setattr("learnbench.benchmark.kt.training_state._MAX_CHECKPOINT_OVERHEAD", np.inf)

    def interrupt_after_two_epochs(message):
        if message == "epoch 2":
            raise KeyboardInterrupt

    expected_model, expected = fit_model(model_class, max_epochs=3)
    context = Context(checkpoint_directory=tmp_path, report=interrupt_after_two_epochs)
    with pytest.raises(KeyboardInterrupt):
        fit_model(model_class, context, max_epochs=3)
    messages = []
    context = Context(checkpoint_directory=tmp_path, report=messages.append)
    model, summary = fit_model(model_class, context, max_epochs=3)
    assert messages[-2:] == ["resumed after epoch 2", "epoch 3"]
    for epoch, expected_epoch in zip(summary.curve, expected.curve, strict=True):
        assert epoch | {"seconds": 0} == expected_epoch | {"seconds": 0}
    np.testing.assert_array_equal(model.predict(VALID), expected_model.predict(VALID))


def test_a_checkpoint_is_not_used_for_another_config(tmp_path):
    messages = []
    context = Context(checkpoint_directory=tmp_path, report=messages.append)
    for learning_rate in (0.01, 0.02):
        fit_model(DKT, context, learning_rate=learning_rate)
    assert messages == ["epoch 1", "epoch 1"]


@pytest.mark.parametrize(
    ("transform", "message"),
    [
        (lambda logits: logits.sigmoid(), "they are probabilities"),
        (lambda logits: logits.sigmoid().clamp(0.01, 0.99), "they are probabilities"),
        (lambda logits: logits[:, 1:], "one step short"),
        (lambda logits: logits[..., None], "one logit per"),
    ],
)
def test_a_wrong_output_of_forward_is_named(transform, message):
    class Mistaken(DKT):
        def forward(self, batch):
            return transform(super().forward(batch))

    with pytest.raises(LearnbenchError, match=message):
        fit_model(Mistaken)


def test_logits_that_start_in_the_unit_interval_are_accepted():
    class Shifted(DKT):
        def forward(self, batch):
            return 0.5 + 0.2 * super().forward(batch)

    model, _ = fit_model(Shifted)
    assert 0.5 < model.predict(VALID).min() < model.predict(VALID).max() < 0.73


def test_a_model_may_have_an_integer_setting_of_zero():
    @dataclass(frozen=True, kw_only=True)
    class Config(DKTConfig):
        warmup_steps: int = 0

    assert Config().warmup_steps == 0
    with pytest.raises(ValueError, match="width is 0; it must be at least 1"):
        Config(width=0)
