"""Validate the arguments of a run and expand them into jobs, before any training starts."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress

from learnbench.benchmark.errors import LearnbenchError, check_name
from learnbench.benchmark.execution.devices import DEVICES, GPUProbe, probe_gpus, select_gpus
from learnbench.benchmark.execution.pools import Pool
from learnbench.benchmark.execution.processes import SubprocessCall, WorkerDiedError
from learnbench.benchmark.execution.worker import JobRequest
from learnbench.benchmark.job import Job
from learnbench.benchmark.model import PROFILES, SettingValue
from learnbench.benchmark.registry.discovery import ModelFile, select_models
from learnbench.benchmark.registry.inspection import ModelInfo, inspect_models
from learnbench.benchmark.registry.revisions import get_model_revision
from learnbench.benchmark.task import Task

_MIN_IMPORT_TIMEOUT_SECONDS = 60  # for importing a model file, in a run that has a job timeout


def plan_jobs(
    task: Task,
    pool: Pool,
    *,
    models: Sequence[str],
    datasets: Sequence[str],
    folds: Sequence[int],
    profile: str,
    settings: Mapping[str, SettingValue],
    device: str,
    trial_count: int,
) -> list[JobRequest]:
    """Return the job requests, and set `pool.gpus` to the GPUs to use.

    The requests are ordered by dataset, fold and model, so that every model gets a score early.
    """
    check_name("profile", profile, PROFILES)
    check_name("device", device, DEVICES)
    _check_folds(task, folds)
    if trial_count and not task.tunable:
        raise LearnbenchError(
            f"The {task.name} task has no validation data in its folds. Remove --tune."
        )
    for name in datasets:
        check_name("dataset", name, task.list_dataset_names())
    model_files = select_models(task.model_task_name, list(models))
    revisions = [
        get_model_revision(task.model_task_name, model_file, profile) for model_file in model_files
    ]
    model_infos, local_probe = _inspect_in_subprocesses(
        model_files, profile, settings, device, pool.timeout
    )
    for model_file, info in zip(model_files, model_infos, strict=True):
        if models and info.missing_extra:
            raise LearnbenchError(f"{model_file.name} cannot run: {info.missing_extra}")
    pool.gpus = [] if device == "cpu" else select_gpus(device, pool.probe_gpus(local_probe))
    if all(info.is_loaded or info.missing_extra for info in model_infos):
        setting_names = {name for info in model_infos for name in info.config}
        for name in settings:
            check_name("setting", name, setting_names)
    prepared_datasets = [
        task.prepare_dataset(name) for name in dict.fromkeys(datasets or [task.default_dataset])
    ]
    return [
        JobRequest(
            Job(
                task=task.name,
                protocol=task.protocol,
                dataset=dataset.name,
                dataset_hash=dataset.digest,
                dataset_caveat=dataset.caveat,
                dataset_ranked=dataset.ranked,
                model=model_file.name,
                model_caveat=info.caveat,
                model_ranked=info.ranked,
                model_path=None if model_file.package else str(model_file.path),
                source_hash=revision,
                profile=profile,
                config=info.config,
                settings=info.explicit_settings if trial_count else info.changed_settings,
                device="cuda" if pool.gpus else "cpu",
                fold=fold,
                trials=trial_count,
            ),
            model_file,
            dataset.path,
        )
        for dataset in prepared_datasets
        for fold in sorted(set(folds or range(task.fold_count)))
        for model_file, revision, info in zip(model_files, revisions, model_infos, strict=True)
    ]


def _check_folds(task: Task, folds: Sequence[int]) -> None:
    for fold in folds:
        if fold not in range(task.fold_count):
            last_fold = task.fold_count - 1
            remedy = f"Choose from 0 to {last_fold}" if last_fold else "Remove --fold"
            raise LearnbenchError(f"The {task.name} task has no fold {fold}. {remedy}.")


def _inspect_in_subprocesses(
    model_files: Sequence[ModelFile],
    profile: str,
    settings: Mapping[str, SettingValue],
    device: str,
    job_timeout: float | None,
) -> tuple[list[ModelInfo], GPUProbe]:
    """Call `_inspect` in one subprocess if all models are installed, else once per file.

    Separate processes keep the same-named helper modules of two user files from conflicting.
    """
    if all(model_file.package for model_file in model_files):
        with suppress(WorkerDiedError):
            call = SubprocessCall(
                _inspect, model_files, profile, settings, device, use_forkserver=False
            )
            return call.wait_for_result()
    model_infos = []
    timeout = job_timeout and max(job_timeout, _MIN_IMPORT_TIMEOUT_SECONDS)
    for model_file in model_files:
        try:
            call = SubprocessCall(_inspect, [model_file], profile, settings, "cpu", timeout=timeout)
            model_infos += call.wait_for_result()[0]
        except WorkerDiedError:
            model_infos.append(ModelInfo())
    if device == "cpu":
        return model_infos, GPUProbe()
    return model_infos, SubprocessCall(_inspect, [], profile, settings, device).wait_for_result()[1]


def _inspect(
    _report: Callable[[str], None],
    model_files: Sequence[ModelFile],
    profile: str,
    settings: Mapping[str, SettingValue],
    device: str,
) -> tuple[list[ModelInfo], GPUProbe]:
    probe = GPUProbe() if device == "cpu" else probe_gpus()
    return inspect_models(model_files, profile, settings), probe
