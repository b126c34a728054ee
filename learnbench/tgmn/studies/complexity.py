"""Table IV of the TGMN paper: the reported complexities next to measured exponents."""

import math
from collections.abc import Mapping
from functools import partial
from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from learnbench.benchmark.job import Record
from learnbench.benchmark.reporting.plotting import COLORS, apply_plot_style, create_figure
from learnbench.benchmark.reporting.reports import LabelColumn, Report, ReportTable, ValueColumn
from learnbench.benchmark.studies import Study, collect_remarks
from learnbench.benchmark.tables import Table
from learnbench.tgmn.studies.scaling import (
    COSTS,
    DEFAULT_SIZES,
    FITTED_SIZE_COUNT,
    SIZES,
    STUDENT_COUNT,
)

_DIMENSION_SYMBOLS = {"length": "S", "kcs": "N", "questions": "Q"}
_DIMENSION_TITLES = {"length": "history length", "kcs": "KCs", "questions": "questions"}
_COST_TITLES = {"flops": "FLOPs", "seconds": "Time", "bytes": "Memory", "parameters": "Parameters"}
_REPORTED_COMPLEXITIES = {  # (time, memory), from Table IV
    "skvmn": ("O(2Q v)", "O(2N v)"),
    "sakt": ("O(S² k)", "O(H a)"),
    "akt": ("O(2S² k)", "O(2H a)"),
    "gkt": ("O(Q² v)", "O(N²)"),
    "dgmn": ("O(2Q v)", "O(N²)"),
    "tgmn": ("O(Q v)", "O(N²)"),
}
RecordsByModel = dict[str, dict[str, Record]]  # keyed by model, then by the varied dimension


class Complexity(Study):
    title = "Scaling (Table IV)"
    task = "kt-scaling"
    datasets = tuple(SIZES)

    def build_report(self, tables: Mapping[str, list[Table]]) -> Report:
        rows = [row for table in tables[self.task] for row in table.rows]
        records_by_model: RecordsByModel = {}
        for row in sorted(
            rows, key=lambda row: (row.job.model not in _REPORTED_COMPLEXITIES, row.job.model)
        ):
            records = records_by_model.setdefault(row.job.model, {})
            records.update({record.job.dataset: record for record in row.scored_records})
        dimensions = [
            dimension
            for dimension in SIZES
            if any(dimension in records for records in records_by_model.values())
        ]
        remarks = collect_remarks(tables[self.task])
        report_tables = {
            "exponents": _build_exponent_table(
                records_by_model, dimensions, rows[0].job.profile, remarks
            )
        }
        if dimensions:
            hardware = sorted({row.hardware for row in rows if row.hardware})
            report_tables["costs"] = _build_cost_table(records_by_model, hardware)
        figures: dict[str, Any] = {
            dimension: partial(_plot_cost_growth, records_by_model, dimension)
            for dimension in dimensions
        }
        return Report(tables=report_tables, figures=figures)


def _build_exponent_table(
    records_by_model: RecordsByModel, dimensions: list[str], profile: str, remarks: list[str]
) -> ReportTable:
    default_sizes = ", ".join(
        f"{_DIMENSION_SYMBOLS[dimension]} = {size:,}" for dimension, size in DEFAULT_SIZES.items()
    )
    return ReportTable(
        title=f"Table IV: measured exponents, {profile} profile",
        rows=[_build_exponent_row(model, records) for model, records in records_by_model.items()],
        columns={
            "model": LabelColumn("Model"),
            "reported_time": LabelColumn("Reported time", is_reported=True),
            "reported_memory": LabelColumn("Reported memory", is_reported=True),
            **{
                f"{cost}_{dimension}": ValueColumn(
                    f"{title} {_DIMENSION_SYMBOLS[dimension]}", "z.1f"
                )
                for cost, title in (_COST_TITLES | {"parameters": "Params"}).items()
                for dimension in dimensions
            },
        },
        notes=[
            "S is the history length, N the number of KCs and Q the number of questions. A cost "
            "that grows like S² has exponent 2.0 under S. An exponent is fitted on the "
            f"{FITTED_SIZE_COUNT} largest sizes, with the other dimensions at {default_sizes}. In "
            "the reported complexities, v, k and a are widths and H is the number of heads.",
            *remarks,
        ],
    )


