"""The checks that `learnbench check` runs on a KT model."""

from collections.abc import Callable
from dataclasses import asdict, replace
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from learnbench.benchmark.errors import LearnbenchError
from learnbench.benchmark.execution.runtime import configure_runtime
from learnbench.benchmark.kt.contract import KTModel
from learnbench.benchmark.kt.datasets.dataset import Dataset
from learnbench.benchmark.kt.datasets.simulator import simulate
from learnbench.benchmark.kt.log import Log
from learnbench.benchmark.kt.mastery.checkpoint import TrainedModel, load_model, load_model_class
from learnbench.benchmark.kt.mastery.training import audit_final_model, fit_final_model
from learnbench.benchmark.kt.protocol import predict_checked
from learnbench.benchmark.model import Context
from learnbench.benchmark.registry.discovery import ModelFile

_MAX_EPOCHS = 2
_TOLERANCE = 1e-6


class KTModelChecker:
    """Trains the model in `model_file` on a small simulated dataset, and checks the result."""

    def __init__(self, model_file: ModelFile) -> None:
        self._model_file, self._model_class = model_file, load_model_class(model_file)
        dataset = _add_text(simulate(student_count=60, question_count=60, seed=1))
        self._test_log = dataset.log.select(np.arange(15))
        self._training_dataset = replace(
            dataset, log=dataset.log.select(np.arange(15, 60)), students=dataset.students[15:]
        )
        self._audit_error: LearnbenchError | None = None

    def get_checks(self) -> dict[str, Callable[[], None]]:
        return {
            "contract": self.check_contract,
            "leak": self.check_leakage,
            "determinism": self.check_determinism,
            "save and reload": self.check_reload,
        }

    def check_contract(self) -> None:
        """Predict on full histories and on a single attempt, and count the parameters."""
        model = self._trained_model.model
        predict_checked(model, self._test_log)
        predict_checked(model, self._test_log.select(np.array([0]), np.array([1])))
        if model.count_parameters() is None:
            raise LearnbenchError(
                "Define count_parameters(), and return the number of values that fit() learns."
            )

    def check_leakage(self) -> None:
        """Report the audit, which runs directly after the fit and before any other prediction."""
        if self._trained_model and self._audit_error:
            raise self._audit_error

    def check_determinism(self) -> None:
        difference = self._compute_max_difference(self._train_model(lambda model, log: None).model)
        if difference > _TOLERANCE:
            raise LearnbenchError(
                f"Two fits on the same data predict differently (by up to {difference:.2g}). Seed "
                "every random generator with self.context.seed."
            )

    def check_reload(self) -> None:
        model_path = None if self._model_file.package else self._model_file.path
        with TemporaryDirectory() as directory:
            self._trained_model.save(model_directory := Path(directory, "model"))
            reloaded = load_model(model_directory, model_file=model_path)
        difference = self._compute_max_difference(reloaded.model)
        if difference > _TOLERANCE:
            raise LearnbenchError(
                f"The reloaded model predicts differently (by up to {difference:.2g}). Return all "
                "fitted values from state(), and load them in restore()."
            )

    @cached_property
    def _trained_model(self) -> TrainedModel:
        return self._train_model(self._run_audit)

    def _run_audit(self, model: KTModel[Any], log: Log) -> None:
        try:
            audit_final_model(model, log)
        except LearnbenchError as error:
            self._audit_error = error

    def _train_model(self, audit: Callable[[KTModel[Any], Log], None]) -> TrainedModel:
        configure_runtime(0, 1)
        has_epochs = "max_epochs" in asdict(self._model_class.create_config("cpu"))
        settings = {"max_epochs": _MAX_EPOCHS} if has_epochs else {}
        return fit_final_model(
            self._model_file,
            self._model_class.create_config("cpu", settings),
            self._training_dataset,
            Context(),
            profile="cpu",
            dataset_name="simulated",
            dataset_hash="",
            audit=audit,
        )

    def _compute_max_difference(self, model: KTModel[Any]) -> float:
        """Compare the test predictions of `model` with the predictions of the first fit."""
        expected = predict_checked(self._trained_model.model, self._test_log)
        return float(np.abs(predict_checked(model, self._test_log) - expected).max())


def _add_text(dataset: Dataset) -> Dataset:
    """Use the question and KC names as their text, for models that need text."""
    course = replace(dataset.course, question_text=dataset.questions, kc_text=dataset.kcs)
    return replace(dataset, course=course)
