"""Loading records, grouping and ranking them, and rendering the tables."""

import csv
import io
import json
from dataclasses import replace
from pathlib import Path

import pytest

import learnbench
from learnbench.benchmark.errors import LearnbenchError
from learnbench.benchmark.ranking import (
    build_tables,
    group_into_tables,
    group_valid_records,
    rank_table,
)
from learnbench.benchmark.records.published import load_published_records
from learnbench.benchmark.records.store import RecordStore
from learnbench.benchmark.reporting.grid import Cell, format_csv
from learnbench.benchmark.task import load_task
from tests.helpers import make_record

KT_TASK = load_task("kt")
BEST_AUCS = [0.80, 0.81, 0.79, 0.80, 0.82]
TIED_AUCS = [0.80, 0.8095, 0.79, 0.7995, 0.82]
LOW_AUCS = [0.70, 0.712, 0.69, 0.701, 0.72]


def make_fold_records(model_name, aucs, **options):
    return [make_record(model_name, fold, auc, **options) for fold, auc in enumerate(aucs)]


def render_json_rows(records, **options):
    """Return the JSON rows of the tables of `records`, by label."""
    tables = build_tables(KT_TASK, records, **options)
    return {row["label"]: row for row in json.loads(learnbench.render(tables, "json"))}


def test_rows_are_ranked_and_ties_with_the_best_are_marked():
    rows = render_json_rows(
        make_fold_records("c", LOW_AUCS)
        + make_fold_records("a", BEST_AUCS)
        + make_fold_records("b", TIED_AUCS)
    )
    assert [(label, row["rank"], row["tied_with_best"]) for label, row in rows.items()] == [
        ("a", 1, True),
        ("b", 2, True),
        ("c", 3, False),
    ]
    assert rows["a"]["auc"] == pytest.approx(0.804)
    assert rows["c"]["difference"] == pytest.approx(-0.0994)
    expected_keys = {"model", "dataset", "folds", "accuracy", "parameters", "train_attempts_per_s"}
    assert expected_keys | {"peak_memory_mb"} <= set(rows["a"])


def test_paper_test_gives_a_smaller_p_value_and_is_named_in_the_footnote():
    records = make_fold_records("a", BEST_AUCS)
    records += make_fold_records("b", [0.79, 0.79, 0.785, 0.798, 0.807])
    assert render_json_rows(records)["b"]["p_value"] > 0.05
    assert render_json_rows(records, test="paper")["b"]["p_value"] < 0.05
    assert "plain paired t-test" in learnbench.render(build_tables(KT_TASK, records, test="paper"))


def test_loss_is_ranked_in_ascending_order():
    records = make_fold_records("a", LOW_AUCS) + make_fold_records("b", BEST_AUCS)
    assert list(render_json_rows(records, metric="log_loss")) == ["b", "a"]


def test_incomplete_leaking_failed_and_undefined_rows_have_no_rank():
    rows = render_json_rows(
        [
            *make_fold_records("complete", LOW_AUCS),
            *make_fold_records("partial", BEST_AUCS[:2]),
            *make_fold_records("leaking", BEST_AUCS[:4]),
            make_record("leaking", 4, status="leaking"),
            *make_fold_records("failed", BEST_AUCS[:4]),
            make_record("failed", 4, status="failed"),
            *make_fold_records("undefined", [*BEST_AUCS[:4], None]),
        ]
    )
    assert [label for label, row in rows.items() if row["rank"]] == ["complete"]
    assert (rows["partial"]["folds"], rows["partial"]["auc"]) == (2, pytest.approx(0.805))
    assert (rows["leaking"]["status"], rows["leaking"]["auc"]) == ("leaking", None)
    assert rows["failed"]["notes"] == ["failed (fold 4): it broke"]
    assert rows["undefined"]["auc"] is None


def test_unranked_dataset_has_scores_but_no_ranks():
    row = render_json_rows(make_fold_records("a", BEST_AUCS, dataset_ranked=False))["a"]
    assert (row["rank"], row["folds"]) == (None, 5)


