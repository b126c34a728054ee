"""Smooth inverse frequency (SIF) word weights, from Arora et al. (2017)."""

from collections import Counter
from collections.abc import Iterable, Mapping
from functools import cache

import numpy as np
from numpy.typing import NDArray

from learnbench.benchmark.datasets.downloads import load_locked_files
from learnbench.benchmark.errors import DataError, Skip
from learnbench.benchmark.keyphrase.documents import Document

_SMOOTHING = 2.7e-4  # the parameter a of the paper
SifWeights = Mapping[str, float]  # by lower-case word


@cache
def load_wikipedia_weights() -> SifWeights:
    try:
        path = load_locked_files()["keyphrase/sif-vocab/enwiki_vocab_min200.txt"].fetch()
    except DataError as error:
        raise Skip(f"Wikipedia's word counts are unavailable. {error}") from None
    fields = path.read_text(encoding="utf-8").split()
    return compute_sif_weights(dict(zip(fields[::2], map(int, fields[1::2]), strict=True)))


def compute_corpus_weights(corpus: Iterable[Document]) -> SifWeights:
    word_counts = Counter(word.lower() for document in corpus for word in document.words)
    return compute_sif_weights(word_counts)


def compute_sif_weights(word_counts: Mapping[str, int]) -> SifWeights:
    """Return a / (a + p(word)) for each word, where p is the relative frequency."""
    total_count = sum(word_counts.values())
    return {
        word: _SMOOTHING / (_SMOOTHING + count / total_count) for word, count in word_counts.items()
    }


def get_word_weights(document: Document, weights: SifWeights) -> NDArray[np.float64]:
    """Return the weight of each word of `document`.

    A word not in `weights` gets the document's maximum weight, or 0 if it has under 3 characters.
    """
    max_weight = max((weights.get(word.lower(), 0) for word in document.words), default=0) or 1
    words = (get_singular_form(document, index) for index in range(len(document.words)))
    return np.array([weights.get(word, max_weight if len(word) > 2 else 0) for word in words])


def get_singular_form(document: Document, word_index: int) -> str:
    """Return the lower-cased word at `word_index`, or its lemma if the word is a plural noun."""
    is_plural = document.tags[word_index] == "NNS"
    return (document.lemmas if is_plural else document.words)[word_index].lower()
