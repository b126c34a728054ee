from random import Random

from learnbench.benchmark.model import NoConfig
from learnbench.benchmark.weighting.contract import Weighter, Weights
from learnbench.benchmark.weighting.material import Material


class RandomWeights(Weighter[NoConfig]):
    """Uniform random weights, seeded by the material's title and text."""

    caveat = "control"

    def weigh(self, material: Material) -> Weights:
        rng = Random(material.title + material.text)
        return {node_id: rng.random() for node_id in sorted(material.nodes)}
