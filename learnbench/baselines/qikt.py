"""Question-centric Interpretable Knowledge Tracing."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from learnbench.benchmark.kt.batching import Batch
from learnbench.benchmark.kt.kit import cpu_ops
from learnbench.benchmark.kt.kit.layers import (
    KCReadout,
    KCTable,
    QuestionTable,
    gate_by_answer,
    previous,
)
from learnbench.benchmark.kt.neural import NeuralConfig, NeuralModel, compute_cross_entropy
from learnbench.benchmark.model import PositiveInt


@dataclass(frozen=True, kw_only=True)
class QIKTConfig(NeuralConfig):
    width: int = 300
    layers: PositiveInt = 2  # hidden layers in each of the three heads
    dropout: float = 0.4
    part_weight: float = 0.0  # of each head's separate cross-entropy


class QIKT(NeuralModel[QIKTConfig]):
    """Chen et al., AAAI 2023: "Improving Interpretability of Deep Sequential Knowledge Tracing
    Models with Question-centric Cognitive Representations".

    The logit is the sum of three heads' logits: knowledge of the question, mastery of its KCs,
    and problem-solving ability. The sum is the IRT mode of the authors' code in pyKT.

    Departure: as in that code, a head reads only the outputs of the current question or its KCs,
    without pooling over all outputs.
    """

    Config = QIKTConfig
    supports_fixed_shapes = True
    profiles = {"cpu": {"layers": 1, "learning_rate": 3e-3}}

    def build(self) -> None:
        config, course, width = self.config, self.course, self.config.width

        def make_hidden_layers(layer_width: int) -> nn.Sequential:
            layers: list[nn.Module] = []
            for _ in range(config.layers):
                layers += [cpu_ops.Linear(layer_width, layer_width), nn.ReLU()]
            return nn.Sequential(*layers, cpu_ops.Dropout(config.dropout))

        self.question = QuestionTable(course, width)
        self.concept = KCTable(course, width)
        self.question_lstm = nn.LSTM(4 * width, width, batch_first=True)
        self.concept_lstm = nn.LSTM(2 * width, width, batch_first=True)
        self.dropout = cpu_ops.Dropout(config.dropout)
        self.knowledge = make_hidden_layers(width)
        self.mastery = make_hidden_layers(width)
        self.solving = make_hidden_layers(3 * width)
        self.knowledge_out = QuestionTable(course, width + 1, std=(3 * width) ** -0.5)
        self.mastery_out = KCReadout(course, width)
        self.solving_out = KCReadout(course, 3 * width)

    def forward(self, batch: Batch) -> Tensor:
        return self._compute_head_logits(batch).sum(dim=0)

    def loss(self, batch: Batch) -> Tensor:
        head_logits, part_weight = self._compute_head_logits(batch), self.config.part_weight
        head_loss: Tensor | int = 0
        if part_weight:
            head_loss = sum(compute_cross_entropy(logits, batch) for logits in head_logits)
        return compute_cross_entropy(head_logits.sum(dim=0), batch) + part_weight * head_loss

    def _compute_head_logits(self, batch: Batch) -> Tensor:
        """Return (3, rows, steps), the logits of the knowledge, mastery and solving heads."""
        concept = self.concept(batch)
        question = torch.cat([self.question(batch), concept], dim=-1)
        question_states, _ = self.question_lstm(gate_by_answer(question, batch))
        question_states = self.dropout(previous(question_states))
        concept_states, _ = self.concept_lstm(gate_by_answer(concept, batch))
        concept_states = self.dropout(previous(concept_states))
        knowledge_hidden = F.pad(self.knowledge(question_states), (0, 1), value=1)  # 1 for the bias
        knowledge = knowledge_hidden * self.knowledge_out(batch)
        mastery = self.mastery_out.compute_kc_logits(self.mastery(concept_states), batch)
        solving_hidden = self.solving(torch.cat([question, concept_states], dim=-1))
        solving = self.solving_out.compute_kc_logits(solving_hidden, batch)
        return torch.stack(
            [knowledge.sum(dim=-1), _pool_kcs(mastery, batch), _pool_kcs(solving, batch)]
        )


def _pool_kcs(logits: Tensor, batch: Batch) -> Tensor:
    """Return the logit of the mean probability over each attempt's KCs, computed in log space."""
    log_correct, log_incorrect = (
        F.logsigmoid(x) + batch.kc_weights.log() for x in (logits, -logits)
    )
    return log_correct.logsumexp(dim=-1) - log_incorrect.logsumexp(dim=-1)
