"""Save and load a trained model as JSON and numeric arrays. Loading executes no stored code."""

from __future__ import annotations

import hashlib
import io
import json
import re
import zipfile
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import torch

from learnbench.benchmark.errors import LearnbenchError
from learnbench.benchmark.filesystem import check_format_version, write_atomically
from learnbench.benchmark.job import MetricValues
from learnbench.benchmark.kt.contract import KTModel, State
from learnbench.benchmark.kt.datasets.dataset import (
    flatten_fields,
    partition_arrays,
    unflatten_fields,
)
from learnbench.benchmark.kt.log import Floats, Log
from learnbench.benchmark.kt.mastery.vocabulary import Vocabulary
from learnbench.benchmark.kt.protocol import predict_checked
from learnbench.benchmark.kt.requirements import restrict_course
from learnbench.benchmark.model import Context
from learnbench.benchmark.registry.discovery import (
    ModelFile,
    list_installed_models,
    require_subclass,
    select_models,
)
from learnbench.benchmark.registry.model_errors import wrap_model_errors

FORMAT_VERSION = 1
HEADER_FILE_NAME = "model.json"
_ARRAYS_FILE_PATTERN = re.compile(r"arrays-[0-9a-f]{16}\.npz")
_STATE_PREFIX = "state."
_TOLERANCE = 1e-3


@dataclass(frozen=True, kw_only=True)
class Origin:
    """The provenance of a trained model. The field names are keys of `model.json`."""

    model: str
    from_file: bool  # the model is not installed, so `load_model` requires `model_file`
    profile: str
    dataset: str
    dataset_hash: str
    students: int
    validation: MetricValues  # the metrics on the validation students
    libraries: dict[str, str]
    import_options: dict[str, Any] = field(default_factory=dict, repr=False)  # see `Dataset`


@dataclass(frozen=True, kw_only=True)
class _Header:
    """The schema of `model.json`."""

    format: int
    origin: Origin
    config: dict[str, Any]
    arrays: str  # the name of the arrays file, which includes the file's checksum
    rest: dict[str, Any]  # the vocabulary fields that are not arrays


@dataclass(frozen=True, kw_only=True, eq=False)
class TrainedModel:
    origin: Origin
    vocabulary: Vocabulary = field(repr=False)
    model: KTModel[Any] = field(repr=False)

    def save(self, folder: str | Path, *, replace: bool = False) -> None:
        """Write the model to the directory `folder`. Overwrite a stored model only if `replace`."""
        directory = Path(folder).expanduser()
        check_output_directory(directory, replace)
        state, sample = self._get_validated_state(), _make_sample_log(self.vocabulary)
        config = asdict(self.model.config)
        expected = predict_checked(self.model, sample)
        restored_model = _restore_model(type(self.model), config, self.vocabulary, state)
        if not _matches_predictions(restored_model, sample, expected):
            raise LearnbenchError(
                f"{self.origin.model} would predict differently after reloading, so the model was "
                "not saved. Store all fitted values in buffers, or define state() and restore()."
            )
        values = dict(flatten_fields(self.vocabulary, "vocabulary."))
        values |= dict(flatten_fields(sample, "sample.")) | {"expected": expected}
        values |= {_STATE_PREFIX + name: array for name, array in state.items()}
        arrays, json_values = partition_arrays(values)
        np.savez_compressed(archive := io.BytesIO(), **arrays)
        header = _Header(
            format=FORMAT_VERSION,
            origin=self.origin,
            config=config,
            arrays=_compute_arrays_file_name(archive.getvalue()),
            rest=json_values,
        )
        # The header is written last and names the arrays file, so an interrupted save leaves
        # either the complete old model or the complete new model.
        contents = {
            header.arrays: archive.getvalue(),
            HEADER_FILE_NAME: json.dumps(asdict(header), indent=1).encode(),
        }
        for file_name, content in contents.items():
            with write_atomically(directory / file_name) as temporary_path:
                temporary_path.write_bytes(content)
        for path in directory.iterdir():
            if _ARRAYS_FILE_PATTERN.fullmatch(path.name) and path.name != header.arrays:
                path.unlink()

    def _get_validated_state(self) -> State:
        remedy = "Define state() and restore() methods that use numeric arrays."
        try:
            state = self.model.state()
        except ValueError as error:
            raise LearnbenchError(
                f"{self.origin.model} cannot be saved ({error}). {remedy}"
            ) from None
        for name, array in state.items():
            if array.dtype.hasobject:
                raise LearnbenchError(
                    f"{self.origin.model} cannot be saved: {name!r} is not numeric. {remedy}"
                )
        return state


