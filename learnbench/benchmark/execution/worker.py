"""Execute one job in a dedicated worker process."""

import time
import traceback
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

from learnbench.benchmark.errors import LearnbenchError, Skip
from learnbench.benchmark.execution import provenance
from learnbench.benchmark.execution.checkpoints import update_jobs_per_gpu
from learnbench.benchmark.execution.runtime import configure_runtime, get_peak_memory_mb, select_gpu
from learnbench.benchmark.job import Job, Outcome, Predictions
from learnbench.benchmark.model import Context
from learnbench.benchmark.registry.discovery import ModelFile
from learnbench.benchmark.registry.model_errors import format_model_error
from learnbench.benchmark.registry.revisions import get_model_revision
from learnbench.benchmark.task import load_task


@dataclass(frozen=True)
class JobRequest:
    """A job with the local paths of its model file and its prepared dataset."""

    job: Job
    model_file: ModelFile
    data_path: Path
    checkpoint_directory: Path | None = None  # None disables resuming
    jobs_per_gpu: int = 1  # the maximum number of concurrent jobs on this job's GPU


@dataclass(frozen=True)
class JobResult:
    outcome: Outcome
    predictions: Predictions = field(default_factory=dict)
    seconds: float = 0.0
    hardware: dict[str, str | int] = field(default_factory=dict)
    libraries: dict[str, str] = field(default_factory=dict)

    @classmethod
    def from_error(cls, error: LearnbenchError, seconds: float = 0.0) -> Self:
        """Create the result of a job whose worker sent none."""
        return cls(Outcome(status="failed", cause=str(error)), seconds=seconds)


def execute_job(
    report: Callable[[str], None], request: JobRequest, thread_count: int, gpu_index: int = 0
) -> JobResult:
    """Run `request.job`, converting any exception to a skipped or failed outcome.

    `gpu_index` is used only if the job's device is "cuda".
    """
    import torch

    job, model_file = request.job, request.model_file
    start_time, gpu_name, jobs_per_gpu = time.monotonic(), None, request.jobs_per_gpu
    predictions: Predictions = {}
    try:
        if job.device == "cuda":
            gpu_name = select_gpu(gpu_index)
            if request.checkpoint_directory:
                jobs_per_gpu = update_jobs_per_gpu(request.checkpoint_directory, jobs_per_gpu)
        task, model_class = load_task(job.task), model_file.load()
        revision = get_model_revision(task.model_task_name, model_file, job.profile)
        if revision != job.source_hash:
            raise LearnbenchError(
                f"The source of {job.model} has revision {revision} in the worker, but the run "
                f"started with {job.source_hash}. If you edited the source, run again. On a "
                "cluster, install the same learnbench version on every node."
            )
        configure_runtime(job.fold, thread_count)
        config = model_class.create_config(job.profile, job.settings)
        context = Context(
            seed=job.fold,
            device=job.device,
            report=report,
            checkpoint_directory=request.checkpoint_directory,
        )
        outcome, predictions = task.evaluate_job(
            job, model_class, config, request.data_path, context
        )
        memory_costs = {"peak_memory_mb": get_peak_memory_mb()}
        if gpu_name:
            memory_costs["peak_gpu_memory_mb"] = torch.cuda.max_memory_allocated() / 2**20
        outcome = replace(outcome, costs=outcome.costs | memory_costs)
    except Skip as reason:
        outcome = Outcome(status="skipped", cause=str(reason))
    except (Exception, SystemExit) as error:
        cause = format_model_error(error, model_file)
        outcome = Outcome(status="failed", cause=cause, traceback=traceback.format_exc())
    seconds = time.monotonic() - start_time
    hardware = provenance.get_hardware_info(thread_count, gpu_name, jobs_per_gpu)
    return JobResult(outcome, predictions, seconds, hardware, provenance.get_library_versions())
