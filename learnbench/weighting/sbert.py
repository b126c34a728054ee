from learnbench.benchmark.weighting.contract import Weights
from learnbench.benchmark.weighting.material import Material
from learnbench.weighting._embeddings import EmbeddingWeighter, EncoderConfig


class Sbert(EmbeddingWeighter[EncoderConfig]):
    """The EduKG paper's w_SBERT: the cosine between a node's article and the material.

    As in the paper, both texts are truncated to the encoder's maximum length. A node without an
    article is embedded by name. Departure: the paper names no encoder, and the authors' code uses
    all-mpnet-base-v2.
    """

    Config = EncoderConfig

    def weigh(self, material: Material) -> Weights:
        article_texts = [node.article.full_text for node in material.nodes.values()]
        vectors = self.embed_texts([material.text, *article_texts])
        return dict(zip(material.nodes, (vectors[1:] @ vectors[0]).tolist(), strict=True))
