"""The tensors of a batch, built on the model's device from a sampler's `BatchIndices`.

A compact batch holds only the rows, steps and KC sets that it needs, which suits a CPU. A
fixed-shape batch is padded so that no tensor's shape depends on the data. A training step on one
needs no device value on the host, so a GPU never waits for Python.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from learnbench.benchmark.kt.log import Course, Floats, Ints, Log
from learnbench.benchmark.kt.sampling import BatchIndices, LengthBucketSampler


class BatchSource:
    """A log and its course on one device, and the state that passes from batch to batch."""

    def __init__(
        self,
        log: Log,
        course: Course,
        device: str,
        dtype: torch.dtype,
        features: Floats | None = None,
    ) -> None:
        def to_tensor(array: Any) -> Tensor:
            return torch.as_tensor(np.require(array, requirements=["C", "W"]), device=device)

        self.device, self.dtype = device, dtype
        self.question, self.correct = to_tensor(log.question), to_tensor(log.correct)
        self.time = None if log.time is None else to_tensor(log.time)
        self.features = None if features is None else to_tensor(features)
        self.question_set = to_tensor(course.question_set).long()
        self.set_kcs = to_tensor(course.set_kcs).long()
        self.carried_state: Tensor | None = None

    def make_batch(self, indices: BatchIndices) -> "Batch":
        rows = torch.as_tensor(indices.to_array(), device=self.device)
        return Batch(self, rows, indices.step_count, has_fixed_shape=bool(indices.padded_shape))


@dataclass(frozen=True)
class Selection:
    """The true elements of a two-dimensional mask.

    In a fixed-shape batch the selection spans all elements, and `weights` cancels the false ones.
    """

    indices: Tensor  # into the flattened mask
    weights: Tensor | None = None  # 0 for a false element, and scaled to a mean of 1

    def gather(self, values: Tensor) -> Tensor:
        """Map `values` (rows, steps, ...) to (selected, ...)."""
        flat_values = values.flatten(0, 1)
        return take(flat_values, self.indices) if self.weights is None else flat_values

    def compute_mean(self, values: Tensor) -> Tensor:
        """Average `values` (selected,) over the true elements. The mean of none is 0."""
        weighted_values = values if self.weights is None else values * self.weights
        return weighted_values.sum() / max(1, len(values))


class Batch:
    """Tensors of shape (rows, steps) unless stated. A row is right-padded with its last attempt.

    Attributes:
        question, correct: each attempt's question index and answer, 0 or 1.
        time: float64 seconds, as in `Log.time`, or None if the log has no times.
        mask: true for an attempt, false for padding.
        fresh: (rows,), false where a row continues the same row of the previous batch.
        sets: (sets,), the course's KC sets that occur in this batch, or all of them.
        kc_set: each attempt's index into `sets`.
        set_kcs, set_weights: (sets, max KCs), each set's KCs and their averaging weights.
            Padding is KC 0 with weight 0.
        features: (rows, steps, features), if the model defines `features`.
        scored: the attempts that this batch predicts. The others are padding or context.
        log_indices: each attempt's index in the log.
        has_fixed_shape: whether whole rows and steps may be padding.
    """

    def __init__(
        self, source: BatchSource, rows: Tensor, step_count: int, *, has_fixed_shape: bool
    ) -> None:
        """`rows` is `BatchIndices.to_array()`, on the device of `source`."""
        self._source, self.has_fixed_shape = source, has_fixed_shape
        starts, lengths, context_lengths, fresh = rows.split(1, dim=1)
        steps = torch.arange(step_count, device=rows.device)
        self.mask = steps < lengths
        self.fresh = fresh[:, 0].bool()
        self.log_indices = starts + torch.minimum(steps, lengths - 1).clamp(min=0)
        self.question = take(source.question, self.log_indices).long()
        self.correct = take(source.correct, self.log_indices).long()
        self.time = None if source.time is None else take(source.time, self.log_indices)
        if source.features is not None:
            self.features = take(source.features, self.log_indices).to(source.dtype)
        self.scored = self.select(self.mask & (steps >= context_lengths))

        course_sets = take(source.question_set, self.question)
        self.sets, self.kc_set = self.find_unique(course_sets, len(source.set_kcs))
        kcs = take(source.set_kcs, self.sets)
        if not has_fixed_shape:
            kcs = kcs[:, : int((kcs >= 0).sum(dim=1).max())]
        kc_mask = (kcs >= 0).to(source.dtype)
        self.set_kcs = kcs.clamp(min=0)
        self.set_weights = kc_mask / kc_mask.sum(dim=1, keepdim=True)

    @classmethod
    def from_questions(
        cls, questions: Ints, course: Course, device: str, dtype: torch.dtype
    ) -> "Batch":
        """Build a one-row batch of `questions`, for looking up their embeddings."""
        log = Log(offsets=np.array([0, len(questions)]), question=questions, correct=0 * questions)
        indices = next(LengthBucketSampler().iter_indices(log, 1, None))
        return BatchSource(log, course, device, dtype).make_batch(indices)

    def select(self, mask: Tensor) -> Selection:
        """Select the true elements of `mask`, in place of `values[mask]`, whose shape varies."""
        flat_mask = mask.flatten()
        if not self.has_fixed_shape:
            return Selection(flat_mask.nonzero()[:, 0])
        weights = flat_mask.to(self._source.dtype)
        weights *= len(weights) / weights.sum().clamp(min=1)
        return Selection(torch.arange(len(weights), device=mask.device), weights)

    def find_unique(self, ids: Tensor, id_count: int) -> tuple[Tensor, Tensor]:
        """Return the sorted unique `ids` and the inverse indices, as `torch.unique` does.

        For a fixed-shape batch, the first result is all of `range(id_count)`.
        """
        if self.has_fixed_shape:
            return torch.arange(id_count, device=ids.device), ids
        return ids.unique(return_inverse=True)

    def load_carried_state(self, initial_state: Tensor) -> Tensor:
        """Return (rows, KCs, d): `initial_state` for fresh rows, and the stored one for others."""
        if self._source.carried_state is None:  # the first batch is the widest, and is all fresh
            self._source.carried_state = initial_state.new_zeros(initial_state.shape)
        carried_state = self._source.carried_state[: len(initial_state)]
        return torch.where(self.fresh[:, None, None], initial_state, carried_state)

    def store_carried_state(self, final_state: Tensor) -> None:
        """Keep `final_state` (rows, KCs, d) for the next batch, without its gradient."""
        assert self._source.carried_state is not None
        self._source.carried_state[: len(final_state)].copy_(final_state.detach())

    def select_last_step(self, values: Tensor) -> Tensor:
        """Map `values` (rows, steps, d) to (rows, d), the values at each row's last attempt."""
        return values[torch.arange(len(values), device=values.device), self.mask.sum(dim=1) - 1]

    @cached_property
    def kcs(self) -> Tensor:
        """(rows, steps, max KCs), each attempt's KCs."""
        return self.set_kcs[self.kc_set]

    @cached_property
    def kc_weights(self) -> Tensor:
        """(rows, steps, max KCs), the averaging weights of `kcs`."""
        return self.set_weights[self.kc_set]

    def set_means(self, table: Tensor) -> Tensor:
        """Map `table` (KCs, d) to (sets, d), the mean row over each KC set's KCs."""
        if self.has_fixed_shape:  # the backward pass of embedding_bag reads a count on the host
            return (take(table, self.set_kcs) * self.set_weights[..., None]).sum(dim=1)
        return F.embedding_bag(self.set_kcs, table, per_sample_weights=self.set_weights, mode="sum")


def take(table: Tensor, index: Tensor) -> Tensor:
    """Return `table[index]`, with a backward pass that is several times faster on a CPU."""
    return table.index_select(0, index.flatten()).view(*index.shape, *table.shape[1:])
