"""The comparisons, summaries, claims, cards and curves that the leaderboard displays."""

from dataclasses import replace

import pytest

import learnbench
from learnbench.benchmark import cards, claims, curves, summaries
from learnbench.benchmark.comparisons import (
    average_ranks,
    compare_all_pairs,
    pareto_front,
)
from learnbench.benchmark.ranking import build_tables, group_into_tables, rank_table
from learnbench.benchmark.reporting.grid import Cell
from learnbench.benchmark.statistics.significance import apply_holm_correction
from learnbench.benchmark.task import load_all_tasks, load_task
from tests.helpers import make_record

KT_TASK = load_task("kt")


def make_fold_records(model_name, first_auc, auc_step=0.01, **options):
    return [
        make_record(model_name, fold, first_auc + fold * auc_step, **options) for fold in range(5)
    ]


def test_average_ranks_cover_the_models_of_every_dataset_and_average_ties():
    records = []
    for model_name, auc in {"a": 0.8, "b": 0.7, "c": 0.6, "one-dataset": 0.9}.items():
        records += make_fold_records(model_name, auc)
    for model_name, auc in {"a": 0.7, "b": 0.7, "c": 0.8}.items():
        records += make_fold_records(model_name, auc, dataset="other")
    tables = build_tables(KT_TASK, records)
    assert list(average_ranks(tables).items()) == [("a", 1.75), ("c", 2), ("b", 2.25)]
    assert "one-dataset" in summaries.build_average_rank_table(tables).notes[-1]


def test_average_ranks_are_empty_without_a_common_model():
    records = make_fold_records("a", 0.8) + make_fold_records("b", 0.7, dataset="other")
    assert average_ranks(build_tables(KT_TASK, records)) == average_ranks([]) == {}


def test_dataset_with_one_model_does_not_decide_the_best_model():
    records = make_fold_records("a", 0.8) + make_fold_records("b", 0.7, 0.011)
    records += make_fold_records("b", 0.7, dataset="one-model")
    assert summaries.summarize_best_model(build_tables(KT_TASK, records)) == (
        "a",
        "First on 1 of 2 datasets, and significantly ahead of every other ranked model on 1.",
    )


def test_local_run_of_the_best_model_does_not_count_as_a_tie():
    published_records = make_fold_records("a", 0.8) + make_fold_records("b", 0.6)
    (table,) = group_into_tables(KT_TASK, published_records, make_fold_records("a", 0.8))
    _, summary = summaries.summarize_best_model([rank_table(table)])
    assert summary.endswith("model on 1.")


@pytest.mark.parametrize("metric_name", ["auc", "log_loss"])
@pytest.mark.parametrize(
    ("cost_name", "expected_labels"),
    [("parameters", ["a", "c"]), ("train_attempts_per_s", ["a", "b"])],
)
def test_pareto_front_follows_the_direction_of_metric_and_cost(
    metric_name, cost_name, expected_labels
):
    models = [("a", 0.8, 50), ("b", 0.7, 90), ("c", 0.6, 10), ("d", 0.5, 10)]
    records = [
        replace(record, costs={cost_name: cost})
        for model_name, auc, cost in models
        for record in make_fold_records(model_name, auc)
    ]
    (table,) = build_tables(KT_TASK, records)
    columns = {column.metric: column for column in [*KT_TASK.metrics, *KT_TASK.costs]}
    front_rows = pareto_front(table.rows, columns[metric_name], columns[cost_name])
    assert [row.label for row in front_rows] == expected_labels


def test_rates_are_the_only_costs_for_which_higher_is_better():
    for task in load_all_tasks():
        for cost in task.costs:
            assert cost.higher_is_better == cost.metric.endswith("_per_s"), (task.name, cost)


def test_pairs_are_corrected_jointly_and_omit_unranked_rows():
    records = make_fold_records("a", 0.8) + make_fold_records("b", 0.78, 0.015)
    records += make_fold_records("c", 0.7, 0.03) + make_fold_records("partial", 0.5)[:2]
    (table,) = build_tables(KT_TASK, records)
    differences = compare_all_pairs(table, 10)
    assert list(differences) == [("a", "b"), ("a", "c"), ("b", "c")]
    single_differences = [
        table.compare_rows([tuple(map(table.find_row, labels))])[0] for labels in differences
    ]
    expected = apply_holm_correction([difference.p_value for difference in single_differences])
    assert [difference.p_value for difference in differences.values()] == expected


def test_score_cell_shows_the_score_or_why_it_is_missing():
    statuses = "failed", "skipped", "leaking"
    records = [make_record(status, status=status) for status in statuses]
    records += [make_record("partial", 0, 0.9), make_record("partial", 1, status="failed")]
    records += make_fold_records("complete", 0.7)
    records += make_fold_records("other-dataset", 0.7, dataset="other")
    rows = summaries.build_cross_dataset_table(build_tables(KT_TASK, records)).rows
    assert {row["Model"]: row["course"] for row in rows} == {
        **{status: Cell(status) for status in statuses},
        "partial": Cell("0.9000 (1/5 folds, failed)"),
        "complete": Cell("0.7200 ± 0.0158 *", is_best=True),
        "other-dataset": Cell("not run", is_missing=True),
    }


def test_cell_style_does_not_depend_on_dataset_or_model_names():
    records = make_fold_records("-", 0.7, dataset="Reported")
    grid = summaries.build_cross_dataset_table(build_tables(KT_TASK, records)).to_grid()
    model_column, dataset_column = grid.columns
    assert model_column.cells == [Cell("-", is_missing=False)]
    assert (dataset_column.title, dataset_column.is_reported) == ("Reported", False)


def test_reported_scores_are_cited_and_never_ranked():
    records = make_fold_records("tgmn", 0.7, dataset="synthetic5")
    records += make_fold_records("ceiling", 0.8, dataset="synthetic5")
    (table,) = build_tables(KT_TASK, records, metric="accuracy")
    first, second, *_ = claims.build_reported_score_table(table).rows
    assert (first["model"], first["measured"], first["reported"]) == ("tgmn", 0.6, 0.868)
    assert (second["model"], second["measured_text"].text) == ("dgmn", "not run")
    assert len(table.rows) == 2
    assert claims.build_ceiling_table([table]).rows[0]["auc"] == pytest.approx(0.82)
    assert "Reported figures are the TGMN paper's" in learnbench.render([table])
    assert "Reported" not in learnbench.render(build_tables(KT_TASK, records))


def test_calibration_curve_weights_folds_by_attempt_count():
    fold_bins = [
        {"attempts": 1, "predicted": 0.61, "observed": 0.0},
        {"attempts": 3, "predicted": 0.65, "observed": 1.0},
    ]
    records = [
        replace(make_record("a", fold), calibration=[fold_bin])
        for fold, fold_bin in enumerate(fold_bins)
    ]
    (point,) = curves.compute_calibration_curve(build_tables(KT_TASK, records)[0].rows[0])
    assert point == pytest.approx((0.64, 0.75))


def test_model_card_has_the_citation_and_a_shell_quoted_command():
    assert cards.read_description(KT_TASK, "dkt")[0].startswith("Piech et al.")
    job = make_record("dkt", settings={"note": "a; b"}, trials=3).job
    assert cards.format_run_command(job).endswith(
        "--dataset course --device cpu --profile cpu --set 'note=a; b' --tune 3"
    )
