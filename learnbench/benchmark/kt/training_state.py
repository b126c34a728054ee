"""The progress of a fit, and the checkpoint from which an interrupted job resumes."""

import hashlib
import math
import random
from dataclasses import dataclass, field
from time import perf_counter
from typing import Any

import numpy as np
import torch
from torch import Tensor

from learnbench.benchmark.filesystem import write_atomically
from learnbench.benchmark.kt.epoch_runner import EpochRunner
from learnbench.benchmark.kt.log import Log
from learnbench.benchmark.kt.trainable import TrainableModel

_MAX_CHECKPOINT_OVERHEAD = 0.05  # as a share of the time between two checkpoints


@dataclass
class TrainingProgress:
    curve: list[dict[str, float | None]] = field(default_factory=list)  # one entry per epoch
    elapsed_seconds: float = 0.0
    training_seconds: float = 0.0  # without pre-training and validation
    best_score: float = -math.inf
    best_epoch: int = 0
    best_seconds: float = 0.0
    best_state: dict[str, Tensor] = field(default_factory=dict)


class Checkpointer:
    """Saves a fit to `context.checkpoint_directory` after an epoch, if the job has a directory.

    A checkpoint holds the weights, the optimizer, the random generators and the modules' numeric
    attributes, such as a step counter. Each fit of a job, such as a tuning trial, has its own.
    """

    def __init__(self, model: TrainableModel, runner: EpochRunner, train: Log) -> None:
        self._model, self._runner, self._next_save_time = model, runner, 0.0
        self._uses_cuda = model.context.device == "cuda"
        self._path = None
        if directory := model.context.checkpoint_directory:
            identity = hashlib.sha256(
                repr((type(model), model.config, model.context.seed)).encode()
            )
            for array in (train.offsets, train.question, train.correct):
                identity.update(array.tobytes())
            self._path = directory / f"{identity.hexdigest()[:16]}.pt"

    def restore_progress(self) -> TrainingProgress | None:
        """Restore the model and the runner from the checkpoint, if there is one."""
        if not (self._path and self._path.exists()):
            return None
        state = torch.load(self._path, map_location="cpu", weights_only=True)
        self._model.load_state_dict(state["model"])
        for module, attributes in zip(self._model.modules(), state["attributes"], strict=True):
            vars(module).update(attributes)
        self._runner.optimizer.load_state_dict(state["optimizer"])
        self._runner.rng.bit_generator.state = state["sampler_rng"]
        random.setstate(state["python_rng"])
        np.random.set_state(state["numpy_rng"])  # noqa: NPY002 - a submitted model may use it
        torch.set_rng_state(state["torch_rng"])
        if self._uses_cuda:
            torch.cuda.set_rng_state(state["cuda_rng"])
        return TrainingProgress(**state["progress"])

    def save_progress(self, progress: TrainingProgress) -> None:
        """Write the checkpoint, unless epochs are so short that writing would slow the job."""
        start_time = perf_counter()
        if self._path is None or start_time < self._next_save_time:
            return
        algorithm, keys, *counters = np.random.get_state()  # noqa: NPY002
        state: dict[str, Any] = {
            "progress": vars(progress),
            "model": self._model.state_dict(),
            "attributes": [
                {name: value for name, value in vars(module).items() if type(value) in (int, float)}
                for module in self._model.modules()
            ],
            "optimizer": self._runner.optimizer.state_dict(),
            "sampler_rng": self._runner.rng.bit_generator.state,
            "python_rng": random.getstate(),
            "numpy_rng": (algorithm, np.asarray(keys).tolist(), *counters),
            "torch_rng": torch.get_rng_state(),
            "cuda_rng": torch.cuda.get_rng_state() if self._uses_cuda else None,
        }
        with write_atomically(self._path) as temporary_path:
            torch.save(state, temporary_path)
        end_time = perf_counter()
        self._next_save_time = end_time + (end_time - start_time) / _MAX_CHECKPOINT_OVERHEAD
