"""Group records into tables, and rank the rows of each table."""

import logging
import math
from collections.abc import Callable, Hashable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

from learnbench.benchmark.errors import LearnbenchError, check_name
from learnbench.benchmark.job import Job, Record
from learnbench.benchmark.records.published import (
    list_published_directories,
    load_published_records,
    load_published_timings,
)
from learnbench.benchmark.records.store import RecordStore
from learnbench.benchmark.records.validation import find_invalid_records
from learnbench.benchmark.records.verified import VerifiedRecords
from learnbench.benchmark.registry.discovery import ModelFile, list_installed_models
from learnbench.benchmark.registry.revisions import list_valid_revisions
from learnbench.benchmark.tables import Row, Table, group_by
from learnbench.benchmark.task import Column, Task, load_task

logger = logging.getLogger("learnbench")


def table(
    task: str,
    *,
    results: str | Path | None = None,
    published: bool = False,
    datasets: Sequence[str] | str = (),
    metric: str | None = None,
    test: str | None = None,
) -> list[Table]:
    """Build a ranked table for each dataset, profile, trial count and cutoff that has records.

    Args:
        task: the task's name, such as "kt".
        results: the directory that `run` wrote to. Defaults to "results".
        published: read the records that ship with learnbench. If `results` is also given, its
            rows are ranked among the published rows and marked "[yours]".
        datasets: the datasets to include. Defaults to all that have records.
        metric: the metric to rank by. Defaults to the task's first metric.
        test: the significance test. Defaults to the task's first test.
    """
    loaded_task = load_task(task)
    published_records = load_published_records(task) if published else []
    timing_records = load_published_timings(task) if published else []
    local_records = _load_local_records(task, results) if results or not published else []
    dataset_names = [datasets] if isinstance(datasets, str) else datasets
    recorded_datasets = {record.job.dataset for record in [*published_records, *local_records]}
    for name in dataset_names:
        check_name("dataset with records", name, recorded_datasets)
    tables, warnings = group_valid_records(
        loaded_task, published_records, local_records, timing_records
    )
    for warning in warnings:
        logger.warning("%s", warning)
    return [
        rank_table(unranked_table, metric=metric, test=test)
        for unranked_table in tables
        if not dataset_names or unranked_table.job.dataset in dataset_names
    ]


def _load_local_records(task_name: str, results_directory: str | Path | None) -> list[Record]:
    directory = Path(results_directory or "results").expanduser()
    if not (records := RecordStore(directory).load_records(task_name)):
        raise LearnbenchError(
            f"There are no {task_name} records in {directory}. Create records with "
            f"`learnbench run {task_name}`, or pass --results DIR or --published."
        )
    return records


def build_tables(
    task: Task, records: Iterable[Record], *, metric: str | None = None, test: str | None = None
) -> list[Table]:
    """Group `records`, which must be valid, into tables and rank each table."""
    return [
        rank_table(unranked_table, metric=metric, test=test)
        for unranked_table in group_into_tables(task, records)
    ]


def group_valid_records(
    task: Task,
    published_records: Sequence[Record],
    local_records: Sequence[Record],
    timing_records: Iterable[Record],
) -> tuple[list[Table], list[str]]:
    """Return unranked tables of the valid records, and a warning for each invalid record.

    Without a valid published record, local rows are not marked and `timing_records` is unused.
    """
    records = [*published_records, *local_records]
    warnings_by_index = find_invalid_records(task, records)
    valid_published: list[Record] = []
    valid_local: list[Record] = []
    for index, record in enumerate(records):
        if index not in warnings_by_index:
            (valid_published if index < len(published_records) else valid_local).append(record)
    if valid_published:
        tables = group_into_tables(task, valid_published, valid_local, timing_records)
    else:
        tables = group_into_tables(task, valid_local)
    return tables, list(warnings_by_index.values())


def group_into_tables(
    task: Task,
    records: Iterable[Record],
    local_records: Iterable[Record] = (),
    timing_records: Iterable[Record] = (),
) -> list[Table]:
    """Group records into unranked tables.

    `local_records` form separate rows, which are marked as the user's. The rows of `records` take
    their costs from `timing_records`, where one matches.
    """
    all_rows = _build_rows(task, records, local_records)
    _attach_timings(task, all_rows, timing_records)
    tables = []
    for rows in group_by(all_rows, lambda row: _get_experiment_key(row.job)).values():
        newest_job = min(rows, key=lambda row: row.is_local).job  # published rows take precedence
        current_hash = task.get_dataset_digest(newest_job.dataset) or newest_job.dataset_hash
        rows_by_version = group_by(rows, lambda row: (row.job.dataset_hash, row.job.protocol))
        tables += [
            Table(
                task=task,
                k=k,
                metric=task.get_metric_columns(k)[0],
                test=next(iter(task.significance_tests)),
                rows=version_rows,
                is_superseded=version != (current_hash, task.protocol),
            )
            for version, version_rows in rows_by_version.items()
            for k in task.cutoffs or (None,)
        ]
    return sorted(tables, key=lambda table: (_get_experiment_key(table.job), table.is_superseded))


def _get_experiment_key(job: Job) -> tuple[str, str, int]:
    return job.dataset, job.profile, job.trials


def _get_row_key(job: Job) -> Hashable:
    return _get_experiment_key(job), job.dataset_hash, job.protocol, job.model, repr(job.settings)


