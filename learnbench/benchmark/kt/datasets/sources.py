"""The built-in KT datasets."""

from dataclasses import replace
from pathlib import Path

from learnbench.benchmark.datasets.store import DatasetSource, DatasetStore
from learnbench.benchmark.kt.datasets import (
    assist2009,
    dbe_kt22,
    eedi,
    kddcup2010,
    statics2011,
    synthetic5,
)
from learnbench.benchmark.kt.datasets.dataset import Dataset, read_header
from learnbench.benchmark.kt.datasets.simulator import simulate

# Declared here instead of in the file, whose digest identifies published records. The times of
# KDD Cup 2010 ("First Transaction Time") and of Eedi ("DateAnswered") mark answers, the default.
_START_TIME_DATASETS = {"dbe-kt22"}


def load_dataset(name: str, path: Path) -> Dataset:
    """Load the dataset `name` from `path`, with the `time_marks` of a built-in source."""
    dataset = Dataset.load(path)
    return replace(dataset, time_marks="start") if name in _START_TIME_DATASETS else dataset


def _make_reported_counts(students: int, questions: int, kcs: int, rows: int) -> dict[str, int]:
    """Return the counts that Table I of the TGMN paper reports."""
    return {"students": students, "questions": questions, "KCs": kcs, "rows": rows}


_ASSIST2009_FILES = [
    *(f"assist2009/assist2009_pid_{part}1.csv" for part in ("train", "valid", "test")),
    "assist2009/skill.json",
]

DATASET_STORE = DatasetStore(
    task="kt",
    suffix=".npz",
    read_header=read_header,
    sources=[
        DatasetSource(
            name="simulated",
            read=simulate,
            caveat="simulated data",
            credit="learnbench's own simulator.",
        ),
        DatasetSource(
            name="assist2009",
            read=assist2009.read_dataset,
            files=_ASSIST2009_FILES,
            reported=_make_reported_counts(4_151, 110, 110, 325_637),
        ),
        DatasetSource(
            name="assist2009-expanded",
            read=assist2009.read_expanded_dataset,
            files=_ASSIST2009_FILES,
            caveat="unranked: one row per KC leaks the answer",
            ranked=False,
            reported=_make_reported_counts(4_151, 110, 110, 325_637),
        ),
        DatasetSource(
            name="statics2011",
            read=statics2011.read_dataset,
            files=[
                f"statics2011/STATICS_{suffix}"
                for suffix in ("train.csv", "test.csv", "qid_sid_sname")
            ],
            reported=_make_reported_counts(335, 1_362, 85, 190_923),
        ),
        DatasetSource(
            name="synthetic5",
            read=synthetic5.read_dataset,
            files=[f"synthetic5/naive_c5_q50_s4000_v0{suffix}" for suffix in (".csv", "_info.txt")],
            caveat="simulated data",
            reported=_make_reported_counts(4_000, 50, 5, 200_000),
        ),
        DatasetSource(
            name="dbe-kt22",
            read=dbe_kt22.read_dataset,
            files=["dbe-kt22/2_DBE_KT22_datafiles_100102_csv.zip"],
            reported=_make_reported_counts(1_361, 212, 98, 167_222),
        ),
        DatasetSource(
            name="kddcup2010",
            read=kddcup2010.read_dataset,
            files=["algebra2005/algebra_2005_2006.zip"],
            reported=_make_reported_counts(575, 436, 112, 607_026),
        ),
        DatasetSource(
            name="kddcup2010-sample",
            read=kddcup2010.read_sample_dataset,
            files=["algebra2005/preprocessed_data_test.csv", "algebra2005/q_mat.npz"],
            caveat="a sample of 114 students, not comparable with the whole",
        ),
        DatasetSource(
            name="eedi",
            read=eedi.read_dataset,
            files=["eedi/data.zip"],
            reported=_make_reported_counts(118_971, 27_613, 388, 15_867_850),
        ),
    ],
)
