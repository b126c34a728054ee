"""The base class of weighters that use cached sentence embeddings."""

from abc import ABC
from dataclasses import dataclass
from typing import TypeVar

from learnbench.benchmark.pretrained.embedding_cache import EmbeddingCache
from learnbench.benchmark.pretrained.loading import MINILM, make_encoder_field
from learnbench.benchmark.weighting.contract import Weighter


@dataclass(frozen=True, kw_only=True)
class EncoderConfig:
    encoder: str = make_encoder_field(MINILM)


ConfigT = TypeVar("ConfigT", bound=EncoderConfig)


class EmbeddingWeighter(Weighter[ConfigT], ABC):
    def load(self) -> None:
        self.embed_texts = EmbeddingCache(self.config.encoder, self.versions, self.context.device)
