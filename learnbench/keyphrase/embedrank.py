from collections.abc import Sequence
from dataclasses import dataclass

from learnbench.benchmark.pretrained.loading import MINILM, make_encoder_field
from learnbench.benchmark.pretrained.sentence_encoder import SentenceEncoder
from learnbench.keyphrase._embedrank import EmbedRankBase, Vectors


@dataclass(frozen=True, kw_only=True)
class EmbedRankConfig:
    encoder: str = make_encoder_field(MINILM)


class EmbedRank(EmbedRankBase[EmbedRankConfig]):
    """EmbedRank (Bennani-Smires et al., 2018).

    Departure: a sentence-transformers encoder replaces sent2vec. The embedding of a long text is
    the mean over its chunks.
    """

    Config = EmbedRankConfig

    def load(self) -> None:
        self.encoder = SentenceEncoder(self.config.encoder, self.versions, self.context.device)

    def embed_texts(self, texts: Sequence[str]) -> Vectors:
        return self.encoder.encode_chunked(texts)
