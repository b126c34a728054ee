"""The page of one task: its scores, costs, curves and datasets."""

from functools import partial
from itertools import batched
from pathlib import Path

import streamlit as st

from learnbench.benchmark import claims, summaries
from learnbench.benchmark.comparisons import pareto_front
from learnbench.benchmark.curves import compute_calibration_curve, compute_learning_curve
from learnbench.benchmark.reporting.formats import render
from learnbench.benchmark.task import Task
from learnbench.leaderboard.components import charts, filters, html
from learnbench.leaderboard.components.filters import Selection

_MAX_CHART_ROW_COUNT = 12  # in each chart of the "All datasets" view
_DEFAULT_CURVE_COUNT = 3


def render_page(results_directory: Path | None, task: Task) -> None:
    st.header(task.title, anchor=False)
    view_container = st.container()
    selection = filters.render_filter_bar(results_directory, task, include_test_filter=True)
    views = {
        "All datasets": _render_all_datasets,
        "One dataset": _render_one_dataset,
        "Cost": _render_costs,
    }
    rows = (row for table in selection.tables for row in table.rows)
    if any(record.calibration for row in rows for record in row.records):
        views["Curves"] = _render_curves
    views["Data"] = _render_dataset_statistics
    with view_container:
        render_view = filters.select_view(views)
    render_view(selection)


def _render_all_datasets(selection: Selection) -> None:
    tables = selection.rank_all_tables(run_tests=True)
    html.render_report_table(
        summaries.build_cross_dataset_table(tables), export_csv=partial(render, tables, "csv")
    )
    html.render_heading(f"The first {_MAX_CHART_ROW_COUNT} on each dataset")
    labeled_charts = [
        (table.dataset_label, chart)
        for table in tables
        if table.ranked and (chart := charts.build_score_chart(table, _MAX_CHART_ROW_COUNT))
    ]
    for chart_pair in batched(labeled_charts, 2, strict=False):
        for column, (label, chart) in zip(st.columns(2, gap="large"), chart_pair, strict=False):
            with column:
                html.render_paragraphs([label])
                charts.render_chart(chart)


def _render_one_dataset(selection: Selection) -> None:
    table = selection.select_table(run_tests=True)
    html.render_result_table(table)
    if chart := charts.build_score_chart(table):
        charts.render_chart(chart)


def _render_costs(selection: Selection) -> None:
    table = selection.select_table()
    cost_options = {
        cost.title: (cost, rows)
        for cost in table.task.costs
        if (rows := [row for row in table.ranked if row.compute_mean(cost) is not None])
    }
    if not cost_options:
        st.info("No ranked model has costs on this dataset.")
        return
    with selection.filter_bar:
        cost, rows = filters.select_option("Cost", "cost", cost_options, width=200)
        if cost.timed:
            hardware_names = [row.hardware for row in rows if row.hardware]
            hardware = filters.select_name("Hardware", "hardware", hardware_names, width=280)
            rows = [row for row in rows if row.hardware == hardware]
    front_rows = pareto_front(rows, table.metric, cost)
    html.render_heading(f"{table.metric.title} against cost on {table.title}")
    charts.render_chart(charts.build_cost_chart(rows, front_rows, table.metric, cost))
    html.render_report_table(summaries.build_cost_table(table, rows, front_rows))


def _render_curves(selection: Selection) -> None:
    table = selection.select_table()
    rows_by_label = {row.label: row for row in table.rows if row.scored_records}
    all_labels = list(rows_by_label)
    labels = filters.select_multiple(
        "Models", "models", all_labels, all_labels[:_DEFAULT_CURVE_COUNT]
    )
    if len(labels) > charts.MAX_LINE_COUNT:
        st.info(f"Only the first {charts.MAX_LINE_COUNT} are drawn, so that their colours differ.")
    rows = [rows_by_label[label] for label in labels[: charts.MAX_LINE_COUNT]]
    calibration_column, learning_column = st.columns(2, gap="large")
    with calibration_column:
        html.render_heading("Calibration")
        curves = {row.label: compute_calibration_curve(row) for row in rows}
        if any(curves.values()):
            charts.render_chart(
                charts.build_line_chart(curves, "Predicted", "Fraction correct", show_diagonal=True)
            )
        st.caption("Test attempts of all folds. A calibrated model is on the dashed line.")
    with learning_column:
        html.render_heading("Learning curves")
        curves = {row.label: compute_learning_curve(row, "valid_auc") for row in rows}
        if any(curves.values()):
            charts.render_chart(charts.build_line_chart(curves, "Epoch", "Validation AUC"))
        st.caption(
            "The mean over folds, until the first fold stops. A model without epochs has no curve."
        )


def _render_dataset_statistics(selection: Selection) -> None:
    html.render_report_table(summaries.build_dataset_size_table(selection.tables))
    tables = [table for table in selection.tables if claims.get_gold_counts(table)]
    if not tables:
        return
    html.render_heading("Where the gold concepts are in the graph (Figure 7)")
    for column, table in zip(st.columns(len(tables), gap="large"), tables, strict=True):
        with column:
            html.render_paragraphs([table.short_dataset_label])
            chart = charts.build_bar_chart(claims.get_gold_counts(table), "Gold concepts")
            charts.render_chart(chart)
    for table in tables:
        if coverage_table := claims.build_gold_coverage_table(table):
            html.render_report_table(coverage_table)
