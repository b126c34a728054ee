"""The directory in which an unfinished job keeps the checkpoints that a later attempt resumes."""

import shutil
from contextlib import suppress
from pathlib import Path

from learnbench.benchmark.job import Job, Record

_SHARING_FILE_NAME = "jobs-per-gpu"


def create_checkpoint_directory(results_directory: Path, job: Job) -> Path:
    directory = results_directory / ".checkpoints" / f"{job.version}-{job.fold}"
    directory.mkdir(parents=True, exist_ok=True)
    return directory


def clean_checkpoint_directory(directory: Path, record: Record) -> None:
    """Delete `directory` if `record` is final, or if it holds nothing to resume from."""
    if record.is_final or not _has_checkpoints(directory):
        shutil.rmtree(directory, ignore_errors=True)


def update_jobs_per_gpu(directory: Path, jobs_per_gpu: int) -> int:
    """Store and return the maximum `jobs_per_gpu` of the attempts whose timings a job inherits."""
    path = directory / _SHARING_FILE_NAME
    if _has_checkpoints(directory):
        with suppress(FileNotFoundError, ValueError):
            jobs_per_gpu = max(jobs_per_gpu, int(path.read_text(encoding="utf-8")))
    path.write_text(str(jobs_per_gpu), encoding="utf-8")
    return jobs_per_gpu


def _has_checkpoints(directory: Path) -> bool:
    return any(path.name != _SHARING_FILE_NAME for path in directory.glob("*"))
