"""Synthetic-5, from the files of the DKT paper."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from learnbench.benchmark.kt.datasets.dataset import Dataset, build_dataset
from learnbench.benchmark.kt.datasets.simulator import attach_generator
from learnbench.benchmark.kt.log import Generator


def read_dataset(paths: Sequence[Path]) -> Dataset:
    """`paths` are the student-by-question matrix of answers and the question table."""
    answers = np.loadtxt(paths[0], delimiter=",", dtype=np.int8, ndmin=2)
    concepts, difficulty = np.loadtxt(paths[1], usecols=(2, 3), unpack=True)
    student, question = np.indices(answers.shape).reshape(2, -1)
    tags = {index: [str(int(kc))] for index, kc in enumerate(concepts)}
    dataset = build_dataset(student=student, question=question, correct=answers.ravel(), tags=tags)
    # The files give the difficulties. The other parameters were fitted to the answers.
    generator = Generator(
        topic=concepts.astype(int),
        difficulty=difficulty,
        ability_sd=3.0,
        gain=0.1,
        retention=1.0,
        guess=0.1,
        slip=0.0,
    )
    return replace(attach_generator(dataset, generator), questions_as_kcs=True)
