"""The interface through which the runner and the tables use a task's data, protocol and metrics."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any, ClassVar

from learnbench.benchmark.datasets.store import DatasetInfo, DatasetStore, PreparedDataset
from learnbench.benchmark.errors import check_name
from learnbench.benchmark.job import Job, Outcome, Predictions, Record
from learnbench.benchmark.model import Context, Model
from learnbench.benchmark.registry.discovery import ModelFile
from learnbench.benchmark.statistics import top_k
from learnbench.benchmark.statistics.significance import Estimate


@dataclass(frozen=True)
class Column:
    """A table column that holds a metric or a cost."""

    metric: str  # the name without a cutoff, e.g. "f1" or "peak_memory_mb"
    title: str
    format_spec: str = ".4f"
    higher_is_better: bool = True
    in_summary: bool = True  # if False, only CSV, JSON and the leaderboard include the column
    timed: bool = False  # whether the value depends on the hardware
    pooled: bool = False  # whether the value is computed from the document counts of all folds
    k: int | None = None  # the cutoff of a ranked list
    margin: float = 0.0  # a difference in the metric that is smaller than this is negligible

    @property
    def key(self) -> str:
        """The key in `Record.metrics` or `Record.costs`, e.g. "auc" or "f1@5"."""
        return top_k.format_metric_key(self.metric, self.k)


@dataclass(frozen=True)
class SignificanceTest:
    description: str
    uses_holm_correction: bool = True  # for the number of models compared with the best


RANKED_LIST_MARGIN = 0.01
RANKED_LIST_METRICS: Sequence[Column] = (
    Column("f1", "F1", pooled=True, margin=RANKED_LIST_MARGIN),
    Column("precision", "P", pooled=True, margin=RANKED_LIST_MARGIN),
    Column("recall", "R", pooled=True, margin=RANKED_LIST_MARGIN),
)
MEMORY_COSTS: Sequence[Column] = (
    Column("peak_memory_mb", "Peak MB", ",.0f", higher_is_better=False),
    Column("peak_gpu_memory_mb", "Peak GPU MB", ",.0f", higher_is_better=False, in_summary=False),
)


class Task(ABC):
    """A benchmark problem. Subclasses are registered as entry points; see `load_task`."""

    name: ClassVar[str]
    title: ClassVar[str]
    display_order: ClassVar[int]
    model_task_name: ClassVar[str]  # equals `name`, unless a study's task reuses another's models
    model_base_class: ClassVar[type[Model]]
    model_package: ClassVar[str]  # the subpackage of learnbench that `learnbench new` writes to
    protocol: ClassVar[int]  # incremented when the same job would get a different score
    fold_count: ClassVar[int]
    tunable: ClassVar[bool] = False  # whether each fold has validation data
    uses_idle_cores: ClassVar[bool] = False  # whether jobs get extra threads if cores are unused
    cutoffs: ClassVar[Sequence[int]] = ()  # the values of k for ranked lists, one table per value
    dataset_store: ClassVar[DatasetStore]
    default_dataset: ClassVar[str]
    metrics: ClassVar[Sequence[Column]]  # the first is the default for ranking
    costs: ClassVar[Sequence[Column]]
    timing_note: ClassVar[str] = ""  # a sentence that states what the timings exclude
    significance_tests: ClassVar[Mapping[str, SignificanceTest]]  # the first is the default

    def list_dataset_names(self) -> list[str]:
        return self.dataset_store.list_names()

    def describe_dataset(self, dataset_name: str) -> DatasetInfo:
        """Return the dataset's state and metadata, without downloading it."""
        return self.dataset_store.describe(dataset_name)

    def prepare_dataset(self, dataset_name: str) -> PreparedDataset:
        """Download, verify and convert the dataset, unless it is cached."""
        return self.dataset_store.prepare(dataset_name)

    def get_dataset_digest(self, dataset_name: str) -> str | None:
        """Return the digest of the local copy of the dataset, or None if it is not prepared."""
        return self.dataset_store.get_digest(dataset_name)

    def get_metric_columns(self, k: int | None) -> list[Column]:
        """Return `metrics` at the cutoff `k`."""
        return [
            replace(column, k=k, title=top_k.format_metric_key(column.title, k))
            for column in self.metrics
        ]

    @abstractmethod
    def evaluate_job(
        self, job: Job, model_class: type[Model], config: Any, data_path: Path, context: Context
    ) -> tuple[Outcome, Predictions]:
        """Train and score `model_class` on one fold. Runs in the job's worker process."""

    @abstractmethod
    def get_checks(self, model_file: ModelFile) -> Mapping[str, Callable[[], None]]:
        """Return the checks of `learnbench check` by name, "contract" first. Failures raise."""

    def replace_costs(self, record: Record, timing_record: Record) -> Record:
        """Copy `record` with the costs of `timing_record`, a short job on the same workload."""
        return replace(record, costs=timing_record.costs, hardware=timing_record.hardware)

    def write_random_label_dataset(
        self, data_path: Path, output_path: Path, seed: int
    ) -> str | None:
        """Write the dataset with random labels and return its digest, or None if unsupported."""
        return None

    def check_memorization(self, data_path: Path, job: Job, predictions: Predictions) -> str:
        """Return an error message if `predictions` from random labels match the real labels."""
        return ""

    @abstractmethod
    def estimate_difference(
        self,
        first_records: Sequence[Record],
        second_records: Sequence[Record],
        metric_key: str,
        test_name: str,
    ) -> Estimate:
        """Estimate the first model's score minus the second's, from records of the same folds."""


class RankedListTask(Task):
    """A task that scores a ranked list for each document."""

    significance_tests = {
        "jackknife": SignificanceTest(
            "paired jackknife t-test over documents, with Holm's correction"
        )
    }

    def estimate_difference(
        self,
        first_records: Sequence[Record],
        second_records: Sequence[Record],
        metric_key: str,
        test_name: str,
    ) -> Estimate:
        return top_k.estimate_difference(first_records, second_records, metric_key)


def load_all_tasks() -> list[Task]:
    """Load the benchmark tasks in display order, excluding the tasks of studies."""
    tasks = map(load_task, entry_points(group="learnbench.tasks").names)
    return sorted(tasks, key=lambda task: task.display_order)


def load_task(name: str) -> Task:
    """Load a benchmark task or a study's task from its entry point."""
    entries = entry_points(group="learnbench.study_tasks", name=name)
    if not entries:
        entries = entry_points(group="learnbench.tasks")
        check_name("task", name, entries.names)
    return entries[name].load()()
