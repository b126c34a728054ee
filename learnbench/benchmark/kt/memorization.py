"""Detect a model that has memorized a public dataset, by running the model on random labels."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from learnbench.benchmark.kt.datasets.dataset import Dataset
from learnbench.benchmark.kt.folds import split_students
from learnbench.benchmark.kt.log import Floats
from learnbench.benchmark.kt.metrics import compute_auc

MAX_RANDOM_LABEL_AUC = 0.6  # fitting noise moves the AUC slightly away from 0.5


def write_random_labels(data_path: Path, output_path: Path, seed: int) -> None:
    """Copy the dataset at `data_path` to `output_path`, with uniformly random answers."""
    dataset = Dataset.load(data_path)
    log = dataset.log
    labels = np.random.default_rng(seed).integers(2, size=len(log)).astype(log.correct.dtype)
    replace(dataset, log=replace(log, correct=labels)).save(output_path)


def check_memorization(data_path: Path, fold: int, predicted: Floats) -> str:
    """Return an error message if `predicted` fits the real test labels, and otherwise "".

    `predicted` comes from a job on random labels. `data_path` is the real dataset.
    """
    log = Dataset.load(data_path).log
    auc = compute_auc(log.select(split_students(log.n_students, fold).test).correct, predicted)
    if auc is None or auc <= MAX_RANDOM_LABEL_AUC:
        return ""
    return (
        f"Memorization check failed on fold {fold}: with random labels as input, AUC on the real "
        f"test labels is {auc:.3f} (maximum {MAX_RANDOM_LABEL_AUC}). Use only the data passed to "
        "fit() and predict()."
    )
