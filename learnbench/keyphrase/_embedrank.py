"""EmbedRank (Bennani-Smires et al., 2018), independent of the embedding model."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from learnbench.benchmark.keyphrase.contract import Extractor, Ranking, best
from learnbench.benchmark.keyphrase.documents import Document
from learnbench.keyphrase._candidates import classify_words, find_first_spans

Vectors = NDArray[np.float32]
_MAX_PHRASE_WORDS = 5
_MIN_WORD_CHARACTERS = 3  # a shorter word is not part of any candidate


class EmbedRankBase[ConfigT](Extractor[ConfigT], ABC):
    """Rank noun phrases by their cosine with the text's nouns and adjectives, without MMR."""

    @abstractmethod
    def embed_texts(self, texts: Sequence[str]) -> Vectors:
        """Return an array of shape (texts, dim), with zeros for a text that has no embedding."""

    def extract_many(self, documents: Sequence[Document], top: int) -> list[Ranking]:
        inputs = [_build_inputs(document) for document in documents]
        texts = list(
            dict.fromkeys(
                text for content, phrases in inputs if phrases for text in [content, *phrases]
            )
        )
        vectors = zip(texts, self.embed_texts(texts) if texts else [], strict=True)
        unit_vectors = {
            text: vector / np.linalg.norm(vector) for text, vector in vectors if vector.any()
        }
        rankings = []
        for content, phrases in inputs:
            scores = {
                phrase: unit_vectors[phrase] @ unit_vectors[content]
                for phrase in phrases
                if phrase in unit_vectors and content in unit_vectors
            }
            rankings.append(best(scores, top))
        return rankings


def _build_inputs(document: Document) -> tuple[str, list[str]]:
    """Return the nouns and adjectives of `document` as one text, and the candidate phrases."""
    word_classes = classify_words(document)
    content = " ".join(compress(document.words, map(str.isalpha, word_classes))).lower()
    candidate_classes = "".join(
        word_class if len(word) >= _MIN_WORD_CHARACTERS else " "
        for word_class, word in zip(word_classes, document.words, strict=True)
    )
    spans = find_first_spans(document, candidate_classes)
    phrases = [phrase for phrase, (start, end) in spans.items() if end - start <= _MAX_PHRASE_WORDS]
    return content, phrases
