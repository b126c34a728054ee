"""Self-Attentive Knowledge Tracing."""

import torch
from torch import Tensor, nn

from learnbench.benchmark.kt.batching import Batch, take
from learnbench.benchmark.kt.kit import cpu_ops
from learnbench.benchmark.kt.kit.attention import Attention, AttentionConfig, TransformerBlock
from learnbench.benchmark.kt.kit.layers import Interaction, KCTable
from learnbench.benchmark.kt.neural import NeuralModel


class SAKT(NeuralModel[AttentionConfig]):
    """Pandey and Karypis, "A Self-Attentive Model for Knowledge Tracing", EDM 2019.

    Departure: the first attempt is scored too, from its KCs alone. The sizes are pyKT's.
    """

    Config = AttentionConfig
    supports_fixed_shapes = True
    profiles = {"cpu": {"heads": 4, "ffn_width": 64, "learning_rate": 3e-3}}
    knows_only_kcs = True

    def build(self) -> None:
        config, width = self.config, self.config.width
        self.concept = KCTable(self.course, width)
        self.interaction = Interaction(self.course, width)
        self.position = nn.Parameter(torch.randn(config.window, width))
        attention = Attention(width, config.heads, config.dropout, strict=True, tied=False)
        self.block = TransformerBlock(attention, config.ffn_width)
        self.head = nn.Sequential(cpu_ops.Dropout(config.dropout), cpu_ops.Linear(width, 1))

    def forward(self, batch: Batch) -> Tensor:
        # The projections are linear, so they apply to unique embeddings, not to every attempt.
        attention, concepts = self.block.attention, self.concept.embed_unique(batch)
        assert attention.query is not None
        interactions = self.interaction.embed_unique(batch)
        indices = self.interaction.get_inverse_indices(batch)
        positions = self.position[: indices.size(1)]
        key, value = (
            take(layer(interactions), indices) + positions @ layer.weight.T
            for layer in (attention.key, attention.value)
        )
        query = take(attention.query(concepts), batch.kc_set)
        attention_output = attention.attend_projected(query, key, value)
        hidden = self.block.apply_residual_layers(take(concepts, batch.kc_set), attention_output)
        return self.head(hidden)[..., 0]
