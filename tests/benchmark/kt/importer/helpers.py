import csv
import io
from pathlib import Path

import learnbench
from learnbench.benchmark.kt.datasets.dataset import Dataset, read_header
from learnbench.benchmark.kt.datasets.sources import DATASET_STORE


def format_rows(rows, **dialect):
    buffer = io.StringIO()
    csv.writer(buffer, **dialect).writerows(rows)
    return buffer.getvalue()


def import_source(source, **options):
    if isinstance(source, str):
        Path("log.csv").write_text(source, encoding="utf-8", newline="")
        source = "log.csv"
    report = learnbench.import_log(source, "course", replace=True, **options)
    return report, Dataset.load(DATASET_STORE.get_path("course"))


def compute_digest(source, **options):
    import_source(source, **options)
    return read_header(DATASET_STORE.get_path("course"))["digest"]


def get_attempts(dataset, student):
    rows = dataset.log.student == dataset.students.index(student)
    pairs = zip(dataset.log.question[rows], dataset.log.correct[rows], strict=True)
    return [(dataset.questions[question], int(answer)) for question, answer in pairs]


def get_question_kcs(dataset):
    return {
        question: {dataset.kcs[kc] for kc in kcs if kc >= 0}
        for question, kcs in zip(dataset.questions, dataset.course.question_kcs, strict=True)
    }
