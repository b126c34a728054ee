"""Cache records, and the tables built from them, until a record file changes."""

from collections import Counter
from collections.abc import Hashable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, lru_cache
from pathlib import Path
from stat import S_ISREG
from threading import Lock
from typing import NamedTuple

from learnbench.benchmark.comparisons import select_primary_tables
from learnbench.benchmark.errors import LearnbenchError
from learnbench.benchmark.job import Record
from learnbench.benchmark.ranking import group_valid_records, rank_table
from learnbench.benchmark.records.published import (
    list_published_directories,
    load_published_timings,
)
from learnbench.benchmark.records.store import read_record
from learnbench.benchmark.tables import Table
from learnbench.benchmark.task import Task, load_all_tasks

get_tasks = cache(load_all_tasks)
_get_published_directories = cache(list_published_directories)
_get_published_timings = cache(load_published_timings)


class FileSignature(NamedTuple):
    path: str
    modified_ns: int
    size: int


@dataclass(frozen=True, eq=False)
class RecordSnapshot:
    """The contents of a record directory at one time. Hashed by identity, as a cache key."""

    records: list[Record]
    warnings: list[str]  # one per unreadable file


class RecordReader:
    """Reads the records under `directory`, and parses a file again only if the file changed."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._lock = Lock()
        self._snapshot = RecordSnapshot([], [])
        self._entries: dict[FileSignature, Record | str] = {}  # a string is a warning

    def read_snapshot(self) -> RecordSnapshot:
        """Return the current snapshot, which is the previous object if no file changed."""
        with self._lock:
            signatures = sorted(_scan_record_files(self._directory))
            if signatures != list(self._entries):
                self._entries = {
                    signature: self._entries.get(signature) or _try_read_record(signature.path)
                    for signature in signatures
                }
                self._snapshot = RecordSnapshot(
                    [entry for entry in self._entries.values() if isinstance(entry, Record)],
                    [entry for entry in self._entries.values() if isinstance(entry, str)],
                )
            return self._snapshot


_get_reader = cache(RecordReader)


def _scan_record_files(directory: Path) -> Iterator[FileSignature]:
    for path in directory.rglob("[!.]*.json"):
        with suppress(OSError):  # the file may have been deleted since it was listed
            if S_ISREG((stat := path.stat()).st_mode):
                yield FileSignature(str(path), stat.st_mtime_ns, stat.st_size)


def _try_read_record(path: str) -> Record | str:
    """Return the record at `path`, or a warning if the file is unreadable."""
    try:
        return read_record(Path(path))
    except (LearnbenchError, OSError) as error:
        return f"{error} The file is ignored."


@dataclass(frozen=True, eq=False)
class TaskResults:
    """The unranked tables of one task, with a cache of their ranked copies."""

    task: Task
    tables: list[Table]
    warnings: list[str]  # one per ignored record
    _ranked_tables: dict[Hashable, Table] = field(default_factory=dict)

    @property
    def conditions(self) -> list[str]:
        """The distinct values of `Table.conditions`, in descending order of row count."""
        row_counts: Counter[str] = Counter()
        for table in self.tables:
            row_counts[table.conditions] += len(table.rows)
        return [conditions for conditions, _ in row_counts.most_common()]

    @property
    def default_k(self) -> int | None:
        """The task's middle cutoff."""
        cutoffs = self.task.cutoffs
        return cutoffs[len(cutoffs) // 2] if cutoffs else None

    def get_ranked_table(
        self,
        table: Table,
        metric: str | None = None,
        test: str | None = None,
        *,
        run_tests: bool = True,
    ) -> Table:
        """Return the cached result of `rank_table`."""
        cache_key = table.key, metric or self.task.metrics[0].metric, test or table.test, run_tests
        if cache_key not in self._ranked_tables:
            self._ranked_tables[cache_key] = rank_table(
                table, metric=metric, test=test, run_tests=run_tests
            )
        return self._ranked_tables[cache_key]

    def select_tables(self, conditions: str, k: int | None) -> list[Table]:
        """Return the matching tables in the order real, simulated, unranked, superseded."""
        return sorted(
            (table for table in self.tables if (table.conditions, table.k) == (conditions, k)),
            key=lambda table: (
                table.is_superseded,
                not table.job.dataset_ranked,
                table.job.is_simulated,
            ),
        )

    def get_overview_tables(self) -> list[Table]:
        """Return the ranked tables from which the overview page selects the best model."""
        tables = self.select_tables(self.conditions[0], self.default_k) if self.tables else []
        return select_primary_tables(tables, self.get_ranked_table)


def read_published_snapshots(task_name: str) -> tuple[RecordSnapshot, ...]:
    return tuple(
        _get_reader(directory / task_name).read_snapshot()
        for directory in _get_published_directories()
    )


def load_task_results(
    task: Task, results_directory: Path | None, *, include_published: bool = True
) -> TaskResults:
    """Return the results of `task`, which are the previous object if no record file changed."""
    published_snapshots = read_published_snapshots(task.name) if include_published else ()
    local_snapshots = (
        (_get_reader(results_directory / task.name).read_snapshot(),) if results_directory else ()
    )
    return _build_task_results(task, published_snapshots, local_snapshots)


@lru_cache(maxsize=12)
def _build_task_results(
    task: Task,
    published_snapshots: tuple[RecordSnapshot, ...],
    local_snapshots: tuple[RecordSnapshot, ...],
) -> TaskResults:
    published_records = [record for snapshot in published_snapshots for record in snapshot.records]
    local_records = [record for snapshot in local_snapshots for record in snapshot.records]
    timing_records = _get_published_timings(task.name) if published_records else []
    tables, validation_warnings = group_valid_records(
        task, published_records, local_records, timing_records
    )
    snapshots = published_snapshots + local_snapshots
    read_warnings = [warning for snapshot in snapshots for warning in snapshot.warnings]
    return TaskResults(task, tables, read_warnings + validation_warnings)
