"""Print progress to standard error: a line per finished job, and a progress bar on a terminal."""

import threading
import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from statistics import fmean
from typing import Self

from rich import progress
from rich.console import Console

from learnbench.benchmark.job import Job, Record
from learnbench.benchmark.task import Column

HEARTBEAT_SECONDS = 60  # the interval between status lines if standard error is not a terminal


def wrap_callback(report: Callable[[str], None]) -> Callable[[str], None]:
    """Wrap `report` in a function, so that deep-copying a model does not copy a bound console."""
    return lambda text: report(text)


@contextmanager
def show_status_line() -> Iterator[Callable[[str], None]]:
    """Yield a callback that displays the progress messages of one long operation."""
    console = Console(stderr=True, markup=False, highlight=False)
    if console.is_terminal:
        with console.status("") as status:
            yield status.update
        return
    start_time, finished = time.monotonic(), threading.Event()
    latest_text = deque(["working"], maxlen=1)

    def print_heartbeats() -> None:  # in a thread, so that an operation that hangs is also logged
        while not finished.wait(HEARTBEAT_SECONDS):
            elapsed = _format_duration(time.monotonic() - start_time)
            console.print(f"{latest_text[0]} ({elapsed} elapsed)", soft_wrap=True)

    threading.Thread(target=print_heartbeats, daemon=True).start()
    try:
        yield latest_text.append
    finally:
        finished.set()


def _format_duration(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds)))


class ProgressDisplay:
    """Displays the progress of `jobs`, with `metric` for each finished job and a time estimate."""

    def __init__(self, jobs: Sequence[Job], metric: Column, worker_count: int, quiet: bool) -> None:
        self._pending_keys = {(job.version, job.fold) for job in jobs}
        self._job_count = len(jobs)
        self._metric = metric
        self._worker_count = worker_count
        self._durations_by_version: dict[str, list[float]] = defaultdict(list)
        self._elapsed_seconds: dict[tuple[str, int], float] = {}  # of the running jobs
        self._console = Console(stderr=True, quiet=quiet, markup=False, highlight=False)
        self._last_print_time = time.monotonic()
        self._bar = progress.Progress(
            progress.BarColumn(20),
            progress.MofNCompleteColumn(),
            progress.TextColumn("{task.description}", markup=False),
            console=self._console,
            transient=True,
            disable=quiet or not self._console.is_terminal,
        )
        self._bar_task_id = self._bar.add_task("", total=self._job_count)

    def __enter__(self) -> Self:
        if not self._bar.disable:
            self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if not self._bar.disable:
            self._bar.stop()

    @property
    def _finished_count(self) -> int:
        return self._job_count - len(self._pending_keys)

    def show_job_counts(self, cached_records: Sequence[Record]) -> None:
        """Mark the jobs of `cached_records` as finished, and print how many jobs remain."""
        for record in cached_records:
            self._mark_finished(record)
        self._print_line(
            f"{self._job_count} jobs: {len(cached_records)} already done, "
            f"{len(self._pending_keys)} to run."
        )

    def show_running_jobs(self, running_jobs: Iterable[tuple[Job, str, float]]) -> None:
        """Update the display from (job, progress message, elapsed seconds) tuples."""
        self._elapsed_seconds, descriptions = {}, []
        for job, status, seconds in running_jobs:
            self._elapsed_seconds[job.version, job.fold] = seconds
            description = f"{job.model} fold {job.fold} {status}".strip()
            descriptions.append(f"{description} ({_format_duration(seconds)} elapsed)")
        activity = ", ".join(descriptions) or "waiting for another run"
        line = f"{self._format_remaining_time()}; {activity}"
        self._bar.update(self._bar_task_id, description=line, completed=self._finished_count)
        if self._bar.disable and time.monotonic() - self._last_print_time > HEARTBEAT_SECONDS:
            self._print_line(line)

    def show_deferred_job(self, job: Job) -> None:
        self._print_line(f"{job}: out of memory on a shared GPU; it will be retried alone.")

    def show_finished_job(self, record: Record) -> None:
        self._mark_finished(record)
        value = record.metrics.get(self._metric.key)
        score = "undefined" if value is None else format(value, self._metric.format_spec)
        result = f"{self._metric.title} {score}" if record.status == "ok" else record.status
        line = (
            f"[{self._finished_count}/{self._job_count}] {record.job}: "
            f"{result} in {record.seconds:.1f} s"
        )
        self._print_line(f"{line}; {self._format_remaining_time()}" if self._pending_keys else line)

    def _mark_finished(self, record: Record) -> None:
        self._pending_keys.discard((record.job.version, record.job.fold))
        self._durations_by_version[record.job.version].append(record.seconds)

    def _format_remaining_time(self) -> str:
        """Estimate a job's duration as the mean of its finished folds, or else of all versions."""
        if not self._durations_by_version:
            return "time left unknown until a job finishes"
        estimates = {
            version: fmean(durations) for version, durations in self._durations_by_version.items()
        }
        default_estimate = fmean(estimates.values())
        # Assume that a running job without a finished fold is at most 50% complete.
        for (version, _), seconds in self._elapsed_seconds.items():
            if version not in self._durations_by_version:
                estimates[version] = max(estimates.get(version, default_estimate), 2 * seconds)
        total_seconds = 0.0
        for version, fold in self._pending_keys:
            elapsed = self._elapsed_seconds.get((version, fold), 0)
            total_seconds += max(0, estimates.get(version, default_estimate) - elapsed)
        concurrency = max(1, min(self._worker_count, len(self._pending_keys)))
        return f"about {_format_duration(max(1, total_seconds / concurrency))} left"

    def _print_line(self, line: str) -> None:
        self._console.print(line, soft_wrap=True, emoji=False)
        self._last_print_time = time.monotonic()
