"""The key-value memory of DKVMN, which SKVMN and DGMN also use."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from learnbench.benchmark.kt.batching import Batch, take
from learnbench.benchmark.kt.kit import cpu_ops
from learnbench.benchmark.kt.kit.layers import Interaction, KCTable
from learnbench.benchmark.kt.log import Course
from learnbench.benchmark.kt.neural import WindowedConfig
from learnbench.benchmark.model import PositiveInt


@dataclass(frozen=True, kw_only=True)
class MemoryConfig(WindowedConfig):
    width: int = 200
    slots: PositiveInt = 50
    batch_attempts: PositiveInt = 4096  # about the attempt count of pyKT's batch of 64 windows


class KeyValueMemory(nn.Module):
    """Slots with learned keys. Each attempt reads the values, then erases and adds to them."""

    def __init__(self, course: Course, slot_count: int, width: int, value_width: int) -> None:
        super().__init__()
        self.concept = KCTable(course, width)
        self.interaction = Interaction(course, value_width)
        self.keys = nn.Parameter(nn.init.kaiming_normal_(torch.empty(slot_count, width)))
        self.initial = nn.Parameter(nn.init.kaiming_normal_(torch.empty(slot_count, value_width)))
        self.erase_add = cpu_ops.Linear(value_width, 2 * value_width)
        # The summary layer over [read; concept], split by input.
        self.from_read = cpu_ops.Linear(value_width, width, bias=False)
        self.from_concept = cpu_ops.Linear(width, width)

    def compute_slot_weights(self, batch: Batch) -> Tensor:
        """Return (sets, slots), the attention weights of each KC set in `batch`."""
        return (self.concept.embed_unique(batch) @ self.keys.T).softmax(dim=-1)

    def project_concepts(self, batch: Batch) -> Tensor:
        """Return (steps, rows, width), the summary layer's term that is independent of memory."""
        return take(self.from_concept(self.concept.embed_unique(batch)), batch.kc_set.T)

    def read_initial_values(self, weights: Tensor) -> tuple[Tensor, Tensor]:
        """Return the initial values (rows, slots, d) and their read by `weights` (rows, slots)."""
        return self.initial.expand(len(weights), -1, -1), weights @ self.initial

    def forward(self, batch: Batch, weights: Tensor) -> tuple[Tensor, list[Tensor]]:
        """Write each interaction, given `weights` (steps, rows, slots).

        Returns the summaries (steps, rows, width), and the values before each step.
        """
        indices = self.interaction.get_inverse_indices(batch).T
        erase, add = (take(table, indices).unbind() for table in self._compute_erase_add(batch))
        step_weights = weights.unbind()
        values, read = self.read_initial_values(step_weights[0])
        step_values, reads = [values], [read]
        for step in range(len(step_weights) - 1):
            values, read = write_then_read(
                values, step_weights[step], erase[step], add[step], step_weights[step + 1]
            )
            step_values.append(values)
            reads.append(read)
        return self._summarize_reads(torch.stack(reads), batch), step_values

    def compute_summaries(self, batch: Batch, weights: Tensor) -> Tensor:
        """Return the first result of `forward`, which a CPU computes without storing the values."""
        if not weights.is_cpu or len(weights) == 1:  # one step gives the write no gradient
            return self(batch, weights)[0]
        from learnbench.benchmark.kt.kit.memory_kernels import scan_reads  # numba is slow to import

        indices = self.interaction.get_inverse_indices(batch)
        erase, add = (take(table, indices) for table in self._compute_erase_add(batch))
        reads = scan_reads(self.initial, weights.transpose(0, 1), erase, add)
        return self._summarize_reads(reads.transpose(0, 1), batch)

    def _compute_erase_add(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """Return the erase and add vectors of the batch's unique interactions."""
        return split_erase_add(self.erase_add(self.interaction.embed_unique(batch)))

    def _summarize_reads(self, reads: Tensor, batch: Batch) -> Tensor:
        return cpu_ops.tanh(self.from_read(reads) + self.project_concepts(batch))


def split_erase_add(projection: Tensor) -> tuple[Tensor, Tensor]:
    """Split the output of an `erase_add` layer into the activated erase and add vectors."""
    erase, add = projection.chunk(2, dim=-1)
    return erase.sigmoid(), cpu_ops.tanh(add)


def write_then_read(
    values: Tensor, weights: Tensor, erase: Tensor, add: Tensor, next_weights: Tensor
) -> tuple[Tensor, Tensor]:
    """Return M' = M (1 - w e^T) + w a^T, and the read of M' by `next_weights`."""
    return _WriteThenRead.apply(values, weights, erase, add, next_weights)


class _WriteThenRead(torch.autograd.Function):
    """Saves one copy of the memory per step, where autograd would save three."""

    @staticmethod
    def forward(
        ctx: Any, values: Tensor, weights: Tensor, erase: Tensor, add: Tensor, next_weights: Tensor
    ) -> tuple[Tensor, Tensor]:
        weights, erase, add, next_weights = (
            vector.unsqueeze(1) for vector in (weights, erase, add, next_weights)
        )
        new_values = torch.addcmul(add, values, erase, value=-1)
        torch.addcmul(values, weights.mT, new_values, out=new_values)
        ctx.save_for_backward(values, new_values, weights, erase, add, next_weights)
        return new_values, torch.bmm(next_weights, new_values)[:, 0]

    @staticmethod
    def backward(ctx: Any, d_new_values: Tensor, d_read: Tensor) -> tuple[Tensor, ...]:
        values, new_values, weights, erase, add, next_weights = ctx.saved_tensors
        d_read = d_read.unsqueeze(1)
        d_next_weights = torch.bmm(d_read, new_values.mT)
        gradient = torch.addcmul(d_new_values, next_weights.mT, d_read)
        buffer = gradient * values
        d_weights = torch.bmm(add, gradient.mT).baddbmm_(erase, buffer.mT, alpha=-1)
        d_erase, d_add = torch.bmm(weights, buffer).neg_(), torch.bmm(weights, gradient)
        gradient.addcmul_(torch.mul(gradient, weights.mT, out=buffer), erase, value=-1)
        return gradient, d_weights[:, 0], d_erase[:, 0], d_add[:, 0], d_next_weights[:, 0]
