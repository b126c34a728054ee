"""A KT dataset in canonical order, and the dataset file format."""

from __future__ import annotations

import hashlib
import json
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, fields, is_dataclass
from pathlib import Path
from typing import Any

import numpy as np

from learnbench.benchmark.errors import DataError
from learnbench.benchmark.filesystem import check_format_version, write_atomically
from learnbench.benchmark.kt.log import Course, Generator, Ints, Log
from learnbench.benchmark.kt.response_times import TimeMarks

FORMAT_VERSION = 1
UNTAGGED = ""  # the name of the placeholder KC of questions that have no KC
_FIELD_CLASSES = {"generator": Generator, "course": Course, "log": Log}


@dataclass(frozen=True, kw_only=True, eq=False)
class Dataset:
    """A course, a log and the original identifiers. Models never receive the identifiers.

    The digest includes the field names of this class and of the nested dataclasses, so renaming
    a field supersedes every KT record.
    """

    course: Course
    log: Log
    students: list[str]
    questions: list[str]
    kcs: list[str]
    # The missing column: "questions" (each KC set is a question) or "kcs" (each question is a KC).
    lacks: str | None = None
    questions_as_kcs: bool | None = None  # models with `knows_only_kcs` receive question ids
    # The event that `log.time` records. None is equivalent to "answer"; see `hide_response_times`.
    time_marks: TimeMarks | None = None
    # The options of `import_log` that read the log. The header has them, and the digest does not.
    import_options: dict[str, Any] | None = None

    @property
    def counts(self) -> dict[str, int]:
        counts = {
            "students": self.log.n_students,
            "questions": self.course.n_questions,
            "KCs": self.course.n_kcs - (self.course.untagged_kc is not None),
            "attempts": len(self.log),
        }
        return {unit: 0 if unit.lower() == self.lacks else count for unit, count in counts.items()}

    def save(self, path: Path) -> None:
        """Write a NumPy archive of numeric arrays and JSON, without pickled objects."""
        arrays, json_values = partition_arrays(dict(flatten_fields(self)))
        import_options = json_values.pop("import_options", None)
        json_text = json.dumps(json_values, sort_keys=True)
        digest = hashlib.sha256(json_text.encode())
        for name, array in sorted(arrays.items()):
            digest.update(f"{name}{array.shape}{array.dtype.str}".encode())
            digest.update(np.ascontiguousarray(array).data)
        header = json.dumps(
            {"format": FORMAT_VERSION, "digest": digest.hexdigest()[:16], "counts": self.counts}
            | ({"import_options": import_options} if import_options else {})
        )
        with write_atomically(path) as temporary_path, temporary_path.open("wb") as file:
            np.savez(file, header=_encode_text(header), rest=_encode_text(json_text), **arrays)

    @staticmethod
    def load(path: Path) -> Dataset:
        header = read_header(path)
        values = _read_arrays(path, None)
        values |= json.loads(values.pop("rest").tobytes())
        del values["header"]
        return Dataset(**unflatten_fields(values), import_options=header.get("import_options"))


def read_header(path: Path) -> dict[str, Any]:
    """Return the `format`, `digest` and `counts` of a dataset file, without loading the log."""
    header = json.loads(_read_arrays(path, ["header"])["header"].tobytes())
    check_format_version(path, "dataset", header["format"], FORMAT_VERSION)
    return header


def _read_arrays(path: Path, names: Iterable[str] | None) -> dict[str, Any]:
    try:
        with path.open("rb") as file, np.load(file) as archive:
            return {name: archive[name] for name in names or archive.files}
    except (zipfile.BadZipFile, KeyError, ValueError, EOFError):
        raise DataError(
            f"{path} is damaged. Delete the file, then fetch or import the dataset again."
        ) from None


def flatten_fields(instance: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yield (dotted name, value) for the fields of a dataclass and of nested dataclasses.

    None values are omitted, so that adding an optional field changes no digest.
    """
    for field in fields(instance):
        value = getattr(instance, field.name)
        if is_dataclass(value):
            yield from flatten_fields(value, f"{prefix}{field.name}.")
        elif value is not None:
            yield prefix + field.name, value


def unflatten_fields(
    values: Mapping[str, Any], extra_classes: Mapping[str, type] | None = None
) -> dict[str, Any]:
    """Invert `flatten_fields`. `extra_classes` maps further field names to their dataclasses."""
    field_classes = {**_FIELD_CLASSES, **(extra_classes or {})}
    field_values = {key: value for key, value in values.items() if "." not in key}
    for name in {key.partition(".")[0] for key in values if "." in key}:
        nested_values = {
            key.partition(".")[2]: value
            for key, value in values.items()
            if key.startswith(f"{name}.")
        }
        field_values[name] = field_classes[name](**unflatten_fields(nested_values, extra_classes))
    return field_values


def partition_arrays(values: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Split `values` into the NumPy arrays and the remaining, JSON-serializable values."""
    arrays = {key: value for key, value in values.items() if isinstance(value, np.ndarray)}
    return arrays, {key: value for key, value in values.items() if key not in arrays}


def _encode_text(text: str) -> Any:
    return np.frombuffer(text.encode(), dtype=np.uint8)


def build_dataset(
    *,
    student: Any,
    question: Any,
    correct: Any,
    tags: Mapping[Any, Iterable[str]],
    time: Any = None,
) -> Dataset:
    """Build a dataset from columns with one entry per attempt, in time order within a student.

    `tags` maps each question to its KC names. Students are sorted by a hash of their names, and
    questions and KCs by name, so the result does not depend on how students are interleaved.
    """
    student_codes, students = _factorize_sorted(
        student, lambda name: hashlib.sha256(name.encode()).digest()
    )
    question_codes, questions = _factorize_sorted(question, str)
    question_tags = [tuple(sorted(set(tags.get(name) or [UNTAGGED]))) for name in questions]
    set_indices = {names: index for index, names in enumerate(sorted(set(question_tags)))}
    kc_indices = {name: index for index, name in enumerate(sorted(set().union(*set_indices)))}
    set_kcs = np.full((len(set_indices), max(map(len, set_indices))), -1, dtype=np.int32)
    for names, index in set_indices.items():
        set_kcs[index, : len(names)] = [kc_indices[name] for name in names]
    order = np.argsort(student_codes, kind="stable")
    return Dataset(
        course=Course(
            question_set=np.array([set_indices[names] for names in question_tags], dtype=np.int32),
            set_kcs=set_kcs,
            n_kcs=len(kc_indices),
            untagged_kc=kc_indices.get(UNTAGGED),
        ),
        log=Log(
            offsets=np.concatenate([[0], np.cumsum(np.bincount(student_codes))]),
            question=question_codes[order],
            correct=np.asarray(correct, dtype=np.int8)[order],
            time=None if time is None else np.asarray(time, dtype=np.float64)[order],
        ),
        students=list(map(str, students)),
        questions=list(map(str, questions)),
        kcs=list(kc_indices),
    )


def _factorize_sorted(column: Any, sort_key: Callable[[str], Any]) -> tuple[Ints, list[Any]]:
    """Return the codes and the distinct values of `column`, with values sorted by `sort_key`."""
    import pandas as pd

    codes, unique_values = pd.factorize(pd.Series(column))
    values = list(unique_values)
    order = sorted(range(len(values)), key=lambda code: sort_key(str(values[code])))
    return np.argsort(order).astype(np.int32)[codes], [values[code] for code in order]
