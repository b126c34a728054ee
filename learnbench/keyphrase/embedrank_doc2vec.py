import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import metadata
from importlib.util import find_spec

import numpy as np

from learnbench.benchmark.keyphrase.documents import Document
from learnbench.benchmark.model import check_setting
from learnbench.benchmark.registry.extras import MissingExtraError
from learnbench.keyphrase._embedrank import EmbedRankBase, Vectors

if find_spec("gensim") is None:
    raise MissingExtraError(
        "gensim is not installed. In learnbench's directory, run: python install_gensim.py"
    )

_MAX_PASSAGE_WORDS = 10_000  # gensim truncates longer documents


@dataclass(frozen=True, kw_only=True)
class Doc2VecConfig:
    width: int = 300
    epochs: int = 20

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            check_setting(value >= 1, name, value, "at least 1")


class EmbedRankDoc2Vec(EmbedRankBase[Doc2VecConfig]):
    """EmbedRank (Bennani-Smires et al., 2018) on gensim's doc2vec, in DBOW mode.

    Departure: doc2vec is trained on the corpus, not on Wikipedia.
    """

    Config = Doc2VecConfig
    needs_corpus = True

    def load(self) -> None:
        from gensim.models import doc2vec

        self.doc2vec, self.versions["gensim"] = doc2vec, metadata.version("gensim")

    def fit(self, corpus: Sequence[Document]) -> None:
        passages = [
            [word.lower() for word in document.words[start : start + _MAX_PASSAGE_WORDS]]
            for document in corpus
            for start in range(0, len(document.words), _MAX_PASSAGE_WORDS)
        ]
        self.model = self.doc2vec.Doc2Vec(
            [self.doc2vec.TaggedDocument(words, [index]) for index, words in enumerate(passages)],
            dm=0,
            vector_size=self.config.width,
            epochs=self.config.epochs,
            min_count=1,
            seed=self.context.seed,
            workers=1,
        )

    def embed_texts(self, texts: Sequence[str]) -> Vectors:
        return np.array([self._infer_vector(text.split()) for text in texts])

    def _infer_vector(self, words: list[str]) -> Vectors:
        """Like gensim's `infer_vector`, but initialized with zeros, not from Python's hash seed."""
        model, vector = self.model, np.zeros((1, self.config.width), np.float32)
        work_buffer = np.zeros(self.config.width, np.float32)
        model.random = np.random.RandomState(zlib.crc32(" ".join(words).encode()))
        for learning_rate in np.linspace(model.alpha, model.min_alpha, model.epochs):
            for start in range(0, len(words), _MAX_PASSAGE_WORDS):
                self.doc2vec.train_document_dbow(
                    model,
                    words[start : start + _MAX_PASSAGE_WORDS],
                    [0],
                    learning_rate,
                    work=work_buffer,
                    learn_words=False,
                    learn_hidden=False,
                    doctag_vectors=vector,
                    doctags_lockf=np.ones(1, np.float32),
                )
        return vector[0]
