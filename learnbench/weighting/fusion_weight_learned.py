from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from learnbench.benchmark.errors import Skip
from learnbench.benchmark.weighting.contract import Weights
from learnbench.benchmark.weighting.material import Material
from learnbench.weighting._embeddings import EncoderConfig
from learnbench.weighting._fusion import Floats, FusionWeighter, get_concept_mask
from learnbench.weighting._graph import count_in_degrees


@dataclass(frozen=True, kw_only=True)
class FusionWeightLearnedConfig(EncoderConfig):
    prior: bool = True  # add each concept's gold rate in the training materials as a feature


class FusionWeightLearned(FusionWeighter[FusionWeightLearnedConfig]):
    """learnbench's supervised weighter: the probability that a concept is gold.

    The model is a logistic regression on fusion-weight's features and six more. docs/weighting.md
    describes the method.
    """

    Config = FusionWeightLearnedConfig
    uses_labels = True

    def learn(self, materials: Sequence[Material], golds: Sequence[set[str]]) -> None:
        examples = [
            (material, gold)
            for material, gold in zip(materials, golds, strict=True)
            if material.nodes
        ]
        self.node_counts, self.gold_counts = Counter[str](), Counter[str]()
        for material, gold in examples:
            self.node_counts.update(material.nodes.keys())
            self.gold_counts.update(material.nodes.keys() & gold)
        feature_matrices = [
            self._build_feature_matrix(material, gold)[get_concept_mask(material)]
            for material, gold in examples
        ]
        labels = [concept in gold for material, gold in examples for concept in material.concepts]
        if len(set(labels)) < 2:
            raise Skip("the training graphs must have both gold and non-gold concepts")
        self.classifier = make_pipeline(
            StandardScaler(), LogisticRegression(solver="newton-cholesky")
        )
        self.classifier.fit(np.vstack(feature_matrices), labels)

    def weigh(self, material: Material) -> Weights:
        if not material.nodes:
            return {}
        probabilities = self.classifier.predict_proba(self._build_feature_matrix(material))[:, 1]
        return dict(zip(material.nodes, probabilities, strict=True))

    def _build_feature_matrix(self, material: Material, gold: set[str] | None = None) -> Floats:
        """Return (nodes, features). For a training material, pass `gold` for leave-one-out."""
        nodes, in_degrees = material.nodes.values(), count_in_degrees(material)
        vectors = self.embed_texts([material.title, *(node.article.name for node in nodes)])
        title_vector, name_vectors = vectors[0], vectors[1:]
        extra_features = [
            name_vectors @ self.embed_texts([material.text], chunked=True)[0],
            name_vectors @ title_vector,
            [node.type == "identified" for node in nodes],
            np.log1p([in_degrees[node_id] for node_id in material.nodes]),
            np.log1p([node.article.incoming for node in nodes]),
        ]
        if self.config.prior:
            gold_counts = np.array([self.gold_counts[node_id] for node_id in material.nodes])
            node_counts = np.array([self.node_counts[node_id] for node_id in material.nodes])
            if gold is not None:
                gold_counts -= [node_id in gold for node_id in material.nodes]
                node_counts -= 1
            extra_features.append(np.log((gold_counts + 0.1) / (node_counts + 5)))
        return np.column_stack([*self.compute_features(material).values(), *extra_features])
