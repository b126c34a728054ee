"""Samplers that group a log's attempts into batch rows with little padding."""

import heapq
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from learnbench.benchmark.kt.log import Bools, Ints, Log, concatenate_ranges

_MIN_PADDED_LENGTH = 8


@dataclass(frozen=True)
class BatchIndices:
    """Row i is `lengths[i]` consecutive attempts of one student, from log index `starts[i]`."""

    starts: Ints
    lengths: Ints
    context_lengths: Ints  # leading attempts that are input only, because another row scores them
    fresh: Bools  # whether the row starts without a state from the previous batch
    padded_shape: tuple[int, int] | None = None  # (rows, steps), for a fixed-shape batch

    @property
    def step_count(self) -> int:
        return self.padded_shape[1] if self.padded_shape else int(self.lengths.max())

    def split(self, batch_size: int) -> list["BatchIndices"]:
        """Split independent rows into compact batches of about `batch_size` padded attempts."""
        order = np.argsort(-self.lengths, kind="stable")
        return [
            BatchIndices(
                self.starts[rows], self.lengths[rows], self.context_lengths[rows], self.fresh[rows]
            )
            for rows in _cut_into_buckets(order, self.lengths, batch_size)
        ]

    def to_array(self) -> Any:
        """Return (rows, 4), one column per field. Padding rows are fresh and have length 0."""
        columns = np.stack([self.starts, self.lengths, self.context_lengths, self.fresh], axis=1)
        row_count = self.padded_shape[0] if self.padded_shape else len(columns)
        return np.concatenate([columns, np.tile([0, 0, 0, 1], (row_count - len(columns), 1))])


@dataclass(frozen=True)
class LengthBucketSampler:
    """Batches rows of similar length. No row carries state from the previous batch.

    Histories longer than `window` are split into segments. Training segments are disjoint.
    Prediction segments overlap by half, so an attempt has its full history or at least half a
    window as context.
    """

    window: int | None = None

    def iter_indices(
        self,
        log: Log,
        batch_size: int,
        rng: np.random.Generator | None,
        *,
        fixed_shapes: bool = False,
    ) -> Iterator[BatchIndices]:
        """Yield batches of about `batch_size` padded attempts. `rng` is None for prediction.

        With `fixed_shapes`, every batch has a `padded_shape` from a small set.
        """
        history_lengths = log.lengths
        window = self.window or int(history_lengths.max())
        overlap = window // 2 if rng is None else 0
        stride = window - overlap
        segment_counts = 1 + np.maximum(0, -((window - history_lengths) // stride))
        first_steps = concatenate_ranges(segment_counts) * stride
        starts = np.repeat(log.offsets[:-1], segment_counts) + first_steps
        lengths = np.minimum(np.repeat(history_lengths, segment_counts) - first_steps, window)
        context_lengths = np.where(first_steps > 0, overlap, 0)
        # Jitter varies the buckets between epochs, at the cost of a few percent of padding.
        jitter = 1 if rng is None else rng.uniform(0.95, 1.05, len(lengths))
        padded_lengths = _round_up_lengths(lengths) if fixed_shapes else lengths
        order = np.argsort(-padded_lengths * jitter, kind="stable")
        buckets = _cut_into_buckets(order, padded_lengths, batch_size)
        for bucket_index in range(len(buckets)) if rng is None else rng.permutation(len(buckets)):
            rows = buckets[bucket_index]
            step_count = int(padded_lengths[rows].max())
            row_count = min(max(1, batch_size // step_count), len(order))
            shape = (row_count, step_count) if fixed_shapes else None
            fresh = np.ones(len(rows), dtype=bool)
            yield BatchIndices(starts[rows], lengths[rows], context_lengths[rows], fresh, shape)


@dataclass(frozen=True)
class TruncatedBPTTSampler:
    """Row i of a batch continues row i of the previous batch, unless the row is fresh.

    Each row index is a stream: a sequence of histories, each padded to a multiple of `window`.
    Streams are sorted by descending length, so exhausted streams leave the end of the batch.
    """

    window: int

    def iter_indices(
        self,
        log: Log,
        batch_size: int,
        rng: np.random.Generator | None,
        *,
        fixed_shapes: bool = False,
    ) -> Iterator[BatchIndices]:
        """Yield batches of about `batch_size` padded attempts. `rng` is None for prediction.

        With `fixed_shapes`, every batch has a `padded_shape` from a small set.
        """
        history_lengths = log.lengths
        segment_counts = -(-history_lengths // self.window)
        stream_count = min(log.n_students, max(1, batch_size // self.window))
        students = np.arange(log.n_students) if rng is None else rng.permutation(log.n_students)
        # Greedy load balancing: assign the longest remaining history to the shortest stream.
        heap = [(0, stream_index) for stream_index in range(stream_count)]
        student_streams = np.empty(log.n_students, dtype=int)
        for student in students[np.argsort(-segment_counts[students], kind="stable")]:
            stream_length, stream_index = heap[0]
            heapq.heapreplace(heap, (stream_length + int(segment_counts[student]), stream_index))
            student_streams[student] = stream_index
        stream_lengths = np.bincount(student_streams, segment_counts).astype(int)
        stream_ranks = np.argsort(np.argsort(-stream_lengths, kind="stable"))
        students = students[np.argsort(stream_ranks[student_streams[students]], kind="stable")]

        segment_students = np.repeat(students, segment_counts[students])
        first_steps = concatenate_ranges(segment_counts[students]) * self.window
        starts = log.offsets[segment_students] + first_steps
        lengths = np.minimum(history_lengths[segment_students] - first_steps, self.window)
        segment_batches = concatenate_ranges(np.sort(stream_lengths)[::-1])
        boundaries = np.bincount(segment_batches).cumsum()[:-1]
        shape = (stream_count, int(lengths.max())) if fixed_shapes else None
        for rows in np.split(np.argsort(segment_batches, kind="stable"), boundaries):
            fresh = first_steps[rows] == 0
            yield BatchIndices(
                starts[rows], lengths[rows], np.zeros_like(starts[rows]), fresh, shape
            )


Sampler = LengthBucketSampler | TruncatedBPTTSampler


def _cut_into_buckets(order: Ints, lengths: Ints, batch_size: int) -> list[Ints]:
    """Cut `order`, rows by descending length, into runs of about `batch_size` padded attempts."""
    buckets, offset = [], 0
    while offset < len(order):
        row_count = max(1, batch_size // lengths[order[offset]])
        buckets.append(order[offset : offset + row_count])
        offset += row_count
    return buckets


def _round_up_lengths(lengths: Ints) -> Ints:
    """Round `lengths` up to the series 8, 12, 16, 24, 32, 48, ..., or to their maximum."""
    series = np.sort(np.outer(2 ** np.arange(24), [2, 3]), axis=None) * _MIN_PADDED_LENGTH // 2
    return np.minimum(series[np.searchsorted(series, lengths)], lengths.max())
