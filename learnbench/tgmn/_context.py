"""The sequence context (Eq. 6 and 7)."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from learnbench.benchmark.kt.kit import cpu_ops


class SequenceContext(nn.Module):
    """A two-layer GRU over the window's earlier updates, weighted by relevancy to the question.

    The weights differ between questions, so each question needs a separate GRU pass. The weights
    depend only on keys, so the passes of all later steps advance as one batch after each update.
    """

    def __init__(self, width: int, dropout: float, temperature: float) -> None:
        super().__init__()
        self.lower = nn.GRUCell(2 * width, width)
        self.upper = nn.GRUCell(width, width)
        self.dropout = dropout
        self.temperature = temperature

    def compute_next_contexts(self, next_keys: Tensor, keys: Tensor, updates: Tensor) -> Tensor:
        """Return (rows, questions, d), the context of each of `next_keys` after the given steps.

        `next_keys` is (questions, d), `keys` (rows, steps, d), and `updates` (steps, rows, 2d).
        """
        relevancy = (keys @ next_keys.T / self.temperature).softmax(dim=1).permute(1, 2, 0)  # Eq. 6
        lower_state = upper_state = keys.new_zeros(
            len(next_keys), len(keys), self.lower.hidden_size
        )
        for weights, update in zip(relevancy, updates, strict=True):
            lower_state, upper_state = self.advance_states(
                weights[..., None], update, lower_state, upper_state
            )
        return upper_state.transpose(0, 1)

    def advance_states(
        self,
        weights: Tensor,
        update: Tensor,
        lower_state: Tensor,
        upper_state: Tensor,
        dropout_masks: Tensor | None = None,
    ) -> tuple[Tensor, Tensor]:
        """Advance both layers' states (passes, rows, d) by each pass's weighted `update`."""

        def apply_cell(level: int, cell: nn.GRUCell, projection: Tensor, state: Tensor) -> Tensor:
            masked = state if dropout_masks is None else state * dropout_masks[level]
            return cpu_ops.gru(projection, F.linear(masked, cell.weight_hh, cell.bias_hh), state)

        lower, upper = self.lower, self.upper
        # W(o u) = o (W u), so `update` is projected once for all passes.
        lower_projection = torch.addcmul(lower.bias_ih, weights, update @ lower.weight_ih.T)
        lower_state = apply_cell(0, lower, lower_projection, lower_state)
        upper_projection = F.linear(lower_state, upper.weight_ih, upper.bias_ih)
        return lower_state, apply_cell(1, upper, upper_projection, upper_state)


class WindowContext:
    """The GRU states within one window, with one pass per remaining step."""

    def __init__(self, layer: SequenceContext, keys: Tensor) -> None:
        """`keys` is (rows, steps, d), the window's question keys."""
        row_count, step_count, _ = keys.shape
        width = layer.lower.hidden_size
        self._layer = layer
        scores = keys[:, 1:] @ keys[:, :-1].mT / layer.temperature
        future_mask = torch.ones_like(scores, dtype=torch.bool).triu(diagonal=1)
        relevancy = scores.masked_fill(future_mask, -math.inf).softmax(dim=-1)  # Eq. 6
        columns = relevancy.permute(2, 1, 0).contiguous().unsqueeze(-1).unbind()
        self._step_weights = (column[step:] for step, column in enumerate(columns))
        self._lower_state = self._upper_state = keys.new_zeros(step_count - 1, row_count, width)
        # Recurrent dropout: one mask per layer and row, fixed for the whole window.
        self._dropout_masks = None
        if layer.training and layer.dropout:
            self._dropout_masks = F.dropout(keys.new_ones(2, row_count, width), layer.dropout)

    def advance_step(self, update: Tensor) -> Tensor:
        """Consume this step's `update` (rows, 2d), and return the next step's context (rows, d)."""
        weights = next(self._step_weights)
        lower_state, upper_state = self._layer.advance_states(
            weights, update, self._lower_state, self._upper_state, self._dropout_masks
        )
        self._lower_state = lower_state[1:]
        context, self._upper_state = upper_state.split([1, len(upper_state) - 1])
        return context[0]