def _build_exponent_row(model: str, records: dict[str, Record]) -> dict[str, Any]:
    time, memory = _REPORTED_COMPLEXITIES.get(model, (None, None))
    return {"model": model, "reported_time": time, "reported_memory": memory} | {
        f"{cost}_{dimension}": records[dimension].metrics[cost] if dimension in records else None
        for cost in COSTS
        for dimension in SIZES
    }


def _build_cost_table(records_by_model: RecordsByModel, hardware: list[str]) -> ReportTable:
    def is_endpoint(row: Mapping[str, Any]) -> bool:
        curve = records_by_model[row["model"]][row["varies"]].curve
        return row["size"] in (curve[0]["size"], curve[-1]["size"])

    return ReportTable(
        title="Measured costs at the smallest and largest size",
        rows=[
            {"model": model, "varies": dimension}
            | point
            | {
                "milliseconds": 1e3 * (point["seconds"] or 0),
                "megabytes": (point["bytes"] or 0) / 2**20,
            }
            for model, records in records_by_model.items()
            for dimension, record in records.items()
            for point in record.curve
        ],
        columns={
            "model": LabelColumn("Model"),
            "varies": LabelColumn("Varies"),
            "size": ValueColumn("Size", ",.0f"),
            "parameters": ValueColumn("Parameters", ",.0f"),
            "flops": ValueColumn("FLOPs", ",.0f"),
            "milliseconds": ValueColumn("Time, ms", ",.2f"),
            "megabytes": ValueColumn("Memory, MB", ",.1f"),
        },
        notes=[
            "FLOPs count all arithmetic in predicting one history. Time is for training on one "
            f"history in a batch of {STUDENT_COUNT}. Memory is the peak for that batch, including "
            "the weights and the optimizer state. For a model without epochs the entire fit is "
            "measured; for other models, the setup before the first epoch is excluded.",
            f"Measured on {'; '.join(hardware) or 'unknown hardware'}.",
        ],
        row_filter=is_endpoint,
    )


@apply_plot_style
def _plot_cost_growth(records_by_model: RecordsByModel, dimension: str) -> Figure:
    """Plot one panel per model, with every cost divided by its value at the smallest size."""
    models = [model for model, records in records_by_model.items() if dimension in records]
    column_count = min(6, len(models))
    row_count = math.ceil(len(models) / column_count)
    figure = create_figure(max(8, 2.1 * column_count), 1 + 1.9 * row_count)
    sizes = SIZES[dimension]
    size_ratio = sizes[-1] / sizes[0]
    for panel_number, model in enumerate(models, start=1):
        axes = figure.add_subplot(row_count, column_count, panel_number, xscale="log", yscale="log")
        curve = records_by_model[model][dimension].curve
        for exponent, line_style in ((1, "--"), (2, ":")):
            x, y = [sizes[0], sizes[-1]], [1, size_ratio**exponent]
            axes.plot(x, y, line_style, color=COLORS[-1], label=f"exponent {exponent}")
        for (cost, title), color, marker in zip(_COST_TITLES.items(), COLORS, "osD^", strict=False):
            values = [point[cost] or math.nan for point in curve]
            ratios = [value / values[0] for value in values]
            axes.plot(sizes[: len(curve)], ratios, marker=marker, ms=3.5, color=color, label=title)
        axes.set(title=model, ylim=(0.5, 1.3 * size_ratio**2))
        axes.set_xticks(
            sizes, [f"{size // 1000}k" if size >= 1000 else str(size) for size in sizes]
        )
        ticks = [tick for tick in (1, 10, 100, 1000) if tick <= size_ratio**2]
        axes.set_yticks(ticks, [f"{tick}x" for tick in ticks])
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_minor_locator(NullLocator())
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=6)
    figure.supxlabel(
        f"Growth in cost against {_DIMENSION_TITLES[dimension]}, on log-log axes", fontsize="medium"
    )
    return figure
