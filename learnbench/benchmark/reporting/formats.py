"""Render result tables, with their footnotes, as text, Markdown, CSV, LaTeX or JSON."""

import json
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import zip_longest
from typing import Any

from learnbench.benchmark.errors import check_name
from learnbench.benchmark.records.paper_results import PAPERS, get_reported_scores
from learnbench.benchmark.registry.discovery import list_installed_models
from learnbench.benchmark.reporting.grid import (
    MISSING_CELL,
    Cell,
    Grid,
    GridColumn,
    format_cell,
    format_csv,
    format_p_value,
)
from learnbench.benchmark.statistics.verdicts import Difference
from learnbench.benchmark.tables import Row, Table
from learnbench.benchmark.task import Column


def render(tables: Sequence[Table], format: str = "text") -> str:
    """Render `tables` as one string. `format` is "text", "markdown", "csv", "latex" or "json"."""
    check_name("format", format, FORMATS)
    return FORMATS[format](tables)


def build_grid(table: Table, *, include_all_metrics: bool = False) -> Grid:
    """Format the rows of `table`. Metrics and costs need `in_summary` to be shown by default."""
    rows, metric = table.rows, table.metric

    def build_mean_column(column: Column) -> GridColumn:
        cells = [format_cell(row.compute_mean(column), column.format_spec) for row in rows]
        return GridColumn(column.title, cells)

    columns = [
        GridColumn("Rank", [_build_rank_cell(row) for row in rows], is_label=True),
        GridColumn("Model", [Cell(row.label) for row in rows], is_label=True),
    ]
    if table.task.fold_count > 1:
        columns.append(GridColumn("Folds", [Cell(str(len(row.scored_records))) for row in rows]))
    columns.append(GridColumn(metric.title, [Cell(format_score(row, metric)) for row in rows]))
    if any(row.difference for row in rows):
        columns += _build_comparison_columns(rows)
    columns += [
        build_mean_column(column)
        for column in table.metrics
        if column != metric and (column.in_summary or include_all_metrics)
    ]
    reported_scores = [table.get_reported_score(row, metric) for row in rows]
    if any(reported_scores):
        cells = [format_cell(score, metric.format_spec) for score in reported_scores]
        columns.append(GridColumn(f"Reported {metric.title}", cells, is_reported=True))
    columns += [build_mean_column(cost) for cost in table.task.costs if cost.in_summary]
    return Grid(table.title, columns, _list_footnotes(table))


def _build_rank_cell(row: Row) -> Cell:
    if not row.rank:
        return MISSING_CELL
    return Cell(f"{row.rank}*", is_best=True) if row.tied_with_best else Cell(str(row.rank))


def _build_comparison_columns(rows: Sequence[Row]) -> list[GridColumn]:
    differences = [row.difference for row in rows]
    confidence = next(filter(None, (item and item.confidence for item in differences)), None)
    title = f"Against best [{100 * confidence:.4g}%]" if confidence else "Against best"
    p_values = [difference.p_value if difference else None for difference in differences]
    return [
        GridColumn(title, [Cell(format_difference(item) if item else "") for item in differences]),
        GridColumn(
            "p", [Cell("" if value is None else format_p_value(value)) for value in p_values]
        ),
        GridColumn("Verdict", list(map(build_verdict_cell, rows)), is_label=True),
    ]


def build_verdict_cell(row: Row) -> Cell:
    return Cell(row.verdict, is_best=bool(row.tied_with_best)) if row.verdict else MISSING_CELL


def format_score(row: Row, metric: Column) -> str:
    """Format the mean with its interval or standard deviation, or the reason it is missing."""
    if (mean := row.compute_mean(metric)) is None:
        return "undefined" if row.scored_records else row.status
    mean_text = format(mean, metric.format_spec)
    if interval := row.compute_interval(metric):
        return f"{mean_text} [{interval[0]:.3f}, {interval[1]:.3f}]"
    std = row.compute_std(metric)
    return mean_text if std is None else f"{mean_text} ± {std:{metric.format_spec}}"


def format_difference(difference: Difference) -> str:
    interval = difference.interval
    interval_text = f" [{interval[0]:+.4f}, {interval[1]:+.4f}]" if interval else ""
    return f"{difference.mean:+.4f}{interval_text}"


