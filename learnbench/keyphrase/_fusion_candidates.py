"""fusion-rank's candidates: the sub-spans of runs of nouns, adjectives, participles and numbers."""

import re
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from learnbench.benchmark.keyphrase.documents import Document
from learnbench.benchmark.keyphrase.stemming import stem_phrase
from learnbench.keyphrase._candidates import SMART_STOP_WORDS, is_content_word, is_word

Ints = NDArray[np.int64]
MAX_PHRASE_WORDS = 6
_FILLER_ADJECTIVE = re.compile(
    "certain|different|good|important|main|many|new|novel|other|particular|possible|previous|"
    "recent|several|significant|simple|specific|such|various"
)
_WORD_CLASS_BY_TAG = {
    "NN": "n",
    "NNS": "n",
    "NNP": "N",
    "NNPS": "N",
    "VBN": "p",
    "VBG": "g",
    "CD": "d",
}
_WORD_RUN = re.compile(r"\S+")
_PHRASE_ENDINGS = ("n", "N", "g", "Nd")  # in word classes


@dataclass(frozen=True)
class Candidates:
    """The candidate occurrences of one document, in text order."""

    word_classes: str  # one character per word; see `classify_word`
    stem_ids: Ints  # (words,); equal for words with the same stem
    starts: Ints  # (occurrences,); word indices
    ends: Ints  # (occurrences,); exclusive
    phrase_ids: Ints  # (occurrences,); equal for the same stems, numbered by first occurrence


def classify_word(word: str, tag: str) -> str:
    """Return the class of `word` as one character, or " " if no candidate may contain `word`.

    The classes are n (noun), N (proper noun), a (adjective), f (filler adjective), p (participle),
    g (gerund), d (number) and s (possessive 's).
    """
    if tag == "POS":
        return "s"
    is_upper_case_noun = word.isupper() and is_word(word) and tag.startswith("NN")  # "T" cells
    if not is_content_word(word) and not is_upper_case_noun:
        return " "
    if tag.startswith("NN"):
        return _WORD_CLASS_BY_TAG[tag]
    word = word.lower()
    is_filler = _FILLER_ADJECTIVE.fullmatch(word) or (tag == "JJ" and word in SMART_STOP_WORDS)
    if is_filler or tag in ("JJR", "JJS"):
        return "f"
    if tag in ("JJ", "FW") or ("-" in word and any(map(str.isalpha, word))):
        return "a"
    return _WORD_CLASS_BY_TAG.get(tag, " ")


def find_candidates(document: Document) -> Candidates:
    classes = "".join(map(classify_word, document.words, document.tags, strict=True))
    # Keep a possessive only after a proper noun, as in "Dijkstra's algorithm".
    classes = re.sub("(?<!N)s", " ", classes)
    id_by_stem: dict[str, int] = {}
    stem_ids = [
        id_by_stem.setdefault(stem_phrase(word), len(id_by_stem)) for word in document.words
    ]
    id_by_phrase: dict[tuple[int, ...], int] = {}
    occurrences = []
    for sentence_span in document.get_sentence_spans():
        for run in _WORD_RUN.finditer(classes, *sentence_span):
            for start in range(*run.span()):
                for end in range(start + 1, min(run.end(), start + MAX_PHRASE_WORDS) + 1):
                    if classes[start] != "s" and classes[start:end].endswith(_PHRASE_ENDINGS):
                        phrase_key = tuple(stem_ids[start:end])
                        phrase_id = id_by_phrase.setdefault(phrase_key, len(id_by_phrase))
                        occurrences.append((start, end, phrase_id))
    starts, ends, phrase_ids = np.array(occurrences, int).reshape(-1, 3).T
    return Candidates(classes, np.array(stem_ids, int), starts, ends, phrase_ids)
