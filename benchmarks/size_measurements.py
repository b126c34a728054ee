"""The size benchmark's stages. Each runs in a new process and returns (seconds, peak MB)."""

import zipfile
from collections.abc import Callable
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np

from learnbench.benchmark.execution.runtime import configure_runtime, get_peak_memory_mb
from learnbench.benchmark.kt.datasets import eedi
from learnbench.benchmark.kt.datasets.dataset import Dataset, build_dataset
from learnbench.benchmark.kt.folds import split_students
from learnbench.benchmark.kt.metrics import compute_bootstrap_metrics
from learnbench.benchmark.kt.protocol import evaluate_model
from learnbench.benchmark.model import Context
from learnbench.benchmark.registry.discovery import list_installed_models

Cost = tuple[float, float]
EEDI_SIZES = {
    "student_count": 118_971,
    "question_count": 27_613,
    "kc_count": 388,
    "attempt_count": 15_867_850,
}
KDD_CUP_SIZES = {"student_count": 574, "kc_count": 112, "attempt_count": 607_025}


def _measure_cost(action: Callable[[], Any]) -> Cost:
    configure_runtime(0, 2)
    start_time = perf_counter()
    action()
    return perf_counter() - start_time, get_peak_memory_mb()


def _simulate_attempts(
    student_count: int, question_count: int, kc_count: int, attempt_count: int
) -> tuple[Any, ...]:
    """Sample unordered attempts from a Rasch model, and the KCs of each question."""
    rng = np.random.default_rng(0)
    activity = rng.lognormal(0, 0.8, student_count)
    student = rng.choice(student_count, attempt_count, p=activity / activity.sum())
    student[:student_count] = np.arange(student_count)
    question = rng.permutation(attempt_count) % question_count
    ability, easiness = rng.normal(0.5, 1, student_count), rng.normal(0, 1, question_count)
    logit = ability[student] + easiness[question]
    correct = (rng.logistic(size=attempt_count) < logit).astype(np.int8)
    tags = {
        index: [index % kc_count, *rng.integers(kc_count, size=int(index % 7 == 0)).tolist()]
        for index in range(question_count)
    }
    return student, question, correct, tags


def write_input_files(_report: Any, directory: Path, fraction: float) -> None:
    """Write a log of `fraction` of Eedi's size, in Eedi's archive format and as one CSV."""
    import pandas as pd
    import pyarrow as pa
    import pyarrow.csv

    def write_csv(file: Any, **columns: Any) -> None:
        pyarrow.csv.write_csv(pa.table(columns), file)

    sizes = EEDI_SIZES | {
        key: round(EEDI_SIZES[key] * fraction) for key in ("student_count", "attempt_count")
    }
    student, question, correct, tags = _simulate_attempts(**sizes)
    rng, answer_ids = np.random.default_rng(1), np.arange(len(student))
    minutes = pd.date_range("2018-09-01", "2020-05-01", freq="min").strftime("%F %X.000")
    timestamps = pa.array(minutes).take(rng.integers(len(minutes), size=len(answer_ids)))
    with zipfile.ZipFile(
        directory / "data.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1
    ) as archive:
        members: dict[str, dict[str, Any]] = {
            "train_data/train_task_1_2": {
                "QuestionId": question,
                "UserId": student,
                "AnswerId": answer_ids,
                "IsCorrect": correct,
                "CorrectAnswer": 1 + question % 4,
                "AnswerValue": 1 + (question + 1 - correct) % 4,
            },
            "metadata/answer_metadata_task_1_2": {
                "AnswerId": answer_ids,
                "DateAnswered": timestamps,
                "Confidence": pa.nulls(len(answer_ids)),
                "GroupId": student // 25,
                "QuizId": question // 10,
                "SchemeOfWorkId": student // 500,
            },
            "metadata/question_metadata_task_1_2": {
                "QuestionId": list(tags),
                "SubjectId": list(map(str, tags.values())),
            },
            "metadata/subject_metadata": {
                "SubjectId": range(EEDI_SIZES["kc_count"]),
                "Level": [3] * EEDI_SIZES["kc_count"],
            },
        }
        for name, columns in members.items():
            with archive.open(f"data/{name}.csv", "w") as file:
                write_csv(file, **columns)
    kcs = pa.array(["|".join(map(str, kc_ids)) for kc_ids in tags.values()]).take(question)
    write_csv(
        directory / "log.csv",
        student=student,
        question=question,
        kcs=kcs,
        correct=correct,
        time=timestamps,
    )


def measure_preparation(_report: Any, directory: Path) -> Cost:
    return _measure_cost(
        lambda: eedi.read_dataset([directory / "data.zip"]).save(directory / "data.npz")
    )


def measure_loading(_report: Any, directory: Path) -> Cost:
    return _measure_cost(lambda: Dataset.load(directory / "data.npz"))


def measure_csv_import(_report: Any, directory: Path) -> Cost:
    import os

    from learnbench import import_log

    os.environ["LEARNBENCH_HOME"] = str(directory)
    return _measure_cost(lambda: import_log(directory / "log.csv", "large"))


def measure_dkt_job(_report: Any, directory: Path) -> tuple[Cost, dict[str, float]]:
    """Return the cost of a one-epoch job, and the seconds spent in training and in scoring."""
    model_class: Any = list_installed_models("kt")["dkt"].load()
    dataset, outcomes = Dataset.load(directory / "data.npz"), []
    config = model_class.create_config("cpu", {"max_epochs": 1})
    cost = _measure_cost(
        lambda: outcomes.append(evaluate_model(model_class, config, dataset, 0, Context())[0])
    )
    costs: Any = outcomes[0].costs
    scoring_seconds = outcomes[0].counts["test_attempts"] / costs["inference_attempts_per_s"]
    return cost, {"training": costs["fit_seconds"], "scoring": scoring_seconds}


def measure_bootstrap(_report: Any, directory: Path) -> Cost:
    log = Dataset.load(directory / "data.npz").log
    test = log.select(split_students(log.n_students, 0).test)
    predicted = np.random.default_rng(0).random(len(test))
    return _measure_cost(lambda: compute_bootstrap_metrics(test, predicted, 0))


def measure_question_scaling(_report: Any, model_name: str, question_count: int) -> Cost:
    """Measure pre-training (for GIKT, the first epoch) on a log of KDD Cup's size."""
    student, question, correct, tags = _simulate_attempts(
        question_count=question_count, **KDD_CUP_SIZES
    )
    kc_names = {index: list(map(str, kcs)) for index, kcs in tags.items()}
    dataset = build_dataset(student=student, question=question, correct=correct, tags=kc_names)
    model_class: Any = list_installed_models("kt")[model_name].load()
    settings = {"pebg": {"pretrain_epochs": 10}, "gikt": {"max_epochs": 1}}.get(model_name)
    model = model_class(model_class.create_config("cpu", settings), dataset.course, Context())
    if model_name == "gikt":
        return _measure_cost(lambda: model.fit(dataset.log, dataset.log.select(np.arange(5))))
    model.build()
    return _measure_cost(lambda: model.prepare(dataset.log))