def describe_verdicts(table: Table) -> str:
    """Return the footnote that defines the verdicts, and names the margin and the test."""
    test = table.task.significance_tests[table.test]
    return (
        f"Equivalent: the difference's interval is within ±{table.metric.margin:g}. Otherwise "
        "better or worse if it excludes 0, and inconclusive if not. "
        f"Intervals and p: {test.description}."
    )


def format_tie_note(table: Table) -> str:
    """Return the footnote that explains the asterisk, the verdicts and the scores' notation."""
    note = f"* The best, and all equivalent to it. {describe_verdicts(table)}"
    return (
        note if table.metric.pooled else f"{note} A score's ± is its standard deviation over folds."
    )


def _list_footnotes(table: Table) -> list[str]:
    return [
        *([format_tie_note(table)] if table.ranked else []),
        *table.dataset_notes,
        *_list_paper_notes(table),
        *_list_hardware_notes(table),
        *_merge_row_notes(table),
    ]


def _list_paper_notes(table: Table) -> list[str]:
    """Cite the paper, and list its F1 scores for the models that are not installed."""
    task = table.task
    if not any(table.metric.metric in scores for scores in table.reported_scores.values()):
        return []
    notes = [PAPERS[task.name].note]
    installed_models = list_installed_models(task.model_task_name)
    missing_models = [name for name in table.reported_scores if name not in installed_models]
    if task.cutoffs and missing_models:
        scores_by_cutoff = [
            get_reported_scores(task.name, table.job.dataset, k) for k in task.cutoffs
        ]
        entries = ", ".join(
            f"{name} " + "/".join(f"{scores[name]['f1']:.4f}" for scores in scores_by_cutoff)
            for name in missing_models
        )
        notes.append(f"Reported only, as F1@{'/'.join(map(str, task.cutoffs))}: {entries}.")
    return notes


def _list_hardware_notes(table: Table) -> list[str]:
    labels_by_hardware = defaultdict(list)
    for row in table.rows:
        if row.hardware:
            labels_by_hardware[row.hardware].append(row.label)
    if not labels_by_hardware:
        return []
    if len(labels_by_hardware) == 1:
        note = f"Costs: {next(iter(labels_by_hardware))}."
    else:
        groups = "; ".join(
            f"{', '.join(labels)} on {hardware}" for hardware, labels in labels_by_hardware.items()
        )
        note = f"Timings compare only within a group: {groups}."
    return [f"{note} {table.task.timing_note}".rstrip()]


def _merge_row_notes(table: Table) -> list[str]:
    """List each distinct row note once, prefixed with the labels of the rows that have it."""
    labels_by_note = defaultdict(list)
    for row in table.rows:
        for note in table.list_row_notes(row):
            labels_by_note[note].append(row.label)
    merged_notes = []
    for note, labels in labels_by_note.items():
        subject = "Every model" if len(labels) == len(table.rows) > 1 else ", ".join(labels)
        merged_notes.append(f"{subject}: {note.rstrip('.')}.")
    return merged_notes


def _render_with_shared_notes(tables: Sequence[Table], format_grid: Callable[[Grid], str]) -> str:
    """Render `tables`. Of a dataset's tables, only the one with the largest cutoff has notes."""
    blocks = []
    for table, next_table in zip_longest(tables, tables[1:]):
        grid = build_grid(table)
        if table.k and next_table and next_table.k and next_table.k > table.k:
            grid = replace(grid, notes=[])
        blocks.append(format_grid(grid))
    return "\n\n".join(blocks)


def _serialize_rows(tables: Sequence[Table]) -> list[dict[str, Any]]:
    return [row for table in tables for row in table.to_dicts()]


FORMATS: dict[str, Callable[[Sequence[Table]], str]] = {
    "text": lambda tables: _render_with_shared_notes(tables, Grid.to_text),
    "markdown": lambda tables: _render_with_shared_notes(tables, Grid.to_markdown),
    "csv": lambda tables: format_csv(_serialize_rows(tables)),
    "latex": lambda tables: "\n\n".join(build_grid(table).to_latex() for table in tables),
    "json": lambda tables: json.dumps(_serialize_rows(tables), indent=1),
}
