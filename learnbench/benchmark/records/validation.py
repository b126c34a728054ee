"""Find records that parse correctly but cannot be compared with the other records of a table."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from statistics import mode

from learnbench.benchmark.job import Record
from learnbench.benchmark.statistics.top_k import has_document_counts
from learnbench.benchmark.task import Task


def find_invalid_records(task: Task, records: Sequence[Record]) -> dict[int, str]:
    """Map the index of each invalid record in `records` to a warning that gives the cause."""
    causes = {}
    # For each test set, the lengths of each record's `paired` lists, by record index.
    lengths_by_test_set: dict[Hashable, dict[int, frozenset[int]]] = defaultdict(dict)
    for index, record in enumerate(records):
        job = record.job
        if job.task != task.name or job.fold not in range(task.fold_count):
            causes[index] = "has an unknown task or fold"
        elif record.status == "ok" and not has_document_counts(record):
            causes[index] = "lacks per-document counts"
        elif record.paired:
            test_set = job.dataset, job.dataset_hash, job.protocol, job.fold
            lengths_by_test_set[test_set][index] = frozenset(map(len, record.paired.values()))
    for lengths_by_index in lengths_by_test_set.values():
        expected_lengths = mode(lengths_by_index.values())
        for index, lengths in lengths_by_index.items():
            if lengths != expected_lengths:
                causes[index] = "has different test cases than the other records of its fold"
    return {
        index: f"The record of {records[index].job} {cause}, and is ignored. "
        "Delete the record and run the job again."
        for index, cause in causes.items()
    }
