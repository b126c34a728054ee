"""Intervals, p-values and verdicts: on constructed records, published records and simulations."""

import json
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import learnbench
from benchmarks.verdicts import build_scenarios, simulate_pair
from learnbench.benchmark import cards, summaries
from learnbench.benchmark.ranking import build_tables, rank_table
from learnbench.benchmark.statistics.significance import ALPHA, Estimate, apply_holm_correction
from learnbench.benchmark.statistics.top_k import compute_score, estimate_from_counts
from learnbench.benchmark.statistics.verdicts import evaluate_estimates
from learnbench.benchmark.task import load_task
from tests.helpers import make_record

BEST_AUCS = np.array([0.80, 0.81, 0.79, 0.80, 0.82])
NOISE = np.array([-1, 1, 0, 0.5, -0.5])
AUCS_BY_VERDICT = {
    "best": BEST_AUCS,
    "equivalent": BEST_AUCS - 0.001 + 0.0001 * NOISE,
    "worse": BEST_AUCS - 0.005 + 0.0001 * NOISE,
    "inconclusive": BEST_AUCS - 0.02 + 0.03 * NOISE,
}


def build_kt_table(aucs_by_model, *, metric=None, **record_fields):
    records = [
        replace(make_record(model_name, fold, auc), **record_fields)
        for model_name, aucs in aucs_by_model.items()
        for fold, auc in enumerate(aucs)
    ]
    (table,) = build_tables(load_task("kt"), records, metric=metric)
    return table


@pytest.mark.parametrize(("test_train_ratio", "error_scale"), [(0, 1), (0.25, 1.5)])
def test_p_value_and_interval_match_scipy(test_train_ratio, error_scale):
    differences = np.array([0.01, 0.03, 0.02, 0.005, 0.015])
    mean = differences.mean()
    estimate = Estimate.from_samples(
        mean, differences, resolution=0, test_train_ratio=test_train_ratio
    )
    # (1/5 + 1/4) / (1/5) = 1.5 squared
    expected = stats.ttest_1samp(mean + error_scale * (differences - mean), 0)
    assert estimate.compute_p_value() == pytest.approx(expected.pvalue)
    assert estimate.compute_interval(0.01) == pytest.approx(expected.confidence_interval(0.99))


def test_holm_correction():
    assert apply_holm_correction([0.04, 0.01, 0.03, 0.9]) == pytest.approx([0.09, 0.04, 0.09, 0.9])
    assert apply_holm_correction([]) == []


def test_jackknife_standard_error_matches_a_bootstrap_over_documents():
    rng = np.random.default_rng(0)
    counts = np.stack([rng.integers(low, low + 4, (2, 300)) for low in (0, 4, 8)], axis=-1)
    scores = compute_score("f1", counts[:, rng.integers(300, size=(1000, 300))].sum(axis=2))
    estimate = estimate_from_counts("f1", *counts)
    assert estimate.standard_error == pytest.approx((scores[0] - scores[1]).std(), rel=0.07)


def test_interval_excludes_zero_exactly_if_the_corrected_p_value_is_significant():
    rng = np.random.default_rng(0)
    for family_size in range(1, 60):
        estimates = [Estimate(mean, 1, 4) for mean in rng.normal(0, 8, family_size)]
        for difference in evaluate_estimates(estimates, margin=1):
            low, high = difference.interval
            assert (low > 0 or high < 0) == (difference.p_value < ALPHA)
            assert difference.confidence >= 1 - ALPHA


@pytest.mark.parametrize("metric", ["auc", "log_loss"])
def test_small_significant_difference_is_equivalent_and_a_noisy_model_is_inconclusive(metric):
    table = build_kt_table(AUCS_BY_VERDICT, metric=metric)
    rows = json.loads(learnbench.render([table], "json"))
    assert [row["verdict"] for row in rows] == list(AUCS_BY_VERDICT)
    assert [row["tied_with_best"] for row in rows] == [True, True, False, False]
    assert rows[1]["p_value"] < ALPHA < rows[3]["p_value"]
    (row,) = summaries.build_comparison_table([table], "best", "worse").rows
    assert row["verdict"] == "better"


