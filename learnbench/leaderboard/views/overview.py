"""The Overview page: the best model for each task, and whether its lead is significant."""

from pathlib import Path

import streamlit as st

from learnbench.benchmark import summaries
from learnbench.leaderboard.components import filters, html
from learnbench.leaderboard.record_cache import TaskResults, get_tasks


def render_page(results_directory: Path | None) -> None:
    with st.container(horizontal=True, vertical_alignment="bottom"):
        st.header("Which model should I use?", anchor=False)
        record_source = filters.select_record_source(results_directory)
    with st.container(key="overview"):
        for task in get_tasks():
            results = record_source.load_results(task)
            filters.render_warnings(results.warnings)
            with st.container(border=True):
                _render_task_summary(results)
    st.caption(
        "The choice is first on the most datasets, real ones if there are any. Equivalent means "
        "that the interval of a model's difference from the best is within the metric's margin; "
        "inconclusive, that it exceeds the margin and includes 0."
    )


def _render_task_summary(results: TaskResults) -> None:
    summary_column, table_column = st.columns([1, 3], gap="medium")
    tables = results.get_overview_tables()
    with summary_column.container(gap="xxsmall"):
        subtitle = ", ".join([results.task.title, *results.conditions[:1]])
        html.render_paragraphs([subtitle], small=True)
        if tables:
            best_label, summary = summaries.summarize_best_model(tables)
            html.render_heading(best_label)
            html.render_paragraphs([summary], small=True)
    with table_column:
        if tables:
            html.render_cells(summaries.build_best_models_table(tables).to_grid())
            if caveats := summaries.list_dataset_caveats(tables):
                html.render_paragraphs([" ".join(caveats)], small=True)
        elif results.tables:
            st.info("No model has all its folds yet, so none is ranked.")
        else:
            filters.render_empty_state(results.task)
