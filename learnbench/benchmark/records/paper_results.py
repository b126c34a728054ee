"""The results that each task's paper reports. Tables display them, but never rank them."""

import csv
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

ScoresByModel = dict[str, dict[str, float]]  # by model name, then by metric name
_TableKey = tuple[str, str, int | None]  # task name, dataset name, cutoff


@dataclass(frozen=True, kw_only=True)
class LeakCheck:
    """Two versions of one dataset, whose score difference measures the label leak in the second."""

    merged_dataset: str  # one row per attempt
    expanded_dataset: str  # one row per KC of each attempt
    note: str


@dataclass(frozen=True, kw_only=True)
class CeilingCheck:
    """A simulated dataset and the model whose scores are the upper bound on that dataset."""

    title: str
    dataset: str
    bayes_model: str
    note: str


@dataclass(frozen=True, kw_only=True)
class GoldCoverage:
    """The reported number of gold concepts of `dataset`, by graph node type."""

    figure: str
    dataset: str
    counts: Mapping[str, int]


@dataclass(frozen=True, kw_only=True)
class Paper:
    """The citation of the scores that `paper_results.csv` lists for one task."""

    name: str
    authors: str
    table: str
    metrics: tuple[str, ...]
    caveat: str = ""
    leak_check: LeakCheck | None = None
    ceiling_check: CeilingCheck | None = None
    gold_coverage: GoldCoverage | None = None

    @property
    def note(self) -> str:
        return (
            f"Reported figures are {self.name}'s ({self.authors}), and are not measured here. "
            f"{self.caveat}"
        ).strip()


_EDUKG_PAPER = Paper(
    name="the EduKG paper",
    authors="Ain et al., 2023",
    table="Table 2",
    metrics=("f1", "precision", "recall"),
)
PAPERS = {  # by task name
    "kt": Paper(
        name="the TGMN paper",
        authors="Gad et al., 2024",
        table="Table II",
        metrics=("accuracy",),
        caveat="The paper labels them accuracy, but their magnitude is that of AUCs, and its "
        "ASSISTments2009 file has one row per KC.",
        leak_check=LeakCheck(
            merged_dataset="assist2009",
            expanded_dataset="assist2009-expanded",
            note="The TGMN paper's counts for ASSISTments2009 match a file that repeats an attempt "
            "once for each of its knowledge components (KCs). A model then sees the answer in one "
            "row and predicts the same answer in the next. This table measures each model on both "
            "files. learnbench ranks only the file with one row per attempt.",
        ),
        ceiling_check=CeilingCheck(
            title="The Synthetic-5 ceiling",
            dataset="synthetic5",
            bayes_model="ceiling",
            note="Synthetic-5 comes from a known simulator, so the Bayes-optimal predictor can be "
            "computed from the simulator's parameters. No model without a leak can score "
            "significantly higher. A reported score above both ceilings is unattainable on this "
            "file, whether it is an accuracy or an AUC.",
        ),
    ),
    "keyphrase": _EDUKG_PAPER,
    "weighting": replace(
        _EDUKG_PAPER,
        table="Table 4",
        gold_coverage=GoldCoverage(
            figure="Figure 7",
            dataset="cci",
            counts={"related": 183, "category": 0, "unreachable": 98},  # those in the paper's text
        ),
    ),
}


def get_reported_scores(task_name: str, dataset_name: str, k: int | None) -> ScoresByModel:
    """Return the paper's scores as fractions, or {} if the paper reports none."""
    return _load_reported_scores().get((task_name, dataset_name, k), {})


def list_reported_datasets(task_name: str) -> list[str]:
    table_keys = _load_reported_scores()
    return list(dict.fromkeys(dataset for task, dataset, _ in table_keys if task == task_name))


@cache
def _load_reported_scores() -> dict[_TableKey, ScoresByModel]:
    scores: dict[_TableKey, ScoresByModel] = {}
    with Path(__file__).with_name("paper_results.csv").open(encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file):
            table_key = row["task"], row["dataset"], int(row["k"]) if row["k"] else None
            scores.setdefault(table_key, {})[row["model"]] = {
                metric: round(float(row[metric]) / 100, 4) for metric in PAPERS[row["task"]].metrics
            }
    return scores
