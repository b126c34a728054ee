"""Sequential Key-Value Memory Networks."""

from functools import partial

import torch
from torch import Tensor, nn

from learnbench.benchmark.kt.batching import Batch, take
from learnbench.benchmark.kt.kit import cpu_ops
from learnbench.benchmark.kt.kit.memory import (
    KeyValueMemory,
    MemoryConfig,
    split_erase_add,
    write_then_read,
)
from learnbench.benchmark.kt.kit.recurrent_linear import RecurrentLinear
from learnbench.benchmark.kt.kit.sparse_memory import run_linked_recurrence
from learnbench.benchmark.kt.neural import NeuralModel


class SKVMN(NeuralModel[MemoryConfig]):
    """Abdelrahman and Wang, "Knowledge Tracing with Sequential Key-Value Memory Networks", 2019.

    DKVMN's memory, under an LSTM that hops back to the last step with the same memory address.

    Departures: as in pyKT, the write takes the interaction's embedding and not a one-hot answer.
    pyKT makes the hop by overwriting the previous step's output; here that output is kept.
    """

    Config = MemoryConfig
    supports_fixed_shapes = True
    profiles = {"cpu": {"learning_rate": 3e-3, "batch_attempts": 2048, "max_epochs": 16}}
    knows_only_kcs = True
    predicts_in_float64 = True  # identity vectors are thresholded slot weights

    def build(self) -> None:
        config, width = self.config, self.config.width
        self.memory = KeyValueMemory(self.course, config.slots, width, width)
        # The write-vector layer over [summary; interaction], split by input.
        self.from_summary = cpu_ops.Linear(width, width, bias=False)
        self.from_interaction = cpu_ops.Linear(width, width)
        self.lstm = nn.LSTMCell(width, width)
        self.initial = nn.Parameter(nn.init.kaiming_normal_(torch.empty(2, width)).flatten())
        self.head = nn.Sequential(cpu_ops.Dropout(config.dropout), cpu_ops.Linear(width, 1))

    def forward(self, batch: Batch) -> Tensor:
        set_weights = self.memory.compute_slot_weights(batch)
        summaries = self._compute_summaries(batch, take(set_weights, batch.kc_set.T).unbind())
        identity_vectors = _compute_identity_vectors(set_weights.detach())
        hop_steps = _find_last_equal_step(take(identity_vectors, batch.kc_set)).T
        return self.head(self._run_hop_lstm(summaries, hop_steps))[..., 0].T

    def _compute_summaries(self, batch: Batch, weights: tuple[Tensor, ...]) -> Tensor:
        """Return (steps, rows, width). Each write depends on the preceding read."""
        memory = self.memory
        # The write vector feeds only `erase_add`, so the two linear layers are fused.
        write_table = memory.erase_add(
            self.from_interaction(memory.interaction.embed_unique(batch))
        )
        project_summary = RecurrentLinear(memory.erase_add.weight @ self.from_summary.weight)
        project_read = RecurrentLinear(memory.from_read.weight)
        write_terms = take(write_table, memory.interaction.get_inverse_indices(batch).T).unbind()
        values, read = memory.read_initial_values(weights[0])
        summaries = []
        for step, concept in enumerate(memory.project_concepts(batch).unbind()):
            summaries.append(project_read(read, concept).tanh())
            if step + 1 < len(weights):
                projection = project_summary(summaries[-1], write_terms[step])
                erase, add = split_erase_add(projection)
                values, read = write_then_read(values, weights[step], erase, add, weights[step + 1])
        return torch.stack(summaries)

    def _run_hop_lstm(self, summaries: Tensor, hop_steps: Tensor) -> Tensor:
        """Continue each step from the state at `hop_steps`, or at the previous step where -1."""
        lstm, project_hidden = self.lstm, RecurrentLinear(self.lstm.weight_hh)

        def apply_step(input_term: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
            hidden, cell = state.chunk(2, dim=1)
            gates = project_hidden(hidden, input_term)
            input_gate, forget_gate, cell_gate, output_gate = gates.chunk(4, dim=1)
            cell = torch.addcmul(
                forget_gate.sigmoid() * cell, input_gate.sigmoid(), cell_gate.tanh()
            )
            hidden = output_gate.sigmoid() * cell.tanh()
            return hidden, torch.cat([hidden, cell], dim=1)

        previous_steps = torch.arange(-1, len(summaries) - 1, device=hop_steps.device)[:, None]
        source_steps = torch.where(hop_steps < 0, previous_steps, hop_steps)
        input_terms = cpu_ops.linear(summaries, lstm.weight_ih, lstm.bias_ih + lstm.bias_hh)
        steps = (partial(apply_step, input_term) for input_term in input_terms.unbind())
        return run_linked_recurrence(self.initial, source_steps, steps)


def _compute_identity_vectors(weights: Tensor) -> Tensor:
    """Quantize slot `weights` to 0, 1 or 2 by the paper's triangular membership function."""
    membership = torch.minimum((weights - 0.075) / 0.013, (1 - weights) / 0.912)
    return (membership >= 0.1).float() + (membership >= 0.6)


def _find_last_equal_step(vectors: Tensor) -> Tensor:
    """Map integer-valued `vectors` (rows, steps, d) to the last earlier equal step, or to -1."""
    norms = vectors.square().sum(dim=-1, keepdim=True)
    is_equal = 2 * vectors @ vectors.mT == norms + norms.mT
    steps = torch.arange(vectors.size(1), device=vectors.device)
    return torch.where(is_equal & (steps < steps[:, None]), steps, -1).amax(dim=-1)
