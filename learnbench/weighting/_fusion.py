"""The node features that fusion-weight and fusion-weight-learned share."""

import re
from abc import ABC

import numpy as np
from numpy.typing import NDArray
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from learnbench.benchmark.weighting.material import Link, Material
from learnbench.weighting._embeddings import ConfigT, EmbeddingWeighter
from learnbench.weighting._graph import compute_pagerank

Floats = NDArray[np.float64]


class FusionWeighter(EmbeddingWeighter[ConfigT], ABC):
    def compute_features(self, material: Material) -> dict[str, Floats]:
        """Map each feature name to an array of shape (nodes,). `material` must have a node."""
        articles = [node.article for node in material.nodes.values()]
        links = [node.link or Link(mentions=0) for node in material.nodes.values()]
        mention_counts = [link.mentions for link in links]
        text_vector = self.embed_texts([material.text], chunked=True)[0]
        article_vectors = self.embed_texts([article.full_text for article in articles])
        personalization = (
            dict(zip(material.nodes, mention_counts, strict=True)) if any(mention_counts) else None
        )
        pageranks = np.array([*compute_pagerank(material, personalization).values()])
        name_words = [_extract_content_words(article.name) for article in articles]
        title_words = _extract_content_words(material.title)
        features = {
            "frequency": _scale_by_max(np.log1p(mention_counts)),
            "similarity": article_vectors @ text_vector,
            "in_title": [len(words & title_words) / max(1, len(words)) for words in name_words],
            "position": [0 if link.first is None else 100 / (100 + link.first) for link in links],
            "several_words": [len(article.name.split()) > 1 for article in articles],
            "specificity": [article.specificity for article in articles],
            "pagerank": np.sqrt(_scale_by_max(pageranks)),
        }
        return {name: np.asarray(values, dtype=float) for name, values in features.items()}


def get_concept_mask(material: Material) -> NDArray[np.bool_]:
    """Return a mask of shape (nodes,) that is False for categories, which are not ranked."""
    return np.isin([*material.nodes], material.concepts)


def _scale_by_max(values: Floats) -> Floats:
    return values / (values.max() or 1)


def _extract_content_words(text: str) -> set[str]:
    """Return the lower-case words of `text`, without stop words and plural suffixes."""
    words = set(re.findall(r"[\w+#]+", text.lower())) - ENGLISH_STOP_WORDS
    return {re.sub(r"(?<=ss)es$|(?<=\w\w[^s])s$", "", re.sub("ies$", "y", word)) for word in words}
