"""Run an unsupervised method of pke (Boudin, 2016) on the harness's tagged documents."""

import logging
import re
from dataclasses import dataclass
from importlib import metadata
from string import punctuation
from typing import Any, ClassVar

from learnbench.benchmark.keyphrase.contract import Extractor, Ranking
from learnbench.benchmark.keyphrase.documents import Document
from learnbench.benchmark.registry.extras import require_extra
from learnbench.keyphrase._candidates import SMART_STOP_WORDS

require_extra("pke", extra="pke")

PKE_DEFAULTS_CAVEAT = "pke's defaults"


@dataclass(frozen=True, kw_only=True)
class PaperConfig:
    """The settings of Table 2 in the EduKG paper."""

    stem: bool = False
    smart_stop_words: bool = True  # False selects spaCy's stop words
    split_hyphens: bool = True  # as spaCy does by default, except in a word with a digit


@dataclass(frozen=True, kw_only=True)
class StemmedConfig(PaperConfig):
    stem: bool = True


@dataclass(frozen=True, kw_only=True)
class PkeDefaultsConfig(StemmedConfig):
    smart_stop_words: bool = False
    split_hyphens: bool = False


class PkeExtractor(Extractor[PaperConfig]):
    Config = PaperConfig
    pke_class_name: ClassVar[str]  # a class in pke.unsupervised
    max_words = 100_000  # pke's run time is quadratic in the sentence count

    def load(self) -> None:
        import pke

        # pke logs a warning to the root logger for every document.
        logging.getLogger().addFilter(_is_not_pke_record)
        self.pke, self.versions["pke"] = pke, metadata.version("ccpke")
        if self.config.smart_stop_words:
            self.stop_words = [*SMART_STOP_WORDS, *punctuation]
        else:
            self.stop_words = [*pke.lang.stopwords["en"]]

    def create_ranker(self, document: Document) -> Any:
        """Return a new instance of the pke class, with `document` loaded."""
        tagged_words = list(zip(document.words, document.pos, strict=True))
        sentences = [tagged_words[start:end] for start, end in document.get_sentence_spans()]
        ranker = getattr(self.pke.unsupervised, self.pke_class_name)()
        ranker.load_document(
            [*map(_split_hyphenated_words, sentences)] if self.config.split_hyphens else sentences,
            stoplist=self.stop_words,
            normalization="stemming" if self.config.stem else None,
        )
        return ranker

    def score_candidates(self, ranker: Any) -> None:
        """Select and score candidates with pke's default arguments, mostly those of the paper."""
        ranker.candidate_selection()
        ranker.candidate_weighting()

    def extract(self, document: Document, top: int) -> Ranking:
        ranker = self.create_ranker(document)
        self.score_candidates(ranker)
        return ranker.get_n_best(top)


def _split_hyphenated_words(sentence: list[tuple[str, str]]) -> list[tuple[str, str]]:
    """Split the (word, tag) pairs of `sentence` at hyphens. Each part keeps the word's tag."""
    return [
        (part, "PUNCT" if part == "-" else tag)
        for word, tag in sentence
        for part in ([word] if re.search(r"\d", word) else re.split(r"\b(-)\b", word))
    ]


def _is_not_pke_record(record: logging.LogRecord) -> bool:
    return "/pke/" not in record.pathname
