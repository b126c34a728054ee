"""`tox -e bench-costs`: time the published models one job at a time, for the leaderboard."""

import argparse
import shutil
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import learnbench
from learnbench.benchmark.errors import LearnbenchError, check_name
from learnbench.benchmark.job import Record
from learnbench.benchmark.pretrained.embedding_cache import get_embedding_cache_directory
from learnbench.benchmark.records.published import load_published_records
from learnbench.benchmark.records.store import RecordStore
from learnbench.benchmark.registry.discovery import list_installed_models
from learnbench.benchmark.task import load_all_tasks

TIMINGS_DIRECTORY = Path(__file__).parents[1] / "learnbench/leaderboard/timings"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dataset", action="append", help="Default: every published dataset.")
    parser.add_argument("--results", type=Path, help="A directory to resume from. Default: none.")
    arguments = parser.parse_args()
    published_models = list_published_models()
    dataset_names = arguments.dataset or list(published_models)
    for name in dataset_names:
        check_name("published dataset", name, published_models)
    with TemporaryDirectory() as temporary_directory:
        results_directory = arguments.results or Path(temporary_directory)
        records_by_dataset = [
            time_models(name, *published_models[name], results_directory) for name in dataset_names
        ]
    # Publish last, since a job in a modified checkout records its commit as dirty.
    unsuccessful = [
        record
        for records in records_by_dataset
        for record in publish_timings(records, TIMINGS_DIRECTORY)
    ]
    if unsuccessful:
        causes = "".join(f"\n{record.job}: {record.cause}" for record in unsuccessful)
        raise LearnbenchError(
            f"These jobs did not succeed, so their datasets keep the previous timings.{causes}"
        )


def list_published_models() -> dict[str, tuple[str, list[str]]]:
    """Map each dataset to its task and the installed models that have published scores on it."""
    published_models = {}
    for task in load_all_tasks():
        scored_pairs = {
            (record.job.dataset, record.job.model)
            for record in load_published_records(task.name)
            if record.status == "ok"
        }
        installed_models = list_installed_models(task.model_task_name)
        for dataset_name in sorted({name for name, _ in scored_pairs}):
            models = [model for model in installed_models if (dataset_name, model) in scored_pairs]
            published_models[dataset_name] = task.name, models
    return published_models


def time_models(
    dataset_name: str, task_name: str, models: list[str], results_directory: Path
) -> list[Record]:
    """Run fold 0 of each model in sequence, training KT models for one epoch."""
    run_models = partial(
        learnbench.run,
        task_name,
        datasets=dataset_name,
        folds=0,
        settings={"max_epochs": 1} if task_name == "kt" else None,
        device="cpu",
        workers=1,
        results=results_directory,
    )
    if task_name != "weighting":
        return run_models(models=models).records
    records = []
    for model in models:
        # With a shared cache, only the first model's time would include the embeddings.
        shutil.rmtree(get_embedding_cache_directory(), ignore_errors=True)
        records += run_models(models=model).records
    return records


def publish_timings(records: list[Record], output_directory: Path) -> list[Record]:
    """Replace a dataset's timings. If any records are not "ok", return them and write nothing."""
    if unsuccessful := [record for record in records if record.status != "ok"]:
        return unsuccessful
    store = RecordStore(output_directory)
    shutil.rmtree(store.get_path(records[0].job).parents[1], ignore_errors=True)
    for record in records:
        # These two fields are most of a record's size, and hold no timings.
        store.write_record(replace(record, paired={}, calibration=[]))
    return []


if __name__ == "__main__":
    try:
        main()
    except LearnbenchError as error:
        sys.exit(str(error))
