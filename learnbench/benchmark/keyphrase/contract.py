"""The base class of keyphrase extractors."""

from collections.abc import Iterable, Mapping, Sequence
from heapq import nlargest
from operator import itemgetter
from typing import ClassVar

from learnbench.benchmark.keyphrase.documents import Document
from learnbench.benchmark.model import TextModel

Ranking = list[tuple[str, float]]  # (phrase, score) pairs in descending order of score

MAX_WORDS = 2_000_000  # whitespace-separated words per document


class Extractor[ConfigT](TextModel[ConfigT]):
    """Override `extract`, or `extract_many` for batching. No method receives gold phrases."""

    max_words: ClassVar[int] = MAX_WORDS  # lower this if the run time is superlinear
    needs_corpus: ClassVar[bool] = False  # whether `fit` must be called before extraction

    def fit(self, corpus: Sequence[Document]) -> None:
        """Learn from unlabelled documents. In a benchmark, `corpus` is the scored corpus."""

    def extract(self, document: Document, top: int) -> Ranking:
        """Return at most `top` phrases of `document`, in descending order of score."""
        return self.extract_many([document], top)[0]

    def extract_many(self, documents: Sequence[Document], top: int) -> list[Ranking]:
        """Return one ranking per document. A ranking must not depend on the other documents."""
        if type(self).extract is Extractor.extract:
            raise NotImplementedError("an extractor must define extract() or extract_many()")
        return [self.extract(document, top) for document in documents]


def best(scores: Mapping[str, float] | Iterable[tuple[str, float]], top: int) -> Ranking:
    """Return the `top` phrases with the highest scores. Ties keep the order of `scores`."""
    pairs = scores.items() if isinstance(scores, Mapping) else scores
    return [(phrase, float(score)) for phrase, score in nlargest(top, pairs, key=itemgetter(1))]
