"""Graph-based Interaction model for Knowledge Tracing."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from learnbench.benchmark.kt.batching import Batch, take
from learnbench.benchmark.kt.kit import cpu_ops
from learnbench.benchmark.kt.kit.layers import find_last_occurrence, previous
from learnbench.benchmark.kt.log import Ints, Log
from learnbench.benchmark.kt.neural import NeuralConfig, NeuralModel
from learnbench.benchmark.model import PositiveInt


@dataclass(frozen=True, kw_only=True)
class GIKTConfig(NeuralConfig):
    width: int = 100
    hops: PositiveInt = 3
    neighbours: PositiveInt = 4  # sampled for each question and each KC
    recalled: PositiveInt = 3  # earlier attempts with the same KCs in the history recap


class GIKT(NeuralModel[GIKTConfig]):
    """Yang et al., "GIKT: A Graph-based Interaction Model for Knowledge Tracing", ECML-PKDD 2020.

    Departures: the history recap uses the latest attempts with the same KCs, where the authors'
    code samples such attempts at random. History and target questions share the graph layers.
    Untagged questions are neither neighbors of each other nor matches in the recap.
    """

    Config = GIKTConfig
    supports_fixed_shapes = True
    profiles = {"cpu": {"width": 32, "learning_rate": 3e-3}}
    needs = ("questions", "kcs")
    question_kcs: Tensor
    kc_nodes: Tensor

    def build(self) -> None:
        config, course, width = self.config, self.course, self.config.width
        # Nodes are the KCs, then the questions.
        self.nodes = nn.Parameter(torch.empty(course.n_kcs + course.n_questions, width))
        nn.init.xavier_uniform_(self.nodes)
        for name, size in {"question_kcs": course.n_questions, "kc_nodes": course.n_kcs}.items():
            self.register_buffer(name, torch.zeros(size, config.neighbours, dtype=torch.long))
        self.graph_layers = nn.ModuleList(cpu_ops.Linear(width, width) for _ in range(config.hops))
        self.question = cpu_ops.Linear(width, width)
        self.answer = nn.Embedding(2, width)
        nn.init.xavier_uniform_(self.answer.weight)
        self.interaction = cpu_ops.Linear(2 * width, width)
        self.lower = nn.LSTM(width, 2 * width, batch_first=True)
        self.upper = nn.LSTM(2 * width, width, batch_first=True)
        self.dropout = cpu_ops.Dropout(config.dropout)
        self.left_score = cpu_ops.Linear(width, 1)
        self.right_score = cpu_ops.Linear(width, 1, bias=False)

    def prepare(self, train: Log) -> dict[str, float | None]:
        course, sample_size = self.course, self.config.neighbours
        rng = np.random.default_rng(self.context.seed)

        def sample_neighbors(adjacency_lists: Sequence[Ints]) -> Tensor:
            samples = [
                rng.choice(nodes, sample_size, replace=len(nodes) < sample_size)
                for nodes in adjacency_lists
            ]
            return torch.as_tensor(np.array(samples), dtype=torch.long)

        question, column = np.nonzero(course.question_kcs >= 0)
        kc = course.question_kcs[question, column]
        kc_neighbors = np.split(
            course.n_kcs + question[np.argsort(kc, kind="stable")], np.bincount(kc).cumsum()[:-1]
        )
        if course.untagged_kc is not None:
            kc_neighbors[course.untagged_kc] = np.array([course.untagged_kc])
        self.question_kcs = sample_neighbors([kcs[kcs >= 0] for kcs in course.question_kcs])
        self.kc_nodes = sample_neighbors(kc_neighbors)
        return {}

    def forward(self, batch: Batch) -> Tensor:
        question_embeddings, kc_embeddings = self._convolve_graph(batch)
        question = self.question(question_embeddings).relu()
        interaction = self.interaction(torch.cat([question, self.answer(batch.correct)], dim=-1))
        states = self.dropout(self.upper(self.dropout(self.lower(interaction)[0]))[0])
        related = self._gather_related_interactions(batch, interaction)
        left = torch.cat([previous(states)[:, :, None], related], dim=2)
        right = torch.cat([question[:, :, None], kc_embeddings], dim=2)
        scores = (self.left_score(left) + self.right_score(right).mT).tanh().flatten(2)
        return (scores.softmax(dim=-1) * (left @ right.mT).flatten(2)).sum(dim=-1)

    def _convolve_graph(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """Return each attempt's question after all hops, and sampled KCs after all but the last.

        The convolution covers the KCs, their sampled neighbors and the batch's questions. That
        subgraph contains the neighbors of all its nodes.
        """
        kc_count = self.course.n_kcs
        kcs = torch.arange(kc_count, device=self.nodes.device)
        node_groups = [kcs, self.kc_nodes.flatten(), kc_count + batch.question.flatten()]
        nodes, inverse_indices = batch.find_unique(torch.cat(node_groups), len(self.nodes))
        _, kc_neighbors, questions = inverse_indices.split([len(group) for group in node_groups])
        question_neighbors = self.question_kcs[nodes[kc_count:] - kc_count]
        neighbors = torch.cat([kc_neighbors.view(kc_count, -1), question_neighbors])
        layer_input = x = take(self.nodes, nodes)
        for layer in self.graph_layers:
            layer_input = x
            x = cpu_ops.tanh(layer(self.dropout(x + take(x, neighbors).mean(dim=1))))
        question_embeddings = take(x, questions.view_as(batch.question))
        return question_embeddings, take(layer_input, self.question_kcs[batch.question])

    def _gather_related_interactions(self, batch: Batch, interaction: Tensor) -> Tensor:
        """Return (rows, steps, recalled, width), the latest interactions with the same KC set.

        Fewer than `recalled` matches are repeated cyclically. With no match, the result is zero.
        """
        row_count, step_count, _ = interaction.shape
        last_steps = find_last_occurrence(batch.kc_set)
        if self.course.untagged_kc is not None:
            last_steps = last_steps.masked_fill(batch.kcs[..., 0] == self.course.untagged_kc, -1)
        related_steps = [last_steps]
        for _ in range(self.config.recalled - 1):
            earlier_steps = last_steps.gather(1, related_steps[-1].clamp(min=0))
            related_steps.append(torch.where(earlier_steps < 0, last_steps, earlier_steps))
        row = torch.arange(row_count, device=last_steps.device)[:, None, None]
        padded = F.pad(interaction, (0, 0, 1, 0)).flatten(0, 1)
        return take(padded, row * (step_count + 1) + 1 + torch.stack(related_steps, dim=-1))
