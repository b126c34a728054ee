"""Causal multi-head attention, and the post-norm transformer block."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from learnbench.benchmark.kt.kit import cpu_ops
from learnbench.benchmark.kt.kit.layers import make_mlp
from learnbench.benchmark.kt.neural import WindowedConfig
from learnbench.benchmark.model import PositiveInt, check_setting

# A chunk of queries reads only the keys up to its last step, which skips most masked pairs.
_QUERY_CHUNK_SIZE = 48


@dataclass(frozen=True, kw_only=True)
class AttentionConfig(WindowedConfig):
    width: int = 256
    heads: PositiveInt = 8
    ffn_width: PositiveInt = 256

    def __post_init__(self) -> None:
        super().__post_init__()
        rule = f"a multiple of heads, which is {self.heads}"
        check_setting(self.width % self.heads == 0, "width", self.width, rule)


class Attention(nn.Module):
    """Step t attends to steps <= t, or with `strict` to steps < t.

    With `strict`, step 0 has no keys, and its attention weights are all zero. With `tied`,
    queries and keys share one projection.
    """

    def __init__(self, width: int, heads: int, dropout: float, *, strict: bool, tied: bool) -> None:
        super().__init__()
        self.key = cpu_ops.Linear(width, width)
        self.query = None if tied else cpu_ops.Linear(width, width)
        self.value = cpu_ops.Linear(width, width)
        self.out = cpu_ops.Linear(width, width)
        self.dropout = cpu_ops.Dropout(dropout)
        self.heads = heads
        self.lag = int(strict)

    def forward(self, x: Tensor, values: Tensor) -> Tensor:
        """Project queries and keys from `x`. Inputs and output are (rows, steps, width)."""
        key = self.key(x)
        return self.attend_projected(self.query(x) if self.query else key, key, self.value(values))

    def attend_projected(self, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        """Compute attention from `query`, `key` and `value` that are already projected."""
        step_count, head_width = query.size(1), query.size(2) // self.heads
        query, key, value = (
            x.unflatten(2, (self.heads, head_width)).transpose(1, 2).contiguous()
            for x in (query * head_width**-0.5, key, value)
        )
        steps = torch.arange(step_count, device=query.device, dtype=query.dtype)
        chunks = [torch.zeros_like(value[:, :, : self.lag])]
        for start in range(self.lag, step_count, _QUERY_CHUNK_SIZE):
            end = min(start + _QUERY_CHUNK_SIZE, step_count)
            key_count = end - self.lag
            distance = steps[start:end, None] - steps[:key_count]
            mask = torch.zeros_like(distance).masked_fill_(distance < self.lag, -math.inf)
            scores = query[:, :, start:end] @ key[:, :, :key_count].mT
            weights = F.softmax(self.adjust_scores(scores, mask, distance) + mask, dim=-1)
            chunks.append(self.dropout(weights) @ value[:, :, :key_count])
        return self.out(torch.cat([chunk.transpose(1, 2) for chunk in chunks], dim=1).flatten(2))

    def adjust_scores(self, scores: Tensor, mask: Tensor, distance: Tensor) -> Tensor:
        """Hook for changing `scores` (rows, heads, queries, keys) before the softmax.

        `mask` is 0 or minus infinity, and `distance` is in steps; both are (queries, keys).
        """
        return scores


class TransformerBlock(nn.Module):
    """Attention, then a feed-forward layer unless `ffn_width` is None; each with add-and-norm."""

    def __init__(self, attention: Attention, ffn_width: int | None) -> None:
        super().__init__()
        width, dropout = attention.out.out_features, attention.dropout.p
        self.attention = attention
        self.dropout = cpu_ops.Dropout(dropout)
        self.attention_norm = nn.LayerNorm(width)
        self.ffn = make_mlp(width, ffn_width, width, dropout=dropout) if ffn_width else None
        if ffn_width:
            self.ffn_norm = nn.LayerNorm(width)

    def forward(self, x: Tensor, values: Tensor) -> Tensor:
        return self.apply_residual_layers(x, self.attention(x, values))

    def apply_residual_layers(self, x: Tensor, attention_output: Tensor) -> Tensor:
        """Run the part of the block that follows attention."""
        x = self.attention_norm(x + self.dropout(attention_output))
        return self.ffn_norm(x + self.dropout(self.ffn(x))) if self.ffn else x
