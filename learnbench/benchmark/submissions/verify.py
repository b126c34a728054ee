"""Rerun a record's job, and compare the results with the record."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from learnbench.benchmark.errors import LearnbenchError
from learnbench.benchmark.execution.planning import plan_jobs
from learnbench.benchmark.execution.pools import LocalPool
from learnbench.benchmark.execution.processes import SubprocessCall, poll_calls
from learnbench.benchmark.execution.worker import JobRequest, JobResult, execute_job
from learnbench.benchmark.filesystem import require_file
from learnbench.benchmark.job import Job, Outcome, Record
from learnbench.benchmark.records import verified
from learnbench.benchmark.records.published import list_published_directories
from learnbench.benchmark.records.store import read_record
from learnbench.benchmark.submissions.check import CheckResult
from learnbench.benchmark.task import Task, load_task

# The maximum difference in a metric. Rounding differs between machines and accumulates over epochs.
SAME_MACHINE_TOLERANCE = 0.0002
CROSS_MACHINE_TOLERANCE = 0.005
RANDOM_LABEL_RUN_COUNT = 2  # a valid model can exceed the limit by chance in one run


@dataclass(frozen=True)
class VerificationResult:
    checks: list[CheckResult]
    tolerance: float

    @property
    def passed(self) -> bool:
        return all(check.passed for check in self.checks)


def verify(
    record: str | Path, *, certify: bool = False, report: Callable[[str], None] = lambda _: None
) -> VerificationResult:
    """Rerun a record's job with the installed code, and check its scores and for memorization.

    Args:
        record: the path of the record's JSON file.
        certify: for maintainers. Add the record to the verified list if every check passes.
        report: called with each progress message.
    """
    path = Path(record).expanduser()
    require_file(path, "record")
    claimed = read_record(path)
    if claimed.status != "ok":
        raise LearnbenchError(
            f"{path} has status {claimed.status!r} and no scores. Pass a record with status 'ok'."
        )
    published_directory = _find_published_directory(path)
    if certify and published_directory is None:
        raise LearnbenchError(f"{path} is not a published record, so it cannot be certified.")
    thread_count = claimed.hardware.get("threads")
    if not isinstance(thread_count, int) or thread_count < 1:
        raise LearnbenchError(
            f"{path}: hardware.threads is {thread_count!r}, not a positive integer. Rerun the job."
        )
    task = load_task(claimed.job.task)
    request, gpu_index = _plan_rerun(task, claimed.job)

    def run_job(job_request: JobRequest) -> JobResult:
        call = SubprocessCall(execute_job, job_request, thread_count, gpu_index)
        while not call.is_done:
            poll_calls([call], timeout=1)
            report(call.status)
        return call.wait_for_result()

    rerun = run_job(request)
    tolerance = _select_tolerance(claimed, rerun)
    checks = [CheckResult("scores", _find_mismatch(claimed, request.job, rerun.outcome, tolerance))]
    if checks[0].passed and request.job.model_ranked and task.name == task.model_task_name:
        checks += _check_memorization(task, request, run_job)
    result = VerificationResult(checks, tolerance)
    if certify and published_directory and result.passed:
        entry = verified.create_entry(claimed, request.job.source_hash)
        verified.add_entry(published_directory, entry)
    return result


def _find_published_directory(record_path: Path) -> Path | None:
    return next(filter(record_path.resolve().is_relative_to, list_published_directories()), None)


def _plan_rerun(task: Task, job: Job) -> tuple[JobRequest, int]:
    """Return a request without a checkpoint directory, and the index of a usable GPU, or 0."""
    with closing(LocalPool(1)) as pool:
        (request,) = plan_jobs(
            task,
            pool,
            models=[job.model_path or job.model],
            datasets=[job.dataset],
            folds=[job.fold],
            profile=job.profile,
            settings=job.settings,
            device="cpu" if job.device == "cpu" else "auto",
            trial_count=job.trials,
        )
    if (request.job.dataset_hash, request.job.protocol) != (job.dataset_hash, job.protocol):
        raise LearnbenchError(
            f"The record has dataset hash {job.dataset_hash} and protocol {job.protocol}, but the "
            f"installed {job.dataset} has {request.job.dataset_hash} and {request.job.protocol}. "
            "Rerun the job."
        )
    return request, pool.gpus[0].index if pool.gpus else 0


def _select_tolerance(claimed: Record, rerun: JobResult) -> float:
    machines = {
        (run.hardware.get("cpu"), run.hardware.get("gpu"), run.libraries.get("torch"))
        for run in (claimed, rerun)
    }
    trains_in_epochs = bool(rerun.outcome.curve)
    if len(machines) > 1 and trains_in_epochs:
        return CROSS_MACHINE_TOLERANCE
    return SAME_MACHINE_TOLERANCE


def _find_mismatch(claimed: Record, rerun_job: Job, outcome: Outcome, tolerance: float) -> str:
    """Describe the first difference between `claimed` and its rerun, or return ""."""
    if outcome.status != "ok":
        return f"The rerun ended with status {outcome.status!r}: {outcome.cause}"
    if not _is_same_job(claimed.job, rerun_job):
        return (
            f"The record's config, label or caveats differ from those of the installed "
            f"{rerun_job.label}. Rerun the job."
        )
    if misplaced_keys := claimed.costs.keys() & outcome.metrics.keys():
        return f"The record lists the metric {min(misplaced_keys)} as a cost. Do not edit records."
    claimed_count, actual_count = claimed.costs.get("parameters"), outcome.costs.get("parameters")
    if claimed_count != actual_count:
        return (
            f"The record has {claimed_count} parameters, and the model {actual_count}. "
            "Rerun the job."
        )
    is_same_revision = claimed.job.source_hash == rerun_job.source_hash
    cause = "the model is not deterministic" if is_same_revision else "the model has changed"
    for key in sorted({*claimed.metrics, *outcome.metrics}):
        expected, actual = claimed.metrics.get(key), outcome.metrics.get(key)
        if expected != actual and (
            expected is None or actual is None or abs(expected - actual) > tolerance
        ):
            return (
                f"The record has {key} {expected}, and the rerun {actual}. The record was edited, "
                f"or {cause}."
            )
    # Tables pool the paired values, and significance tests use them.
    for key in sorted({*claimed.paired, *outcome.paired}):
        expected_values, actual_values = (
            np.nan_to_num(np.array(run.paired.get(key, []), float), nan=-1)
            for run in (claimed, outcome)
        )
        max_error = 2 * tolerance * actual_values.clip(1).sum()
        if (
            expected_values.shape != actual_values.shape
            or abs(expected_values - actual_values).sum() > max_error
        ):
            return (
                f"The record's paired values of {key} differ from the rerun's. The record was "
                f"edited, or {cause}."
            )
    return ""


def _is_same_job(claimed_job: Job, rerun_job: Job) -> bool:
    labels = {
        (job.label, job.model_ranked, job.dataset_caveat, job.dataset_ranked)
        for job in (claimed_job, rerun_job)
    }
    if claimed_job.source_hash == rerun_job.source_hash:
        keys = claimed_job.config.keys() | rerun_job.config.keys()
    else:  # a later revision may add or remove settings
        keys = claimed_job.config.keys() & rerun_job.config.keys()
    return len(labels) == 1 and all(
        claimed_job.config.get(key) == rerun_job.config.get(key) for key in keys
    )


def _check_memorization(
    task: Task, request: JobRequest, run_job: Callable[[JobRequest], JobResult]
) -> list[CheckResult]:
    """Fail a model that predicts the real labels after training on random ones.

    The list is empty for a task that has no such check.
    """
    with TemporaryDirectory() as directory:
        data_path = Path(directory, "random-labels")
        for seed in range(RANDOM_LABEL_RUN_COUNT):
            digest = task.write_random_label_dataset(request.data_path, data_path, seed)
            if digest is None:
                return []
            job = replace(request.job, dataset_hash=digest, trials=0)
            result = run_job(JobRequest(job, request.model_file, data_path))
            if result.outcome.status != "ok":
                error_message = (
                    f"With random labels, the job ended with status {result.outcome.status!r}: "
                    f"{result.outcome.cause}"
                )
                break
            error_message = task.check_memorization(request.data_path, job, result.predictions)
            if not error_message:
                break
    return [CheckResult("memorization", error_message)]
