from dataclasses import replace
from pathlib import Path

import pytest

from learnbench.benchmark.records.store import RecordStore
from learnbench.benchmark.task import load_task
from learnbench.leaderboard.record_cache import load_task_results, read_published_snapshots
from tests.helpers import make_record

KT_TASK = load_task("kt")


@pytest.fixture
def store():
    return RecordStore(Path("results").absolute())


def load_local_results(store):
    return load_task_results(KT_TASK, store.directory, include_published=False)


def test_results_are_cached_until_a_record_changes(store):
    for fold in range(5):
        store.write_record(make_record("a", fold, 0.7))
    assert load_local_results(store) is load_local_results(store)
    for fold in range(5):
        store.write_record(make_record("a", fold, 0.8125))
    (table,) = load_local_results(store).get_overview_tables()
    assert table.rows[0].compute_mean(table.metric) == pytest.approx(0.8125)


def test_record_with_an_unknown_fold_is_ignored(store):
    store.write_record(make_record("a", fold=5))
    results = load_local_results(store)
    (warning,) = results.warnings
    assert "unknown task or fold" in warning
    assert results.tables == []


def test_records_with_invalid_counts_are_reported_and_other_records_are_ranked(store):
    task = load_task("keyphrase")
    record = read_published_snapshots(task.name)[0].records[0]
    truncated_counts = {key: values[:3] for key, values in record.paired.items()}
    for model_name, counts in {"truncated": truncated_counts, "empty": {}}.items():
        job = replace(record.job, model=model_name)
        store.write_record(replace(record, job=job, paired=counts))
    results = load_task_results(task, store.directory)
    first_warning, second_warning = results.warnings
    assert "empty" in first_warning
    assert "truncated" in second_warning
    assert not any(row.is_local for table in results.get_overview_tables() for row in table.rows)
