"""The Reported page: the papers' scores next to the measured scores."""

from pathlib import Path

import streamlit as st

from learnbench.benchmark import claims
from learnbench.benchmark.records.paper_results import PAPERS, list_reported_datasets
from learnbench.leaderboard.components import charts, filters, html


def render_page(results_directory: Path | None) -> None:
    st.header("Reported against measured", anchor=False)
    st.caption("A paper's figures are headed *Reported*, shaded, in italics, and never ranked.")
    metrics_by_task = {task_name: paper.metrics for task_name, paper in PAPERS.items()}
    selection = filters.render_filter_bar(results_directory, metrics_by_task=metrics_by_task)
    if tables := [table for table in selection.tables if table.reported_scores]:
        tables.sort(key=lambda table: -len(table.reported_scores))
        table = selection.select_table(tables)
        score_table = claims.build_reported_score_table(table)
        table_column, chart_column = st.columns([3, 2], gap="large")
        with table_column:
            html.render_report_table(score_table)
        with chart_column:
            chart = charts.build_reported_score_chart(score_table.rows, table.metric.title)
            charts.render_chart(chart)

    recorded_datasets = {table.job.dataset for table in tables}
    reported_datasets = list_reported_datasets(selection.results.task.name)
    if missing_datasets := [name for name in reported_datasets if name not in recorded_datasets]:
        st.caption(
            f"The paper also reports on {', '.join(missing_datasets)}, with no records here."
        )

    check_tables = filter(
        None,
        [claims.build_leak_table(selection.tables), claims.build_ceiling_table(selection.tables)],
    )
    for column, check_table in zip(st.columns(2, gap="large"), check_tables, strict=False):
        with column:
            html.render_heading(check_table.title)
            html.render_paragraphs(check_table.notes)
            html.render_cells(check_table.to_grid())
