"""The base class of GKT and SKT: one state per KC, and transition graphs between KCs."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, TypeVar

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from learnbench.benchmark.kt.batching import Batch
from learnbench.benchmark.kt.contract import Needs
from learnbench.benchmark.kt.kit import cpu_ops
from learnbench.benchmark.kt.kit.layers import Interaction, KCTable
from learnbench.benchmark.kt.log import Bools, Course, Log
from learnbench.benchmark.kt.neural import NeuralModel, WindowedConfig
from learnbench.benchmark.kt.sampling import TruncatedBPTTSampler
from learnbench.benchmark.model import PositiveInt


def compute_transition_matrix(course: Course, log: Log, mask: Bools | None = None) -> Tensor:
    """Return (KCs, KCs), the row-normalized counts of transitions between distinct KCs.

    A transition is two consecutive attempts of one student, both selected by `mask`. The row and
    column of `course.untagged_kc` are zero.
    """
    is_transition = log.step[1:] > 0
    if mask is not None:
        is_transition &= mask[1:] & mask[:-1]
    kc_sets = course.question_set[log.question].astype(np.int64)
    pair_keys = (kc_sets[:-1] * course.n_sets + kc_sets[1:])[is_transition]
    unique_keys, pair_counts = np.unique(pair_keys, return_counts=True)
    sources, targets = (course.set_kcs[sets] for sets in np.divmod(unique_keys, course.n_sets))
    counts = np.zeros((course.n_kcs + 1,) * 2)  # padding (-1) indexes the last row and column
    np.add.at(counts, (sources[:, :, None], targets[:, None, :]), pair_counts[:, None, None])
    np.fill_diagonal(counts, 0)
    if course.untagged_kc is not None:
        counts[course.untagged_kc] = counts[:, course.untagged_kc] = 0
    return F.normalize(torch.as_tensor(counts[:-1, :-1], dtype=torch.float32), p=1, dim=1)


@dataclass(frozen=True)
class StepInputs:
    """The (row, KC) pairs of one step."""

    row: Tensor  # (pairs,)
    kc: Tensor  # (pairs,)
    flat_index: Tensor  # (pairs,), into the state flattened to (rows * KCs, d)
    state: Tensor  # (pairs, d)
    interaction: Tensor  # (pairs, d), the embedding of (KC, answer)
    averaging_matrix: Tensor  # (rows, pairs), averages each row's pairs
    # (pairs, 1) and (rows, 1), 0 for padding and 1 otherwise. Only a fixed-shape batch has them.
    pair_mask: Tensor | None
    row_mask: Tensor | None

    def replace_rows(self, flat_values: Tensor, pair_values: Tensor) -> Tensor:
        """Overwrite `flat_values` (rows * KCs, d) with `pair_values` (pairs, d) at the pairs."""
        if self.pair_mask is None:
            return flat_values.index_copy_(0, self.flat_index, pair_values)
        # A padding pair may repeat the index of a real pair, so it adds zero.
        change = self.pair_mask * (pair_values - flat_values.index_select(0, self.flat_index))
        return flat_values.index_add(0, self.flat_index, change)


@dataclass(frozen=True, kw_only=True)
class GraphConfig(WindowedConfig):
    dropout: float = 0.5
    window: PositiveInt = 50  # truncation length of backpropagation; the state is never reset
    batch_attempts: PositiveInt = 1000
    # Limits epochs * attempts * KCs, which training time is proportional to.
    max_million_updates: PositiveInt = 1_000_000


GraphConfigT = TypeVar("GraphConfigT", bound=GraphConfig)
UpdateFunction = Callable[[Tensor, StepInputs], Tensor]  # maps the state (rows, KCs, d) to the next


class GraphModel(NeuralModel[GraphConfigT]):
    """Predicts from the states of the question's KCs, then updates all states with the answer."""

    needs: ClassVar[Needs] = ("kcs",)
    max_kcs = 1000  # time and memory per attempt are linear in the KC count

    def build(self) -> None:
        self.concept = KCTable(self.course, self.config.width)
        self.interaction = Interaction(self.course, self.config.width)
        self.readout = cpu_ops.Linear(self.config.width, 1)

    @abstractmethod
    def make_update_function(self) -> UpdateFunction:
        """Precompute the terms shared by all steps of a batch, and return the per-step update."""

    def count_epochs(self, train: Log) -> int:
        epoch_limit = self.config.max_million_updates * 10**6 // (len(train) * self.course.n_kcs)
        return max(1, min(self.config.max_epochs, epoch_limit))

    def make_sampler(self) -> TruncatedBPTTSampler:
        return TruncatedBPTTSampler(self.config.window)

    def forward(self, batch: Batch) -> Tensor:
        kc_count, width = self.concept.weight.shape
        row_count = len(batch.fresh)
        initial_state = self.concept.weight.new_zeros(row_count, kc_count, width)
        state = batch.load_carried_state(initial_state)
        # Rows are sorted by descending length, so slicing off finished rows skips all padding.
        order = batch.mask.sum(dim=1).argsort(descending=True, stable=True)
        state, update_state = state[order], self.make_update_function()
        interactions = self.interaction.weight.view(2 * kc_count, width)
        logits, row_indices = [], torch.arange(row_count, device=order.device)[:, None]
        is_padded, step_count = batch.has_fixed_shape, batch.mask.size(1)
        active_counts = [row_count] * step_count if is_padded else batch.mask.sum(dim=0).tolist()
        for step, active_count in enumerate(active_counts):
            active_rows = order[:active_count]
            state = state[:active_count] if active_count < len(state) else state
            row_mask = batch.mask[active_rows, step, None].to(state.dtype)
            weights = batch.kc_weights[active_rows, step] * row_mask
            pairs = batch.select(weights > 0).indices
            row, column = pairs // weights.size(1), pairs % weights.size(1)
            kc = batch.kcs[active_rows[row], step, column]
            correct = batch.correct[active_rows[row], step]
            flat_index = row * kc_count + kc
            inputs = StepInputs(
                row=row,
                kc=kc,
                flat_index=flat_index,
                state=state.flatten(0, 1).index_select(0, flat_index),
                interaction=interactions.index_select(0, 2 * kc + correct),
                averaging_matrix=(row == row_indices[:active_count]) * weights[row, column],
                pair_mask=weights.sign().view(-1, 1) if is_padded else None,
                row_mask=row_mask if is_padded else None,
            )
            step_logits = self.readout(inputs.averaging_matrix @ inputs.state)[:, 0]
            logits.append(F.pad(step_logits, (0, row_count - active_count)))
            state = update_state(state, inputs)
        final_state = F.pad(state.detach(), (0, 0, 0, 0, 0, row_count - len(state)))
        batch.store_carried_state(final_state[order.argsort()])
        return torch.stack(logits, dim=1)[order.argsort()]
