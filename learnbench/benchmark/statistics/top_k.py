"""Precision, recall and F1 of ranked lists at a cutoff, and their paired tests over documents.

A count array has shape (..., 3). Its last axis holds the hit, returned and gold counts.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import NDArray

from learnbench.benchmark.job import MetricValues, Record
from learnbench.benchmark.statistics.significance import ALPHA, Estimate

PERMUTATION_COUNT = 9_999
RESAMPLE_COUNT = 1_000
_WORD_BITS = 64  # in one raw output of PCG64

Floats = NDArray[np.float64]
# One value per document under the keys "gold" and, for each cutoff, "hits@5" and "returned@5".
# A prefixed metric such as "distinct_f1" reads the keys that have the same prefix.
DocumentCounts = Mapping[str, Sequence[float | None]]


def format_metric_key(name: str, k: int | None) -> str:
    """Return the key under which a record stores `name` at cutoff `k`, such as "f1@5"."""
    return name if k is None else f"{name}@{k}"


def parse_metric_key(metric_key: str) -> tuple[str, int | None]:
    """Invert `format_metric_key`."""
    name, _, cutoff = metric_key.partition("@")
    return (name, int(cutoff)) if cutoff.isdecimal() else (metric_key, None)


def compute_score(metric: str, totals: NDArray[np.floating[Any]]) -> Floats:
    """Compute micro-averaged "precision", "recall" or "f1" from the count array `totals`."""
    hits, returned, gold = np.moveaxis(totals, -1, 0)
    denominator = {"precision": returned, "recall": gold, "f1": (returned + gold) / 2}[metric]
    return hits / np.where(denominator > 0, denominator, 1)


def compute_scores(
    counts: DocumentCounts, metric_names: Sequence[str], cutoffs: Sequence[int]
) -> MetricValues:
    """Compute each of `metric_names` at each of `cutoffs` over all documents, by metric key."""
    scores: MetricValues = {}
    for metric_key in (format_metric_key(name, k) for k in cutoffs for name in metric_names):
        metric, count_array = get_document_counts(counts, metric_key)
        scores[metric_key] = float(compute_score(metric, count_array.sum(axis=0)))
    return scores


def get_document_counts(counts: DocumentCounts, metric_key: str) -> tuple[str, Floats]:
    """Return the base metric of `metric_key` and its count array, of shape (documents, 3)."""
    metric, count_keys = _resolve_metric_key(metric_key)
    return metric, np.array([counts[key] for key in count_keys], dtype=float).T


def _resolve_metric_key(metric_key: str) -> tuple[str, list[str]]:
    """Return the base metric ("f1" for "distinct_f1@5") and the keys of its three counts."""
    name, k = parse_metric_key(metric_key)
    prefix, separator, metric = name.rpartition("_")
    count_keys = format_metric_key("hits", k), format_metric_key("returned", k), "gold"
    return metric, [prefix + separator + key for key in count_keys]


def has_document_counts(record: Record) -> bool:
    """Return whether `record` has complete counts of equal length for every metric at a cutoff."""
    count_keys = {
        count_key
        for metric_key in record.metrics
        if parse_metric_key(metric_key)[1] is not None
        for count_key in _resolve_metric_key(metric_key)[1]
    }
    count_lists = [record.paired.get(key, []) for key in count_keys]
    has_equal_lengths = len(set(map(len, count_lists))) <= 1
    return has_equal_lengths and all(counts and None not in counts for counts in count_lists)


def compute_pooled_score(records: Sequence[Record], metric_key: str) -> float:
    """Compute `metric_key` over the documents of all `records`."""
    metric, counts = _stack_counts(records, metric_key)
    return float(compute_score(metric, counts.sum(axis=0)))


def compute_pooled_interval(records: Sequence[Record], metric_key: str) -> tuple[float, float]:
    """Compute the 95% bootstrap interval of `metric_key` over the documents of all `records`."""
    metric, counts = _stack_counts(records, metric_key)
    return _compute_bootstrap_interval(metric, counts.astype(np.float32).tobytes())


def estimate_difference(
    first_records: Sequence[Record], second_records: Sequence[Record], metric_key: str
) -> Estimate:
    """Estimate the pooled `metric_key` of `first_records` minus that of `second_records`."""
    metric, first_counts = _stack_counts(first_records, metric_key)
    return estimate_from_counts(metric, first_counts, _stack_counts(second_records, metric_key)[1])


def estimate_from_counts(metric: str, first_counts: Floats, second_counts: Floats) -> Estimate:
    """Estimate the difference in `metric`, with its jackknife standard error over documents."""
    counts = np.stack([first_counts, second_counts])  # (2, documents, 3)
    totals, document_count = counts.sum(axis=1), counts.shape[1]
    scores = compute_score(metric, totals)
    mean = float(scores[0] - scores[1])
    first_scores, second_scores = compute_score(metric, totals[:, None] - counts)  # leave one out
    pseudo_values = document_count * mean - (document_count - 1) * (first_scores - second_scores)
    hit_effects = compute_score(metric, totals + np.array([1, 0, 0])) - scores
    return Estimate.from_samples(mean, pseudo_values, resolution=float(hit_effects.max()))


def _stack_counts(records: Sequence[Record], metric_key: str) -> tuple[str, Floats]:
    metrics, count_arrays = zip(
        *(get_document_counts(record.paired, metric_key) for record in records), strict=True
    )
    return metrics[0], np.vstack(count_arrays)


@lru_cache(maxsize=2048)
def _compute_bootstrap_interval(metric: str, count_bytes: bytes) -> tuple[float, float]:
    counts = np.frombuffer(count_bytes, np.float32).reshape(-1, 3)
    scores = compute_score(metric, _sample_bootstrap_weights(len(counts)).dot(counts))
    low, high = np.quantile(scores.astype(float), [ALPHA / 2, 1 - ALPHA / 2])
    return float(low), float(high)


@lru_cache(maxsize=4)
def _sample_bootstrap_weights(document_count: int) -> NDArray[np.float32]:
    """Return how often each resample draws each document, with shape (resamples, documents)."""
    rng = np.random.default_rng(0)
    weights = np.empty((RESAMPLE_COUNT, document_count), np.float32)
    for resample_weights in weights:
        indices = rng.integers(document_count, size=document_count)
        resample_weights[:] = np.bincount(indices, minlength=document_count)
    return weights


def run_permutation_test(metric: str, first_counts: Floats, second_counts: Floats) -> float:
    """Return the two-sided p-value under random swaps of each document's two results.

    The null distribution is that of SciPy's `permutation_test`, but sampling is much faster. A swap
    shifts the totals by the document's count difference, and few differences are distinct, so it
    suffices to sample how many documents with each difference are swapped.
    """
    frequencies = Counter(map(tuple, (first_counts - second_counts).tolist()))
    differences, document_counts = zip(*sorted(frequencies.items()), strict=True)
    # Column 0 swaps no document, and so gives the observed statistic.
    swap_counts = np.zeros((len(differences), PERMUTATION_COUNT + 1), np.float32)
    stream_indices = count()
    for row, document_count in zip(swap_counts, document_counts, strict=True):
        full_word_count, remainder = divmod(document_count, _WORD_BITS)
        for chunk_size in (remainder, *[_WORD_BITS] * full_word_count):
            row[1:] += _sample_swap_counts(next(stream_indices), chunk_size)
    shifts = (np.array(differences, np.float32).T @ swap_counts).astype(float).T
    first_scores = compute_score(metric, first_counts.sum(axis=0) - shifts)
    second_scores = compute_score(metric, second_counts.sum(axis=0) + shifts)
    statistics = abs(first_scores - second_scores)
    return float((statistics >= statistics[0] - 1e-12).mean())


@lru_cache(maxsize=4096)
def _sample_swap_counts(stream_index: int, document_count: int) -> NDArray[np.uint8]:
    """Sample Binomial(`document_count`, 0.5) once per permutation, for at most 64 documents.

    Samples with different values of `stream_index` are independent.
    """
    bit_generator = np.random.PCG64(0).advance(stream_index * PERMUTATION_COUNT)
    words = bit_generator.random_raw(PERMUTATION_COUNT)
    return np.bitwise_count(words & np.uint64(2**document_count - 1))
