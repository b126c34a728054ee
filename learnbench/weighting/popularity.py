from collections import Counter
from collections.abc import Sequence

from learnbench.benchmark.model import NoConfig
from learnbench.benchmark.weighting.contract import Weighter, Weights
from learnbench.benchmark.weighting.material import Material


class Popularity(Weighter[NoConfig]):
    """The count of training materials in which a concept is gold. The text is ignored."""

    caveat = "control"
    uses_labels = True

    def learn(self, materials: Sequence[Material], golds: Sequence[set[str]]) -> None:
        self.gold_counts = Counter(concept for gold in golds for concept in gold)

    def weigh(self, material: Material) -> Weights:
        return {node_id: self.gold_counts[node_id] for node_id in material.nodes}
