import math
from collections import Counter
from collections.abc import Sequence

from learnbench.benchmark.model import NoConfig
from learnbench.benchmark.weighting.contract import Weighter, Weights
from learnbench.benchmark.weighting.material import Material, Node
from learnbench.weighting._graph import compute_concept_frequencies


class CfIdf(Weighter[NoConfig]):
    """cf * ln(N / df) * a discount for expanded nodes (Manrique et al., 2018).

    N and df count the training materials and the weighted material. Without training materials,
    idf is 1. A related concept is divided by ln(incoming links), and a category by ln(pages) *
    ln(subcategories). Each logarithm is at least 1.
    """

    def fit(self, materials: Sequence[Material]) -> None:
        self.material_count = len(materials)
        self.document_frequencies = Counter(
            node_id for material in materials for node_id in material.nodes
        )

    def weigh(self, material: Material) -> Weights:
        return {
            node_id: count * self._compute_idf(node_id) * _compute_discount(material.nodes[node_id])
            for node_id, count in compute_concept_frequencies(material).items()
        }

    def _compute_idf(self, node_id: str) -> float:
        if not self.material_count:
            return 1
        return math.log((self.material_count + 1) / (self.document_frequencies[node_id] + 1))


def _compute_discount(node: Node) -> float:
    if node.type == "identified":
        return 1.0
    counts = node.article.incoming, node.article.subcategories
    return 1 / math.prod(math.log(max(count, math.e)) for count in counts)
