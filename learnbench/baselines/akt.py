"""Context-Aware Attentive Knowledge Tracing."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from learnbench.benchmark.kt.batching import Batch
from learnbench.benchmark.kt.kit.attention import Attention, AttentionConfig, TransformerBlock
from learnbench.benchmark.kt.kit.layers import KCTable, QuestionTable, make_mlp
from learnbench.benchmark.kt.neural import NeuralModel, compute_cross_entropy
from learnbench.benchmark.model import PositiveInt


@dataclass(frozen=True, kw_only=True)
class AKTConfig(AttentionConfig):
    ffn_width: PositiveInt = 512
    blocks: PositiveInt = 4
    batch_attempts: PositiveInt = 1600
    learning_rate: float = 1e-4
    difficulty_penalty: float = 1e-5


class MonotonicAttention(Attention):
    """Decays a score with the distance in steps, weighted by the attention on later keys."""

    def __init__(self, config: AKTConfig, *, strict: bool) -> None:
        super().__init__(config.width, config.heads, config.dropout, strict=strict, tied=True)
        self.decay = nn.Parameter(nn.init.xavier_uniform_(torch.empty(config.heads, 1, 1)))

    def adjust_scores(self, scores: Tensor, mask: Tensor, distance: Tensor) -> Tensor:
        with torch.no_grad():
            weights = (scores + mask).softmax(dim=-1)
            # A reversed cumsum, because the square root amplifies the rounding error of 1 - cumsum.
            later_weights = F.pad(weights[..., 1:].flip(-1), (1, 0)).cumsum_(dim=-1).flip(-1)
            # rsqrt followed by reciprocal is faster than sqrt.
            root_distance = later_weights.mul_(distance.clamp(min=0)).rsqrt_().reciprocal_()
        return scores * (root_distance * -F.softplus(self.decay)).clamp(min=math.log(1e-5)).exp()


class AKT(NeuralModel[AKTConfig]):
    """Ghosh, Heffernan and Lan, "Context-Aware Attentive Knowledge Tracing", KDD 2020.

    Follows the authors' corrected code, which masks future steps inside the distance and takes
    the distance's square root. The sizes are pyKT's.

    Departure from pyKT: the difficulty penalty has the authors' weight relative to the
    cross-entropy. pyKT's weight is larger by a factor of the batch's attempt count.
    """

    Config = AKTConfig
    supports_fixed_shapes = True
    profiles = {
        "cpu": {
            "heads": 4,
            "ffn_width": 128,
            "blocks": 1,
            "batch_attempts": 2048,
            "learning_rate": 2e-3,
        }
    }

    def build(self) -> None:
        config, width = self.config, self.config.width
        self.concept = KCTable(self.course, width)
        self.variation = KCTable(self.course, width)
        self.difficulty = QuestionTable(self.course, 1, std=0)
        self.answer = nn.Embedding(2, width)
        self.answer_variation = nn.Embedding(2, width)

        def make_blocks(ffn_width: int | None, *, strict: bool = False) -> nn.ModuleList:
            layers = (MonotonicAttention(config, strict=strict) for _ in range(config.blocks))
            return nn.ModuleList(TransformerBlock(layer, ffn_width) for layer in layers)

        self.knowledge_encoder = make_blocks(config.ffn_width)
        self.question_encoder = make_blocks(None)
        self.retriever = make_blocks(config.ffn_width, strict=True)
        self.head = make_mlp(2 * width, config.ffn_width, width, 1, dropout=config.dropout)

    def forward(self, batch: Batch) -> Tensor:
        difficulty = self.difficulty(batch)
        x = question = self.concept(batch) + difficulty * self.variation(batch)
        answer = self.answer(batch.correct) + difficulty * self.answer_variation(batch.correct)
        knowledge = question + answer
        for block in self.knowledge_encoder:
            knowledge = block(knowledge, knowledge)
        for encoder, retriever in zip(self.question_encoder, self.retriever, strict=True):
            x = retriever(encoder(x, x), knowledge)
        return self.head(torch.cat([x, question], dim=-1))[..., 0]

    def loss(self, batch: Batch) -> Tensor:
        penalty = batch.scored.compute_mean(
            batch.scored.gather(self.difficulty(batch))[:, 0].square()
        )
        return compute_cross_entropy(self(batch), batch) + self.config.difficulty_penalty * penalty
