"""Load the records and timings that are distributed with learnbench."""

from importlib.metadata import entry_points
from pathlib import Path

from learnbench.benchmark.job import Record
from learnbench.benchmark.records.store import RecordStore
from learnbench.benchmark.registry.discovery import get_package_directory


def list_published_directories() -> list[Path]:
    """List the `records` directory of each package in the group `learnbench.published`."""
    entries = entry_points(group="learnbench.published")
    return [get_package_directory(entry.module) / "records" for entry in entries]


def load_published_records(task_name: str) -> list[Record]:
    return [
        record
        for directory in list_published_directories()
        for record in RecordStore(directory).load_records(task_name)
    ]


def load_published_timings(task_name: str) -> list[Record]:
    """Load the short jobs that ran sequentially on an idle machine. Tables use only their costs."""
    return [
        record
        for directory in list_published_directories()
        for record in RecordStore(directory.with_name("timings")).load_records(task_name)
        if record.status == "ok"
    ]