def test_profiles_dataset_versions_and_settings_are_kept_separate():
    records = make_fold_records("a", BEST_AUCS, finish_day=2)
    records += make_fold_records("a", LOW_AUCS, profile="paper")
    records += make_fold_records("a", LOW_AUCS, dataset_hash="e" * 16)
    records += make_fold_records("a", TIED_AUCS, settings={"width": 8}, config={"width": 8})
    tables = build_tables(KT_TASK, records)
    assert {table.title: [row.job.label for row in table.rows] for table in tables} == {
        "course, cpu profile": ["a", "a (width=8)"],
        "course (earlier version eeeeeeee.1), cpu profile": ["a"],
        "course, paper profile": ["a"],
    }
    assert len({table.key for table in tables}) == 3


def test_model_revisions_are_kept_separate_and_a_stale_row_keeps_its_rank():
    old_records = make_fold_records("dkt", BEST_AUCS, source_hash="old")
    row = render_json_rows(old_records)["dkt"]
    assert (row["rank"], row["stale"]) == (1, True)
    new_records = make_fold_records("dkt", LOW_AUCS[:1], source_hash="new", finish_day=2)
    row = render_json_rows(old_records + new_records)["dkt"]
    assert (row["folds"], row["auc"]) == (1, 0.70)


def test_timings_are_not_pooled_or_compared_across_hardware():
    mixed_records = [*make_fold_records("a", BEST_AUCS[:4]), make_record("a", 4, threads=2)]
    assert render_json_rows(mixed_records)["a"]["train_attempts_per_s"] is None
    records = make_fold_records("a", BEST_AUCS) + make_fold_records("b", LOW_AUCS, threads=2)
    assert "compare only within a group" in learnbench.render(build_tables(KT_TASK, records))


def test_timing_records_apply_only_to_published_rows_with_default_settings():
    counts = {"train_attempts": 4000, "valid_attempts": 1000}
    records = [
        replace(record, counts=counts, diagnostics={"best_epoch": 3})
        for record in make_fold_records("a", BEST_AUCS)
        + make_fold_records("a", BEST_AUCS, settings={"width": 8})
        + make_fold_records("b", LOW_AUCS)
    ]
    rates = {"train_attempts_per_s": 2000, "inference_attempts_per_s": 4000}
    timing_record = replace(
        make_record("a", auc=0.5, settings={"max_epochs": 1}, threads=2),
        costs=rates | {"seconds_to_best_epoch": 5, "peak_memory_mb": 1},
        diagnostics={"best_epoch": 1},
    )
    local_records = make_fold_records("a", LOW_AUCS)
    (table,) = group_into_tables(KT_TASK, records, local_records, [timing_record])
    rows = {row["label"]: row for row in table.to_dicts()}
    timed_row = rows.pop("a")
    assert timed_row["hardware"] == "Some CPU, 2 thread(s) a job, idle"
    assert timed_row["train_attempts_per_s"] == 2000
    assert timed_row["seconds_to_best_epoch"] == 5 + 2 * 2.25
    assert (timed_row["auc"], timed_row["peak_memory_mb"]) == (rows["a (width=8)"]["auc"], 1)
    assert [row["train_attempts_per_s"] for row in rows.values()] == [1000] * 3
    assert [row["peak_memory_mb"] for row in rows.values()] == [100] * 3


def test_local_row_is_ranked_separately_from_the_published_row():
    (table,) = group_into_tables(
        KT_TASK, make_fold_records("a", LOW_AUCS), make_fold_records("a", BEST_AUCS)
    )
    ranks = [(row.label, row.rank) for row in rank_table(table).rows]
    assert ranks == [("a [yours]", 1), ("a", 2)]


def test_newer_local_dataset_version_does_not_supersede_the_published_table():
    local_records = make_fold_records("c", BEST_AUCS, dataset_hash="other", finish_day=2)
    tables = group_into_tables(KT_TASK, make_fold_records("a", LOW_AUCS), local_records)
    (current_table,) = [table for table in tables if not table.is_superseded]
    assert [row.label for row in current_table.rows] == ["a"]


