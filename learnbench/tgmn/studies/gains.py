"""Test the gain of one table row over another, on their common folds."""

from collections.abc import Sequence
from typing import Any

from learnbench.benchmark.ranking import rank_table
from learnbench.benchmark.reporting.formats import describe_verdicts
from learnbench.benchmark.reporting.reports import (
    PValueColumn,
    ReportColumn,
    ValueColumn,
    build_test_columns,
)
from learnbench.benchmark.statistics.verdicts import serialize_difference
from learnbench.benchmark.tables import Table

AUC_GAIN_COLUMNS: dict[str, ReportColumn] = {
    "auc_gain": ValueColumn("AUC gain", "+.4f"),
    **build_test_columns("auc_"),
    "auc_p_paper": PValueColumn("Plain p"),
}


def describe_gain_tests(table: Table) -> str:
    """Return the footnote of `AUC_GAIN_COLUMNS`. `table` must have the default metric and test."""
    return (
        f"{describe_verdicts(table)} Plain p is the paper's t-test, which the interval and the "
        "verdict do not use. Both tests need five folds."
    )


def compute_gains(
    table: Table, pairs: Sequence[tuple[str, str]], metric: str
) -> list[dict[str, Any]]:
    """Return one dict per (model, baseline) pair, with keys such as `auc_gain` and `auc_p`.

    The interval, `p` and `verdict` are from the corrected t-test, with Holm's correction over
    `pairs`. `p_paper` is from the plain paired t-test, without Holm's correction.
    """
    rows = {row.job.model: row for row in table.rows}
    row_pairs = [(rows.get(model), rows.get(baseline)) for model, baseline in pairs]
    corrected_differences, paper_differences = (
        rank_table(table, metric=metric, test=test, run_tests=False).compare_rows(row_pairs)
        for test in ("corrected", "paper")
    )
    gains = []
    for corrected, paper in zip(corrected_differences, paper_differences, strict=True):
        gain = serialize_difference(corrected) | {"p_paper": paper and paper.p_value}
        gain = {"gain": gain.pop("difference")} | gain
        gains.append({f"{metric}_{key}": value for key, value in gain.items()})
    return gains


def get_scores(table: Table, model: str) -> dict[str, Any]:
    """Return the `folds`, `auc`, `auc_std` and `accuracy` of `model`; 0 folds if it has no row."""
    model_row = next((row for row in table.to_dicts() if row["model"] == model), {"folds": 0})
    return {key: model_row.get(key) for key in ("folds", "auc", "auc_std", "accuracy")}
