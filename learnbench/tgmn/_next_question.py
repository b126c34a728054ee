"""Score many candidates for each student's next question with a fitted TGMN."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from learnbench.benchmark.kt.batching import Batch
from learnbench.benchmark.kt.log import Floats, Ints, Log, split_into_chunks
from learnbench.benchmark.kt.sampling import BatchIndices
from learnbench.benchmark.kt.trainable import make_batch_source
from learnbench.tgmn._model import GraphMemory, WindowOutput

_MAX_MEMORY_ELEMENTS = 4_000_000  # in the memories of one chunk of students
_MAX_READ_ELEMENTS = 1_000_000  # in the second graph layer's output, to fit the CPU cache


@torch.no_grad()
def predict_next(model: GraphMemory[Any], log: Log, questions: Ints) -> Floats:
    """Implement `KTModel.predict_next` with one pass per history, in float32 for speed."""
    scorer, window = _CandidateScorer(model.eval(), questions), model.config.window
    window_counts, remainders = np.divmod(log.lengths, window)
    source = make_batch_source(model, log)
    predicted = np.empty((log.n_students, len(questions)))

    def run_window(
        students: Ints, window_index: Ints | int, step_count: int, values: Tensor
    ) -> WindowOutput:
        starts = log.offsets[students] + window_index * window
        lengths, fresh = np.full(len(starts), step_count), np.zeros(len(starts), dtype=bool)
        indices = BatchIndices(starts, lengths, np.zeros_like(starts), fresh)
        return model.run_window(source.make_batch(indices), values)

    longest_first = np.argsort(-window_counts, kind="stable")
    memory_sizes = np.full(log.n_students, model.initial_values.numel())
    for chunk in split_into_chunks(memory_sizes, _MAX_MEMORY_ELEMENTS):
        students = longest_first[chunk]
        values = model.initial_values.repeat(len(students), 1, 1)
        for window_index in range(window_counts[students[0]]):
            active_students = students[window_counts[students] > window_index]
            active_values = values[: len(active_students)]
            active_values[:] = run_window(
                active_students, window_index, window, active_values
            ).values
        for step_count in np.unique(remainders[students]).tolist():
            rows = np.flatnonzero(remainders[students] == step_count)
            group, group_values, partial_window = students[rows], values[rows], None
            if step_count:
                partial_window = run_window(group, window_counts[group], step_count, group_values)
                group_values = partial_window.values
            predicted[group] = scorer.compute_probabilities(group_values, partial_window)
    return predicted


class _CandidateScorer:
    """Holds the candidates' keys, slots and edges. Questions with equal keys are scored once."""

    def __init__(self, model: GraphMemory[Any], questions: Ints) -> None:
        self._model = model
        batch = Batch.from_questions(questions, model.course, model.context.device, torch.float32)
        keys, key_indices = model.compute_unique_keys(batch)
        self._keys, inverse_indices = keys[key_indices[0]].unique(dim=0, return_inverse=True)
        self._inverse_indices = inverse_indices.cpu().numpy()
        self._weights, self._slots = model.select_slots(self._keys)
        self._edges = [edges for (edges,) in model.select_edges(self._slots[None])]

    def compute_probabilities(self, values: Tensor, partial_window: WindowOutput | None) -> Floats:
        """Return (rows, questions), given the memory `values` and the incomplete window, if any."""
        model, key_count = self._model, len(self._keys)
        chunk_size = 1 + _MAX_READ_ELEMENTS // (key_count * values[0].numel())
        logits = []
        for rows in torch.arange(len(values)).split(chunk_size):
            key_indices = torch.arange(key_count).repeat(len(rows))
            read = model.reader(
                values[rows][:, self._slots].flatten(0, 1),
                self._weights[key_indices],
                *(edges[key_indices] if edges.dim() == 3 else edges for edges in self._edges),
            ).view(len(rows), key_count, -1)
            context = torch.zeros_like(read)
            if partial_window and model.config.sequence_context:
                context = model.sequence.compute_next_contexts(
                    self._keys, partial_window.keys[rows], partial_window.updates[:, rows]
                )
            logits.append(model.answer(torch.cat([read, context], dim=-1))[..., 0])
        return torch.cat(logits).double().sigmoid().cpu().numpy()[:, self._inverse_indices]