def test_invalid_local_copy_does_not_remove_the_published_record():
    records = make_fold_records("a", BEST_AUCS)
    invalid_copy = replace(records[0], paired={"auc": [0.5]})
    (table,), warnings = group_valid_records(KT_TASK, records, [invalid_copy, records[1]], [])
    assert {row.label: len(row.records) for row in table.rows} == {"a": 5, "a [yours]": 1}
    assert len(warnings) == 1


def test_model_names_are_escaped_in_every_format():
    tables = build_tables(KT_TASK, make_fold_records("=a|b_<i>&\\x\x1b", BEST_AUCS))
    (row,) = csv.DictReader(io.StringIO(learnbench.render(tables, "csv")))
    assert row["model"].startswith("'=a|b")
    assert r"=a\|b\_\<i\>\&\\x" in learnbench.render(tables, "markdown")
    assert r"=a$|$b\_$<$i$>$\&\textbackslash{}x" in learnbench.render(tables, "latex")
    assert "\x1b" not in learnbench.render(tables, "text")


def test_carriage_return_starts_no_csv_row_and_cells_are_written_as_text():
    text = format_csv([{"a": "x\r=1+1", "b": Cell("=1", is_best=True)}])
    assert list(csv.reader(io.StringIO(text, newline=""))) == [["a", "b"], ["x =1+1", "'=1"]]


@pytest.mark.parametrize("content", [b"", b'{"format": 1, "job"', b"[]", b'{"format": 1}', b"\xff"])
def test_corrupt_record_is_reported_and_other_records_are_loaded(caplog, content):
    store, records = RecordStore(Path("results")), make_fold_records("a", BEST_AUCS)
    for record in records:
        store.write_record(record)
    corrupt_path = store.get_path(records[0].job)
    corrupt_path.write_bytes(content)
    assert learnbench.table("kt")[0].rows[0].records == records[1:]
    assert f"{corrupt_path} is a corrupt record" in caplog.text


def test_record_with_different_test_cases_is_reported_and_ignored(caplog):
    records = make_fold_records("a", BEST_AUCS) + make_fold_records("b", LOW_AUCS)
    records += make_fold_records("c", LOW_AUCS)[1:]
    records.append(replace(make_record("c"), paired={"auc": [0.5]}))
    for record in records:
        RecordStore(Path("results")).write_record(record)
    (table,) = learnbench.table("kt")
    assert [(len(row.scored_records), row.rank) for row in table.rows] == [
        (5, 1),
        (5, 2),
        (4, None),
    ]
    assert "c on course, fold 0 has different test cases" in caplog.text


def test_local_rows_are_ranked_among_the_published_rows_of_one_dataset(invoke_cli):
    for record in load_published_records("kt"):
        if (record.job.model, record.job.dataset) == ("dkt", "statics2011"):
            RecordStore(Path("local")).write_record(record)
    options = ["--published", "--results=local", "--format=json", "--dataset=statics2011"]
    rows = {row["label"]: row for row in json.loads(invoke_cli("table", "kt", *options).stdout)}
    assert {row["dataset"] for row in rows.values()} == {"statics2011"}
    assert rows["dkt [yours]"]["rank"] == rows["dkt"]["rank"] > rows["akt"]["rank"]
    with pytest.raises(LearnbenchError, match="statics2011"):
        learnbench.table("kt", results="local", datasets="statics")


def test_newer_record_format_requires_an_upgrade():
    RecordStore(Path("results")).write_record(replace(make_record(), format=99))
    with pytest.raises(LearnbenchError, match=r"format 99.*Upgrade"):
        learnbench.table("kt")


def test_empty_results_directory_suggests_the_run_command(invoke_cli):
    process = invoke_cli("table", "kt")
    assert process.returncode == 2
    assert "learnbench run kt" in process.stderr
