"""Dispatch jobs to a pool and store their records.

Each running job holds a file lock, so concurrent runs on one results directory never duplicate it.
"""

import math
import time
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from learnbench.benchmark.execution import provenance
from learnbench.benchmark.execution.checkpoints import (
    clean_checkpoint_directory,
    create_checkpoint_directory,
)
from learnbench.benchmark.execution.devices import is_out_of_memory
from learnbench.benchmark.execution.pools import Pool
from learnbench.benchmark.execution.progress import ProgressDisplay
from learnbench.benchmark.execution.worker import JobRequest, JobResult
from learnbench.benchmark.job import Job, Record
from learnbench.benchmark.records.store import RecordStore

_POLL_INTERVAL_SECONDS = 0.5


@dataclass(frozen=True)
class _RunningJob:
    job: Job
    lock: BaseFileLock
    checkpoint_directory: Path
    start_time: float = field(default_factory=time.monotonic)

    @property
    def elapsed_seconds(self) -> float:
        return time.monotonic() - self.start_time


def run_jobs(
    requests: Sequence[JobRequest],
    pool: Pool,
    worker_count: int,
    store: RecordStore,
    progress: ProgressDisplay,
) -> Iterator[Record]:
    """Yield one record per request as it finishes, in this run or in a concurrent run.

    A job that runs out of memory while it shares a GPU is retried at the end, alone on a GPU.
    """
    retry_requests = yield from _run_pass(requests, pool, worker_count, store, progress)
    if retry_requests:
        yield from _run_pass(retry_requests, pool, len(pool.gpus), store, progress)


def _run_pass(
    requests: Sequence[JobRequest],
    pool: Pool,
    worker_count: int,
    store: RecordStore,
    progress: ProgressDisplay,
) -> Generator[Record, None, list[JobRequest]]:
    """Yield the records of `requests`, and return the requests to retry without GPU sharing."""
    concurrent_count = min(worker_count, len(requests))
    jobs_per_gpu = math.ceil(concurrent_count / len(pool.gpus)) if pool.gpus else 1
    retry_requests = []
    queue, commit = deque(enumerate(requests)), provenance.get_commit()
    running_jobs: dict[int, _RunningJob] = {}
    try:
        while queue or running_jobs:
            for _ in range(len(queue)):
                if len(running_jobs) == worker_count:
                    break
                job_id, request = queue.popleft()
                if not (lock := _try_lock_job(store, request.job)):
                    queue.append((job_id, request))
                elif (record := store.find_record(request.job)) and record.is_final:
                    lock.release()
                    yield record
                else:
                    directory = create_checkpoint_directory(store.directory, request.job)
                    running_jobs[job_id] = _RunningJob(request.job, lock, directory)
                    pool.start_job(
                        job_id,
                        replace(request, checkpoint_directory=directory, jobs_per_gpu=jobs_per_gpu),
                    )
            if running_jobs:
                for job_id, result in pool.poll_results(_POLL_INTERVAL_SECONDS):
                    running_job = running_jobs[job_id]
                    if jobs_per_gpu > 1 and is_out_of_memory(result.outcome):
                        retry_requests.append(requests[job_id])
                        progress.show_deferred_job(running_job.job)
                        running_jobs.pop(job_id).lock.release()
                        continue
                    record = _create_record(running_job, result, commit)
                    store.write_record(record, result.predictions)
                    clean_checkpoint_directory(running_job.checkpoint_directory, record)
                    running_jobs.pop(job_id).lock.release()
                    yield record
            elif queue:  # other runs hold the locks of all queued jobs
                time.sleep(_POLL_INTERVAL_SECONDS)
            progress.show_running_jobs(
                (running_job.job, pool.get_status(job_id), running_job.elapsed_seconds)
                for job_id, running_job in running_jobs.items()
            )
    finally:
        for running_job in running_jobs.values():
            running_job.lock.release()
    return retry_requests


def _try_lock_job(store: RecordStore, job: Job) -> BaseFileLock | None:
    """Acquire and return the lock of `job`, or return None if another run holds the lock."""
    lock_directory = store.directory / ".locks"
    lock_directory.mkdir(parents=True, exist_ok=True)
    lock = FileLock(lock_directory / f"{job.version}-{job.fold}")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        return None
    return lock


def _create_record(running_job: _RunningJob, result: JobResult, commit: str | None) -> Record:
    seconds = result.seconds or running_job.elapsed_seconds  # a dead worker reports no duration
    return Record(
        **vars(result.outcome),
        job=running_job.job,
        finished=datetime.now(UTC).isoformat(timespec="milliseconds"),
        seconds=round(seconds, 2),
        commit=commit,
        libraries=result.libraries,
        hardware=result.hardware,
    )
