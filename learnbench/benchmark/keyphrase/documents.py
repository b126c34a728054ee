"""The input of an extractor: a tokenized, POS-tagged and sentence-split text."""

import re
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib import metadata
from itertools import pairwise
from typing import Any

from learnbench.benchmark.errors import LearnbenchError
from learnbench.benchmark.keyphrase.normalization import split_paragraphs

TAGGER_PACKAGE = "en_core_web_sm"
_MAX_CHUNK_CHARACTERS = 5_000
_ALPHANUMERIC_TERM = re.compile(r"[A-Za-z]{2}[\w-]*\d")  # such as COVID-19, often mistagged


@dataclass(frozen=True)
class Document:
    """`words`, `tags`, `pos` and `lemmas` have one item per token, punctuation included."""

    text: str  # one line per paragraph
    words: list[str] = field(default_factory=list)
    tags: list[str] = field(default_factory=list)  # Penn Treebank tags, such as NNS
    pos: list[str] = field(default_factory=list)  # universal POS tags, such as NOUN
    lemmas: list[str] = field(default_factory=list)
    ends: list[int] = field(default_factory=list)  # the exclusive end index of each sentence

    def get_sentence_spans(self) -> Iterator[tuple[int, int]]:
        """Yield the (start, end) word indices of each sentence."""
        return pairwise([0, *self.ends])

    def phrase(self, start: int, end: int) -> str:
        """Join `words[start:end]` with spaces, except before an apostrophe."""
        return " ".join(self.words[start:end]).replace(" '", "'")


def get_tagger_version() -> str:
    """Return the version of spaCy's tagger, or raise if the tagger is not installed."""
    try:
        return metadata.version(TAGGER_PACKAGE)
    except metadata.PackageNotFoundError:
        raise LearnbenchError(
            "spaCy's tagger is not installed. "
            f"Run: {sys.executable} -m spacy download {TAGGER_PACKAGE}"
        ) from None


def tag_texts(texts: Sequence[str]) -> list[Document]:
    """Normalize, tokenize and tag `texts`."""
    documents = [Document("\n".join(split_paragraphs(text))) for text in texts]
    chunks = ((chunk, document) for document in documents for chunk in _split_text(document.text))
    for tokens, document in _load_tagger().pipe(chunks, as_tuples=True, batch_size=16):
        document.ends.extend(len(document.words) + sentence.end for sentence in tokens.sents)
        for token in tokens:
            is_term = _ALPHANUMERIC_TERM.fullmatch(token.text)
            if is_term and token.pos_ not in ("NOUN", "PROPN", "ADJ"):
                token.tag_, token.pos_ = "NNP", "PROPN"
            document.words.append(sys.intern(token.text))
            document.tags.append(sys.intern(token.tag_))
            document.pos.append(sys.intern(token.pos_))
            document.lemmas.append(sys.intern(token.lemma_))
    return documents


def _split_text(text: str) -> Iterator[str]:
    """Yield paragraphs. A long paragraph is split after a sentence, or else after a word."""
    chunk_pattern = f".{{1,{_MAX_CHUNK_CHARACTERS}}}"
    for match in re.finditer(rf"(?m){chunk_pattern}$|{chunk_pattern}[.?!] |{chunk_pattern} ", text):
        yield match[0].strip()


@cache
def _load_tagger() -> Any:
    get_tagger_version()
    import spacy
    from spacy.lang.char_classes import ALPHA, HYPHENS
    from spacy.util import compile_infix_regex

    tagger: Any = spacy.load(TAGGER_PACKAGE, exclude=["parser", "ner", "senter"])
    tagger.add_pipe("sentencizer")
    # Split tokens at dashes, but not at hyphens or slashes, as in COVID-19 and TCP/IP.
    infixes = [
        pattern
        for pattern in tagger.Defaults.infixes
        if HYPHENS not in pattern and "[:<>=/]" not in pattern
    ]
    infixes.append(rf"(?<=[{ALPHA}0-9])(?:--+|—+|[:<>=])(?=[{ALPHA}])")
    tagger.tokenizer.infix_finditer = compile_infix_regex(infixes).finditer
    for term in ("C#", "F#"):
        tagger.tokenizer.add_special_case(term, [{"ORTH": term}])
    return tagger
