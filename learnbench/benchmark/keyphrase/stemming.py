"""Porter stemming. Two phrases match if their stemmed forms are equal."""

from functools import cache, lru_cache
from typing import Any

from learnbench.benchmark.keyphrase.normalization import normalize_unicode


def stem_phrase(phrase: str) -> str:
    """Lower-case `phrase`, and replace each whitespace-separated word with its Porter stem."""
    return " ".join(map(_stem_word, phrase.lower().split()))


@lru_cache(maxsize=200_000)
def _stem_word(word: str) -> str:
    return _load_stemmer().stem(normalize_unicode(word))


@cache
def _load_stemmer() -> Any:
    from nltk.stem.porter import PorterStemmer

    return PorterStemmer()
