"""Table 3 of the EduKG paper: SIFRank's scores for each set of encoder layers."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from matplotlib.figure import Figure

from learnbench.benchmark.errors import LearnbenchError
from learnbench.benchmark.job import Record
from learnbench.benchmark.keyphrase.protocol import CUTOFFS, METRICS
from learnbench.benchmark.reporting.plotting import (
    COLORS,
    apply_plot_style,
    create_figure,
    truncate_label,
)
from learnbench.benchmark.reporting.reports import (
    LabelColumn,
    PValueColumn,
    Report,
    ReportTable,
    ValueColumn,
)
from learnbench.benchmark.statistics.significance import apply_holm_correction
from learnbench.benchmark.statistics.top_k import format_metric_key
from learnbench.benchmark.studies import Study, StudyRequest, collect_remarks
from learnbench.benchmark.tables import Table
from learnbench.benchmark.task import Task, load_task

_REPORTED_CUTOFF = 5  # the only cutoff in the paper's Table 3
_LONG_TEXT_DATASETS = ("duc2001", "kpcrowd")  # the paper uses SIFRank+ for long texts
_REPORTED_F1 = {  # on SqueezeBERT
    ("inspec", "sifrank"): {"all": 0.2911, "3": 0.2900, "3,5": 0.2968},
    ("semeval2017", "sifrank"): {"all": 0.2163, "3": 0.2203, "3,5": 0.2206},
    ("duc2001", "sifrank-plus"): {"0": 0.3147, "1": 0.3052, "0,1": 0.3187},
}
_NOTES = [
    "Layer 0 is the embeddings, and all is the mean of the other layers.",
    "p is against the model's configured layers, on F1@5: a paired permutation test over "
    "documents, with Holm's correction. A large p is inconclusive, and does not show equivalence.",
    "The best row is selected on the scored documents, so its score is biased upwards.",
    "Reported figures are the paper's, on SqueezeBERT.",
]


class Layers(Study):
    title = "Encoder layers (Table 3)"
    task = "keyphrase-layers"
    datasets = ("inspec", "semeval2017", "duc2001")

    def build_requests(
        self, models: Sequence[str], datasets: Sequence[str], folds: Sequence[int]
    ) -> list[StudyRequest]:
        datasets_by_model: dict[str, list[str]] = {}
        for dataset in datasets:
            default_model = "sifrank-plus" if dataset in _LONG_TEXT_DATASETS else "sifrank"
            for model in models or [default_model]:
                datasets_by_model.setdefault(model, []).append(dataset)
        return [
            StudyRequest(self.task, [model], model_datasets, folds)
            for model, model_datasets in datasets_by_model.items()
        ]

    def get_scoring_task(self, task_name: str) -> Task:
        """Return the keyphrase task, which has the sweep's metrics but does not import torch."""
        return load_task("keyphrase")

    def build_report(self, tables: Mapping[str, list[Table]]) -> Report:
        cutoff_tables = [table for table in tables[self.task] if table.k == _REPORTED_CUTOFF]
        records = [
            record for table in cutoff_tables for row in table.rows for record in row.scored_records
        ]
        remarks = collect_remarks(cutoff_tables)
        if not records:
            raise LearnbenchError(f"No layers could be compared. {' '.join(remarks)}")
        report_table = ReportTable(
            title="Layers of the encoder (Table 3), top 5",
            rows=[row for record in records for row in _build_rows(record)],
            columns={
                "dataset": LabelColumn("Dataset"),
                "label": LabelColumn("Model"),
                "layers": LabelColumn("Layers"),
                "precision": ValueColumn("P", ".4f"),
                "recall": ValueColumn("R", ".4f"),
                "f1": ValueColumn("F1", ".4f"),
                "p_value": PValueColumn("p"),
                "reported_f1": ValueColumn("Reported F1", ".4f", is_reported=True),
            },
            notes=[*_NOTES, *remarks],
            row_filter=lambda row: row["k"] == _REPORTED_CUTOFF,
        )
        return Report(
            tables={"layers": report_table}, figures={"layers": partial(_plot_layers, records)}
        )


def _list_layer_settings(record: Record) -> list[str]:
    """Return the values of the setting `layers` that `record` has diagnostics for."""
    return [key.removesuffix("/p") for key in record.diagnostics if key.endswith("/p")]


def _get_score(record: Record, layers: str, metric: str, k: int) -> Any:
    return record.diagnostics[f"{layers}/{format_metric_key(metric, k)}"]


def _build_rows(record: Record) -> list[dict[str, Any]]:
    job, layer_settings = record.job, _list_layer_settings(record)
    alternatives = [layers for layers in layer_settings if layers != job.config["layers"]]
    raw_p_values = [record.diagnostics[f"{layers}/p"] or 1 for layers in alternatives]
    p_values = dict(zip(alternatives, apply_holm_correction(raw_p_values), strict=True))
    reported_f1 = _REPORTED_F1.get((job.dataset, job.model.removesuffix("-squeezebert")), {})
    return [
        {
            "dataset": job.dataset,
            "model": job.model,
            "label": job.label,
            "layers": layers,
            "k": k,
            **{metric: _get_score(record, layers, metric, k) for metric in METRICS},
            "p_value": p_values.get(layers) if k == _REPORTED_CUTOFF else None,
            "reported_f1": reported_f1.get(layers) if k == _REPORTED_CUTOFF else None,
        }
        for k in CUTOFFS
        for layers in layer_settings
    ]


@apply_plot_style
def _plot_layers(records: Sequence[Record]) -> Figure:
    """Plot F1 against the layer index, with one panel per record."""
    figure = create_figure(3.6 * len(records) + 1, 3.6)
    panels = figure.subplots(1, len(records), squeeze=False)[0]
    for axes, record in zip(panels, records, strict=True):
        job = record.job
        indices = [int(layers) for layers in _list_layer_settings(record) if layers.isdigit()]
        for k, color in zip(CUTOFFS, COLORS, strict=False):
            scores = [_get_score(record, str(index), "f1", k) for index in indices]
            axes.plot(indices, scores, "o-", color=color, markersize=3, label=f"top {k}")
            axes.axhline(record.metrics[format_metric_key("f1", k)], color=color, linestyle=":")
        axes.set(
            title=f"{truncate_label(job.dataset, 40)}\n{truncate_label(job.label, 44)}",
            xlabel=f"Layer (dotted: configured, {job.config['layers']})",
            ylabel="F1",
            xticks=indices[:: len(indices) // 14 + 1],
        )
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside right upper")
    return figure
