"""simpleKT."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from learnbench.benchmark.kt.batching import Batch
from learnbench.benchmark.kt.kit.attention import Attention, AttentionConfig, TransformerBlock
from learnbench.benchmark.kt.kit.layers import KCTable, QuestionTable, make_mlp
from learnbench.benchmark.kt.neural import NeuralModel
from learnbench.benchmark.model import PositiveInt


@dataclass(frozen=True, kw_only=True)
class SimpleKTConfig(AttentionConfig):
    heads: PositiveInt = 4
    blocks: PositiveInt = 2
    dropout: float = 0.1
    learning_rate: float = 1e-4


class SimpleKT(NeuralModel[SimpleKTConfig]):
    """Liu et al., "simpleKT: A Simple but Tough-to-Beat Baseline for Knowledge Tracing", ICLR 2023.

    Departures: none known.
    """

    Config = SimpleKTConfig
    supports_fixed_shapes = True
    profiles = {"cpu": {"ffn_width": 64, "learning_rate": 1e-3}}

    def build(self) -> None:
        config, width = self.config, self.config.width
        self.concept = KCTable(self.course, width)
        self.variation = KCTable(self.course, width)
        self.difficulty = QuestionTable(self.course, width, std=0)
        self.answer = nn.Embedding(2, width)
        self.blocks = nn.ModuleList(
            TransformerBlock(
                Attention(width, config.heads, config.dropout, strict=True, tied=True),
                config.ffn_width,
            )
            for _ in range(config.blocks)
        )
        self.head = make_mlp(2 * width, width, width, 1, dropout=config.dropout)

    def forward(self, batch: Batch) -> Tensor:
        concept = self.concept(batch)
        question = concept + self.difficulty(batch) * self.variation(batch)
        position = _encode_positions(concept)
        x, values = question + position, concept + self.answer(batch.correct) + position
        for block in self.blocks:
            x = block(x, values)
        return self.head(torch.cat([x, question], dim=-1))[..., 0]


def _encode_positions(x: Tensor) -> Tensor:
    """Return (steps, width), the position encoding of Vaswani et al. (2017) for `x`."""
    step, channel = (torch.arange(size, dtype=x.dtype, device=x.device) for size in x.shape[1:])
    angle = step[:, None] / 10000 ** (2 * (channel // 2) / len(channel))
    return torch.where(channel % 2 == 0, angle.sin(), angle.cos())
