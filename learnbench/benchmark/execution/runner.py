"""`learnbench.run`: plan jobs, run those without a final record in parallel, and rank them."""

import math
import os
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from learnbench.benchmark.errors import LearnbenchError, check_count
from learnbench.benchmark.execution.planning import plan_jobs
from learnbench.benchmark.execution.pools import LocalPool, Pool
from learnbench.benchmark.execution.progress import ProgressDisplay
from learnbench.benchmark.execution.provenance import count_usable_cores
from learnbench.benchmark.execution.ray_pool import RayPool
from learnbench.benchmark.execution.scheduler import run_jobs
from learnbench.benchmark.execution.worker import JobRequest
from learnbench.benchmark.job import Record
from learnbench.benchmark.model import SettingValue
from learnbench.benchmark.ranking import build_tables
from learnbench.benchmark.records.store import RecordStore
from learnbench.benchmark.records.tracking import MLflowTracker
from learnbench.benchmark.tables import Table
from learnbench.benchmark.task import load_task

MAX_TRIAL_COUNT = 1000
# These limit the default number of jobs that share a GPU.
_GPU_MEMORY_BYTES_PER_JOB = 6 * 2**30
_MAX_JOBS_PER_GPU = 4


@dataclass(frozen=True)
class RunResult:
    """The records of all requested jobs, new or cached, and the tables built from them."""

    records: list[Record] = field(repr=False)
    tables: list[Table]

    @property
    def failures(self) -> list[Record]:
        return [record for record in self.records if record.failed]


def run(
    task: str,
    *,
    models: Sequence[str | Path] | str | Path = (),
    datasets: Sequence[str] | str = (),
    folds: Sequence[int] | int = (),
    settings: Mapping[str, SettingValue] | None = None,
    profile: str = "cpu",
    tune: int = 0,
    device: str = "auto",
    workers: int | None = None,
    threads: int | None = None,
    timeout: float | None = None,
    ray: str | None = None,
    results: str | Path = "results",
    quiet: bool = False,
) -> RunResult:
    """Train, audit and score every model on every dataset and fold.

    Args:
        task: "kt", "keyphrase" or "weighting".
        models: model names or paths of `.py` files. Default: all installed models.
        datasets: dataset names. Default: the task's built-in dataset.
        folds: fold indices. Default: all folds.
        settings: config overrides, applied to each selected model that has the key.
        profile: "cpu" or "paper".
        tune: the number of tuning trials per model and fold, scored on validation data only.
        device: "auto", "cpu" or "cuda".
        workers: the number of concurrent jobs, divided among the GPUs. Default: the maximum that
            the cores, the memory and the GPUs' memory support.
        threads: the number of threads per job. Default: 1, except that keyphrase jobs divide
            the cores among themselves if there are fewer jobs than cores.
        timeout: the seconds after which a job is killed and recorded as failed. Default: none.
        ray: the address of a Ray cluster to run the jobs on.
        results: the results directory. Jobs with a final record there are not rerun.
        quiet: disable progress output.

    Raises:
        LearnbenchError: for invalid arguments or data. A model's error is not raised: its record
            is in `RunResult.failures`.
    """
    check_count("workers", workers)
    check_count("threads", threads)
    if timeout is not None and not 0 < timeout < math.inf:
        raise LearnbenchError(f"timeout is {timeout}; it must be a positive number of seconds.")
    if tune not in range(MAX_TRIAL_COUNT + 1):
        raise LearnbenchError(
            f"tune is {tune}; it must be a number of trials from 0 to {MAX_TRIAL_COUNT:,}."
        )
    loaded_task = load_task(task)
    store = RecordStore(Path(results).expanduser().absolute())
    pool = RayPool(threads or 1, timeout, ray) if ray else LocalPool(threads or 1, timeout)
    with closing(pool):
        requests = plan_jobs(
            loaded_task,
            pool,
            models=[os.fspath(model) for model in to_list(models)],
            datasets=to_list(datasets),
            folds=to_list(folds),
            profile=profile,
            settings=settings or {},
            device=device,
            trial_count=tune,
        )
        if loaded_task.uses_idle_cores and not (threads or workers or ray):
            pool.thread_count = max(1, count_usable_cores() // max(1, len(requests)))
        worker_count = workers or _count_default_workers(pool)
        records, pending_requests = _load_cached_records(store, requests)
        metric = loaded_task.get_metric_columns(min(loaded_task.cutoffs, default=None))[0]
        jobs = [request.job for request in requests]
        progress = ProgressDisplay(jobs, metric, worker_count, quiet)
        with MLflowTracker(store) as tracker, progress:
            progress.show_job_counts(records)
            tracker.submit_records(records)
            for record in run_jobs(pending_requests, pool, worker_count, store, progress):
                records.append(record)
                progress.show_finished_job(record)
                tracker.submit_records([record])
    return RunResult(records, build_tables(loaded_task, records))


def _count_default_workers(pool: Pool) -> int:
    cpu_worker_count = max(1, pool.count_cpu_workers())
    if not pool.gpus:
        return cpu_worker_count
    memory_limit = min(gpu.free_memory_bytes for gpu in pool.gpus) // _GPU_MEMORY_BYTES_PER_JOB
    jobs_per_gpu = min(cpu_worker_count // len(pool.gpus), memory_limit, _MAX_JOBS_PER_GPU)
    return len(pool.gpus) * max(1, jobs_per_gpu)


def _load_cached_records(
    store: RecordStore, requests: Sequence[JobRequest]
) -> tuple[list[Record], list[JobRequest]]:
    """Return the final records of `requests` in `store`, and the requests that have none."""
    records, pending_requests = [], []
    for request in requests:
        record = store.find_record(request.job)
        if record and record.is_final:
            records.append(record)
        else:
            pending_requests.append(request)
    return records, pending_requests


def to_list(value: Any) -> list[Any]:
    """Wrap a single string, integer or path in a list, or convert an iterable to a list."""
    return [value] if isinstance(value, str | int | os.PathLike) else list(value)
