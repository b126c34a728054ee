from statistics import harmonic_mean

from learnbench.benchmark.errors import Skip
from learnbench.benchmark.weighting.contract import Weights
from learnbench.benchmark.weighting.material import Material
from learnbench.weighting.sbert import Sbert


class SbertHarmonic(Sbert):
    """Eq. 1 of the EduKG paper: the harmonic mean of w_SBERT and the linker's contextual score.

    The weight is 0 unless both terms are positive. A node without a contextual score keeps w_SBERT.
    """

    def weigh(self, material: Material) -> Weights:
        links = {node_id: node.link for node_id, node in material.nodes.items() if node.link}
        contextual_scores = {
            node_id: link.context for node_id, link in links.items() if link.context is not None
        }
        if links and not contextual_scores:
            raise Skip("the dataset has no contextual scores, which require the full text")
        if len(contextual_scores) < len(links):
            self.notes.add(
                "concepts outside the knowledge base have no contextual score, and keep w"
            )
        weights = super().weigh(material)
        harmonic_means = {
            node_id: harmonic_mean([max(weights[node_id], 0), max(score, 0)])
            for node_id, score in contextual_scores.items()
        }
        return {**weights, **harmonic_means}
