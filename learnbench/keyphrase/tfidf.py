from collections import Counter
from collections.abc import Sequence
from typing import Any

from learnbench.benchmark.keyphrase.documents import Document
from learnbench.keyphrase._pke import PkeExtractor


class TfIdf(PkeExtractor):
    """TF-IDF over phrases of up to three words, with the corpus's document frequencies."""

    pke_class_name = "TfIdf"
    needs_corpus = True

    def fit(self, corpus: Sequence[Document]) -> None:
        self.document_frequencies = Counter({"--NB_DOC--": len(corpus)})
        for ranker in map(self.create_ranker, corpus):
            ranker.candidate_selection()
            self.document_frequencies.update(ranker.candidates.keys())

    def score_candidates(self, ranker: Any) -> None:
        ranker.candidate_selection()
        ranker.candidate_weighting(df=self.document_frequencies)
