"""`tox -e bench-costs`, which times the leaderboard's models."""

from benchmarks.costs import publish_timings, time_models
from learnbench.benchmark.pretrained.embedding_cache import get_embedding_cache_directory
from learnbench.benchmark.records.store import RecordStore
from tests.helpers import make_record


def read_timings(directory):
    """Return (dataset, model, day of the month) for each record in `directory`."""
    records = RecordStore(directory).load_records("kt")
    return {(record.job.dataset, record.job.model, record.finished[8:10]) for record in records}


def test_publishing_replaces_all_timings_of_one_dataset(tmp_path):
    publish_timings([make_record("a"), make_record("b")], tmp_path)
    publish_timings([make_record("a", dataset="other")], tmp_path)
    publish_timings([make_record("a", finish_day=2, source_hash="new")], tmp_path)
    assert read_timings(tmp_path) == {("course", "a", "02"), ("other", "a", "01")}


def test_a_skipped_job_prevents_publishing(tmp_path):
    publish_timings([make_record("a"), make_record("b")], tmp_path)
    skipped = make_record("b", status="skipped")
    assert publish_timings([make_record("a", finish_day=2), skipped], tmp_path) == [skipped]
    assert read_timings(tmp_path) == {("course", "a", "01"), ("course", "b", "01")}


def test_a_weighter_is_timed_with_an_empty_embedding_cache(tmp_path, disable_mlflow):
    (cache_entry := get_embedding_cache_directory() / "earlier").mkdir(parents=True)
    (record,) = time_models("lectures", "weighting", ["cf"], tmp_path)
    assert (record.status, record.hardware["threads"], cache_entry.exists()) == ("ok", 1, False)
