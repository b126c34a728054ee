"""Read and write `verified.json`, the list of published records that a maintainer reproduced.

The file is in the parent directory of the published records.
"""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import msgspec

from learnbench.benchmark.errors import DataError
from learnbench.benchmark.filesystem import write_atomically
from learnbench.benchmark.job import Record

FORMAT_VERSION = 1
FILE_NAME = "verified.json"


@dataclass(frozen=True, kw_only=True)
class VerifiedEntry:
    """One reproduced record. The field names are JSON keys."""

    task: str
    model: str
    job: str  # a human-readable description
    version: str
    fold: int
    scores: str  # a digest of the scores, so that editing the record invalidates the entry
    made_by: str  # the model revision in the record
    reproduced_by: str  # the model revision that reproduced the record


@dataclass(frozen=True)
class _VerifiedFile:
    format: int
    records: list[VerifiedEntry]


class VerifiedRecords:
    """The entries that belong to `record_directories`."""

    def __init__(self, record_directories: Iterable[Path]) -> None:
        self._entries = [
            entry
            for directory in record_directories
            for entry in _read_entries(directory.parent / FILE_NAME)
        ]

    def contains_record(self, record: Record) -> bool:
        job = record.job
        # The first two comparisons avoid computing hashes for most entries.
        return any(
            entry.model == job.model
            and entry.fold == job.fold
            and entry.version == job.version
            and entry == create_entry(record, entry.reproduced_by)
            for entry in self._entries
        )


def create_entry(record: Record, reproduced_by: str) -> VerifiedEntry:
    job = record.job
    serialized_scores = json.dumps([record.metrics, record.paired], sort_keys=True)
    return VerifiedEntry(
        task=job.task,
        model=job.model,
        job=str(job),
        version=job.version,
        fold=job.fold,
        scores=hashlib.sha256(serialized_scores.encode()).hexdigest()[:16],
        made_by=job.source_hash,
        reproduced_by=reproduced_by,
    )


def add_entry(record_directory: Path, new_entry: VerifiedEntry) -> None:
    """Write `new_entry`, replacing any entry with the same job version and fold."""
    path = record_directory.parent / FILE_NAME
    other_entries = [
        entry
        for entry in _read_entries(path)
        if (entry.version, entry.fold) != (new_entry.version, new_entry.fold)
    ]
    entries = sorted([*other_entries, new_entry], key=lambda entry: (entry.task, entry.job))
    content = msgspec.json.encode(_VerifiedFile(FORMAT_VERSION, entries))
    with write_atomically(path) as temporary_path:
        temporary_path.write_bytes(msgspec.json.format(content) + b"\n")


def _read_entries(path: Path) -> list[VerifiedEntry]:
    if not path.exists():
        return []
    try:
        return msgspec.json.decode(path.read_bytes(), type=_VerifiedFile).records
    except msgspec.DecodeError as error:
        raise DataError(
            f"{path} is damaged ({error}). Restore the file from git, or reinstall learnbench."
        ) from None
