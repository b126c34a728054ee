from learnbench.benchmark.model import NoConfig
from learnbench.benchmark.weighting.contract import Weighter, Weights
from learnbench.benchmark.weighting.material import Material
from learnbench.weighting._graph import build_digraph


class Degree(Weighter[NoConfig]):
    """Degree centrality: a node's degree in the undirected graph, divided by the node count."""

    def weigh(self, material: Material) -> Weights:
        graph = build_digraph(material).to_undirected()
        return {node_id: degree / len(graph) for node_id, degree in graph.degree}
