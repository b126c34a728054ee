"""Stop word lists, and the noun phrase candidates that most extractors rank."""

import re
from collections.abc import Iterator

import RAKE

from learnbench.benchmark.keyphrase.documents import Document

NLTK_STOP_WORDS = frozenset(RAKE.NLTKStopList())
SMART_STOP_WORDS = frozenset([*RAKE.SmartStopList(), "dr", "dra", "mr", "ms"])
Span = tuple[int, int]  # word indices; the end is exclusive

_CODE_CHARACTERS = frozenset("()[]{}|\\=@")
_WORD_CLASS_BY_TAG = {"NN": "n", "NNS": "n", "NNP": "n", "NNPS": "n", "JJ": "a"}
_NOUN_ADJECTIVE_RUN = re.compile("[an]+")


def classify_words(document: Document) -> str:
    """Return one character per word: "n" for a noun, "a" for an adjective, and " " otherwise."""
    return "".join(
        _WORD_CLASS_BY_TAG.get(tag, " ") if is_content_word(word) else " "
        for word, tag in zip(document.words, document.tags, strict=True)
    )


def is_content_word(token: str) -> bool:
    return token.lower() not in NLTK_STOP_WORDS and is_word(token)


def is_word(token: str) -> bool:
    """Return False for punctuation, and for a fragment of source code or of a formula."""
    return any(map(str.isalnum, token)) and _CODE_CHARACTERS.isdisjoint(token)


def noun_phrases(document: Document, word_classes: str | None = None) -> Iterator[Span]:
    """Yield each maximal run of nouns and adjectives that ends in a noun, within one sentence.

    `word_classes` defaults to `classify_words(document)`.
    """
    word_classes = word_classes or classify_words(document)
    for sentence_span in document.get_sentence_spans():
        for match in _NOUN_ADJECTIVE_RUN.finditer(word_classes, *sentence_span):
            if length := len(match[0].rstrip("a")):
                yield match.start(), match.start() + length


def find_first_spans(document: Document, word_classes: str | None = None) -> dict[str, Span]:
    """Map each distinct lower-cased noun phrase to its first span, in text order."""
    first_spans: dict[str, Span] = {}
    for span in noun_phrases(document, word_classes):
        first_spans.setdefault(document.phrase(*span).lower(), span)
    return first_spans
