"""Figures 5 and 6 of the TGMN paper: the effect of text and pre-training on TGMN's keys."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from learnbench.benchmark.errors import LearnbenchError
from learnbench.benchmark.job import Record
from learnbench.benchmark.kt.log import Floats
from learnbench.benchmark.reporting.plotting import COLORS, apply_plot_style, create_figure
from learnbench.benchmark.reporting.reports import (
    LabelColumn,
    Report,
    ReportTable,
    ValueColumn,
)
from learnbench.benchmark.studies import Study, StudyRequest, collect_remarks
from learnbench.benchmark.tables import Table
from learnbench.tgmn.studies.gains import (
    AUC_GAIN_COLUMNS,
    compute_gains,
    describe_gain_tests,
    get_scores,
)

_VARIANT_LABELS = {
    "tgmn-text-pt": "Text+PT",
    "tgmn-ohc-pt": "OHC+PT",
    "tgmn-text": "Text",
    "tgmn-ohc": "OHC",
}
_EFFECTS = {  # (model, baseline): description
    ("tgmn-text-pt", "tgmn-text"): "pre-training, with text",
    ("tgmn-ohc-pt", "tgmn-ohc"): "pre-training, without text",
    ("tgmn-text-pt", "tgmn-ohc-pt"): "text, with pre-training",
    ("tgmn-text", "tgmn-ohc"): "text, without pre-training",
}
_REPORTED_SILHOUETTES = {"tgmn-text-pt": 0.85, "tgmn-text": 0.76}
_CURVE_TITLES = {
    "train_auc": "Training students, as in the paper",
    "valid_auc": "Validation students",
}
_CONVERGENCE_TOLERANCE = 0.002  # in AUC, below the curve's maximum


class Embeddings(Study):
    title = "TGMN's keys (Figures 5 and 6)"
    task = "kt"
    datasets = ("dbe-kt22",)
    models = tuple(_VARIANT_LABELS)

    def build_requests(
        self, models: Sequence[str], datasets: Sequence[str], folds: Sequence[int]
    ) -> list[StudyRequest]:
        if len(datasets) > 1:
            raise LearnbenchError(f"The embeddings study takes one --dataset, not {len(datasets)}.")
        return [
            StudyRequest("kt-clusters", models, datasets, ()),
            StudyRequest(self.task, models, datasets, folds),
        ]

    def build_report(self, tables: Mapping[str, list[Table]]) -> Report:
        kt_table, cluster_table = tables["kt"][0], tables["kt-clusters"][0]
        training_records = {
            row.job.model: row.scored_records for row in kt_table.rows if row.scored_records
        }
        cluster_records = {
            row.job.model: row.scored_records[0] for row in cluster_table.rows if row.scored_records
        }
        variant_table = ReportTable(
            title=f"Figures 5 and 6: TGMN's keys on {kt_table.title}",
            rows=[
                _build_row(kt_table, model, training_records.get(model), cluster_records.get(model))
                for model in _VARIANT_LABELS
            ],
            columns={
                "keys": LabelColumn("Keys"),
                "folds": ValueColumn("Folds", "d"),
                "auc": ValueColumn("Test AUC", ".4f"),
                "train_auc": ValueColumn("Training AUC", ".4f"),
                "train_converged": ValueColumn("at epoch", "d"),
                "valid_auc": ValueColumn("Validation AUC", ".4f"),
                "valid_converged": ValueColumn("from epoch", "d"),
                "dropped_relevancy": ValueColumn("Dropped", ".1%"),
                "clusters": ValueColumn("Clusters", ".0f"),
                "silhouette": ValueColumn("Silhouette", ".2f"),
                "reported_silhouette": ValueColumn("Reported", ".2f", is_reported=True),
            },
            notes=[
                "Training and validation AUC are the maxima of the mean curves over folds. A "
                f"curve has converged at the first epoch within {_CONVERGENCE_TOLERANCE} of its "
                "maximum. Dropped is the relevancy that the initial keys give to slots that are "
                "not addressed.",
                "Clusters are by k-means on the question keys of fold 0 before training, with k at "
                "the elbow. Reported is the paper's silhouette, and is not measured here.",
                *collect_remarks([kt_table, cluster_table]),
            ],
        )
        figures: dict[str, Any] = {}
        if training_records:
            figures["curves"] = partial(_plot_curves, training_records)
        if cluster_records:
            figures["clusters"] = partial(_plot_clusters, cluster_records)
        return Report(
            tables={"embeddings": variant_table, "effects": _build_effect_table(kt_table)},
            figures=figures,
        )


def _build_effect_table(table: Table) -> ReportTable:
    gains = compute_gains(table, list(_EFFECTS), "auc")
    return ReportTable(
        title="Effects of text and pre-training on test AUC",
        rows=[
            {"effect": effect, "model": model, "against": baseline} | gain
            for ((model, baseline), effect), gain in zip(_EFFECTS.items(), gains, strict=True)
        ],
        columns={"effect": LabelColumn("Effect of"), **AUC_GAIN_COLUMNS},
        notes=[describe_gain_tests(table)],
    )


def find_convergence_epoch(curve: Floats) -> int:
    """Return the first 1-based epoch within _CONVERGENCE_TOLERANCE of the curve's maximum."""
    return 1 + int((curve >= curve.max() - _CONVERGENCE_TOLERANCE).argmax())