def check_output_directory(directory: Path, replace: bool) -> None:
    """Raise if `directory` is a file, or contains a model and `replace` is false."""
    if directory.exists() and not directory.is_dir():
        raise LearnbenchError(f"{directory} is a file, not a directory. Choose another --out.")
    if (directory / HEADER_FILE_NAME).exists() and not replace:
        raise LearnbenchError(
            f"{directory} already contains a model. Choose another --out, or pass --replace."
        )


def load_model(folder: str | Path, *, model_file: str | Path | None = None) -> TrainedModel:
    """Load a model that `train` saved, for prediction on the CPU.

    Args:
        folder: the directory that contains `model.json`.
        model_file: the `.py` file of a model that is not installed. The stored files never select
            a path to execute.
    """
    directory = Path(folder).expanduser()
    header, values = _read_checkpoint(directory)
    model_name = header.origin.model
    installed_models = list_installed_models("kt", include_variants=True)
    if model_file is None and (header.origin.from_file or model_name not in installed_models):
        raise LearnbenchError(
            f"{directory} contains a checkpoint of {model_name!r}, which is not an installed "
            "model. Pass the model's .py file with --model-file, or install the model's package."
        )
    model_class = load_model_class(
        select_models("kt", [str(model_file)])[0] if model_file else installed_models[model_name]
    )
    try:
        state_keys = [key for key in values if key.startswith(_STATE_PREFIX)]
        state = {key.removeprefix(_STATE_PREFIX): values.pop(key) for key in state_keys}
        stored = unflatten_fields(values, {"vocabulary": Vocabulary, "sample": Log})
        model = _restore_model(model_class, header.config, stored["vocabulary"], state)
        is_reproduced = _matches_predictions(model, stored["sample"], stored["expected"])
    except (AttributeError, LookupError, RuntimeError, TypeError, ValueError):
        is_reproduced = False
    if not is_reproduced:
        raise LearnbenchError(
            f"The model in {directory} no longer predicts the values that were saved with it: "
            f"{HEADER_FILE_NAME} or the code of {model_name} was edited. Revert the edit, or train "
            "the model again."
        )
    return TrainedModel(origin=header.origin, vocabulary=stored["vocabulary"], model=model)


def load_model_class(model_file: ModelFile) -> type[KTModel[Any]]:
    """Import `model_file` and return the `KTModel` subclass that the file defines."""
    with wrap_model_errors(model_file):
        return require_subclass(model_file.load(), KTModel, "KT model")


def _compute_arrays_file_name(content: bytes) -> str:
    return f"arrays-{hashlib.sha256(content).hexdigest()[:16]}.npz"


def _read_checkpoint(directory: Path) -> tuple[_Header, dict[str, Any]]:
    """Return the header, and all stored values by dotted name."""
    header_path = directory / HEADER_FILE_NAME
    if not header_path.is_file():
        raise LearnbenchError(
            f"{directory} contains no {HEADER_FILE_NAME}. Pass the --out directory of "
            "`learnbench train`."
        )
    try:
        raw_header = json.loads(header_path.read_bytes())
        check_format_version(header_path, "model", raw_header["format"], FORMAT_VERSION)
        header = msgspec.convert(raw_header, _Header)
        is_valid_name = _ARRAYS_FILE_PATTERN.fullmatch(header.arrays)
        content = (directory / header.arrays).read_bytes() if is_valid_name else b""
        if _compute_arrays_file_name(content) != header.arrays:
            raise ValueError(f"{header.arrays} does not match its checksum")
        with np.load(io.BytesIO(content), allow_pickle=False) as archive:
            return header, header.rest | dict(archive)
    except (FileNotFoundError, KeyError, TypeError, ValueError, zipfile.BadZipFile) as error:
        raise LearnbenchError(
            f"{directory} is damaged ({error}). Copy the whole directory again, or train the "
            "model again."
        ) from None


def _restore_model(
    model_class: type[KTModel[Any]], config: dict[str, Any], vocabulary: Vocabulary, state: State
) -> KTModel[Any]:
    course = restrict_course(model_class, vocabulary.course, vocabulary.questions_as_kcs)
    model = model_class(model_class.Config(**config), course, Context())
    with torch.random.fork_rng(devices=[]):  # layer initialization consumes random numbers
        model.restore(state)
    return model


def _matches_predictions(model: KTModel[Any], sample: Log, expected: Floats) -> bool:
    return bool(np.abs(predict_checked(model, sample) - expected).max() <= _TOLERANCE)


def _make_sample_log(vocabulary: Vocabulary) -> Log:
    """Return synthetic histories, whose stored predictions validate a restored model."""
    rng = np.random.default_rng(0)
    return Log(
        offsets=np.array([0, 1, 6, 24]),
        question=rng.choice(vocabulary.probes.ravel(), 24),
        correct=rng.integers(2, size=24, dtype=np.int8),
        time=60.0 * np.arange(24),
    )
