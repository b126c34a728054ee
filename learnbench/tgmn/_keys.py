"""Question and KC keys, pre-trained on hop distances (section III-A of the TGMN paper)."""

import networkx as nx
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from learnbench.benchmark.kt.log import Course, Ints

MAX_HOPS = 4  # also the label of longer distances and of disconnected pairs
_MAX_SOURCES = 256  # per node type
_PAIRS_PER_DISTANCE = 8  # per source
_BATCH_SIZE = 256


def sample_hop_pairs(course: Course, rng: np.random.Generator) -> list[Ints]:
    """Return two arrays of (node, node, hops) rows: question pairs, then KC pairs.

    Nodes are the KCs, then the KC sets. Questions with the same KCs have equal distances to all
    nodes, so they share one node. A hop crosses one node of the other type.
    """
    sets, columns = np.nonzero(course.set_kcs >= 0)
    graph = nx.empty_graph(course.n_kcs + course.n_sets)
    graph.add_edges_from(
        zip(course.set_kcs[sets, columns].tolist(), (course.n_kcs + sets).tolist(), strict=True)
    )
    pairs_by_type = []
    for nodes in (course.n_kcs + np.arange(course.n_sets), np.arange(course.n_kcs)):
        pairs = []
        for source in rng.permutation(nodes)[:_MAX_SOURCES].tolist():
            # Edges are unweighted, so breadth-first search gives Dijkstra's distances.
            path_lengths = nx.single_source_shortest_path_length(graph, source, 2 * (MAX_HOPS - 1))
            hops = np.full(len(graph), MAX_HOPS)
            hops[list(path_lengths)] = np.fromiter(path_lengths.values(), int) // 2
            for distance in np.unique(hops[nodes]):
                targets = rng.choice(nodes[hops[nodes] == distance], _PAIRS_PER_DISTANCE)
                pairs += [(source, target, distance) for target in targets]
        pairs_by_type.append(np.array(pairs))
    return pairs_by_type


class HopNetwork(nn.Module):
    """An embedding and an encoder compute a node's key; a head predicts a pair's hop count.

    The embedding is a projection of the node's row of `text_embeddings`. Without text, a question's
    embedding is the mean of the embeddings of its KCs and its KC set.
    """

    def __init__(self, course: Course, width: int, text_embeddings: Tensor | None) -> None:
        super().__init__()
        self.embed: nn.Module
        if text_embeddings is None:
            node_ids = np.arange(course.n_kcs + course.n_sets)[:, None]
            node_kcs = np.pad(course.set_kcs, ((course.n_kcs, 0), (0, 0)), constant_values=-1)
            self.inputs = torch.as_tensor(np.hstack([node_ids, node_kcs]) + 1)
            self.embed = nn.EmbeddingBag(len(node_ids) + 1, width, mode="mean", padding_idx=0)
        else:
            centered = text_embeddings - text_embeddings.mean(dim=0)
            self.inputs = F.layer_norm(centered, centered.shape[1:])
            self.embed = nn.Linear(centered.size(1), width)
        self.encoder = nn.Sequential(
            nn.Linear(width, 2 * width), nn.ReLU(), nn.Linear(2 * width, width)
        )
        self.head = nn.Sequential(nn.Linear(2 * width, width), nn.ReLU(), nn.Linear(width, 1))

    def compute_keys(self) -> Tensor:
        """Return unit vectors, (nodes, width)."""
        return F.normalize(self.encoder(self.embed(self.inputs)), dim=1)

    def predict_hops(self, sources: Tensor, targets: Tensor) -> Tensor:
        """Return (pairs,), given the keys of each pair's two nodes."""
        return self.head(torch.cat([sources * targets, (sources - targets).abs()], dim=1))[:, 0]


def make_untrained_keys(node_count: int, width: int, text_embeddings: Tensor | None) -> Tensor:
    """Return (node_count, width): principal components of `text_embeddings`, or random vectors."""
    if text_embeddings is None:
        return F.normalize(torch.randn(node_count, width), dim=1)
    centered = text_embeddings - text_embeddings.mean(dim=0)
    left_vectors, singular_values, _ = torch.linalg.svd(centered, full_matrices=False)
    components = left_vectors * singular_values
    return F.normalize(F.pad(components, (0, width - len(singular_values))), dim=1)


def pretrain_keys(
    course: Course,
    *,
    width: int,
    temperature: float,
    step_count: int,
    seed: int,
    text_embeddings: Tensor | None = None,
) -> tuple[Tensor, Tensor, float]:
    """Return KC keys (KCs, width), KC-set keys (sets, width), and the mean absolute hop error.

    The two hop losses do not relate questions to KCs, yet Eq. 2 multiplies their keys. A third
    loss therefore trains the relevancy of Eq. 2 to be uniform over a question's KCs.
    """
    rng = np.random.default_rng(seed)
    pairs_by_type = [torch.as_tensor(pairs) for pairs in sample_hop_pairs(course, rng)]
    # Inverse-frequency weights make all distances equally likely.
    sampling_weights = [1 / pairs[:, 2].bincount()[pairs[:, 2]] for pairs in pairs_by_type]
    samples = [
        pairs[torch.multinomial(weights, step_count * _BATCH_SIZE, replacement=True)]
        for pairs, weights in zip(pairs_by_type, sampling_weights, strict=True)
    ]
    set_kcs = torch.as_tensor(course.set_kcs, dtype=torch.long)
    target_relevancy = (set_kcs >= 0) / (set_kcs >= 0).sum(dim=1, keepdim=True)
    network = HopNetwork(course, width, text_embeddings)
    optimizer = torch.optim.Adam(network.parameters(), 0.3 / width, fused=True)
    scheduler = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, step_count)

    def compute_hop_errors(keys: Tensor, pairs: Tensor) -> Tensor:
        sources, targets = (keys.index_select(0, pairs[:, column]) for column in (0, 1))
        return network.predict_hops(sources, targets) - pairs[:, 2]

    for batches in zip(*(sample.split(_BATCH_SIZE) for sample in samples), strict=True):
        keys = network.compute_keys()
        sets = torch.randperm(course.n_sets)[:_BATCH_SIZE]
        scores = keys[course.n_kcs + sets] @ keys[: course.n_kcs].T / temperature
        log_relevancy = scores.log_softmax(dim=1).gather(1, set_kcs[sets].clamp(min=0))
        hop_loss = compute_hop_errors(keys, torch.cat(batches)).square().mean()
        loss = hop_loss - (target_relevancy[sets] * log_relevancy).sum(1).mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        scheduler.step()
    with torch.no_grad():
        keys = network.compute_keys()
        hop_error = compute_hop_errors(keys, torch.cat(pairs_by_type)).abs().mean().item()
    return keys[: course.n_kcs], keys[course.n_kcs :], hop_error
