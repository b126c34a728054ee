"""The key-value GCN that reads the temporal graph memory (Eq. 3 to 5)."""

import torch
from torch import Tensor, nn
from torch_geometric.nn import DenseGCNConv

from learnbench.benchmark.kt.kit import cpu_ops
from learnbench.benchmark.kt.kit.recurrent_linear import RecurrentLinear


class KeyValueConv(DenseGCNConv):  # type: ignore[misc]
    """PyG's dense GCN layer, for an adjacency that is already normalized and may be a submatrix.

    Eq. 4 takes the degrees from a mask, not from the adjacency's row sums.
    """

    def __init__(self, width: int) -> None:
        super().__init__(width, width, bias=False)

    def forward(self, x: Tensor, adjacency: Tensor) -> Tensor:
        """`x` is (rows, sources, d). `adjacency` is (rows, targets, sources), or 2-D if shared."""
        return torch.bmm(adjacency.expand(len(x), -1, -1), self.lin(x)).relu_()


class GraphReader(nn.Module):
    def __init__(self, kc_count: int, width: int) -> None:
        super().__init__()
        self.queries = nn.Parameter(torch.randn(kc_count, width))
        self.first = KeyValueConv(width)
        self.second = KeyValueConv(width)
        self.summary = cpu_ops.Linear(kc_count * width, width)

    def compute_propagation_matrix(self, keys: Tensor) -> Tensor:
        """Return (KCs, KCs), the adjacency of Eq. 3, normalized as in Eq. 4.

        Rows of A sum to 1 while degrees are about 0.75 N + 1, so Eq. 4 as printed divides its
        input by that factor. A constant gain compensates.
        """
        kc_count, width = keys.shape
        adjacency = (self.queries @ keys.T / width**0.5).softmax(dim=1)
        quartile = adjacency.detach().flatten().sort().values[adjacency.numel() // 4]
        scale = ((adjacency >= quartile).sum(dim=1).to(keys.dtype) + 1).rsqrt()
        with_self_loops = adjacency + torch.eye(kc_count, dtype=keys.dtype, device=keys.device)
        return (0.75 * kc_count + 1) * scale[:, None] * with_self_loops * scale

    def forward(
        self,
        values: Tensor,
        weights: Tensor,
        inner_edges: Tensor,
        outgoing_edges: Tensor,
        summary_layer: RecurrentLinear | None = None,
    ) -> Tensor:
        """Return the read vector, (rows, d).

        Unaddressed slots have weight zero in both layers, so they send no messages.

        Args:
            values: (rows, slots, d), the addressed slots.
            weights: (rows, slots, 1), the relevancy of the addressed slots.
            inner_edges: the propagation submatrix between the addressed slots.
            outgoing_edges: the propagation submatrix from the addressed slots to all KCs.
            summary_layer: the window's shared form of `self.summary`, in training.
        """
        hidden = self.first(weights * values, inner_edges)
        hidden = self.second(weights * hidden, outgoing_edges).flatten(1)
        if summary_layer and summary_layer.defers_gradient:
            return summary_layer(hidden, self.summary.bias).tanh()
        return self.summary(hidden).tanh()
