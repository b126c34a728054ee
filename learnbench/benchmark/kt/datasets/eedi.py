"""Eedi, tasks 1 and 2 of the NeurIPS 2020 Education Challenge, from the official archive."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from learnbench.benchmark.kt.datasets._archive import parse_iso_timestamps, read_table
from learnbench.benchmark.kt.datasets.dataset import Dataset, build_dataset

_KC_LEVEL = 3  # the leaves of the subject tree


def read_dataset(paths: Sequence[Path]) -> Dataset:
    """Sort answers by time and then by file order. Answers without a timestamp are dropped."""
    (archive_path,) = paths
    subjects = read_table(archive_path, "subject_metadata.csv", {"SubjectId": int, "Level": int})
    leaf_subjects = set(subjects.SubjectId[subjects.Level == _KC_LEVEL])
    questions = read_table(
        archive_path, "question_metadata_task_1_2.csv", {"QuestionId": int, "SubjectId": str}
    )
    tags = {
        question: [str(subject) for subject in json.loads(subject_list) if subject in leaf_subjects]
        for question, subject_list in zip(questions.QuestionId, questions.SubjectId, strict=True)
    }
    # Timestamps have minute resolution, so a categorical column saves memory and parsing time.
    date_dtypes = {"AnswerId": float, "DateAnswered": "category"}
    dates = read_table(archive_path, "answer_metadata_task_1_2.csv", date_dtypes).dropna()
    dates = dates.drop_duplicates("AnswerId").set_index("AnswerId").DateAnswered
    log_dtypes = dict.fromkeys(["QuestionId", "UserId", "AnswerId", "IsCorrect"], np.int32)
    log = read_table(archive_path, "train_task_1_2.csv", log_dtypes)
    date_codes = dates.cat.codes.reindex(log.AnswerId.astype(float), fill_value=-1).to_numpy()
    time = parse_iso_timestamps(dates.cat.categories.to_series()).to_numpy()[date_codes]
    log = log.assign(time=time)[date_codes >= 0].sort_values("time", kind="stable")
    return build_dataset(
        student=log.UserId, question=log.QuestionId, correct=log.IsCorrect, time=log.time, tags=tags
    )
