"""Run the optimizer steps of one training epoch."""

import numpy as np
import torch
from torch import Tensor

from learnbench.benchmark.kt.batching import Batch
from learnbench.benchmark.kt.log import Log
from learnbench.benchmark.kt.sampling import LengthBucketSampler
from learnbench.benchmark.kt.trainable import TrainableModel, make_batch_source

# The batch size shrinks on a small dataset, so that an epoch has at least this many steps.
MIN_STEPS_PER_EPOCH = 24
_MIN_WIDE_STEPS_PER_EPOCH = 10  # for batches above _WIDE_BATCH_ATTEMPTS, which are meant for a GPU
_WIDE_BATCH_ATTEMPTS = 8192
_CPU_PART_ATTEMPTS = 4096  # a CPU computes a wide batch in parts that fit its cache

BatchPart = tuple[Tensor, int]  # `BatchIndices.to_array()` on the device, and the step count


def make_optimizer(model: TrainableModel) -> torch.optim.Optimizer:
    config = model.config
    return torch.optim.Adam(
        model.parameters(), config.learning_rate, weight_decay=config.weight_decay, fused=True
    )


def choose_batch_size(model: TrainableModel, attempt_count: int) -> int:
    """Return `batch_attempts`, or less if `attempt_count` would give too few optimizer steps."""
    batch_size = model.config.batch_attempts
    is_wide = batch_size > _WIDE_BATCH_ATTEMPTS
    step_count = _MIN_WIDE_STEPS_PER_EPOCH if is_wide else MIN_STEPS_PER_EPOCH
    return max(1, min(batch_size, attempt_count // step_count))


class EpochRunner:
    """Trains `model` on `log` with Adam. The log stays on the model's device between epochs."""

    def __init__(self, model: TrainableModel, log: Log, batch_size: int) -> None:
        self.optimizer = make_optimizer(model)
        self.rng = np.random.default_rng(model.context.seed)
        self.uses_fixed_shapes = model.context.device != "cpu" and model.supports_fixed_shapes
        self._model, self._log, self._batch_size = model, log, batch_size
        model.train()  # `features` may differ between training and prediction
        self._source = make_batch_source(model, log)
        self._total_loss = torch.zeros((), device=model.context.device)

    def run_epoch(self) -> float:
        """Run one pass over the log, and return the mean loss per attempt."""
        self._model.train()
        self._total_loss.zero_()
        for parts in self.plan_epoch():
            self.run_step(parts)
            self._model.after_step()
        # item() is the only point of an epoch at which the host waits for a GPU.
        return self._total_loss.item() * self._batch_size / len(self._log)

    def plan_epoch(self) -> list[list[BatchPart]]:
        """List the parts of each optimizer step's batch. All rows go to the device in one copy."""
        model, sampler = self._model, self._model.make_sampler()
        is_split = (
            model.context.device == "cpu"
            and self._batch_size > _WIDE_BATCH_ATTEMPTS
            and isinstance(sampler, LengthBucketSampler)
            and model.supports_fixed_shapes  # other models may use statistics of the whole batch
        )
        batches = sampler.iter_indices(
            self._log, self._batch_size, self.rng, fixed_shapes=self.uses_fixed_shapes
        )
        steps = [
            indices.split(_CPU_PART_ATTEMPTS) if is_split else [indices] for indices in batches
        ]
        arrays = [part.to_array() for parts in steps for part in parts]
        all_rows = torch.as_tensor(np.concatenate(arrays), device=self._source.device)
        rows = iter(all_rows.split(list(map(len, arrays))))
        return [[(next(rows), part.step_count) for part in parts] for parts in steps]

    def run_step(self, parts: list[BatchPart]) -> None:
        """Take one optimizer step on the summed gradients of `parts`."""
        self.optimizer.zero_grad()
        for rows, step_count in parts:
            batch = Batch(self._source, rows, step_count, has_fixed_shape=self.uses_fixed_shapes)
            # Rescale so that every attempt has equal weight, regardless of its batch's padding.
            loss = self._model.loss(batch)
            loss = loss * (batch.mask.sum().to(loss.dtype) / self._batch_size)
            loss.backward()
            self._total_loss += loss.detach()
        self.optimizer.step()
