"""Deep Graph Memory Networks, reconstructed without the authors' equations or code."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from learnbench.benchmark.kt.batching import Batch, take
from learnbench.benchmark.kt.kit import cpu_ops
from learnbench.benchmark.kt.kit.memory import KeyValueMemory, MemoryConfig
from learnbench.benchmark.kt.neural import NeuralModel
from learnbench.benchmark.model import PositiveInt, check_setting


@dataclass(frozen=True, kw_only=True)
class DGMNConfig(MemoryConfig):
    width: int = 50
    value_width: PositiveInt = 100
    batch_attempts: PositiveInt = 2048
    active_share: float = 0.8  # a slot is active at this fraction of the largest weight or more
    min_similarity: float = 0.25  # cosine similarity of two slots' values that creates an edge

    def __post_init__(self) -> None:
        super().__post_init__()
        check_setting(0 < self.active_share <= 1, "active_share", self.active_share, "in (0, 1]")
        check_setting(
            0 <= self.min_similarity <= 1, "min_similarity", self.min_similarity, "in [0, 1]"
        )


class DGMN(NeuralModel[DGMNConfig]):
    """After Abdelrahman and Wang, IEEE TKDE 35(8), 2023 (arXiv:2108.08105). A reconstruction.

    Has the components that the paper names: DKVMN's memory, two gated forgetting features per
    slot, and a GCN over a graph of the slots' current values. The equations and sizes are
    learnbench's. The paper's question ranking is omitted, and the graph is per student.
    """

    Config = DGMNConfig
    supports_fixed_shapes = True
    profiles = {"cpu": {"width": 32, "value_width": 32, "slots": 20, "learning_rate": 3e-3}}
    caveat = "reconstruction"
    knows_only_kcs = True
    predicts_in_float64 = True  # `min_similarity` and `active_share` are thresholds

    def build(self) -> None:
        config, width = self.config, self.config.width
        self.memory = KeyValueMemory(self.course, config.slots, width, config.value_width)
        self.forgetting = cpu_ops.Linear(2 * config.slots, width)
        self.gate = cpu_ops.Linear(2 * width, width)
        self.first = cpu_ops.Linear(width, width, bias=False)
        self.second = cpu_ops.Linear(width, width, bias=False)
        self.graph_summary = cpu_ops.Linear(width, width)
        self.head = nn.Sequential(cpu_ops.Dropout(config.dropout), cpu_ops.Linear(2 * width, 1))

    def forward(self, batch: Batch) -> Tensor:
        weights = take(self.memory.compute_slot_weights(batch), batch.kc_set.T)
        summary, values = self.memory(batch, weights)
        forgetting = self._encode_forgetting(weights)
        gate = self.gate(torch.cat([summary, forgetting], dim=-1)).sigmoid()
        graph_read = self._read_graph(torch.stack(values), weights)
        gated_summary = torch.lerp(forgetting, summary, gate)
        return self.head(torch.cat([gated_summary, graph_read], dim=-1))[..., 0].T

    def _encode_forgetting(self, weights: Tensor) -> Tensor:
        """Encode each slot's steps since its last activation, and its prior activation count."""
        active = weights >= self.config.active_share * weights.amax(dim=-1, keepdim=True)
        step = torch.arange(1, len(weights) + 1, device=weights.device)[:, None, None]
        elapsed_steps = step - F.pad((active * step).cummax(dim=0).values, (0, 0, 0, 0, 1, -1))
        activation_counts = active.cumsum(dim=0) - active.long()
        features = [
            weights * count.to(weights.dtype).log1p()
            for count in (elapsed_steps, activation_counts)
        ]
        return cpu_ops.tanh(self.forgetting(torch.cat(features, dim=-1)))

    def _read_graph(self, values: Tensor, weights: Tensor) -> Tensor:
        unit_values = values * (values.square().sum(dim=-1, keepdim=True) + 1e-12).rsqrt()
        similarity = unit_values @ unit_values.mT  # the diagonal is 1, which adds self-loops
        adjacency = F.threshold(similarity, self.config.min_similarity - 1e-6, 0)
        scale = adjacency.sum(dim=-1, keepdim=True).clamp(min=0.5).rsqrt()
        adjacency = scale * adjacency * scale.mT
        hidden = (adjacency @ self.first(self.memory.keys)).relu()
        hidden = (adjacency @ self.second(hidden)).relu()
        return cpu_ops.tanh(self.graph_summary((weights[..., None] * hidden).sum(dim=-2)))
