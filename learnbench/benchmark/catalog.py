"""List, fetch and name datasets across all tasks."""

import re

from learnbench.benchmark.datasets.store import DatasetInfo, DatasetStore
from learnbench.benchmark.errors import LearnbenchError, check_name
from learnbench.benchmark.task import load_all_tasks


def list_datasets() -> list[DatasetInfo]:
    """List every dataset with its state, terms, credit and counts, without downloading."""
    return [
        task.describe_dataset(name)
        for task in load_all_tasks()
        for name in task.list_dataset_names()
    ]


def fetch_dataset(name: str) -> DatasetInfo:
    """Download, verify and prepare the dataset `name`, so that later runs work offline."""
    task_by_dataset = {
        dataset_name: task
        for task in load_all_tasks()
        for dataset_name in task.list_dataset_names()
    }
    check_name("dataset", name, task_by_dataset)
    task = task_by_dataset[name]
    task.prepare_dataset(name)
    return task.describe_dataset(name)


def check_dataset_name(store: DatasetStore, name: str) -> None:
    """Raise `LearnbenchError` if a dataset cannot be imported into `store` as `name`."""
    if not re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,63}", name):
        raise LearnbenchError(
            f"{name!r} cannot be a dataset name. Use up to 64 lowercase letters, digits, "
            "hyphens and underscores, as in algebra-2026."
        )
    if store.get_source(name):
        raise LearnbenchError(f"{name!r} is a built-in dataset. Choose another --name.")
    if name in store.list_names():
        return
    for task in load_all_tasks():
        if name in task.list_dataset_names():
            raise LearnbenchError(f"{name!r} is a {task.name} dataset. Choose another --name.")
