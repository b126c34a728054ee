"""Forming a weight gradient once a window gives what autograd forms at every step."""

import pytest
import torch

from learnbench.baselines.rekt import ReKT
from learnbench.baselines.skvmn import SKVMN
from learnbench.tgmn.tgmn import TGMN
from tests.helpers import build_model, compute_logits_in_log_order, make_random_dataset

MIN_WIDTH = "learnbench.benchmark.kt.kit.recurrent_linear._MIN_DEFERRED_WIDTH"


@pytest.mark.parametrize(
    ("model_class", "settings"), [(SKVMN, {}), (ReKT, {}), (TGMN, {"pretrain_steps": 2})]
)
def test_deferred_gradients_equal_those_of_autograd(model_class, settings, monkeypatch):
    dataset = make_random_dataset([9, 4, 1])
    model = build_model(model_class, dataset, window=5, **settings)
    parameters = [weights for weights in model.parameters() if weights.requires_grad]

    def compute_results(min_width):
        monkeypatch.setattr(MIN_WIDTH, min_width)
        logits = compute_logits_in_log_order(model, dataset)
        return logits, torch.autograd.grad(logits.sin().sum(), parameters, materialize_grads=True)

    torch.testing.assert_close(compute_results(1), compute_results(10**6))
