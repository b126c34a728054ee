"""Graph-based Knowledge Tracing."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from learnbench.benchmark.kt.kit import cpu_ops
from learnbench.benchmark.kt.kit.graph_model import (
    GraphConfig,
    GraphModel,
    StepInputs,
    UpdateFunction,
    compute_transition_matrix,
)
from learnbench.benchmark.kt.log import Log


@dataclass(frozen=True, kw_only=True)
class GKTConfig(GraphConfig):
    learning_rate: float = 1e-2


class MessageNetwork(nn.Module):
    """Two ReLU layers and batch normalization. The caller applies `first`, split by input."""

    def __init__(self, input_width: int, width: int, dropout: float) -> None:
        super().__init__()
        self.first = cpu_ops.Linear(input_width, width)
        self.dropout = cpu_ops.Dropout(dropout)
        self.second = cpu_ops.Linear(width, width)
        self.norm = nn.BatchNorm1d(width)

    def apply_output_layers(self, x: Tensor, mask: Tensor | None) -> Tensor:
        """Map `x` (n, width), the output of `first`, to the message.

        Rows where `mask` (n, 1) is 0 are padding, and do not enter the batch statistics.
        """
        x, norm = self.second(self.dropout(x.relu())).relu(), self.norm
        if mask is not None and self.training:
            return self._normalize_masked(x, mask)
        if len(x) == 1:  # batch statistics are undefined for one row
            mean, variance, _ = (statistic.clone() for statistic in norm.buffers())
            return F.batch_norm(x, mean, variance, norm.weight, norm.bias)
        return norm(x)

    def _normalize_masked(self, x: Tensor, mask: Tensor) -> Tensor:
        norm, count = self.norm, mask.sum()
        running_mean, running_variance, batch_count = norm.buffers()
        is_defined, weights = count > 1, mask / count.clamp(min=1)
        mean = torch.where(is_defined, (weights * x).sum(dim=0), running_mean)
        centered = x - mean
        variance = torch.where(is_defined, (weights * centered.square()).sum(0), running_variance)
        with torch.no_grad():
            momentum = is_defined.to(x.dtype) * (norm.momentum or 0)
            running_mean.lerp_(mean, momentum)
            running_variance.lerp_(variance * count / (count - 1).clamp(min=1), momentum)
            batch_count += is_defined
        return torch.addcmul(norm.bias, centered, norm.weight * (variance + norm.eps).rsqrt())


class GKT(GraphModel[GKTConfig]):
    """Nakagawa, Iwasawa and Matsuo, "Graph-based Knowledge Tracing", WI 2019, at pyKT's sizes.

    Departures: the transition graph counts training students only, where pyKT's counts test
    students too. An attempt with several KCs sends the mean of their messages. The state carries
    over the full history, and backpropagation is truncated to `window` steps.
    """

    Config = GKTConfig
    supports_fixed_shapes = True
    profiles = {
        "cpu": {
            "width": 32,
            "window": 25,
            "batch_attempts": 800,
            "dropout": 0.0,
            "max_million_updates": 120,
        },
    }
    graph: Tensor

    def build(self) -> None:
        super().build()
        kc_count, width, dropout = self.course.n_kcs, self.config.width, self.config.dropout
        self.register_buffer("graph", torch.zeros(kc_count, kc_count))
        self.own = MessageNetwork(2 * width, width, dropout)
        # The input of both is [sender state; interaction; receiver state; receiver KC].
        self.outward = MessageNetwork(4 * width, width, dropout)
        self.inward = MessageNetwork(4 * width, width, dropout)
        self.strength = nn.Parameter(torch.empty(kc_count, 1).uniform_(-1, 1) / kc_count**0.5)
        self.erase = cpu_ops.Linear(width, width)
        self.add = cpu_ops.Linear(width, width)
        self.gru = cpu_ops.GRUCell(width, width)

    def prepare(self, train: Log) -> dict[str, float | None]:
        self.graph = compute_transition_matrix(self.course, train)
        return {}

    def make_update_function(self) -> UpdateFunction:
        width = self.config.width
        directions = []
        for network, graph in ((self.outward, self.graph), (self.inward, self.graph.T)):
            sender_weight, state_weight, kc_weight = network.first.weight.split(
                [2 * width, width, width], dim=1
            )
            kc_term = F.linear(self.concept.weight, kc_weight, network.first.bias)
            directions.append((network, graph, sender_weight, state_weight, kc_term))

        def update_state(state: Tensor, inputs: StepInputs) -> Tensor:
            senders = torch.cat([inputs.state, inputs.interaction], dim=1)
            mean_sender, flat_state = inputs.averaging_matrix @ senders, state.flatten(0, 1)
            messages, receiver_mask = [], inputs.row_mask
            if receiver_mask is not None:
                receiver_mask = receiver_mask.expand(-1, state.size(1)).reshape(-1, 1)
            for network, graph, sender_weight, state_weight, kc_term in directions:
                input_term = (kc_term + F.linear(mean_sender, sender_weight)[:, None]).flatten(0, 1)
                edge_weights = (inputs.averaging_matrix @ graph[inputs.kc]).view(-1, 1)
                hidden = input_term + cpu_ops.linear(flat_state, state_weight)
                messages.append(edge_weights * network.apply_output_layers(hidden, receiver_mask))
            self_message = self.own.apply_output_layers(self.own.first(senders), inputs.pair_mask)
            message = inputs.replace_rows(messages[0] + messages[1], self_message).view_as(state)
            change = cpu_ops.tanh(self.add(message)) - self.erase(message).sigmoid() * message
            gated_message = torch.addcmul(message, self.strength, change)
            return self.gru(gated_message.flatten(0, 1), flat_state).view_as(state)

        return update_state
