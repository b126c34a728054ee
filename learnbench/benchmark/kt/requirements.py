"""Match the requirements that a model declares with the features of a dataset."""

from dataclasses import replace
from typing import Any

from learnbench.benchmark.errors import Skip, check_name
from learnbench.benchmark.kt.contract import KTModel
from learnbench.benchmark.kt.datasets.dataset import Dataset
from learnbench.benchmark.kt.log import Course

# Records store the notes and skip reasons of this module, and tables group rows by equal text.
_MISSING_COLUMN_NOTES = {
    "questions": "the log has no question ids, so each set of KCs stands in for a question",
    "kcs": "the log has no KCs, so each question stands in for one",
}


def prepare_course(model_class: type[KTModel[Any]], dataset: Dataset) -> tuple[Course, list[str]]:
    """Return the course that `model_class` receives, and the notes for the record.

    Raises:
        Skip: `dataset` lacks a feature in `model_class.needs`, or exceeds `model_class.max_kcs`.
    """
    course = dataset.course
    features = {
        "questions": ("question ids", dataset.lacks != "questions"),
        "kcs": ("KC tags", dataset.lacks != "kcs"),
        "time": ("timestamps", dataset.log.time is not None),
        "text": ("question and KC text", course.question_text is not None),
        "generator": ("the true parameters of a simulator", course.generator is not None),
    }
    for need in model_class.needs:
        check_name("need", need, features)
        description, is_available = features[need]
        if not is_available:
            raise Skip(f"it needs {description}, which this dataset lacks")
    notes = [_MISSING_COLUMN_NOTES[dataset.lacks]] if dataset.lacks else []
    course = restrict_course(model_class, course, dataset.questions_as_kcs)
    if model_class.knows_only_kcs and dataset.questions_as_kcs:
        notes.append("question ids are the input in place of KCs, as is usual on this dataset")
    max_kcs = model_class.max_kcs
    if max_kcs is not None and course.n_kcs > max_kcs:
        raise Skip(f"it takes up to {max_kcs:,} KCs, and this dataset has {course.n_kcs:,}")
    if "generator" in model_class.needs:
        notes.append("not ranked, because it knows the simulator's parameters")
    return course, notes


def restrict_course(
    model_class: type[KTModel[Any]], course: Course, questions_as_kcs: bool | None
) -> Course:
    """Apply `questions_as_kcs`, and remove `course.generator` unless `model_class` needs it."""
    if model_class.knows_only_kcs and questions_as_kcs:
        return course.with_questions_as_kcs()
    return course if "generator" in model_class.needs else replace(course, generator=None)
