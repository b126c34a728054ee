"""A differentiable memory whose cost per step is linear in the number of accessed rows."""

from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

StepFunction = Callable[[Tensor], tuple[Tensor, Tensor]]  # maps a state to (output, next state)


def run_linked_recurrence(
    initial_state: Tensor, source_steps: Tensor, steps: Iterable[StepFunction]
) -> Tensor:
    """Run a recurrence in which each step continues from the state of any earlier step.

    Args:
        initial_state: (d,), the state that a source step of -1 stands for.
        source_steps: (steps, rows), the step whose resulting state each step starts from.
        steps: the function of each step, over (rows, d) states.

    Returns:
        (steps, rows, any), the outputs.
    """
    step_count, row_count = source_steps.shape
    indices = torch.arange((step_count + 1) * row_count, device=source_steps.device)
    rows, *write_indices = indices.view(-1, row_count)  # the first block holds the initial states
    read_indices = (source_steps + 1) * row_count + rows
    initial_values = F.pad(initial_state.expand(row_count, -1), (0, 0, 0, step_count * row_count))
    memory, outputs = SparseMemory(), []
    state = memory.initialize_then_read(initial_values, read_indices[0])
    for step, apply_step in enumerate(steps):
        output, state = apply_step(state)
        outputs.append(output)
        if step + 1 < step_count:
            state = memory.write_then_read(write_indices[step], state, read_indices[step + 1])
    return torch.stack(outputs)


class SparseMemory:
    """Rows that a recurrence reads and overwrites in place.

    Ordinary indexing copies the whole memory at every step, in both passes. This class keeps one
    buffer of values and one of gradients. Each write must depend on the preceding read, so that
    the backward pass visits the steps in reverse order.
    """

    def __init__(self) -> None:
        self.values = self.gradient = torch.empty(0)

    def initialize_then_read(self, initial_values: Tensor, read_indices: Tensor) -> Tensor:
        """Copy `initial_values` (slots, d), then return the rows at `read_indices`."""
        return _InitializeThenRead.apply(initial_values, self, read_indices)

    def write_then_read(self, write_indices: Tensor, rows: Tensor, read_indices: Tensor) -> Tensor:
        """Store `rows` at the distinct `write_indices`, then return the rows at `read_indices`."""
        return _WriteThenRead.apply(rows, self, write_indices, read_indices)

    def accumulate_gradient(self, read_indices: Tensor, gradient: Tensor) -> Tensor:
        """Add the `gradient` of a read to the gradient buffer, and return the buffer."""
        if not self.gradient.numel():
            self.gradient = torch.zeros_like(self.values)
        return self.gradient.index_add_(0, read_indices, gradient)


class _InitializeThenRead(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, initial_values: Tensor, memory: SparseMemory, read_indices: Tensor
    ) -> Tensor:
        ctx.step = memory, read_indices
        memory.values = initial_values.clone(memory_format=torch.contiguous_format)
        return memory.values.index_select(0, read_indices)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        memory, read_indices = ctx.step
        d_initial_values = memory.accumulate_gradient(read_indices, gradient)
        memory.gradient = torch.empty(0)
        return d_initial_values, None, None


class _WriteThenRead(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, rows: Tensor, memory: SparseMemory, write_indices: Tensor, read_indices: Tensor
    ) -> Tensor:
        ctx.step = memory, write_indices, read_indices
        return memory.values.index_copy_(0, write_indices, rows).index_select(0, read_indices)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None, None]:
        memory, write_indices, read_indices = ctx.step
        d_rows = memory.accumulate_gradient(read_indices, gradient).index_select(0, write_indices)
        memory.gradient.index_fill_(0, write_indices, 0)  # overwritten values get no gradient
        return d_rows, None, None, None
