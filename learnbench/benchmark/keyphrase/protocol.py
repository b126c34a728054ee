"""Run an extractor on a corpus, and score its phrases as in the EduKG paper."""

import math
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from importlib import metadata
from inspect import getfile
from numbers import Real
from pathlib import Path
from typing import Any

from learnbench.benchmark.errors import LearnbenchError, Skip
from learnbench.benchmark.job import Outcome, Predictions
from learnbench.benchmark.keyphrase.contract import Extractor, Ranking
from learnbench.benchmark.keyphrase.corpus import Corpus
from learnbench.benchmark.keyphrase.documents import TAGGER_PACKAGE, Document
from learnbench.benchmark.keyphrase.stemming import stem_phrase
from learnbench.benchmark.model import Model
from learnbench.benchmark.registry.discovery import ModelFile, require_subclass
from learnbench.benchmark.registry.model_errors import format_model_error
from learnbench.benchmark.statistics.top_k import compute_scores, format_metric_key

CUTOFFS = (5, 10, 15)
METRICS = ("f1", "precision", "recall", "distinct_f1")
RANKING_LENGTH = 2 * max(CUTOFFS)  # leaves enough phrases after deduplication
_BATCH_WORD_COUNT = 12_000


def require_extractor(model_class: type[Model]) -> type[Extractor[Any]]:
    return require_subclass(model_class, Extractor, "keyphrase extractor")


def check_word_count(model_class: type[Extractor[Any]], text: str, text_name: str) -> None:
    """Raise `Skip` if `text` has more than `model_class.max_words` words."""
    max_words = model_class.max_words
    if len(text.split(maxsplit=max_words)) > max_words:
        raise Skip(
            f"{text_name} has over {max_words:,} words, the limit of this extractor. Split the text"
        )


def evaluate_extractor(extractor: Extractor[Any], corpus: Corpus) -> tuple[Outcome, Predictions]:
    for entry in corpus.entries:
        check_word_count(type(extractor), entry.text, f"document {entry.id}")
    start_time = time.perf_counter()
    extractor.fit(corpus.documents)
    rankings: list[Ranking] = []
    for batch in split_into_batches(corpus.documents):
        extractor.context.report(f"document {len(rankings):,} of {len(corpus.documents):,}")
        try:
            rankings += extract_validated_rankings(extractor, batch, RANKING_LENGTH)
        except (Skip, MemoryError):
            raise
        except Exception:
            batch_indices = range(len(rankings), len(rankings) + len(batch))
            _raise_for_failing_document(extractor, corpus, batch_indices)
            raise
    elapsed_seconds = time.perf_counter() - start_time
    document_counts = count_hits(rankings, [entry.gold for entry in corpus.entries])
    outcome = Outcome(
        status="ok",
        metrics=compute_scores(document_counts, METRICS, CUTOFFS),
        costs={"documents_per_s": len(rankings) / elapsed_seconds},
        counts={"documents": len(rankings)},
        paired=document_counts,
        notes=sorted(extractor.notes),
        versions=collect_versions(extractor, corpus),
    )
    rows = [
        (entry.id, rank, phrase, score)
        for entry, ranking in zip(corpus.entries, rankings, strict=True)
        for rank, (phrase, score) in enumerate(ranking, start=1)
    ]
    columns = map(list, zip(*rows, strict=True))
    return outcome, dict(zip(("document", "rank", "phrase", "score"), columns, strict=False))


def collect_versions(extractor: Extractor[Any], corpus: Corpus) -> dict[str, str]:
    """Return the versions of the tagger, the stemmer and the extractor's dependencies."""
    return {
        TAGGER_PACKAGE: corpus.tagger_version,
        "nltk": metadata.version("nltk"),
        **extractor.versions,
    }


def split_into_batches(documents: Sequence[Document]) -> Iterator[Sequence[Document]]:
    """Yield consecutive slices of `documents`, of about `_BATCH_WORD_COUNT` words."""
    start = word_count = 0
    for end, document in enumerate(documents, start=1):
        word_count += len(document.words)
        if word_count >= _BATCH_WORD_COUNT or end == len(documents):
            yield documents[start:end]
            start, word_count = end, 0


def extract_validated_rankings(
    extractor: Extractor[Any], documents: Sequence[Document], top: int
) -> list[Ranking]:
    """Call `extract_many`, validate the result, and truncate each ranking to `top` phrases."""
    rankings = list(extractor.extract_many(documents, top))
    if len(rankings) != len(documents):
        raise LearnbenchError(
            f"extract_many() returned {len(rankings)} rankings for {len(documents)} documents"
        )
    for ranking in rankings:
        if not isinstance(ranking, list) or not all(map(_is_scored_phrase, ranking)):
            raise LearnbenchError(
                f"the extractor returned {ranking!r:.60}, not a list of (phrase, finite score) "
                "pairs"
            )
    return [
        [(str(phrase), float(score)) for phrase, score in ranking[:top]] for ranking in rankings
    ]


def _is_scored_phrase(pair: Any) -> bool:
    match pair:
        case (str(phrase), Real() as score):
            return bool(phrase.strip()) and math.isfinite(score)
    return False


def _raise_for_failing_document(
    extractor: Extractor[Any], corpus: Corpus, document_indices: range
) -> None:
    """Retry a failed batch one document at a time, and raise with the id of the first failure."""
    for index in document_indices:
        try:
            extract_validated_rankings(extractor, [corpus.documents[index]], RANKING_LENGTH)
        except Exception as error:
            cause = format_model_error(error, ModelFile(Path(getfile(type(extractor)))))
            raise LearnbenchError(f"on document {corpus.entries[index].id}: {cause}") from error


def count_hits(
    rankings: Sequence[Ranking], gold_lists: Sequence[Sequence[str]]
) -> dict[str, list[float | None]]:
    """Count the gold phrases, and the hits and returned phrases at each cutoff, per document.

    As in the paper, two phrases with the same stems are two hits. Keys with the prefix "distinct_"
    have the counts after deduplication.
    """
    counts: dict[str, list[float | None]] = defaultdict(list)
    for ranking, gold_phrases in zip(rankings, gold_lists, strict=True):
        ranked_stems = [stem_phrase(phrase) for phrase, _ in ranking]
        gold_stems = set(filter(None, map(stem_phrase, gold_phrases)))
        for prefix, predicted_stems, gold_count in (
            ("", ranked_stems, len(gold_phrases)),
            ("distinct_", [*dict.fromkeys(ranked_stems)], len(gold_stems)),
        ):
            counts[f"{prefix}gold"].append(gold_count)
            for k in CUTOFFS:
                is_hit = [stem in gold_stems for stem in predicted_stems[:k]]
                counts[format_metric_key(f"{prefix}hits", k)].append(sum(is_hit))
                counts[format_metric_key(f"{prefix}returned", k)].append(len(is_hit))
    return dict(counts)
