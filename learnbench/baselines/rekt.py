"""ReKT."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import cast

import numpy as np
import torch
from torch import Tensor, nn

from learnbench.benchmark.kt.batching import Batch, take
from learnbench.benchmark.kt.kit import cpu_ops
from learnbench.benchmark.kt.kit.counts import group_by_student_and_key, pack_sequences
from learnbench.benchmark.kt.kit.layers import (
    KCTable,
    QuestionTable,
    find_last_occurrence,
    make_mlp,
)
from learnbench.benchmark.kt.kit.recurrent_linear import RecurrentLinear
from learnbench.benchmark.kt.kit.sparse_memory import StepFunction, run_linked_recurrence
from learnbench.benchmark.kt.neural import NeuralModel, WindowedConfig
from learnbench.benchmark.model import PositiveInt

_GAP_COUNT = 200  # rows of the gap embedding; longer gaps share the last row


@dataclass(frozen=True, kw_only=True)
class ReKTConfig(WindowedConfig):
    width: int = 128
    dropout: float = 0.4
    learning_rate: float = 2e-3
    weight_decay: float = 1e-5
    batch_attempts: PositiveInt = 4096


class FRUCell(nn.Module):
    """A forget-response-update cell, with one state per (student, key)."""

    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()
        self.initial = nn.Parameter(torch.rand(width))
        self.forget = cpu_ops.Linear(2 * width, width)  # over [state; gap]
        self.update = cpu_ops.Linear(2 * width, width)  # over [gated state; interaction]
        self.dropout = cpu_ops.Dropout(dropout)

    def forward(self, keys: Tensor, gaps: Tensor, interactions: Tensor) -> Tensor:
        """Return (rows, steps, width), the state of each step's key after the forget gate.

        Different keys have independent states, so the n-th occurrences of all keys form one batch.
        """
        row_count, step_count = keys.shape
        rows = np.arange(row_count).repeat(step_count)
        group_order, group_sizes = group_by_student_and_key(rows, keys.flatten().cpu().numpy())
        packed_order, batch_sizes = pack_sequences(group_sizes)
        order = torch.as_tensor(group_order[packed_order], device=keys.device)
        gaps, interactions = (take(x.flatten(0, 1), order) for x in (gaps, interactions))
        state, outputs = self.initial.expand(batch_sizes[0], -1), []
        for size, apply_step in zip(
            batch_sizes, self._iter_steps(gaps, interactions, batch_sizes), strict=True
        ):
            output, state = apply_step(state[:size] if size < len(state) else state)
            outputs.append(output)
        return take(torch.cat(outputs), order.argsort().view(row_count, step_count))

    def run_step_by_step(self, keys: Tensor, gaps: Tensor, interactions: Tensor) -> Tensor:
        """Compute `forward` in shapes that do not depend on the values of `keys`."""
        row_count, step_count = keys.shape
        gaps, interactions = (x.transpose(0, 1).flatten(0, 1) for x in (gaps, interactions))
        steps = self._iter_steps(gaps, interactions, [row_count] * step_count)
        return run_linked_recurrence(self.initial, find_last_occurrence(keys).T, steps).transpose(
            0, 1
        )

    def _iter_steps(
        self, gaps: Tensor, interactions: Tensor, batch_sizes: list[int]
    ) -> Iterator[StepFunction]:
        """Yield the cell's function for each batch of the packed `gaps` and `interactions`."""
        width = len(self.initial)

        def split_layer(layer: nn.Linear, x: Tensor) -> tuple[RecurrentLinear, tuple[Tensor, ...]]:
            """Return the state part of `layer`, and its term in `x` for each packed step."""
            state_weight, input_weight = layer.weight.split(width, dim=1)
            input_terms = cpu_ops.linear(self.dropout(x), input_weight, layer.bias)
            return RecurrentLinear(state_weight), input_terms.split(batch_sizes)

        def apply_step(
            gap: Tensor, interaction: Tensor, mask: Tensor, state: Tensor
        ) -> tuple[Tensor, Tensor]:
            output = state * forget_layer(state * mask[:, 0], gap).sigmoid_()
            update = update_layer(output * mask[:, 1], interaction).tanh_()
            return output, output + update

        forget_layer, gap_terms = split_layer(self.forget, gaps)
        update_layer, interaction_terms = split_layer(self.update, interactions)
        masks = self.dropout(gaps.new_ones(len(gaps), 2, width)).split(batch_sizes)
        for inputs in zip(gap_terms, interaction_terms, masks, strict=True):
            yield partial(apply_step, *inputs)


class ReKT(NeuralModel[ReKTConfig]):
    """Shen et al., "Revisiting Knowledge Tracing: A Simple and Powerful Model", ACM MM 2024.

    Departures: an attempt's KC embedding is the mean of its KCs', where the authors' code has one
    for each combination. A new key starts from a learned state. First attempts are scored.
    """

    Config = ReKTConfig
    supports_fixed_shapes = True

    def build(self) -> None:
        course, width, dropout = self.course, self.config.width, self.config.dropout
        self.question = QuestionTable(course, width)
        self.difficulty = QuestionTable(course, 1)
        self.concept = KCTable(course, width)
        self.variation = KCTable(course, width)
        self.answer = nn.Embedding(2, width)
        self.gap = nn.Embedding(_GAP_COUNT, width)
        for table in self.parameters():
            nn.init.uniform_(table)
        self.tracks = nn.ModuleList(FRUCell(width, dropout) for _ in range(3))
        self.head = nn.Sequential(
            cpu_ops.Dropout(dropout), make_mlp(4 * width, width, 1, dropout=dropout)
        )

    def forward(self, batch: Batch) -> Tensor:
        question = self.question(batch) + self.concept(batch)
        question = question + self.difficulty(batch) * self.variation(batch)
        interactions = question + self.answer(batch.correct)
        step = torch.arange(question.size(1), device=question.device)
        keys = [torch.zeros_like(batch.question), batch.question, batch.kc_set]
        gaps = [
            (step - find_last_occurrence(key).clamp(min=0)).clamp(max=_GAP_COUNT - 1)
            for key in keys[1:]
        ]
        run_track = FRUCell.run_step_by_step if batch.has_fixed_shape else FRUCell.forward
        states = [
            run_track(cast(FRUCell, track), key, take(self.gap.weight, gap), interactions)
            for track, key, gap in zip(self.tracks, keys, [keys[0] + 1, *gaps], strict=True)
        ]
        return self.head(torch.cat([*states, question], dim=-1))[..., 0]
