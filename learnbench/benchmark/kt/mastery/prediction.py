"""Compute a trained model's predictions and mastery estimates for a new log."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from learnbench.benchmark.errors import DataError, LearnbenchError, check_name, suggest_name
from learnbench.benchmark.execution.progress import wrap_callback
from learnbench.benchmark.execution.runtime import override_runtime
from learnbench.benchmark.kt.datasets.dataset import UNTAGGED, Dataset
from learnbench.benchmark.kt.importer.dataset_builder import describe_source, read_log
from learnbench.benchmark.kt.importer.options import ImportOptions
from learnbench.benchmark.kt.importer.report import ImportReport
from learnbench.benchmark.kt.kit.counts import get_attempt_kc_pairs
from learnbench.benchmark.kt.log import Floats, Ints, Log, split_into_chunks
from learnbench.benchmark.kt.mastery.alignment import align_dataset
from learnbench.benchmark.kt.mastery.checkpoint import TrainedModel, load_model
from learnbench.benchmark.kt.mastery.cold_start import ColdStartPredictor
from learnbench.benchmark.kt.mastery.export import FIGURE_FORMATS, TABLE_FORMATS, export_results
from learnbench.benchmark.kt.protocol import get_kc_set_names

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MAX_MASTERY_ROWS = 50_000_000  # students times KCs; Eedi has 46 million
_MAX_SAMPLED_STEPS = 120  # rows of `mastery_over_time`
_PREDICTIONS_PER_CHUNK = 2_000_000


def predict(
    model: TrainedModel | str | Path,
    log: Any,
    *,
    out: str | Path | None = None,
    format: str = "csv",
    chart: Sequence[str] = (),
    figures: str = "svg",
    model_file: str | Path | None = None,
    threads: int = 1,
    report: Callable[[str], None] | None = None,
    stored_options: bool = True,
    **options: Any,
) -> Tracing:
    """Trace the students of a log with a trained model.

    Args:
        model: the result of `train` or `load_model`, or the directory of a saved model.
        log: the path of a CSV, TSV, Excel or Parquet file, or a pandas DataFrame.
        out: the directory to write the tables and figures in, if any.
        format, chart, figures: the `format`, `students` and `figures` of `Tracing.save`.
        model_file: the `.py` file of a saved model that is not installed.
        threads: the number of CPU threads for the model, while it computes a table.
        report: a callback that receives each progress message.
        stored_options: default to the options with which the model's log was read.
        options: the options of `import_log`, such as `student="Pupil no."`.
    """
    with override_runtime(0, threads):
        if not isinstance(model, TrainedModel):
            model = load_model(model, model_file=model_file)
        import_options = ImportOptions.from_mapping(
            options, model.origin.import_options if stored_options else None
        )
        if report:
            model.model.context = replace(model.model.context, report=wrap_callback(report))
        tracing = Tracing(model, *read_log(log, import_options), describe_source(log), threads)
    if out is not None:
        tracing.saved_paths = tracing.save(out, format=format, figures=figures, students=chart)
    return tracing


class Tracing:
    """A model's predictions and mastery estimates for a log. Tables are computed on first access.

    A student's *mastery* of a KC is the mean predicted probability of a correct answer on a hard,
    a medium and an easy question of that KC, each as the next attempt.

    Attributes:
        students: the student names of the log, in natural sort order.
        kcs: the model's KC names, followed by the new KC names of the log.
        new: the numbers of "questions" and "KCs" in the log that the model was not trained on.
        saved_paths: the files that `predict` wrote in `out`.
    """

    def __init__(
        self,
        trained_model: TrainedModel,
        dataset: Dataset,
        import_report: ImportReport,
        source: str,
        thread_count: int = 1,
    ) -> None:
        self.saved_paths: list[Path] = []
        self._thread_count = thread_count
        model, vocabulary = trained_model.model, trained_model.vocabulary
        aligned = align_dataset(vocabulary, dataset, source)
        if "time" in model.needs and dataset.log.time is None:
            raise DataError(
                f"{source}: {trained_model.origin.model} needs timestamps. Select the timestamp "
                "column with --time."
            )
        student_count, kc_count = dataset.log.n_students, len(aligned.kcs)
        if (row_count := student_count * kc_count) > MAX_MASTERY_ROWS:
            raise DataError(
                f"{source}: {student_count:,} students and {kc_count:,} KCs give {row_count:,} "
                f"mastery rows, and the limit is {MAX_MASTERY_ROWS:,}. Split the log by student."
            )
        sort_keys = list(map(_make_natural_sort_key, dataset.students))
        order = np.array(sorted(range(student_count), key=lambda index: sort_keys[index]))
        self.source, self.origin, self.new = source, trained_model.origin, aligned.new_counts
        self.students = [dataset.students[index] for index in order]
        self._kc_indices = np.flatnonzero([name != UNTAGGED for name in aligned.kcs])
        self.kcs = [aligned.kcs[index] for index in self._kc_indices]
        self._log, self._aligned = aligned.log.select(order), aligned
        self._dataset = replace(dataset, log=dataset.log.select(order), students=self.students)
        self._import_report, self._known_course = import_report, vocabulary.course
        self._predictor = model.extended(aligned.course) or ColdStartPredictor(
            model, vocabulary, aligned.course
        )

    @cached_property
    def attempts(self) -> pd.DataFrame:
        """One row per attempt, with the probability of a correct answer *before* the attempt."""
        dataset, log, course = self._dataset, self._log, self._aligned.course
        kc_set_names = get_kc_set_names(course, self._aligned.kcs)
        question_names = dataset.questions
        if dataset.lacks == "questions":
            question_names = [""] * len(question_names)
        seconds = dataset.log.time  # `log.time` may have the response times removed
        time = {} if seconds is None else {"time": pd.to_datetime(seconds, unit="s").round("ms")}
        with override_runtime(0, self._thread_count):
            probabilities = np.asarray(self._predictor.predict(log), dtype=float)
        return pd.DataFrame(
            {
                "student": _decode_names(log.student, self.students),
                "step": log.step + 1,
                **time,
                "question": _decode_names(dataset.log.question, question_names),
                "kcs": _decode_names(course.question_set[log.question], kc_set_names),
                "correct": log.correct,
                "probability": probabilities,
                "new_question": log.question >= self._known_course.n_questions,
            }
        )

    @cached_property
    def mastery(self) -> pd.DataFrame:
        """One row per student and KC, with the mastery *after* the student's last answer."""
        student_count, kc_count = len(self.students), self._aligned.course.n_kcs
        rows, kcs = get_attempt_kc_pairs(self._aligned.course, self._log)
        attempt_counts, correct_counts = (
            np.bincount(self._log.student[rows] * kc_count + kcs, weights, student_count * kc_count)
            .reshape(student_count, kc_count)[:, self._kc_indices]
            .ravel()
            .astype(np.int32)
            for weights in (None, self._log.correct[rows])
        )
        student_codes = np.arange(student_count).repeat(len(self.kcs))
        kc_codes = np.tile(np.arange(len(self.kcs)), student_count)
        return pd.DataFrame(
            {
                "student": _decode_names(student_codes, self.students),
                "kc": _decode_names(kc_codes, self.kcs),
                "mastery": self._compute_mastery(self._log, self._kc_indices).ravel(),
                "attempts": attempt_counts,
                "correct": correct_counts,
                "new_kc": np.tile(self._kc_indices >= self._known_course.n_kcs, student_count),
            }
        )

    def mastery_over_time(self, student: str, max_kcs: int = 12) -> pd.DataFrame:
        """Return the mastery of `student` *after* each step, on the `max_kcs` most attempted KCs.

        A long history is sampled at 120 evenly spaced steps, which include the last step.
        """
        history = self._get_history(student)
        _, attempted_kcs = get_attempt_kc_pairs(self._aligned.course, history)
        attempt_counts = np.bincount(attempted_kcs, minlength=len(self._aligned.kcs))
        order = np.argsort(-attempt_counts[self._kc_indices], kind="stable")
        kcs = self._kc_indices[order[:max_kcs]]
        if attempt_counts[kcs].any():
            kcs = kcs[attempt_counts[kcs] > 0]
        steps = np.unique(np.linspace(1, len(history), _MAX_SAMPLED_STEPS).round().astype(int))
        return pd.DataFrame(
            self._compute_mastery(history.select(np.zeros_like(steps), steps), kcs),
            index=pd.Index(steps, name="step"),
            columns=[self._aligned.kcs[kc] for kc in kcs],
        )

    def plot_student(self, student: str) -> Figure:
        """Plot the mastery of `student` over time, with one panel per KC."""
        from learnbench.benchmark.kt.mastery.plots import plot_student_mastery

        mastery, answers = self.mastery_over_time(student), self._build_answer_table(student)
        return plot_student_mastery(str(student), mastery, answers)

    def plot_class(self) -> Figure:
        """Plot a heat map of mastery, with one row per student and one column per KC."""
        from learnbench.benchmark.kt.mastery.plots import plot_class_mastery

        return plot_class_mastery(self.mastery, self.students, self.kcs)

    def save(
        self,
        folder: str | Path,
        *,
        format: str = "csv",
        figures: str = "svg",
        students: Sequence[str] = (),
    ) -> list[Path]:
        """Write both tables, the figures and the report, and return the written paths.

        Args:
            folder: the output directory. Only the files of a previous `save` are replaced.
            format: "csv" or "parquet".
            figures: "svg", "png", "pdf" or "none".
            students: the students to plot individually. By default, the first student.
        """
        check_name("format", format, TABLE_FORMATS)
        check_name("figure format", figures, FIGURE_FORMATS)
        plotted_students = (
            [students] if isinstance(students, str) else students or self.students[:1]
        )
        figure_factories: dict[str, Callable[[], Figure]] = {}
        if figures != "none" and self.kcs:
            figure_factories[f"class.{figures}"] = self.plot_class
            for student in map(str, plotted_students):
                # The number keeps file names distinct where sanitized student names are equal.
                number = self._get_student_index(student) + 1
                stem = re.sub(r"\W+", "-", f"student {number} {student[:40]}").strip("-")
                figure_factories[f"{stem}.{figures}"] = partial(self.plot_student, student)
        return export_results(
            Path(folder).expanduser(),
            table_factories={
                f"attempts.{format}": lambda: self.attempts,
                f"mastery.{format}": lambda: self.mastery,
            },
            figure_factories=figure_factories,
            source=self.source,
            summary=str(self),
        )

    def __str__(self) -> str:
        new_attempt_count = (self._log.question >= self._known_course.n_questions).sum()
        lines = [
            ("model", f"{self.origin.model}, trained on {self.origin.dataset}"),
            ("new", f"students: {len(self.students):,} (all: a model stores no student data)"),
            ("", f"questions: {self.new['questions']:,}, in {new_attempt_count:,} of the attempts"),
            ("", f"KCs: {self.new['KCs']:,}"),
            *(("note", note) for note in self._aligned.notes),
        ]
        lowest_kc = self._aligned.course.question_kcs[self._log.question, 0].min()
        if lowest_kc >= self._known_course.n_kcs:
            note = "all questions and KCs are new; check that the model was trained on this course"
            lines.append(("note", note))
        return "\n".join([str(self._import_report), *(f"  {key:<12}{text}" for key, text in lines)])

    def _get_student_index(self, student: str) -> int:
        if str(student) not in self.students:
            hint = suggest_name(str(student), self.students) or "Use the spelling in the log."
            raise LearnbenchError(f"{self.source} has no student {student!r}. {hint}")
        return self.students.index(str(student))

    def _get_history(self, student: str) -> Log:
        return self._log.select(np.array([self._get_student_index(student)]))

    def _build_answer_table(self, student: str) -> pd.DataFrame:
        """Return the columns `step`, `kc` and `correct`, with one row per KC of each attempt."""
        history = self._get_history(student)
        rows, kcs = get_attempt_kc_pairs(self._aligned.course, history)
        kc_names = _decode_names(kcs, self._aligned.kcs)
        return pd.DataFrame({"step": rows + 1, "kc": kc_names, "correct": history.correct[rows]})

    def _compute_mastery(self, log: Log, kcs: Ints) -> Floats:
        """Return (students, kcs): the mastery after each history of `log`."""
        questions, probe_indices = np.unique(self._aligned.probes[kcs], return_inverse=True)
        predict_probes = getattr(self._predictor, "predict_unmet", self._predictor.predict_next)
        mastery = np.empty((log.n_students, len(kcs)))
        if len(kcs):
            probe_indices = probe_indices.reshape(len(kcs), -1)
            for students in split_into_chunks(log.lengths + len(questions), _PREDICTIONS_PER_CHUNK):
                with override_runtime(0, self._thread_count):
                    probabilities = predict_probes(log.select(students), questions)
                mastery[students] = probabilities[:, probe_indices].mean(axis=2)
        return mastery


def _decode_names(codes: Ints, names: list[str]) -> Any:
    return pd.array(names, dtype=pd.StringDtype("pyarrow")).take(codes)


def _make_natural_sort_key(name: str) -> list[tuple[int, str]]:
    """Return a key that sorts "s2" before "s10"."""
    parts = re.split(r"([0-9]+)", name.casefold())  # digit runs have odd indices
    keys = [(len(part) if index % 2 else 0, part) for index, part in enumerate(parts)]
    return [*keys, (0, name)]
