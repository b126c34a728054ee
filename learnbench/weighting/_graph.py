"""Degree counts and NetworkX algorithms on a material's concept graph."""

from collections import Counter
from typing import Any

import networkx as nx

from learnbench.benchmark.weighting.material import Material


def build_digraph(material: Material) -> Any:
    graph: Any = nx.DiGraph()
    graph.add_nodes_from(material.nodes)
    graph.add_edges_from(material.edges)
    return graph


def compute_pagerank(
    material: Material, personalization: dict[str, int] | None = None
) -> dict[str, float]:
    """Compute PageRank to a tolerance at which tied nodes are equal to 9 decimals."""
    graph = build_digraph(material)
    return nx.pagerank(graph, personalization=personalization, tol=1e-13, max_iter=1000)


def count_in_degrees(material: Material) -> Counter[str]:
    """Count, for each node, the identified concepts with an edge to the node."""
    return Counter(target for _, target in material.edges)


def compute_concept_frequencies(material: Material) -> dict[str, int]:
    """Return the mention count of each identified concept, and the in-degree of other nodes."""
    in_degrees = count_in_degrees(material)
    return {
        node_id: node.link.mentions if node.link else in_degrees[node_id]
        for node_id, node in material.nodes.items()
    }
