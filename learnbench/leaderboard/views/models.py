"""The Models page: one model's description, results, settings and provenance."""

from pathlib import Path

import streamlit as st

from learnbench.benchmark import cards
from learnbench.leaderboard.components import filters, html


def render_page(results_directory: Path | None) -> None:
    st.header("Model cards", anchor=False)
    selection = filters.render_filter_bar(results_directory)
    with selection.filter_bar:
        label = filters.select_name("Model", "model", selection.list_model_labels(), width=280)
    tables = [table for table in selection.tables if table.find_row(label)]
    ranked_tables = (selection.rank_table(table, run_tests=True) for table in tables)
    results = [(table, row) for table in ranked_tables if (row := table.find_row(label))]
    html.render_heading(label)
    job = results[0][1].job
    description = cards.read_description(selection.results.task, job.model, job.model_path)
    html.render_paragraphs(description or ["The model is not installed, or has no docstring."])
    html.render_report_table(cards.build_results_table(results))

    selected_table = selection.select_table(tables)
    selected_row = next(row for table, row in results if table.key == selected_table.key)
    html.render_heading(f"Reproduce it on {selected_table.title}")
    st.code(cards.format_run_command(selected_row.job), language=None, wrap_lines=True)
    html.render_paragraphs(selected_table.list_row_notes(selected_row), small=True)
    settings_column, provenance_column = st.columns(2, gap="large")
    with settings_column:
        html.render_heading("Settings")
        html.render_definition_list(selected_row.job.config)
    with provenance_column:
        html.render_heading("Provenance")
        html.render_definition_list(cards.get_provenance(selected_row))
