"""Group attempts by student and key, and count each group's prior attempts."""

import numpy as np

from learnbench.benchmark.kt.log import Course, Ints, Log, concatenate_ranges


def get_attempt_kc_pairs(course: Course, log: Log) -> tuple[Ints, Ints]:
    """Return (attempt indices, KCs), with one entry per KC of each attempt, in log order."""
    kc_sets = course.question_set[log.question]
    kc_counts = (course.set_kcs >= 0).sum(axis=1)[kc_sets]
    attempts = np.repeat(np.arange(len(log)), kc_counts)
    return attempts, course.set_kcs[kc_sets[attempts], concatenate_ranges(kc_counts)]


def group_by_student_and_key(students: Ints, keys: Ints) -> tuple[Ints, Ints]:
    """Return the stable sort order by (student, key), and the size of each group."""
    group_ids = students.astype(np.int64) * (int(keys.max()) + 1) + keys
    return np.argsort(group_ids, kind="stable"), np.unique(group_ids, return_counts=True)[1]


def count_prior_attempts(students: Ints, keys: Ints, correct: Ints) -> tuple[Ints, Ints]:
    """Return, per entry, the counts of prior and prior correct entries of its (student, key)."""
    order, group_sizes = group_by_student_and_key(students, keys)
    prefix_sums = np.cumsum(correct[order]) - correct[order]
    group_starts = np.cumsum(group_sizes) - group_sizes
    attempt_counts, correct_counts = np.empty((2, len(order)), dtype=np.int64)
    attempt_counts[order] = concatenate_ranges(group_sizes)
    correct_counts[order] = prefix_sums - np.repeat(prefix_sums[group_starts], group_sizes)
    return attempt_counts, correct_counts


def pack_sequences(lengths: Ints) -> tuple[Ints, list[int]]:
    """Return the time-major order of concatenated sequences, and the batch size of each step.

    As in torch's `PackedSequence`, sequences are sorted by descending length, so the sequences of
    a step are a prefix of the previous step's.
    """
    ranks = np.argsort(np.argsort(-lengths, kind="stable"))
    steps = concatenate_ranges(lengths)
    return np.lexsort((np.repeat(ranks, lengths), steps)), np.bincount(steps).tolist()
