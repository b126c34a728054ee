import numpy as np

from learnbench.benchmark.weighting.contract import Weights
from learnbench.benchmark.weighting.material import Material
from learnbench.weighting._embeddings import EncoderConfig
from learnbench.weighting._fusion import FusionWeighter, get_concept_mask


class FusionWeight(FusionWeighter[EncoderConfig]):
    """learnbench's unsupervised weighter: the mean of seven standardized features.

    The features are frequency, similarity to the whole text, title overlap, position, length,
    specificity and PageRank. docs/weighting.md describes the method.
    """

    Config = EncoderConfig

    def weigh(self, material: Material) -> Weights:
        if not (is_concept := get_concept_mask(material)).any():
            return dict.fromkeys(material.nodes, 0.0)
        features = np.column_stack([*self.compute_features(material).values()])
        mean, std = features[is_concept].mean(axis=0), features[is_concept].std(axis=0)
        z_scores = (features - mean) / np.where(std > 1e-9, std, np.inf)
        return dict(zip(material.nodes, z_scores.mean(axis=1).tolist(), strict=True))
