"""The network that maps a sequence of attempt features to logits."""

import torch
from torch import Tensor, nn

from learnbench.benchmark.kt.batching import Batch, take
from learnbench.benchmark.kt.kit import cpu_ops
from learnbench.benchmark.kt.kit.layers import KCTable, make_mlp
from learnbench.benchmark.kt.log import Course


class ApexNetwork(nn.Module):
    def __init__(self, course: Course, feature_count: int, width: int, dropout: float) -> None:
        super().__init__()
        self.encoder = make_mlp(feature_count, width, width, dropout=0)
        self.kcs = KCTable(course, width, std=0.1)
        self.dropout = cpu_ops.Dropout(dropout)
        self.answers = nn.Parameter(0.3 * torch.randn(2, 2 * width))
        self.lstm = nn.LSTM(width, width, batch_first=True)
        self.head = make_mlp(3 * width, width, width, 1, dropout=dropout)
        self.direct = nn.Parameter(torch.zeros(feature_count))

    def encode_features(self, features: Tensor, batch: Batch) -> Tensor:
        """Return (rows, steps, width).

        There is no question embedding: with one, the network could undo the cross-fitting.
        """
        return self.dropout(self.encoder(features) + self.kcs(batch))

    def compute_states(self, encoded: Tensor, batch: Batch) -> Tensor:
        """Return the LSTM states (rows, steps, width). Each answer scales and shifts its input."""
        scale, shift = take(self.answers, batch.correct).chunk(2, dim=-1)
        return self.lstm(torch.addcmul(encoded + shift, encoded, scale))[0]

    def compute_logits(self, state: Tensor, encoded: Tensor, features: Tensor) -> Tensor:
        """Return (rows, steps), given the `state` before each attempt."""
        head_input = torch.cat([state, encoded, state * encoded], dim=-1)
        return self.head(head_input)[..., 0] + features @ self.direct
