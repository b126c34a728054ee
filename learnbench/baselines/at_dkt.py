"""Deep Knowledge Tracing with auxiliary tasks."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from learnbench.benchmark.kt.batching import Batch
from learnbench.benchmark.kt.kit import cpu_ops
from learnbench.benchmark.kt.kit.attention import Attention, AttentionConfig, TransformerBlock
from learnbench.benchmark.kt.kit.layers import (
    Interaction,
    KCReadout,
    KCTable,
    QuestionTable,
    make_mlp,
    previous,
)
from learnbench.benchmark.kt.neural import NeuralModel, compute_cross_entropy
from learnbench.benchmark.model import PositiveInt


@dataclass(frozen=True, kw_only=True)
class ATDKTConfig(AttentionConfig):
    width: int = 300
    heads: PositiveInt = 5
    ffn_width: PositiveInt = 2048
    blocks: PositiveInt = 2
    dropout: float = 0.05
    encoder_dropout: float = 0.1
    tracing_weight: float = 0.5
    tagging_weight: float = 0.5
    prior_weight: float = 0.5
    prior_after: int = 50  # the prior-knowledge loss applies only after this many steps


class ATDKT(NeuralModel[ATDKTConfig]):
    """Liu et al., "Enhancing Deep Knowledge Tracing with Auxiliary Tasks", WWW 2023.

    DKT with a causal question encoder and two auxiliary targets: the question's KCs, and the
    student's running rate of correct answers.

    Departure: an attempt can have several KCs, so the KC target is multi-label, not a softmax.
    """

    Config = ATDKTConfig
    supports_fixed_shapes = True
    profiles = {"cpu": {"heads": 4, "ffn_width": 128, "blocks": 1, "learning_rate": 3e-3}}

    def build(self) -> None:
        config, course, width = self.config, self.course, self.config.width
        hidden_width, dropout = max(1, width // 2), config.dropout
        self.question = QuestionTable(course, width)
        self.concept = KCTable(course, width)
        self.interaction = Interaction(course, width)
        self.encoder = nn.ModuleList(
            TransformerBlock(
                Attention(width, config.heads, config.encoder_dropout, strict=False, tied=False),
                config.ffn_width,
            )
            for _ in range(config.blocks)
        )
        self.encoder_norm = nn.LayerNorm(width)
        self.lstm = nn.LSTM(width, width, batch_first=True)
        self.hidden = nn.Sequential(
            cpu_ops.Dropout(dropout),
            cpu_ops.Linear(width, hidden_width),
            nn.ReLU(),
            cpu_ops.Dropout(dropout),
        )
        self.readout = KCReadout(course, hidden_width)
        self.tagging = make_mlp(width, hidden_width, course.n_kcs, dropout=dropout)
        self.prior = make_mlp(width, hidden_width, 1, dropout=dropout)

    def forward(self, batch: Batch) -> Tensor:
        return self._compute_outputs(batch)[0]

    def loss(self, batch: Batch) -> Tensor:
        config = self.config
        logits, encoded, states = self._compute_outputs(batch)
        scored = batch.scored
        tag_logits = self.tagging(scored.gather(encoded))
        tags = torch.zeros_like(tag_logits).scatter_add_(
            1, scored.gather(batch.kcs), scored.gather(batch.kc_weights).sign()
        )
        tag_weights = None if scored.weights is None else scored.weights[:, None]
        tagging_loss = F.binary_cross_entropy_with_logits(tag_logits, tags, tag_weights)
        step = torch.arange(1, logits.size(1) + 1, device=logits.device, dtype=logits.dtype)
        late = batch.select(batch.mask & (step > config.prior_after))
        running_rate = batch.correct.cumsum(1) / step
        errors = self.prior(late.gather(states))[:, 0].sigmoid() - late.gather(running_rate)
        return (
            config.tracing_weight * compute_cross_entropy(logits, batch)
            + config.tagging_weight * tagging_loss
            + config.prior_weight * late.compute_mean(errors.square())
        )

    def _compute_outputs(self, batch: Batch) -> tuple[Tensor, Tensor, Tensor]:
        """Return the logits, the encoded questions, and the states after each answer."""
        concept = self.concept(batch)
        encoded = self.question(batch) + concept
        for block in self.encoder:
            encoded = block(encoded, encoded)
        encoded = self.encoder_norm(encoded)
        states, _ = self.lstm(self.interaction(batch) + encoded + concept)
        return self.readout(self.hidden(previous(states)), batch), encoded, states
