from collections.abc import Sequence
from typing import Any

from learnbench.benchmark.keyphrase.documents import Document
from learnbench.keyphrase._pke import PkeExtractor

_TOPIC_COUNT = 500


class TopicalPageRank(PkeExtractor):
    """Single Topical PageRank (Sterckx et al., 2015), with LDA fitted on the corpus.

    The random walk restarts at words whose topics are similar to the document's topics. If no
    candidate word is in LDA's vocabulary, the restart distribution is uniform.
    """

    pke_class_name = "TopicalPageRank"
    needs_corpus = True

    def fit(self, corpus: Sequence[Document]) -> None:
        from sklearn.decomposition import LatentDirichletAllocation
        from sklearn.feature_extraction.text import CountVectorizer

        texts = [
            " ".join(stem for sentence in ranker.sentences for stem in sentence.stems)
            for ranker in map(self.create_ranker, corpus)
        ]
        vectorizer = CountVectorizer(stop_words=[*filter(str.isalpha, self.stop_words)])
        lda = LatentDirichletAllocation(_TOPIC_COUNT, random_state=self.context.seed)
        lda.fit(vectorizer.fit_transform(texts))
        self.vocabulary = set(vectorizer.vocabulary_)
        self.lda_model = vectorizer.get_feature_names_out().tolist(), lda

    def score_candidates(self, ranker: Any) -> None:
        ranker.candidate_selection()
        ranker.stoplist = None  # the vocabulary has no stop words
        candidates = ranker.candidates.values()
        if any(self.vocabulary.intersection(candidate.lexical_form) for candidate in candidates):
            ranker.candidate_weighting(lda_model=self.lda_model)
        else:
            self.pke.unsupervised.SingleRank.candidate_weighting(ranker)