@pytest.mark.parametrize("format_name", ["text", "markdown", "csv", "latex"])
def test_every_format_has_each_rows_verdict(format_name):
    table = build_kt_table(dict(zip("WXYZ", AUCS_BY_VERDICT.values(), strict=True)))
    lines = learnbench.render([table], format_name).splitlines()
    for model_name, verdict in zip("WXYZ", AUCS_BY_VERDICT, strict=True):
        assert any(model_name in line and verdict in line and "0.6" in line for line in lines)


def test_summaries_highlight_only_equivalent_rows_and_count_no_inconclusive_win():
    table = build_kt_table(AUCS_BY_VERDICT)
    (row,) = summaries.build_best_models_table([table]).rows
    assert row["others"] == "equivalent: equivalent; inconclusive: inconclusive"
    cells = [row["course"] for row in summaries.build_cross_dataset_table([table]).rows]
    assert [cell.is_best for cell in cells] == [True, True, False, False]
    assert cells[3].text.endswith("?")
    (row,) = cards.build_results_table([(table, table.rows[3])]).rows
    assert row["verdict"].text == "inconclusive"
    table = build_kt_table({name: AUCS_BY_VERDICT[name] for name in ("best", "inconclusive")})
    assert summaries.summarize_best_model([table])[1].endswith("model on 0.")


@pytest.mark.parametrize("offset", [0, 0.001])
@pytest.mark.parametrize(
    ("counts", "expected_verdict"),
    [
        ({"test_attempts": 10_000}, "equivalent"),
        ({"test_attempts": 40}, "inconclusive"),
        ({}, "inconclusive"),
    ],
)
def test_zero_variance_over_folds_is_equivalent_only_on_a_large_test_set(
    offset, counts, expected_verdict
):
    table = build_kt_table({"a": BEST_AUCS, "b": BEST_AUCS - offset}, counts=counts)
    assert [row.verdict for row in table.rows] == ["best", expected_verdict]


@pytest.mark.parametrize(
    ("metric", "document_counts", "document_count", "expected_verdict"),
    [
        ("f1", [2, 5, 8], 500, "equivalent"),
        ("f1", [2, 5, 8], 10, "inconclusive"),
        ("f1", [200, 500, 800], 1, "inconclusive"),
        ("precision", [0, 0, 8], 500, "inconclusive"),  # undefined: no phrase was returned
    ],
)
def test_equal_document_counts_are_equivalent_only_on_a_large_corpus(
    metric, document_counts, document_count, expected_verdict
):
    counts = np.tile(document_counts, (document_count, 1)).astype(float)
    (difference,) = evaluate_estimates([estimate_from_counts(metric, counts, counts)], margin=0.01)
    assert difference.verdict == expected_verdict


@pytest.mark.parametrize("aucs", [BEST_AUCS[:1], BEST_AUCS[:4], [*BEST_AUCS[:4], None]])
def test_row_with_a_missing_or_undefined_fold_is_not_tested(aucs):
    table = build_kt_table({"a": BEST_AUCS, "b": aucs})
    assert (table.rows[1].verdict, table.rows[1].tied_with_best) == (None, None)
    (row,) = summaries.build_comparison_table([table], "b", "a").rows
    assert [row[key] for key in ("difference", "low", "p")] == [0, None, None]
    assert row["verdict"] == "inconclusive"


@pytest.mark.parametrize("task_name", ["kt", "keyphrase", "weighting"])
def test_no_highlighted_published_row_has_an_interval_past_the_margin(task_name):
    tables = [
        rank_table(table, metric=metric.metric, test=test)
        for table in learnbench.table(task_name, published=True)
        for metric in table.metrics
        for test in table.task.significance_tests
    ]
    compared_rows = [(row, table.metric) for table in tables for row in table.ranked[1:]]
    assert len(compared_rows) > 200
    for row, metric in compared_rows:
        low, high = row.difference.interval
        assert 0 < metric.margin <= 0.01
        assert row.tied_with_best == (max(-low, high) < metric.margin), row.label
        assert (low > 0 or high < 0) == (row.difference.p_value < ALPHA), row.label


@pytest.mark.parametrize("title", ["KT, overlapping folds", "KT, one noisy model", "20 documents"])
def test_simulated_error_rates_are_near_their_nominal_levels(title):
    scenario = next(scenario for scenario in build_scenarios() if scenario.title == title)
    equal_rates = simulate_pair(scenario, 0, 500)
    assert equal_rates["better"] + equal_rates["worse"] < 0.08
    assert simulate_pair(scenario, scenario.margin, 500)["equivalent"] < 0.04
