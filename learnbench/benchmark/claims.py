"""Compare a paper's reported results with the measured ones.

`records/paper_results.py` declares the results and the checks of each task's paper.
"""

from collections.abc import Sequence
from typing import Any

from learnbench.benchmark.records.paper_results import PAPERS
from learnbench.benchmark.reporting.reports import LabelColumn, ReportTable, ValueColumn
from learnbench.benchmark.summaries import build_score_cell
from learnbench.benchmark.tables import Row, Table

_GOLD_COUNT_PREFIX = "gold_"  # of keys in `Record.counts`


def build_reported_score_table(table: Table) -> ReportTable:
    """List the paper's scores for the dataset and metric of `table`, with any measured scores.

    If the paper omits the task's default metric, that metric gets an extra measured column.
    """
    metric, default_metric = table.metric, table.metrics[0]
    paper = PAPERS[table.task.name]
    extra_metrics = [] if default_metric.metric in paper.metrics else [default_metric]
    reported_scores = {
        model_name: scores[metric.metric] for model_name, scores in table.reported_scores.items()
    }
    rows_by_model = _index_default_rows(table)
    report_rows: list[dict[str, Any]] = []
    for model_name, reported_score in sorted(reported_scores.items(), key=lambda item: -item[1]):
        row = rows_by_model.get(model_name)
        measured_score = row.compute_mean(metric) if row else None
        report_rows.append(
            {
                "model": row.label if row else model_name,
                **{
                    f"measured_{column.key}": row.compute_mean(column) if row else None
                    for column in extra_metrics
                },
                "measured": measured_score,
                "measured_text": build_score_cell(table, row),
                "reported": reported_score,
                "difference": None if measured_score is None else measured_score - reported_score,
                "reported_in": f"{paper.table} of {paper.name} ({paper.authors})",
            }
        )
    return ReportTable(
        title=f"{paper.table} of {paper.name}, and {table.title}",
        rows=report_rows,
        columns={
            "model": LabelColumn("Model"),
            **{
                f"measured_{column.key}": ValueColumn(
                    f"Measured {column.title}", column.format_spec
                )
                for column in extra_metrics
            },
            "measured_text": ValueColumn(f"Measured {metric.title}"),
            "reported": ValueColumn(
                f"Reported {metric.title}", metric.format_spec, is_reported=True
            ),
            "difference": ValueColumn("Difference", "+.4f"),
        },
        notes=[paper.note, *table.dataset_notes],
    )


def get_gold_counts(table: Table) -> dict[str, int]:
    """Return the number of gold concepts by graph node type, or {} if the records have none."""
    counts = next((record.counts for row in table.rows for record in row.scored_records), {})
    return {
        key.removeprefix(_GOLD_COUNT_PREFIX): count
        for key, count in counts.items()
        if key.startswith(_GOLD_COUNT_PREFIX)
    }


def build_gold_coverage_table(table: Table) -> ReportTable | None:
    """List measured and reported gold counts, or return None if the paper reports none."""
    paper = PAPERS.get(table.task.name)
    coverage = paper.gold_coverage if paper else None
    if not (paper and coverage and coverage.dataset == table.job.dataset):
        return None
    return ReportTable(
        title=f"{coverage.figure} of {paper.name}, and {table.dataset_label}",
        rows=[
            {"node_type": node_type, "measured": count, "reported": coverage.counts.get(node_type)}
            for node_type, count in get_gold_counts(table).items()
        ],
        columns={
            "node_type": LabelColumn("Gold concepts"),
            "measured": ValueColumn("Measured", "d"),
            "reported": ValueColumn("Reported", "d", is_reported=True),
        },
        notes=[paper.note],
    )


def build_leak_table(tables: Sequence[Table]) -> ReportTable | None:
    """List the score gain of each model that has all folds on both datasets of the `LeakCheck`."""
    paper = PAPERS.get(tables[0].task.name) if tables else None
    if not (paper and (check := paper.leak_check)):
        return None
    merged_table = _find_table(tables, check.merged_dataset)
    expanded_table = _find_table(tables, check.expanded_dataset)
    if not (merged_table and expanded_table):
        return None
    metric, fold_count = merged_table.metrics[0], merged_table.task.fold_count
    merged_rows = _index_default_rows(merged_table)
    report_rows = [
        {
            "model": expanded_row.label,
            "merged": merged_score,
            "expanded": expanded_score,
            "gain": expanded_score - merged_score,
        }
        for model_name, expanded_row in _index_default_rows(expanded_table).items()
        if (merged_row := merged_rows.get(model_name))
        and len(expanded_row.scored_records) == len(merged_row.scored_records) == fold_count
        and (merged_score := merged_row.compute_mean(metric))
        and (expanded_score := expanded_row.compute_mean(metric))
    ]
    if not report_rows:
        return None
    return ReportTable(
        title="The leak",
        rows=report_rows,
        columns={
            "model": LabelColumn("Model"),
            "merged": ValueColumn(f"{metric.title}, row per attempt", metric.format_spec),
            "expanded": ValueColumn(f"{metric.title}, row per KC", metric.format_spec),
            "gain": ValueColumn("From the leak", "+.4f"),
        },
        notes=[check.note],
    )


def build_ceiling_table(tables: Sequence[Table]) -> ReportTable | None:
    """List the Bayes-optimal scores of the `CeilingCheck`, and the paper's highest score."""
    paper = PAPERS.get(tables[0].task.name) if tables else None
    if not (paper and (check := paper.ceiling_check)):
        return None
    table = _find_table(tables, check.dataset)
    bayes_row = _index_default_rows(table).get(check.bayes_model) if table else None
    if not (table and bayes_row and bayes_row.scored_records):
        return None
    default_metric = table.metrics[0]
    paper_metric = next(column for column in table.metrics if column.metric in paper.metrics)
    metrics = [default_metric, paper_metric]
    best_model, best_scores = max(
        table.reported_scores.items(), key=lambda item: item[1][paper_metric.metric]
    )
    return ReportTable(
        title=check.title,
        rows=[
            {metric.key: bayes_row.compute_mean(metric) for metric in metrics}
            | {"reported": best_scores[paper_metric.metric]}
        ],
        columns={
            **{
                metric.key: ValueColumn(f"{metric.title} ceiling", metric.format_spec)
                for metric in metrics
            },
            "reported": ValueColumn(
                f"Reported for {best_model}", paper_metric.format_spec, is_reported=True
            ),
        },
        notes=[check.note],
    )


def _find_table(tables: Sequence[Table], dataset_name: str) -> Table | None:
    return next((table for table in tables if table.job.dataset == dataset_name), None)


def _index_default_rows(table: Table) -> dict[str, Row]:
    """Map each model name to its row with default settings, preferring the published row."""
    local_first = sorted(table.rows, key=lambda row: not row.is_local)
    return {row.job.model: row for row in local_first if not row.job.settings}
