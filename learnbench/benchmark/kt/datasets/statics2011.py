"""Statics2011, from the files of the DKVMN paper."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from learnbench.benchmark.kt.datasets.dataset import Dataset, build_dataset


def read_dataset(paths: Sequence[Path]) -> Dataset:
    """`paths` are the log files, with three lines per student, followed by the KC table.

    The logs have no student ids, so a student's name is the file stem and the student's index.
    """
    *log_paths, kc_table_path = paths
    kc_lines = kc_table_path.read_text(encoding="utf-8").splitlines()[1:]
    kc_rows = [line.split("\t") for line in kc_lines]
    tags = {question: kc_names.strip().split("~~") for question, _, kc_names in kc_rows}
    attempts = []
    for path in log_paths:
        lines = [line.strip(",").split(",") for line in path.read_text(encoding="utf-8").split()]
        for index, history in enumerate(zip(lines[1::3], lines[2::3], strict=True)):
            attempts += [
                (f"{path.stem}-{index}", question, int(answer))
                for question, answer in zip(*history, strict=True)
            ]
    students, questions, answers = zip(*attempts, strict=True)
    dataset = build_dataset(student=students, question=questions, correct=answers, tags=tags)
    return replace(dataset, questions_as_kcs=True)
