"""Run one extractor on one text."""

import logging
import re
from collections.abc import Iterable, Mapping
from copy import copy
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from learnbench.benchmark.errors import LearnbenchError, check_name
from learnbench.benchmark.execution.devices import resolve_device
from learnbench.benchmark.filesystem import read_text
from learnbench.benchmark.keyphrase.contract import Extractor
from learnbench.benchmark.keyphrase.corpus import Corpus
from learnbench.benchmark.keyphrase.documents import Document, get_tagger_version, tag_texts
from learnbench.benchmark.keyphrase.normalization import normalize_unicode
from learnbench.benchmark.keyphrase.protocol import (
    check_word_count,
    extract_validated_rankings,
    require_extractor,
)
from learnbench.benchmark.keyphrase.stemming import stem_phrase
from learnbench.benchmark.keyphrase.task import KeyphraseExtraction
from learnbench.benchmark.model import Context, SettingValue
from learnbench.benchmark.pretrained.loading import compute_directory_digests
from learnbench.benchmark.registry.discovery import ModelFile, select_models
from learnbench.benchmark.registry.inspection import build_config
from learnbench.benchmark.registry.model_errors import wrap_model_errors
from learnbench.benchmark.source_hash import compute_source_hash
from learnbench.keyphrase.pdf.reader import read_pdf

logger = logging.getLogger("learnbench")

MAX_BYTES = 20_000_000
MAX_TOP = 1_000
_COMMON_ENGLISH_WORDS = frozenset(["the", "of", "and", "to", "is", "for", "with", "that"])


@dataclass(frozen=True)
class Keyphrase:
    phrase: str
    score: float  # higher is better; comparable only within one result list


def keyphrases(
    text: str | Path,
    *,
    top: int = 15,
    model: str | Path = "fusion-rank",
    settings: Mapping[str, SettingValue] | None = None,
    stop_words: Iterable[str] | str = (),
    corpus: str | None = None,
    device: str = "auto",
    encoding: str = "utf-8-sig",
) -> list[Keyphrase]:
    """Return the keyphrases of an English text by descending score, deduplicated by stems.

    Args:
        text: the text as a `str`, or the `Path` of a text file or a PDF.
        top: the maximum number of keyphrases.
        model: an extractor's name, or the path of its `.py` file. The last extractor is cached.
        settings: overrides of the extractor's config fields.
        stop_words: words that no phrase may contain, such as the name of the course.
        corpus: the keyphrase dataset to fit word statistics on, for an extractor with `fit`.
        device: "auto", "cpu" or "cuda".
        encoding: the text encoding of a text file.
    """
    if not isinstance(top, int) or not 1 <= top <= MAX_TOP:
        raise LearnbenchError(f"top is {top}; it must be an integer from 1 to {MAX_TOP:,}.")
    text_name, text = _read_input(text, encoding)
    (model_file,) = select_models("keyphrase", [str(model)])
    get_tagger_version()  # raises if the tagger is missing, before any model is loaded
    with wrap_model_errors(model_file):
        model_class = require_extractor(model_file.load())
        check_word_count(model_class, text, text_name)
        config = build_config(model_class, model_file.name, "cpu", settings or {})
        if corpus and model_class.fit is Extractor.fit:
            raise LearnbenchError(f"{model_file.name} does not use a corpus. Remove --corpus.")
        digests = compute_source_hash(model_file.path), *compute_directory_digests(config).values()
        extractor = copy(_load_extractor(model_file, digests, config, resolve_device(device)))
        extractor.notes = set()
        (document,) = tag_texts([text])
        excluded_words = _expand_stop_words(stop_words, document)
        document = _retag_stop_words(excluded_words, document)
        if corpus or model_class.needs_corpus:
            extractor.fit([*_load_documents(corpus), document])
        if model_class.needs_corpus and not corpus:
            extractor.notes.add("word statistics are from the small built-in set: pass --corpus")
        # Request extra phrases, because stop words and deduplication remove some.
        requested_count = 3 * top + 10 * len(excluded_words)
        (ranking,) = extract_validated_rankings(extractor, [document], requested_count)
    _warn_if_not_english(text_name, text, document)
    for note in sorted(extractor.notes):
        logger.warning("In %s, %s.", model_file.name, note)
    keyphrases_by_stems: dict[str, Keyphrase] = {}
    for phrase, score in ranking:
        if excluded_words.isdisjoint(_split_words(phrase)):
            keyphrases_by_stems.setdefault(stem_phrase(phrase), Keyphrase(phrase, score))
    return [*keyphrases_by_stems.values()][:top]


def _read_input(text: str | Path, encoding: str) -> tuple[str, str]:
    """Return a name for error messages, and the content of `text`."""
    if isinstance(text, Path) and text.suffix.lower() == ".pdf":
        return str(text), read_pdf(text.expanduser()).text
    if isinstance(text, Path):
        return str(text), read_text(text.expanduser(), encoding, MAX_BYTES)
    if not isinstance(text, str):
        raise LearnbenchError(f"text has type {type(text).__name__}; it must be a str or a Path.")
    if re.fullmatch(r"(?i)\S{1,250}\.(txt|md|pdf)", text):
        raise LearnbenchError(
            f"A str is treated as the text, not as a path. To read the file, pass Path({text!r})."
        )
    return "The text", text


def _warn_if_not_english(text_name: str, text: str, document: Document) -> None:
    common_word_count = sum(word.lower() in _COMMON_ENGLISH_WORDS for word in document.words)
    if len(text) > 150 and common_word_count < len(text) / 500:
        logger.warning(
            "%s does not appear to be English prose, so the keyphrases may be poor.", text_name
        )


@lru_cache(maxsize=1)
def _load_extractor(
    model_file: ModelFile, digests: tuple[str, ...], config: Any, device: str
) -> Extractor[Any]:
    """Load the extractor. `digests` invalidates the cache when the source or weights change."""
    return require_extractor(model_file.load())(config, Context(device=device))


def _load_documents(dataset_name: str | None) -> list[Document]:
    task = KeyphraseExtraction()
    dataset_name = dataset_name or task.default_dataset
    check_name("dataset", dataset_name, task.list_dataset_names())
    return list(Corpus.load(task.prepare_dataset(dataset_name).path).documents)


def _split_words(text: str) -> list[str]:
    return re.findall(r"\w[\w+#/-]*", re.sub(r"'s\b", "", normalize_unicode(text).lower()))


def _expand_stop_words(stop_words: Iterable[str] | str, document: Document) -> set[str]:
    """Return the lower-cased `stop_words`, and their inflected forms in `document`."""
    words = set(_split_words(stop_words if isinstance(stop_words, str) else " ".join(stop_words)))
    pairs = zip(document.words, document.lemmas, strict=True)
    return words | {word.lower() for word, lemma in pairs if lemma.lower() in words}


def _retag_stop_words(stop_words: set[str], document: Document) -> Document:
    """Tag `stop_words` as prepositions, so that the adjacent words still form candidates."""
    tags, pos = list(document.tags), list(document.pos)
    for index, word in enumerate(document.words):
        if word.lower() in stop_words:
            tags[index], pos[index] = "IN", "ADP"
    return replace(document, tags=tags, pos=pos)
