import networkx as nx

from learnbench.benchmark.model import NoConfig
from learnbench.benchmark.weighting.contract import Weighter, Weights
from learnbench.benchmark.weighting.material import Material
from learnbench.weighting._graph import build_digraph


class Betweenness(Weighter[NoConfig]):
    """Betweenness centrality: the fraction of undirected shortest paths through a node."""

    def weigh(self, material: Material) -> Weights:
        return nx.betweenness_centrality(build_digraph(material).to_undirected())
