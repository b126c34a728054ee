"""Build the leaderboard's summary tables.

A `tables` argument holds ranked tables that share a task, profile, metric and cutoff.
"""

import json
from collections import Counter
from collections.abc import Sequence
from math import inf
from statistics import fmean
from typing import Any

from learnbench.benchmark.comparisons import PairwiseDifferences, average_ranks
from learnbench.benchmark.records.published import list_published_directories
from learnbench.benchmark.reporting.formats import (
    describe_verdicts,
    format_difference,
    format_score,
    format_tie_note,
)
from learnbench.benchmark.reporting.grid import Cell
from learnbench.benchmark.reporting.reports import (
    LabelColumn,
    PValueColumn,
    ReportTable,
    ValueColumn,
    build_test_columns,
)
from learnbench.benchmark.statistics.verdicts import serialize_difference
from learnbench.benchmark.tables import STALE_NOTE, Row, Table

_MAX_LISTED_MODEL_COUNT = 2


def build_score_cell(table: Table, row: Row | None) -> Cell:
    """Return the score of `row`, with its verdict mark, or its fold count if folds are missing."""
    if row is None:
        return Cell("not run", is_missing=True)
    score_text = format_score(row, table.metric)
    scored_count, fold_count = len(row.scored_records), table.task.fold_count
    if row.get_fold_values(table.metric) and scored_count < fold_count:
        error_statuses = sorted({record.status for record in row.records} - {"ok"})
        details = ", ".join([f"{scored_count}/{fold_count} folds", *error_statuses])
        return Cell(f"{score_text} ({details})")
    if row.verdict == "inconclusive":
        return Cell(f"{score_text} ?")
    return Cell(f"{score_text} *", is_best=True) if row.tied_with_best else Cell(score_text)


def list_dataset_caveats(tables: Sequence[Table]) -> list[str]:
    jobs = (table.job for table in tables)
    return [f"{job.dataset}: {job.dataset_caveat}." for job in jobs if job.dataset_caveat]


def summarize_best_model(tables: Sequence[Table]) -> tuple[str, str]:
    """Return the best model's label and a sentence that counts its significant wins.

    The best model ranks first in the most tables. The number of outranked models breaks a tie.
    """
    win_counts: Counter[str] = Counter()
    outranked_counts: Counter[str] = Counter()
    for table in tables:
        ranked_rows = table.ranked
        for row in ranked_rows:
            outranked_counts[row.label] += len(ranked_rows) - (row.rank or 0)
            if row.rank == 1:
                win_counts[row.label] += 1
    best_label = max(win_counts, key=lambda label: (win_counts[label], outranked_counts[label]))

    # The local and the published row of one model share a job label, and count as one model.
    job_label = next(
        row.job.label for table in tables for row in table.rows if row.label == best_label
    )
    win_count = significant_win_count = 0
    for table in tables:
        if any(row.rank == 1 and row.job.label == job_label for row in table.ranked):
            win_count += 1
            other_rows = [row for row in table.ranked if row.job.label != job_label]
            if other_rows and all(row.verdict == "worse" for row in other_rows):
                significant_win_count += 1
    return best_label, (
        f"First on {win_count} of {len(tables)} datasets, and significantly ahead of every other "
        f"ranked model on {significant_win_count}."
    )


def _summarize_verdicts(rows: Sequence[Row]) -> str | None:
    """Name the equivalent and the inconclusive models among `rows`. Return None without rows."""
    groups = []
    for verdict in ("equivalent", "inconclusive"):
        if labels := [row.short_label for row in rows if row.verdict == verdict]:
            omitted_count = len(labels) - _MAX_LISTED_MODEL_COUNT
            suffix = f" and {omitted_count} more" if omitted_count > 0 else ""
            groups.append(f"{verdict}: {', '.join(labels[:_MAX_LISTED_MODEL_COUNT])}{suffix}")
    return ("; ".join(groups) or "all worse") if rows else None


