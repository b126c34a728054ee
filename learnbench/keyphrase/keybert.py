from collections.abc import Sequence
from dataclasses import dataclass
from importlib import metadata

from learnbench.benchmark.keyphrase.contract import Extractor, Ranking
from learnbench.benchmark.keyphrase.documents import Document
from learnbench.benchmark.model import check_setting
from learnbench.benchmark.pretrained.loading import MINILM, make_encoder_field
from learnbench.benchmark.pretrained.sentence_encoder import SentenceEncoder


@dataclass(frozen=True, kw_only=True)
class KeyBertConfig:
    encoder: str = make_encoder_field(MINILM)
    shortest: int = 1  # the minimum word count of a phrase
    longest: int = 2  # the maximum word count of a phrase

    def __post_init__(self) -> None:
        is_valid = 1 <= self.shortest <= self.longest
        check_setting(is_valid, "shortest", self.shortest, "from 1 to longest")


class KeyBert(Extractor[KeyBertConfig]):
    """KeyBERT (Grootendorst, 2020), from the author's package: n-grams ranked by cosine.

    Departures: hyphenated words are not split, and the n-gram range was tuned on Inspec's
    validation split. The package's default is unigrams.
    """

    Config = KeyBertConfig

    def load(self) -> None:
        from keybert import KeyBERT

        self.encoder = SentenceEncoder(self.config.encoder, self.versions, self.context.device)
        self.keybert = KeyBERT(self.encoder.network)
        self.versions["keybert"] = metadata.version("keybert")

    def extract_many(self, documents: Sequence[Document], top: int) -> list[Ranking]:
        from sklearn.feature_extraction.text import CountVectorizer

        vectorizer = CountVectorizer(
            ngram_range=(self.config.shortest, self.config.longest),
            stop_words="english",
            token_pattern=r"\b\w[\w-]*\w\b",
        )
        texts = [document.text for document in documents]
        if not any(map(vectorizer.build_analyzer(), texts)):
            return [[] for _ in texts]
        if any(len(self.encoder.split_text(text)) > 1 for text in texts):
            max_tokens = self.encoder.max_tokens
            self.notes.add(f"phrases are compared with a text's first {max_tokens} pieces")
        keywords = self.keybert.extract_keywords(texts, vectorizer=vectorizer, top_n=top)
        return keywords if len(texts) > 1 else [keywords]  # KeyBERT unwraps a batch of one
