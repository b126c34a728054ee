import re
from collections import Counter
from dataclasses import dataclass

from learnbench.benchmark.keyphrase.contract import Extractor, Ranking, best
from learnbench.benchmark.keyphrase.documents import Document
from learnbench.benchmark.model import check_setting
from learnbench.keyphrase._candidates import SMART_STOP_WORDS

_PUNCTUATION_PATTERN = r"""[\n\[\].!?,;:"()'\u2013]"""
_STOP_WORD_PATTERN = "|".join(map(re.escape, sorted(SMART_STOP_WORDS)))
_PHRASE_DELIMITER = re.compile(rf"{_PUNCTUATION_PATTERN}|\b(?:{_STOP_WORD_PATTERN})\b")


@dataclass(frozen=True, kw_only=True)
class RakeConfig:
    longest: int = 3  # the maximum word count of a phrase

    def __post_init__(self) -> None:
        check_setting(self.longest >= 1, "longest", self.longest, "at least 1")


class Rake(Extractor[RakeConfig]):
    """RAKE (Rose et al., 2010), with the settings of Table 2 in the EduKG paper.

    Stop words and punctuation delimit phrases. A phrase's score is the sum of degree / frequency
    over its words. Departure: a word with a digit is not split at hyphens.
    """

    Config = RakeConfig

    def extract(self, document: Document, top: int) -> Ranking:
        text = re.sub(r"[\w-]+", _replace_hyphens, document.text.lower())
        fragments = [fragment.strip() for fragment in _PHRASE_DELIMITER.split(text)]
        candidates = [
            (phrase, _split_words(phrase)) for phrase in filter(self._is_candidate, fragments)
        ]
        frequencies, degrees = Counter[str](), Counter[str]()
        for _, words in candidates:
            frequencies.update(words)
            degrees.update(words * len(words))
        scores = {
            phrase: sum(degrees[word] / frequencies[word] for word in words)
            for phrase, words in candidates
        }
        return best(scores, top)

    def _is_candidate(self, fragment: str) -> bool:
        letter_count = sum(map(str.isalpha, fragment))
        digit_count = sum(map(str.isdigit, fragment))
        return letter_count >= max(1, digit_count) and len(fragment.split()) <= self.config.longest


def _replace_hyphens(match: re.Match[str]) -> str:
    """Replace the hyphens of a word with delimiters, unless the word has a digit."""
    word = match[0]
    return word if any(map(str.isdigit, word)) else word.replace("-", ",")


def _split_words(phrase: str) -> list[str]:
    return [word for word in re.findall(r"[\w+/]+", phrase) if not word.isdigit()]