def build_best_models_table(tables: Sequence[Table]) -> ReportTable:
    """List each dataset's best model, the others' verdicts, and the runner-up's difference."""

    def build_row(table: Table) -> dict[str, Any]:
        best_row, *other_rows = table.ranked
        difference = other_rows[0].difference if other_rows else None
        return {
            "dataset": table.short_dataset_label,
            "best": best_row.label,
            "others": _summarize_verdicts(other_rows),
            "score": best_row.compute_mean(table.metric),
            "runner_up": format_difference(difference) if difference else None,
            "p": difference.p_value if difference else None,
        }

    metric = tables[0].metric
    return ReportTable(
        title=f"The best on each dataset, {tables[0].conditions}",
        rows=list(map(build_row, tables)),
        columns={
            "dataset": LabelColumn("Dataset"),
            "best": LabelColumn("Best"),
            "others": LabelColumn("Other models"),
            "score": ValueColumn(metric.title, metric.format_spec),
            "runner_up": ValueColumn("Runner-up [interval]"),
            "p": PValueColumn("p"),
        },
        notes=[],
    )


def build_cross_dataset_table(tables: Sequence[Table]) -> ReportTable:
    """List scores with a row per model and a column per dataset.

    Models are sorted by their mean rank on real datasets, then by their mean rank on the others.
    """
    indexed_tables = [(table, {row.label: row for row in table.rows}) for table in tables]

    def compute_mean_rank(label: str, *, is_real: bool) -> float:
        rows = (rows.get(label) for table, rows in indexed_tables if table.real == is_real)
        return fmean([row.rank for row in rows if row and row.rank] or [inf])

    labels = sorted(
        dict.fromkeys(row.label for table in tables for row in table.rows),
        key=lambda label: [compute_mean_rank(label, is_real=flag) for flag in (True, False)],
    )
    notes = [format_tie_note(tables[0]), "? Inconclusive against the best."]
    if tables[0].task.fold_count > 1:
        notes.append("A model with missing folds is not ranked.")
    notes += list_dataset_caveats(tables)
    if any(row.is_stale for table in tables for row in table.rows):
        notes.append(f"Some rows were {STALE_NOTE}. The model cards list which.")
    dataset_labels = [table.short_dataset_label for table in tables]
    return ReportTable(
        title=f"{tables[0].metric.title} on each dataset, {tables[0].conditions}",
        rows=[
            {"Model": label}
            | {
                table.short_dataset_label: build_score_cell(table, rows.get(label))
                for table, rows in indexed_tables
            }
            for label in labels
        ],
        columns={"Model": LabelColumn("Model")}
        | {dataset_label: ValueColumn(dataset_label) for dataset_label in dataset_labels},
        notes=notes,
    )


def build_comparison_table(
    tables: Sequence[Table], first_label: str, second_label: str
) -> ReportTable:
    """List the first model's score minus the second's, on each dataset that has either model."""
    metric = tables[0].metric
    report_rows = []
    for table in tables:
        first_row, second_row = table.find_row(first_label), table.find_row(second_label)
        if not (first_row or second_row):
            continue
        (difference,) = table.compare_rows([(first_row, second_row)])
        report_rows.append(
            {
                "dataset": table.short_dataset_label,
                "first": build_score_cell(table, first_row),
                "second": build_score_cell(table, second_row),
                **serialize_difference(difference),
            }
        )
    return ReportTable(
        title=f"{first_label} minus {second_label}: {metric.title}, {tables[0].conditions}",
        rows=report_rows,
        columns={
            "dataset": LabelColumn("Dataset"),
            "first": ValueColumn("First model"),
            "second": ValueColumn("Second model"),
            "difference": ValueColumn("Difference", "+.4f"),
            **build_test_columns(),
        },
        notes=[
            f"The verdict is on the first model. {describe_verdicts(tables[0])}",
            "Each row is one comparison, so Holm's correction changes nothing. A difference is "
            "computed on the folds that both models have; a test requires every fold.",
        ],
    )


def build_average_rank_table(tables: Sequence[Table]) -> ReportTable:
    """List each model's average rank and its rank on each dataset."""
    ranks_by_dataset = {
        table.short_dataset_label: {row.label: row.rank for row in table.ranked} for table in tables
    }
    mean_ranks = average_ranks(tables)
    notes = [
        "The average uses ranks among the listed models only. Each dataset's column shows the "
        "rank among all models on that dataset."
    ]
    ranked_labels = {label for ranks in ranks_by_dataset.values() for label in ranks}
    if omitted_labels := sorted(ranked_labels - mean_ranks.keys()):
        notes.append(f"Not ranked on every dataset: {', '.join(omitted_labels)}.")
    return ReportTable(
        title=f"Average rank by {tables[0].metric.title}, {tables[0].conditions}",
        rows=[
            {"Model": label, "Average": mean_rank}
            | {dataset: ranks[label] for dataset, ranks in ranks_by_dataset.items()}
            for label, mean_rank in mean_ranks.items()
        ],
        columns={"Model": LabelColumn("Model"), "Average": ValueColumn("Average rank", ".2f")}
        | {dataset: ValueColumn(dataset, "d") for dataset in ranks_by_dataset},
        notes=notes,
    )


