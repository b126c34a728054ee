"""The `Task` implementation for knowledge tracing."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from math import inf
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from learnbench.benchmark.execution.tuning import HyperparameterSearch
from learnbench.benchmark.job import Job, Outcome, Predictions, Record
from learnbench.benchmark.kt import memorization
from learnbench.benchmark.kt.contract import KTModel
from learnbench.benchmark.kt.datasets.dataset import read_header
from learnbench.benchmark.kt.datasets.sources import DATASET_STORE, load_dataset
from learnbench.benchmark.kt.folds import FOLD_COUNT
from learnbench.benchmark.kt.protocol import evaluate_model
from learnbench.benchmark.model import Context, Model
from learnbench.benchmark.registry.discovery import ModelFile, require_subclass
from learnbench.benchmark.statistics.significance import Estimate
from learnbench.benchmark.task import MEMORY_COSTS, Column, SignificanceTest, Task

_make_minimized_column = partial(Column, higher_is_better=False)


class KnowledgeTracing(Task):
    name = model_task_name = "kt"
    title = "Knowledge tracing"
    model_base_class = KTModel
    model_package = "baselines"
    display_order = 1
    protocol = 1
    fold_count = FOLD_COUNT
    tunable = True
    dataset_store = DATASET_STORE
    default_dataset = "simulated"
    metrics: ClassVar[Sequence[Column]] = (
        Column("auc", "AUC", margin=0.002),
        Column("accuracy", "Accuracy", margin=0.002),
        _make_minimized_column("log_loss", "Log loss", in_summary=False, margin=0.002),
        _make_minimized_column("rmse", "RMSE", in_summary=False, margin=0.001),
        _make_minimized_column(
            "calibration_error", "Calibration error", in_summary=False, margin=0.005
        ),
        Column("auc_without_first", "AUC without first attempts", in_summary=False, margin=0.002),
    )
    costs: ClassVar[Sequence[Column]] = (
        _make_minimized_column("parameters", "Parameters", ",.0f"),
        _make_minimized_column("flops_per_attempt", "FLOPs an attempt", ",.0f", in_summary=False),
        Column("train_attempts_per_s", "Train/s", ",.0f", timed=True),
        Column("inference_attempts_per_s", "Predict/s", ",.0f", in_summary=False, timed=True),
        _make_minimized_column(
            "seconds_to_best_epoch", "Seconds to best epoch", ",.1f", in_summary=False, timed=True
        ),
        *MEMORY_COSTS,
    )
    significance_tests = {
        "corrected": SignificanceTest(
            "Nadeau-Bengio corrected paired t-test over folds, with Holm's correction"
        ),
        "paper": SignificanceTest(
            "the TGMN paper's plain paired t-test over folds, which overstates certainty",
            uses_holm_correction=False,
        ),
    }

    def evaluate_job(
        self, job: Job, model_class: type[Model], config: Any, data_path: Path, context: Context
    ) -> tuple[Outcome, Predictions]:
        kt_model_class = require_subclass(model_class, KTModel, "KT model")
        dataset = load_dataset(job.dataset, data_path)
        DATASET_STORE.check_unchanged(data_path, job.dataset, job.dataset_hash)
        search = HyperparameterSearch.from_job(job, model_class)
        return evaluate_model(kt_model_class, config, dataset, job.fold, context, search)

    def estimate_difference(
        self,
        first_records: Sequence[Record],
        second_records: Sequence[Record],
        metric_key: str,
        test_name: str,
    ) -> Estimate:
        groups = (first_records, second_records)
        values = np.array([[record.metrics[metric_key] for record in group] for group in groups])
        differences = values[0] - values[1]
        attempt_count = sum(record.counts.get("test_attempts", 0) for record in first_records)
        return Estimate.from_samples(
            float(differences.mean()),
            differences,
            resolution=1 / attempt_count if attempt_count else 0,
            test_train_ratio=1 / (FOLD_COUNT - 1) if test_name == "corrected" else 0,
        )

    def replace_costs(self, record: Record, timing_record: Record) -> Record:
        """Use the costs of `timing_record`, extrapolated to the best epoch of `record`."""
        costs, counts = dict(timing_record.costs), record.counts
        best_epoch = record.diagnostics.get("best_epoch") or 1
        timed_epochs = timing_record.diagnostics.get("best_epoch") or 1
        epoch_seconds = counts["train_attempts"] / (costs["train_attempts_per_s"] or inf)
        epoch_seconds += counts["valid_attempts"] / (costs["inference_attempts_per_s"] or inf)
        timed_seconds = costs["seconds_to_best_epoch"] or 0
        costs["seconds_to_best_epoch"] = timed_seconds + (best_epoch - timed_epochs) * epoch_seconds
        return replace(record, costs=costs, hardware=timing_record.hardware)

    def get_checks(self, model_file: ModelFile) -> Mapping[str, Callable[[], None]]:
        # Imported on first use: the checks need msgspec, which a GPU node may lack.
        from learnbench.benchmark.kt.checks import KTModelChecker

        return KTModelChecker(model_file).get_checks()

    def write_random_label_dataset(
        self, data_path: Path, output_path: Path, seed: int
    ) -> str | None:
        memorization.write_random_labels(data_path, output_path, seed)
        return read_header(output_path)["digest"]

    def check_memorization(self, data_path: Path, job: Job, predictions: Predictions) -> str:
        return memorization.check_memorization(data_path, job.fold, predictions["probability"])
