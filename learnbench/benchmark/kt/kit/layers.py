"""Embedding tables for KCs and questions, and other small layers."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from learnbench.benchmark.kt.batching import Batch, take
from learnbench.benchmark.kt.kit import cpu_ops
from learnbench.benchmark.kt.log import Bools, Course


class KCTable(nn.Module):
    """Embeds an attempt as the mean of its KCs' rows."""

    def __init__(self, course: Course, width: int, std: float = 1.0) -> None:
        super().__init__()
        self.weight = nn.Parameter(std * torch.randn(course.n_kcs, width))

    def embed_unique(self, batch: Batch) -> Tensor:
        """Return the batch's unique embeddings, which are cheaper to transform than all steps."""
        return batch.set_means(self.weight)

    def get_inverse_indices(self, batch: Batch) -> Tensor:
        """Return (rows, steps), each attempt's index into `embed_unique(batch)`."""
        return batch.kc_set

    def forward(self, batch: Batch) -> Tensor:
        """Return (rows, steps, width)."""
        return take(self.embed_unique(batch), self.get_inverse_indices(batch))

    def zero_unseen_rows(self, seen_questions: Bools, seen_kcs: Bools) -> None:
        """Implement `neural.EmbeddingTable`; called before training."""
        self.weight.data[torch.as_tensor(~seen_kcs)] = 0


class Interaction(KCTable):
    """Embeds an attempt with its answer: each KC has an incorrect and a correct embedding."""

    def __init__(self, course: Course, width: int) -> None:
        super().__init__(course, 2 * width)

    def embed_unique(self, batch: Batch) -> Tensor:
        return super().embed_unique(batch).view(2 * len(batch.sets), -1)

    def get_inverse_indices(self, batch: Batch) -> Tensor:
        return 2 * batch.kc_set + batch.correct


class QuestionTable(nn.Module):
    """Embeds an attempt as its question's row."""

    def __init__(self, course: Course, width: int, std: float = 1.0) -> None:
        super().__init__()
        self.weight = nn.Parameter(std * torch.randn(course.n_questions, width))

    def forward(self, batch: Batch) -> Tensor:
        """Return (rows, steps, width)."""
        return take(self.weight, batch.question)

    def zero_unseen_rows(self, seen_questions: Bools, seen_kcs: Bools) -> None:
        """Implement `neural.EmbeddingTable`; called before training."""
        self.weight.data[torch.as_tensor(~seen_questions)] = 0


class KCReadout(nn.Module):
    """A linear layer with one output per KC. Only the outputs of an attempt's KCs are computed."""

    def __init__(self, course: Course, width: int) -> None:
        super().__init__()
        self.weights = KCTable(course, width, std=(3 * width) ** -0.5)  # nn.Linear's initial std
        self.bias = KCTable(course, 1, std=0)

    def forward(self, state: Tensor, batch: Batch) -> Tensor:
        """Map `state` (rows, steps, width) to (rows, steps), the mean logit over `batch.kcs`."""
        return (state * self.weights(batch)).sum(-1) + self.bias(batch)[..., 0]

    def compute_kc_logits(self, state: Tensor, batch: Batch) -> Tensor:
        """Map `state` (rows, steps, width) to (rows, steps, max KCs), the logits of `batch.kcs`."""
        weights, bias = take(self.weights.weight, batch.kcs), take(self.bias.weight, batch.kcs)
        return (state[:, :, None] * weights).sum(-1) + bias[..., 0]


def make_mlp(*widths: int, dropout: float) -> nn.Sequential:
    """Return linear layers of the given `widths`, with ReLU and dropout between them."""
    layers: list[nn.Module] = []
    for input_width, output_width in pairwise(widths):
        layers += [cpu_ops.Linear(input_width, output_width), nn.ReLU(), cpu_ops.Dropout(dropout)]
    return nn.Sequential(*layers[:-2])


def previous(states: Tensor) -> Tensor:
    """Shift `states` (rows, steps, d) one step later. Step 0 becomes zero."""
    return F.pad(states, (0, 0, 1, -1))


def gate_by_answer(x: Tensor, batch: Batch) -> Tensor:
    """Map `x` (rows, steps, d) to [x; 0] for an incorrect answer and [0; x] for a correct one."""
    correct = batch.correct[..., None].to(x.dtype)
    return torch.cat([x * (1 - correct), x * correct], dim=-1)


def find_last_occurrence(keys: Tensor) -> Tensor:
    """Return (rows, steps), the row's latest earlier step with the same key, or -1."""
    sorted_keys, steps = keys.sort(dim=1, stable=True)
    previous_steps = torch.where(sorted_keys[:, 1:] == sorted_keys[:, :-1], steps[:, :-1], -1)
    return torch.full_like(keys, -1).scatter(1, steps[:, 1:], previous_steps)
