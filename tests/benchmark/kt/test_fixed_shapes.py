"""The batches that a GPU trains on, checked on the CPU and on torch's meta device."""

import copy
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from learnbench.baselines.dkt import DKT
from learnbench.benchmark.kt.batching import BatchSource
from learnbench.benchmark.kt.epoch_runner import EpochRunner
from learnbench.benchmark.kt.neural import NeuralModel
from learnbench.benchmark.kt.sampling import LengthBucketSampler, TruncatedBPTTSampler
from learnbench.benchmark.kt.trainable import make_batch_source
from learnbench.benchmark.model import Context
from learnbench.benchmark.registry.discovery import list_installed_models
from learnbench.benchmark.registry.revisions import load_revision_lock
from tests.helpers import make_random_dataset

MODEL_CLASSES = {
    name: model_class
    for name, model_file in list_installed_models("kt", include_variants=True).items()
    if issubclass(model_class := model_file.load(), NeuralModel)
}
FIXED_SHAPE_MODELS = [name for name in MODEL_CLASSES if MODEL_CLASSES[name].supports_fixed_shapes]
DATASET = make_random_dataset([11, 7, 7, 3, 1, 2])
SETTINGS = {
    "width": 8,
    "heads": 2,
    "window": 5,
    "dropout": 0,
    "encoder_dropout": 0,
    "prior_after": 2,
    "pretrain_steps": 2,
    "pretrain_epochs": 1,
    "train_keys_from": 0,
    "cross_fit": False,
}


@cache
def prepare_model(name):
    model_class = MODEL_CLASSES[name]
    fields = vars(model_class.create_config("cpu"))
    config = model_class.create_config("cpu", {k: v for k, v in SETTINGS.items() if k in fields})
    torch.manual_seed(0)
    model = model_class(config, DATASET.course, Context())
    model.build()
    model.prepare(DATASET.log)
    return model.train()


def test_every_shipped_neural_model_supports_fixed_shapes():
    shipped = {name for name in MODEL_CLASSES if f"kt/{name}" in load_revision_lock().models}
    assert shipped <= set(FIXED_SHAPE_MODELS)


def test_a_subclass_with_its_own_methods_must_declare_support_again():
    class Wider(DKT):
        profiles = {"cpu": {"width": 128}}

    class Modified(DKT):
        def loss(self, batch):
            return self(batch)[batch.mask].mean()

    assert (Wider.supports_fixed_shapes, Modified.supports_fixed_shapes) == (True, False)


@pytest.mark.parametrize("name", FIXED_SHAPE_MODELS)
def test_padding_to_a_fixed_shape_changes_no_loss_gradient_or_buffer(name):
    def run_epoch(padding):
        model = copy.deepcopy(prepare_model(name)).double()
        source, losses = make_batch_source(model, DATASET.log), []
        for indices in model.make_sampler().iter_indices(DATASET.log, 15, np.random.default_rng(0)):
            shape = (16, model.make_sampler().window or 12) if padding else None
            losses.append(model.loss(source.make_batch(replace(indices, padded_shape=shape))))
            losses[-1].backward()
        gradients = {
            key: torch.zeros_like(weights) if weights.grad is None else weights.grad
            for key, weights in model.named_parameters()
        }
        return losses, gradients, dict(model.named_buffers())

    torch.testing.assert_close(run_epoch(padding=True), run_epoch(padding=False))


@pytest.mark.parametrize("name", FIXED_SHAPE_MODELS)
def test_a_training_step_reads_no_tensor_value_on_the_host(name, monkeypatch):
    """A meta tensor has no values, so any operation that would synchronize with a GPU raises."""
    # Fused Adam has no meta kernel.
    monkeypatch.setattr(
        "learnbench.benchmark.kt.epoch_runner.make_optimizer",
        lambda model: torch.optim.SGD(model.parameters()),
    )
    model = copy.deepcopy(prepare_model(name)).to("meta")
    model.context = Context(device="meta")
    runner = EpochRunner(model, DATASET.log, 15)
    for parts in runner.plan_epoch()[:2]:
        runner.run_step(parts)
        model.after_step()
    assert any(weights.grad is not None for weights in model.parameters())


def test_a_wide_batch_in_parts_trains_as_it_does_whole(monkeypatch):
    def train_epoch(part_size):
        monkeypatch.setattr("learnbench.benchmark.kt.epoch_runner._CPU_PART_ATTEMPTS", part_size)
        model = copy.deepcopy(prepare_model("dkt")).double()
        runner = EpochRunner(model, DATASET.log, 10_000)
        (parts,) = runner.plan_epoch()
        runner.run_step(parts)
        return len(parts), [weights.grad for weights in model.parameters()]

    (part_count, gradients), (whole_count, expected) = train_epoch(15), train_epoch(10_000)
    assert (part_count, whole_count) == (3, 1)
    torch.testing.assert_close(gradients, expected, atol=1e-12, rtol=0)


@given(
    st.lists(st.integers(1, 60), min_size=1, max_size=30),
    st.sampled_from([LengthBucketSampler(), LengthBucketSampler(20), TruncatedBPTTSampler(5)]),
    st.integers(1, 200),
)
def test_fixed_shapes_are_few_and_score_each_attempt_once(lengths, sampler, batch_size):
    dataset, scored, shapes = make_random_dataset(lengths), [], set()
    source = BatchSource(dataset.log, dataset.course, "cpu", torch.float32)
    for seed in range(3):
        rng = np.random.default_rng(seed)
        for indices in sampler.iter_indices(dataset.log, batch_size, rng, fixed_shapes=True):
            batch = source.make_batch(indices)
            scored += batch.scored.gather(batch.log_indices)[batch.scored.weights > 0].tolist()
            shapes.add(batch.mask.shape)
    assert sorted(scored) == sorted(3 * list(range(len(dataset.log))))
    assert len(shapes) <= 7  # 8, 12, 16, 24, 32, 48 and the longest history
