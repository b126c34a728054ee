"""Table III of the TGMN paper: the contribution of every component."""

from collections.abc import Mapping
from functools import partial
from itertools import pairwise
from typing import Any

from matplotlib.figure import Figure

from learnbench.benchmark.reporting.plotting import COLORS, apply_plot_style, create_figure
from learnbench.benchmark.reporting.reports import (
    LabelColumn,
    Report,
    ReportTable,
    ValueColumn,
)
from learnbench.benchmark.studies import Study, collect_remarks
from learnbench.benchmark.tables import Table
from learnbench.tgmn.studies.gains import (
    AUC_GAIN_COLUMNS,
    compute_gains,
    describe_gain_tests,
    get_scores,
)

_ADDED_COMPONENTS = {  # relative to the previous model
    "tgmn-base": "graph memory",
    "tgmn-sc": "sequence context",
    "tgmn-f": "memory decay",
    "tgmn": "answer encoding",
}
# From Table III. The paper's ASSISTments2009 is the file with one row per KC.
_REPORTED_ACCURACIES = {
    "assist2009": (0.820, 0.838, 0.858, 0.878),
    "assist2009-expanded": (0.820, 0.838, 0.858, 0.878),
    "statics2011": (0.832, 0.847, 0.861, 0.882),
    "synthetic5": (0.819, 0.831, 0.855, 0.868),
    "kddcup2010": (0.796, 0.810, 0.830, 0.848),
    "eedi": (0.806, 0.819, 0.828, 0.842),
    "dbe-kt22": (0.788, 0.800, 0.809, 0.827),
}


class Ablation(Study):
    title = "Parts of TGMN (Table III)"
    task = "kt"
    datasets = ("assist2009", "statics2011", "synthetic5", "dbe-kt22")
    models = tuple(_ADDED_COMPONENTS)

    def build_report(self, tables: Mapping[str, list[Table]]) -> Report:
        rows = [row for table in tables["kt"] for row in _build_rows(table)]
        ablation_table = ReportTable(
            title=f"Table III: each part of TGMN, {tables['kt'][0].rows[0].job.profile} profile",
            rows=rows,
            columns={
                "dataset": LabelColumn("Dataset"),
                "model": LabelColumn("Model"),
                "adds": LabelColumn("Adds"),
                "folds": ValueColumn("Folds", "d"),
                "auc": ValueColumn("AUC", ".4f"),
                **AUC_GAIN_COLUMNS,
                "accuracy": ValueColumn("Accuracy", ".4f"),
                "accuracy_gain": ValueColumn("Accuracy gain", "+.4f"),
                "reported_gain": ValueColumn("Reported gain", "+.3f", is_reported=True),
            },
            notes=[
                "A gain is relative to the row above. A dataset's three steps are tested jointly.",
                describe_gain_tests(tables["kt"][0]),
                "The reported gain is in the paper's accuracy, and is not measured here.",
                *collect_remarks(tables["kt"]),
            ],
        )
        return Report(
            tables={"ablation": ablation_table}, figures={"ablation": partial(_plot_gains, rows)}
        )


def _build_rows(table: Table) -> list[dict[str, Any]]:
    dataset = table.rows[0].job.dataset
    pairs = [(model, baseline) for baseline, model in pairwise(["", *_ADDED_COMPONENTS])]
    auc_gains = compute_gains(table, pairs, "auc")
    accuracy_gains = compute_gains(table, pairs, "accuracy")
    reported = _REPORTED_ACCURACIES.get(dataset)
    return [
        {"dataset": dataset, "model": model, "adds": component}
        | get_scores(table, model)
        | auc_gains[index]
        | accuracy_gains[index]
        | {
            "reported_accuracy": reported[index] if reported else None,
            "reported_gain": (
                round(reported[index] - reported[index - 1], 3) if reported and index else None
            ),
        }
        for index, (model, component) in enumerate(_ADDED_COMPONENTS.items())
    ]


@apply_plot_style
def _plot_gains(rows: list[dict[str, Any]]) -> Figure:
    """Plot one panel per added component, with one line per dataset."""
    datasets = list(dict.fromkeys(row["dataset"] for row in rows))
    figure = create_figure(10, 1.6 + 0.55 * len(datasets))
    panels = figure.subplots(1, 3, sharex=True, sharey=True)
    for axes, (model, component) in zip(panels, list(_ADDED_COMPONENTS.items())[1:], strict=True):
        axes.axvline(0, color="black", linewidth=0.8)
        for y, row in enumerate(row for row in rows if row["model"] == model):
            for offset, metric, color in ((-0.14, "AUC", COLORS[0]), (0.14, "accuracy", COLORS[2])):
                gain, low, high = (
                    row[f"{metric.lower()}_{key}"] for key in ("gain", "low", "high")
                )
                if gain is not None:
                    axes.plot(gain, y + offset, "o", color=color, label=f"measured {metric}")
                if low is not None:
                    axes.hlines(y + offset, low, high, color=color)
            if (gain := row["reported_gain"]) is not None:
                label = "accuracy reported in the paper"
                axes.plot(gain, y, "D", color=COLORS[3], mfc="none", label=label)
        axes.set(title=f"Adding {component}", ylim=(len(datasets) - 0.5, -0.5))
        axes.set_yticks(range(len(datasets)), datasets)
    handles = {
        line.get_label(): line for axes in panels for line in axes.get_legend_handles_labels()[0]
    }
    figure.legend(list(handles.values()), list(handles), loc="outside upper center", ncols=3)
    figure.supxlabel("Gain, with the interval of the corrected t-test", fontsize="medium")
    return figure