def build_pairwise_table(table: Table, differences: PairwiseDifferences) -> ReportTable:
    """List the `differences` that `compare_all_pairs` returned for `table`, one row per pair."""
    model_count = len({label for pair in differences for label in pair})
    return ReportTable(
        title=f"Row minus column, in {table.metric.title} on {table.title}",
        rows=[
            {"row": first, "column": second} | serialize_difference(difference)
            for (first, second), difference in differences.items()
        ],
        columns={
            "row": LabelColumn("Row"),
            "column": LabelColumn("Column"),
            "difference": ValueColumn("Difference", "+.4f"),
            **build_test_columns(),
        },
        notes=[
            f"The {len(differences)} pairs of the best {model_count} models are tested "
            "jointly, so their intervals can be wider than in the dataset's table.",
            describe_verdicts(table),
        ],
    )


def build_cost_table(table: Table, rows: Sequence[Row], front_rows: Sequence[Row]) -> ReportTable:
    """List the score and measured costs of `rows`, and mark the Pareto-optimal `front_rows`."""
    measured_costs = [
        cost for cost in table.task.costs if any(row.compute_mean(cost) is not None for row in rows)
    ]
    columns = [table.metric, *measured_costs]
    front_labels = {row.label for row in front_rows}
    hardware_text = "; ".join(dict.fromkeys(row.hardware for row in rows if row.hardware))
    return ReportTable(
        title=f"Costs on {table.title}",
        rows=[
            {"model": row.label, "front": "yes" if row.label in front_labels else "no"}
            | {column.key: row.compute_mean(column) for column in columns}
            | {"hardware": row.hardware}
            for row in rows
        ],
        columns={"model": LabelColumn("Model"), "front": LabelColumn("On the front")}
        | {column.key: ValueColumn(column.title, column.format_spec) for column in columns},
        notes=[
            "A model is on the front if no other is both better and cheaper in the chosen cost.",
            "Timings are comparable only on the same hardware, and depend on concurrent load: "
            f"{hardware_text}. {table.task.timing_note}",
        ],
    )


def build_dataset_size_table(tables: Sequence[Table]) -> ReportTable:
    """List the measured and the reported size of each dataset that has either."""
    task = tables[0].task
    dataset_hashes = {
        table.job.dataset: table.job.dataset_hash for table in tables if not table.is_superseded
    }
    datasets = [
        dataset
        for dataset in map(task.describe_dataset, task.list_dataset_names())
        if dataset.reported or dataset.name in dataset_hashes
    ]
    published_sizes = _load_published_sizes()
    sizes = {
        dataset.name: dataset.counts or published_sizes.get(dataset_hashes.get(dataset.name), {})
        for dataset in datasets
    }
    measured_units = dict.fromkeys(unit for counts in sizes.values() for unit in counts)
    reported_units = dict.fromkeys(unit for dataset in datasets for unit in dataset.reported)
    notes = ["Reported counts are the paper's. The others are measured on the data."]
    for dataset in datasets:
        if dataset.credit:
            label = f"{dataset.name} ({dataset.caveat})" if dataset.caveat else dataset.name
            notes.append(f"{label}: {dataset.credit}")
    return ReportTable(
        title="Datasets",
        rows=[
            {"dataset": dataset.name}
            | {unit: sizes[dataset.name].get(unit) for unit in measured_units}
            | {f"reported_{unit}": dataset.reported.get(unit) for unit in reported_units}
            for dataset in datasets
        ],
        columns={"dataset": LabelColumn("Dataset")}
        | {unit: ValueColumn(unit[0].upper() + unit[1:], ",d") for unit in measured_units}
        | {
            f"reported_{unit}": ValueColumn(f"Reported {unit}", ",d", is_reported=True)
            for unit in reported_units
        },
        notes=notes,
    )


def _load_published_sizes() -> dict[str | None, dict[str, int]]:
    """Return the counts of the published datasets by dataset hash, which avoids a download."""
    sizes: dict[str | None, dict[str, int]] = {}
    for directory in list_published_directories():
        if (path := directory.with_name("sizes.json")).exists():
            sizes |= json.loads(path.read_bytes())
    return sizes
