"""Structure-based Knowledge Tracing."""

from dataclasses import dataclass

import torch
from torch import Tensor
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
from learnbench.benchmark.model import check_setting


@dataclass(frozen=True, kw_only=True)
class SKTConfig(GraphConfig):
    width: int = 90
    sync_share: float = 0.5  # weight of similarity edges; prerequisite edges get the remainder

    def __post_init__(self) -> None:
        super().__post_init__()
        check_setting(0 <= self.sync_share <= 1, "sync_share", self.sync_share, "in [0, 1]")


class SKT(GraphModel[SKTConfig]):
    """Tong et al., "Structure-based Knowledge Tracing: An Influence Propagation View", ICDM 2020.

    Follows the port in EduKTM, with graphs from consecutive correct training answers.

    Departures: several KCs of one attempt average their influences. A KC with no similar KC gets
    a self-loop, so that answers update its state. KC embeddings get gradients from both
    influences. The state carries over the full history, and backpropagation is truncated to
    `window` steps.
    """

    Config = SKTConfig
    supports_fixed_shapes = True
    profiles = {
        "cpu": {
            "width": 32,
            "window": 25,
            "batch_attempts": 800,
            "dropout": 0.2,
            "learning_rate": 2e-3,  # at 5e-3 the training loss rises again on some folds
            "max_million_updates": 165,
        }
    }
    prerequisite: Tensor
    similar: Tensor

    def build(self) -> None:
        super().build()
        kc_count, width = self.course.n_kcs, self.config.width
        self.register_buffer("prerequisite", torch.zeros(kc_count, kc_count))
        self.register_buffer("similar", torch.zeros(kc_count, kc_count))
        self.temporal = cpu_ops.GRUCell(width, width)
        self.dropout = cpu_ops.Dropout(self.config.dropout)
        # The input is [receiver state; new sender state; receiver KC].
        self.sync = cpu_ops.Linear(3 * width, width)
        self.propagate = cpu_ops.Linear(2 * width, width)  # over [state change; sender KC]
        self.aggregate = cpu_ops.Linear(width, width)
        self.spatial = cpu_ops.GRUCell(width, width)

    def prepare(self, train: Log) -> dict[str, float | None]:
        self.prerequisite = compute_transition_matrix(self.course, train, train.correct == 1).sign()
        similar = (self.prerequisite @ self.prerequisite.T).sign().fill_diagonal_(0)
        self.similar = similar + torch.diag(similar.sum(dim=1) == 0)
        return {}

    def make_update_function(self) -> UpdateFunction:
        sync_share, concepts = self.config.sync_share, self.concept.weight
        receiver_weight, sender_weight, kc_weight = self.sync.weight.chunk(3, dim=1)
        kc_term = F.linear(concepts, kc_weight, self.sync.bias)

        def update_state(state: Tensor, inputs: StepInputs) -> Tensor:
            row, kc, averaging_matrix = inputs.row, inputs.kc, inputs.averaging_matrix
            new_state = self.dropout(self.temporal(inputs.interaction, inputs.state))
            receiver_term = (cpu_ops.linear(state, receiver_weight) + kc_term).index_select(0, row)
            sync_edges = sync_share * averaging_matrix.sum(dim=0)[:, None] * self.similar[kc]
            sender_term = F.linear(new_state, sender_weight)[:, None]
            sync = sync_edges[..., None] * (receiver_term + sender_term).relu_()
            message = self.propagate(torch.cat([new_state - inputs.state, concepts[kc]], 1)).relu()
            edges = (1 - sync_share) * averaging_matrix[:, None] * self.prerequisite[kc].T
            influence = (edges @ message).index_add_(0, row, sync).flatten(0, 1)
            influence = influence.index_add(0, inputs.flat_index, sync.sum(dim=1))
            flat_state = self.spatial(self.aggregate(influence).relu(), state.flatten(0, 1))
            return flat_state.view_as(state)

        return update_state