def _get_workload_key(job: Job) -> tuple[str, str, str]:
    return job.dataset_hash, job.profile, job.model


def _build_rows(
    task: Task, records: Iterable[Record], local_records: Iterable[Record]
) -> list[Row]:
    """Build the rows of all tables, ordered by their newest record, descending."""
    is_stale = _make_staleness_check(task)
    verified_records = VerifiedRecords(list_published_directories())
    record_groups = []
    for is_local, source in ((False, records), (True, local_records)):
        newest_first = sorted(source, key=lambda record: record.finished, reverse=True)
        groups = group_by(newest_first, lambda record: _get_row_key(record.job))
        record_groups += [(group, is_local) for group in groups.values()]
    record_groups.sort(key=lambda entry: entry[0][0].finished, reverse=True)
    rows = []
    for group, is_local in record_groups:
        fold_records = _select_fold_records(group, is_stale)
        rows.append(
            Row(
                records=fold_records,
                is_stale=is_stale(fold_records[0].job),
                is_verified=any(map(verified_records.contains_record, fold_records)),
                is_local=is_local,
            )
        )
    return rows


def _make_staleness_check(task: Task) -> Callable[[Job], bool]:
    """Return a predicate that is true for a job whose model now has another revision."""
    installed_models = list_installed_models(task.model_task_name, include_variants=True)

    @cache
    def list_revisions(model_name: str, model_path: str | None, profile: str) -> list[str]:
        model_file = ModelFile(Path(model_path)) if model_path else installed_models.get(model_name)
        with suppress(OSError):  # without a readable file, there is no revision to differ from
            if model_file and model_file.path.is_file():
                return list_valid_revisions(task.model_task_name, model_file, profile)
        return []

    def is_stale(job: Job) -> bool:
        revisions = list_revisions(job.model, job.model_path, job.profile)
        return bool(revisions) and job.source_hash not in revisions

    return is_stale


def _select_fold_records(
    newest_first: Sequence[Record], is_stale: Callable[[Job], bool]
) -> list[Record]:
    """Return the newest record of each fold, in fold order, from a single job version.

    A version that is not stale is preferred, then one with a final record, then the newest.
    """

    def get_sort_key(records: Sequence[Record]) -> tuple[bool, bool]:
        return is_stale(records[0].job), not any(record.is_final for record in records)

    records_by_version = group_by(newest_first, lambda record: record.job.version)
    version_records = min(records_by_version.values(), key=get_sort_key)
    records_by_fold = {record.job.fold: record for record in reversed(version_records)}
    return [records_by_fold[fold] for fold in sorted(records_by_fold)]


def _attach_timings(task: Task, rows: Iterable[Row], timing_records: Iterable[Record]) -> None:
    """Set `timing_records` on each non-local, untuned row that has the default settings."""
    oldest_first = sorted(timing_records, key=lambda record: record.finished)
    timings_by_workload = {_get_workload_key(record.job): record for record in oldest_first}
    for row in rows:
        timing_record = timings_by_workload.get(_get_workload_key(row.job))
        if timing_record and not (row.is_local or row.job.settings or row.job.trials):
            row.timing_records = [
                task.replace_costs(record, timing_record) for record in row.scored_records
            ]


def rank_table(
    table: Table, *, metric: str | None = None, test: str | None = None, run_tests: bool = True
) -> Table:
    """Return a ranked copy of `table`.

    `run_tests=False` skips the significance tests against the best row, and sets no verdicts.
    """
    columns_by_metric = {column.metric: column for column in table.metrics}
    metric, test = metric or next(iter(columns_by_metric)), test or table.test
    check_name("metric", metric, columns_by_metric)
    check_name("test", test, table.task.significance_tests)
    column = columns_by_metric[metric]
    rows = _rank_rows(table.rows, column, table.task.fold_count)
    ranked_table = replace(table, metric=column, test=test, rows=rows)
    if run_tests and ranked_table.ranked:
        _test_against_best(ranked_table)
    return ranked_table


def _rank_rows(rows: Iterable[Row], metric: Column, fold_count: int) -> list[Row]:
    """Return copies of `rows`, best first. Equal scores share a rank; unrankable rows come last."""

    def compute_sort_key(row: Row) -> tuple[bool, float, str]:
        is_complete = len(row.get_fold_values(metric)) == fold_count
        is_unrankable = not (is_complete and row.job.model_ranked and row.job.dataset_ranked)
        if (mean := row.compute_mean(metric)) is None:
            return is_unrankable, math.inf, row.label
        return is_unrankable, -mean if metric.higher_is_better else mean, row.label

    keyed_rows = sorted(((compute_sort_key(row), row) for row in rows), key=lambda pair: pair[0])
    ranks_by_score: dict[float, int] = {}
    return [
        replace(
            row,
            rank=None if is_unrankable else ranks_by_score.setdefault(score, position),
            difference=None,
            verdict=None,
        )
        for position, ((is_unrankable, score, _), row) in enumerate(keyed_rows, start=1)
    ]


def _test_against_best(table: Table) -> None:
    """Set `difference` and `verdict` on the ranked rows of `table`."""
    best_row, *other_rows = table.ranked
    best_row.verdict = "best"
    differences = table.compare_rows([(row, best_row) for row in other_rows])
    for row, difference in zip(other_rows, differences, strict=True):
        row.difference, row.verdict = difference, difference.verdict if difference else None
