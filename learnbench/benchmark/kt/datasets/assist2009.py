"""ASSISTments 2009, from the KC-expanded files that are standard in the KT literature."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from learnbench.benchmark.kt.datasets.dataset import Dataset, build_dataset

Row = tuple[str, str, str, int]  # student, problem, KC name, answer
_LINES_PER_STUDENT = 4


def read_dataset(paths: Sequence[Path]) -> Dataset:
    """Read one step per attempt.

    The files have one row per KC of an attempt. A row continues the previous attempt if the row
    has the same problem and a KC that the attempt lacks; otherwise the row is a retry.
    """
    attempts: list[tuple[str, str, int]] = []
    tags: dict[str, set[str]] = defaultdict(set)
    attempt_kcs: set[str] = set()
    for student, problem, kc, answer in _iter_rows(paths):
        if not attempts or attempts[-1][:2] != (student, problem) or kc in attempt_kcs:
            attempts.append((student, problem, answer))
            attempt_kcs = set()
        attempt_kcs.add(kc)
        tags[problem].add(kc)
    students, problems, answers = zip(*attempts, strict=True)
    return build_dataset(student=students, question=problems, correct=answers, tags=tags)


def read_expanded_dataset(paths: Sequence[Path]) -> Dataset:
    """Read one step per row, which leaks an attempt's answer to the attempt's later rows."""
    students, problems, kcs, answers = zip(*_iter_rows(paths), strict=True)
    questions = [f"{problem}/{kc}" for problem, kc in zip(problems, kcs, strict=True)]
    tags = {question: [kc] for question, kc in zip(questions, kcs, strict=True)}
    return build_dataset(student=students, question=questions, correct=answers, tags=tags)


def _iter_rows(paths: Sequence[Path]) -> Iterator[Row]:
    """`paths` are the log files, followed by the JSON file that maps KC names to ids."""
    *log_paths, skill_path = paths
    kc_ids = json.loads(skill_path.read_text(encoding="utf-8"))
    kc_names = {str(kc_id): name.strip() for name, kc_id in kc_ids.items()}
    for path in log_paths:
        lines = [line.split(",") for line in path.read_text(encoding="utf-8").splitlines()]
        for start in range(0, len(lines), _LINES_PER_STUDENT):
            (_, student), problems, kcs, answers = lines[start : start + _LINES_PER_STUDENT]
            for problem, kc, answer in zip(problems, kcs, answers, strict=True):
                yield student, problem, kc_names[kc], int(answer)