def _compute_mean_curve(records: list[Record], key: str) -> Floats:
    """Average the curve `key` over folds, truncated to the shortest fold."""
    curves = ([point.get(key) for point in record.curve] for record in records)
    return np.array(list(zip(*curves, strict=False)), dtype=float).mean(axis=1)


def _build_row(
    table: Table, model: str, training_records: list[Record] | None, cluster_record: Record | None
) -> dict[str, Any]:
    row = {"keys": _VARIANT_LABELS[model], "model": model} | get_scores(table, model)
    for key in _CURVE_TITLES:
        curve = (
            _compute_mean_curve(training_records, key) if training_records else np.array([np.nan])
        )
        is_complete = bool(np.isfinite(curve).all())
        row[key] = float(curve.max()) if is_complete else None
        row[key.replace("auc", "converged")] = (
            find_convergence_epoch(curve) if is_complete else None
        )
    dropped_relevancies = [
        record.diagnostics["dropped_relevancy"] or 0 for record in training_records or ()
    ]
    row["dropped_relevancy"] = float(np.mean(dropped_relevancies)) if dropped_relevancies else None
    row |= cluster_record.metrics if cluster_record else {"silhouette": None, "clusters": None}
    return row | {"reported_silhouette": _REPORTED_SILHOUETTES.get(model)}


@apply_plot_style
def _plot_curves(training_records: Mapping[str, list[Record]]) -> Figure:
    figure = create_figure(10, 4.2)
    panels = figure.subplots(1, 2, sharey=True)
    for axes, (key, title) in zip(panels, _CURVE_TITLES.items(), strict=True):
        for (model, label), color, marker in zip(
            _VARIANT_LABELS.items(), COLORS, "osD^", strict=False
        ):
            if model in training_records:
                curve = _compute_mean_curve(training_records[model], key)
                epochs, epoch = 1 + np.arange(len(curve)), find_convergence_epoch(curve)
                axes.plot(epochs, curve, c=color, marker=marker, markevery=[epoch - 1], label=label)
                axes.axvline(epoch, color=color, linestyle=":", linewidth=1)
        axes.set(title=title, xlabel="Epoch. A marker on a dotted line shows convergence.")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    panels[0].set_ylabel("AUC")
    panels[1].legend()
    return figure


@apply_plot_style
def _plot_clusters(cluster_records: Mapping[str, Record]) -> Figure:
    """Plot one row of panels per variant: inertia, silhouette and t-SNE."""
    models = [model for model in _VARIANT_LABELS if model in cluster_records]
    figure = create_figure(10.5, 2.9 * len(models))
    for model, (inertia_axes, silhouette_axes, tsne_axes) in zip(
        models, figure.subplots(len(models), 3, squeeze=False), strict=True
    ):
        series = {key: np.array(values) for key, values in cluster_records[model].series.items()}
        inertia, silhouette = series["inertia"], series["silhouette"]
        labels = series["cluster"].astype(int)
        cluster_count, colors = labels.max() + 1, colormaps["tab20"](labels % 20)
        inertia_axes.plot(
            1 + np.arange(len(inertia)), inertia, marker="o", markevery=[cluster_count - 1]
        )
        inertia_axes.set(
            title=f"{_VARIANT_LABELS[model]}: the elbow is at {cluster_count}",
            xlabel="Clusters",
            ylabel="Inertia",
        )
        order = np.lexsort((silhouette, labels))
        silhouette_axes.barh(
            np.arange(len(order)), silhouette[order], height=1, color=colors[order]
        )
        silhouette_axes.axvline(silhouette.mean(), color="black", linestyle="--", linewidth=1)
        silhouette_axes.set(
            title=f"Silhouette: mean {silhouette.mean():.2f}",
            xlim=(-0.3, 1),
            yticks=[],
            ylabel="Questions, by cluster",
        )
        tsne_axes.scatter(series["x"], series["y"], s=14, c=colors)
        tsne_axes.set(title="t-SNE of the question keys", xticks=[], yticks=[])
    return figure
