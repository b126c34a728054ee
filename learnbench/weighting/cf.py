from learnbench.benchmark.model import NoConfig
from learnbench.benchmark.weighting.contract import Weighter, Weights
from learnbench.benchmark.weighting.material import Material
from learnbench.weighting._graph import compute_concept_frequencies


class ConceptFrequency(Weighter[NoConfig]):
    """The mention count of an identified concept, and the in-degree of any other node."""

    def weigh(self, material: Material) -> Weights:
        return compute_concept_frequencies(material)
