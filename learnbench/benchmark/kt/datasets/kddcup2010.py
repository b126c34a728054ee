"""KDD Cup 2010, Algebra I 2005-2006: the official release, and Gervet's test students."""

import csv
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from learnbench.benchmark.kt.datasets._archive import parse_iso_timestamps, read_table
from learnbench.benchmark.kt.datasets.dataset import Dataset, build_dataset

_COLUMN_NAMES = {
    "Anon Student Id": "student",
    "Problem Name": "problem",
    "Step Name": "step",
    "First Transaction Time": "time",
    "Correct First Attempt": "correct",
    "KC(Default)": "kcs",
}


def read_dataset(paths: Sequence[Path]) -> Dataset:
    """Treat each step of a problem as a question. Drop duplicates and rows without a KC."""
    log = read_table(
        paths[0],
        "algebra_2005_2006_train.txt",
        dict.fromkeys(_COLUMN_NAMES, str),
        sep="\t",
        quoting=csv.QUOTE_NONE,
        encoding="latin-1",
        keep_default_na=False,
        na_values=[""],
    )
    log = log.rename(columns=_COLUMN_NAMES).dropna()
    log = log.assign(question=log.problem + " / " + log.step, time=parse_iso_timestamps(log.time))
    log = log.sort_values("time", kind="stable").drop_duplicates(["student", "question", "time"])
    tags: dict[str, set[str]] = defaultdict(set)
    for question, kcs in log[["question", "kcs"]].drop_duplicates().itertuples(index=False):
        tags[question].update(kcs.split("~~"))
    correct = log.correct.astype(int)
    return build_dataset(
        student=log.student, question=log.question, correct=correct, time=log.time, tags=tags
    )


def read_sample_dataset(paths: Sequence[Path]) -> Dataset:
    """`paths` are the log, sorted by time, and a question-by-KC matrix in CSR format."""
    student, question, time, correct = np.loadtxt(
        paths[0], dtype=np.int64, skiprows=1, usecols=range(4), unpack=True
    )
    with np.load(paths[1]) as matrix:
        kcs, row_offsets = matrix["indices"], matrix["indptr"]
    tags = {
        index: list(map(str, kcs[row_offsets[index] : row_offsets[index + 1]]))
        for index in np.unique(question).tolist()
    }
    return build_dataset(student=student, question=question, correct=correct, time=time, tags=tags)
