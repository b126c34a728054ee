"""Fit a model on a whole dataset, for prediction on new logs."""

import dataclasses
import os
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from learnbench.benchmark.errors import check_name
from learnbench.benchmark.execution.devices import resolve_device
from learnbench.benchmark.execution.progress import wrap_callback
from learnbench.benchmark.execution.provenance import get_library_versions
from learnbench.benchmark.execution.runtime import override_runtime
from learnbench.benchmark.kt.audit.probes import LeakError, predict_with_audit
from learnbench.benchmark.kt.contract import KTModel
from learnbench.benchmark.kt.datasets.dataset import Dataset
from learnbench.benchmark.kt.datasets.sources import DATASET_STORE, load_dataset
from learnbench.benchmark.kt.folds import VALIDATE_ONE_IN
from learnbench.benchmark.kt.log import Log
from learnbench.benchmark.kt.mastery.checkpoint import (
    Origin,
    TrainedModel,
    check_output_directory,
    load_model_class,
)
from learnbench.benchmark.kt.mastery.vocabulary import Vocabulary
from learnbench.benchmark.kt.metrics import compute_metrics
from learnbench.benchmark.kt.protocol import predict_checked
from learnbench.benchmark.kt.requirements import prepare_course
from learnbench.benchmark.kt.response_times import hide_response_times
from learnbench.benchmark.model import PROFILES, Context, SettingValue
from learnbench.benchmark.registry.discovery import ModelFile, select_models
from learnbench.benchmark.registry.inspection import build_config
from learnbench.benchmark.registry.model_errors import wrap_model_errors

_MIN_AUDIT_STUDENTS = 128


def train(
    model: str | Path = "apex",
    dataset: str = "simulated",
    *,
    out: str | Path | None = None,
    replace: bool = False,
    settings: Mapping[str, SettingValue] | None = None,
    profile: str = "cpu",
    device: str = "auto",
    seed: int = 0,
    threads: int = 1,
    report: Callable[[str], None] = lambda _: None,
) -> TrainedModel:
    """Fit a KT model on 90% of a dataset's students, with early stopping on the other 10%.

    A model that fails the leak audit raises `LeakError`, and is not saved.

    Args:
        model: a model name, or the path of a `.py` file.
        dataset: the name of a built-in or imported dataset.
        out: the directory to save the model in, if any.
        replace: overwrite a model in `out`.
        settings: overrides of the model's config fields.
        profile: "cpu" or "paper".
        device: "auto", "cpu" or "cuda".
        seed: the seed of the initial weights and the batch order.
        threads: the number of CPU threads for the model, during this call only.
        report: a callback that receives each progress message.
    """
    check_name("profile", profile, PROFILES)
    check_name("dataset", dataset, DATASET_STORE.list_names())
    device = resolve_device(device)
    if out is not None:
        check_output_directory(Path(out).expanduser(), replace)
    (model_file,) = select_models("kt", [os.fspath(model)])
    config = build_config(load_model_class(model_file), model_file.name, profile, settings or {})

    prepared_dataset = DATASET_STORE.prepare(dataset)
    with override_runtime(seed, threads):
        trained_model = fit_final_model(
            model_file,
            config,
            load_dataset(dataset, prepared_dataset.path),
            Context(seed=seed, device=device, report=wrap_callback(report)),
            profile=profile,
            dataset_name=dataset,
            dataset_hash=prepared_dataset.digest,
        )
        if out is not None:
            trained_model.save(out, replace=replace)
    return trained_model


def audit_final_model(model: KTModel[Any], log: Log) -> None:
    """Raise `LeakError` unless `model` passes the leak audit on `log`."""
    model.context.report("audit")
    try:
        predict_with_audit(partial(predict_checked, model), log, model.context.seed)
    except LeakError as error:
        raise LeakError(f"The model failed the leak audit. {error}") from None


def fit_final_model(
    model_file: ModelFile,
    config: Any,
    dataset: Dataset,
    context: Context,
    *,
    profile: str,
    dataset_name: str,
    dataset_hash: str,
    audit: Callable[[KTModel[Any], Log], None] = audit_final_model,
) -> TrainedModel:
    """Fit without a test split. `profile`, `dataset_name` and `dataset_hash` go to the `Origin`.

    `audit` receives the model before its first prediction, and a log of the validation students. If
    they are fewer than `_MIN_AUDIT_STUDENTS`, training students make up the difference.
    """
    model_class = load_model_class(model_file)
    is_validation = np.arange(dataset.log.n_students) % VALIDATE_ONE_IN == 0
    train_students, valid_students = np.flatnonzero(~is_validation), np.flatnonzero(is_validation)
    audit_students = np.append(valid_students, train_students)
    audit_students = audit_students[: max(len(valid_students), _MIN_AUDIT_STUDENTS)]
    log = hide_response_times(dataset.log, dataset.time_marks)
    train_log, valid_log = log.select(train_students), log.select(valid_students)
    with wrap_model_errors(model_file, action=f"be trained on {dataset_name}"):
        model_course, _ = prepare_course(model_class, dataset)
        model = model_class(config, model_course, context)
        model.fit(train_log, valid_log)
        audit(model, log.select(audit_students))
        predicted = predict_checked(model, valid_log)
    origin = Origin(
        model=model_file.name,
        from_file=model_file.package is None,
        profile=profile,
        dataset=dataset_name,
        dataset_hash=dataset_hash,
        students=dataset.log.n_students,
        validation=compute_metrics(valid_log.correct, predicted, valid_log.step),
        libraries=get_library_versions(),
        import_options=dataset.import_options or {},
    )
    # The simulator's parameters are stored only if the model received them.
    stored_course = dataclasses.replace(dataset.course, generator=model_course.generator)
    vocabulary = Vocabulary.from_dataset(dataclasses.replace(dataset, course=stored_course))
    return TrainedModel(origin=origin, vocabulary=vocabulary, model=model)
