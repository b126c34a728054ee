from learnbench.benchmark.model import NoConfig
from learnbench.benchmark.weighting.contract import Weighter, Weights
from learnbench.benchmark.weighting.material import Material
from learnbench.weighting._graph import compute_pagerank


class PageRank(Weighter[NoConfig]):
    """PageRank on the directed graph, with a damping factor of 0.85."""

    def weigh(self, material: Material) -> Weights:
        return compute_pagerank(material)
