"""Studies: request jobs from the runner, and build a report from the resulting records."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any, ClassVar

from learnbench.benchmark.errors import LearnbenchError, check_name
from learnbench.benchmark.execution.runner import RunResult, run, to_list
from learnbench.benchmark.job import Record
from learnbench.benchmark.model import SettingValue
from learnbench.benchmark.ranking import build_tables
from learnbench.benchmark.records.published import load_published_records
from learnbench.benchmark.registry.discovery import select_models
from learnbench.benchmark.reporting.reports import Report
from learnbench.benchmark.tables import Table
from learnbench.benchmark.task import Task, load_task

_ENTRY_POINT_GROUP = "learnbench.studies"


@dataclass(frozen=True)
class StudyRequest:
    """The arguments of one `run` call. Empty `models` or `folds` selects all models or folds."""

    task: str
    models: Sequence[str]
    datasets: Sequence[str]
    folds: Sequence[int]


class Study(ABC):
    title: ClassVar[str] = ""  # shown on the leaderboard
    task: ClassVar[str]  # the name of the task that runs the jobs
    datasets: ClassVar[Sequence[str]]  # the default datasets
    models: ClassVar[Sequence[str]] = ()  # if empty, the user selects the models

    def build_requests(
        self, models: Sequence[str], datasets: Sequence[str], folds: Sequence[int]
    ) -> list[StudyRequest]:
        return [StudyRequest(self.task, models, datasets, folds)]

    @abstractmethod
    def build_report(self, tables: Mapping[str, list[Table]]) -> Report:
        """Build the report from the result tables of all requests, keyed by task name."""

    def get_scoring_task(self, task_name: str) -> Task:
        """Return the task that ranks the stored records of `task_name`."""
        return load_task(task_name)


def load_study(name: str) -> Study:
    entries = entry_points(group=_ENTRY_POINT_GROUP)
    check_name("study", name, entries.names)
    return entries[name].load()()


def list_study_names() -> list[str]:
    return sorted(entry_points(group=_ENTRY_POINT_GROUP).names)


def build_report_from_records(
    study: Study, load_records: Callable[[str], Iterable[Record]], profile: str
) -> Report:
    """Build the report from `load_records(task_name)`, without running jobs or writing files."""
    return _build_report(
        study,
        study.build_requests(study.models, study.datasets, ()),
        lambda request: _select_records(study, request, profile, load_records(request.task)),
    )


def study(
    name: str,
    *,
    models: Sequence[str | Path] | str | Path = (),
    datasets: Sequence[str] | str = (),
    folds: Sequence[int] | int = (),
    settings: Mapping[str, SettingValue] | None = None,
    profile: str = "cpu",
    device: str = "auto",
    workers: int | None = None,
    threads: int | None = None,
    timeout: float | None = None,
    ray: str | None = None,
    results: str | Path = "results",
    published: bool = False,
    **options: Any,
) -> Report:
    """Run a study's missing jobs, and write its report to the directory `results`/studies/`name`.

    Args:
        name: the study, such as "ablation".
        models: only for a study without a fixed list of models. Default: all models.
        datasets: default: the study's datasets.
        folds, settings, profile, device, workers, threads, timeout, ray, results: as in `run`.
        published: run no jobs, and report on the records that ship with learnbench.
        options: the other arguments of `run`, such as `quiet`.
    """
    definition = load_study(name)
    if definition.models and models:
        raise LearnbenchError(
            f"The {name} study compares {', '.join(definition.models)}. Remove --model."
        )
    if published and settings:
        raise LearnbenchError(
            "The published records use the default settings. Remove --set or --published."
        )

    def resolve_request(request: StudyRequest) -> RunResult:
        if published:
            records = load_published_records(request.task)
            return _select_records(definition, request, profile, records)
        return run(
            **vars(request),
            settings=settings,
            profile=profile,
            device=device,
            workers=workers,
            threads=threads,
            timeout=timeout,
            ray=ray,
            results=results,
            **options,
        )

    requests = definition.build_requests(
        definition.models or list(map(str, to_list(models))),
        to_list(datasets) or definition.datasets,
        to_list(folds),
    )
    directory_name = f"{name}-published" if published else name
    output_directory = Path(results).expanduser() / "studies" / directory_name
    report = _build_report(definition, requests, resolve_request)
    report = replace(report, output_directory=output_directory)
    report.save(output_directory)
    return report


def _build_report(
    study: Study,
    requests: Iterable[StudyRequest],
    resolve_request: Callable[[StudyRequest], RunResult],
) -> Report:
    tables: dict[str, list[Table]] = {}
    records = []
    for request in requests:
        result = resolve_request(request)
        tables.setdefault(request.task, []).extend(result.tables)
        records += result.records
    return replace(study.build_report(tables), records=records)


def _select_records(
    study: Study, request: StudyRequest, profile: str, records: Iterable[Record]
) -> RunResult:
    """Return the untuned, default-settings records that match `request`, with their tables."""
    task = study.get_scoring_task(request.task)
    model_files = select_models(task.model_task_name, list(request.models))
    model_names = {model_file.name for model_file in model_files}
    matching_records = [
        record
        for record in records
        if (job := record.job).model in model_names
        and job.dataset in request.datasets
        and (not request.folds or job.fold in request.folds)
        and (job.profile, job.trials, job.settings) == (profile, 0, {})
    ]
    if not matching_records:
        raise LearnbenchError(
            "No published record matches these options. Remove some options, or --published."
        )
    return RunResult(matching_records, build_tables(task, matching_records))


def collect_remarks(tables: Iterable[Table]) -> list[str]:
    """Return one line per distinct row note, such as a skip reason, prefixed with its models."""
    models_by_note: dict[str, dict[str, None]] = {}
    for table in tables:
        for row in table.rows:
            for note in table.list_row_notes(row, include_ranking=False):
                models_by_note.setdefault(note, {})[row.job.model] = None
    return [f"{', '.join(models)}: {note.rstrip('.')}." for note, models in models_by_note.items()]
