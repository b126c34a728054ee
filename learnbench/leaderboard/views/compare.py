"""The Compare page: two models, all pairs of models, and average ranks."""

from pathlib import Path

import streamlit as st

from learnbench.benchmark import summaries
from learnbench.benchmark.comparisons import compare_all_pairs, select_primary_tables
from learnbench.leaderboard.components import charts, filters, html
from learnbench.leaderboard.components.filters import Selection

_MAX_PAIRWISE_MODEL_COUNT = 15


def render_page(results_directory: Path | None) -> None:
    st.header("Compare models", anchor=False)
    render_view = filters.select_view(
        {
            "Two models": _render_two_models,
            "All pairs": _render_all_pairs,
            "Average ranks": _render_average_ranks,
        }
    )
    uses_test = render_view is not _render_average_ranks
    render_view(filters.render_filter_bar(results_directory, include_test_filter=uses_test))


def _render_two_models(selection: Selection) -> None:
    labels = selection.list_model_labels()
    if len(labels) < 2:
        st.info("There is only one model here.")
        return
    with st.container(horizontal=True):
        first_label = filters.select_name("First model", "first", labels, width=420)
        second_label = filters.select_name("Second model", "second", labels, index=1, width=420)
    tables = selection.rank_all_tables()
    comparison_table = summaries.build_comparison_table(tables, first_label, second_label)
    html.render_report_table(comparison_table)
    if rows := [row for row in comparison_table.rows if row["difference"] is not None]:
        title = (
            f"Difference in {tables[0].metric.title}, with its 95% interval. The margin is shaded."
        )
        charts.render_chart(charts.build_difference_chart(rows, tables[0].metric.margin, title))


def _render_all_pairs(selection: Selection) -> None:
    table = selection.select_table()
    if not (differences := compare_all_pairs(table, _MAX_PAIRWISE_MODEL_COUNT)):
        st.info("This dataset has fewer than two ranked models.")
        return
    pairwise_table = summaries.build_pairwise_table(table, differences)
    html.render_heading(pairwise_table.title)
    charts.render_chart(charts.build_pairwise_chart(differences))
    html.render_footer(pairwise_table)


def _render_average_ranks(selection: Selection) -> None:
    tables_by_label = {
        table.short_dataset_label: table for table in selection.rank_all_tables() if table.ranked
    }
    primary_tables = select_primary_tables(selection.tables, selection.rank_table)
    default_labels = [table.short_dataset_label for table in primary_tables]
    labels = filters.select_multiple("Datasets", "datasets", list(tables_by_label), default_labels)
    if not labels:
        st.info("Choose a dataset that has ranked models.")
        return
    selected_tables = [tables_by_label[label] for label in labels]
    html.render_report_table(summaries.build_average_rank_table(selected_tables))
