"""The interface through which the speed benchmark trains each library's models."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Any

import numpy as np
import torch

from learnbench.benchmark.kt.datasets.dataset import Dataset
from learnbench.benchmark.kt.epoch_runner import EpochRunner
from learnbench.benchmark.kt.log import Ints, Log, concatenate_ranges
from learnbench.benchmark.model import Context

WINDOW_LENGTH = 200  # pyKT and edmine split histories into windows of this length, with padding

type Tensors = dict[str, torch.Tensor]


class LibraryAdapter(ABC):
    network: Any

    @abstractmethod
    def convert_log(self, log: Log) -> Any:
        """Convert `log` to the library's in-memory format. The conversion is not timed."""

    @abstractmethod
    def train_epoch(self, inputs: Any) -> None:
        """Train for one epoch on the result of `convert_log`."""

    @abstractmethod
    def predict(self, inputs: Any) -> None:
        """Predict every attempt that the library scores."""

    def count_parameters(self) -> int:
        parameters = self.network.parameters()
        return sum(parameter.numel() for parameter in parameters if parameter.requires_grad)


class LearnbenchAdapter(LibraryAdapter):
    def __init__(self, model_class: Any, dataset: Dataset, train_log: Log, device: str) -> None:
        config = model_class.create_config("paper")
        self.network = model_class(config, dataset.course, Context(device=device))
        self.network.build()
        self.network.prepare(train_log)
        self.network.to(device)

    def convert_log(self, log: Log) -> tuple[Log, EpochRunner]:
        return log, EpochRunner(self.network, log, self.network.config.batch_attempts)

    def train_epoch(self, inputs: tuple[Log, EpochRunner]) -> None:
        inputs[1].run_epoch()

    def predict(self, inputs: tuple[Log, EpochRunner]) -> None:
        self.network.predict(inputs[0])


class ExternalAdapter(LibraryAdapter):
    """Trains with torch's Adam on shuffled batches of padded windows, as pyKT and edmine do."""

    def __init__(self, network: Any, batch_size: int, learning_rate: float, device: str) -> None:
        self.network, self.device = network.to(device), device
        self._batch_size = batch_size
        self._optimizer = torch.optim.Adam(network.parameters(), learning_rate)

    @abstractmethod
    def compute_loss(self, batch: Tensors) -> torch.Tensor: ...

    def iter_batches(self, inputs: Tensors, *, shuffle: bool) -> Iterable[Tensors]:
        window_count = len(next(iter(inputs.values())))
        order = torch.randperm(window_count) if shuffle else torch.arange(window_count)
        for indices in order.to(self.device).split(self._batch_size):
            yield {name: column[indices] for name, column in inputs.items()}

    def train_epoch(self, inputs: Tensors) -> None:
        self.network.train()
        for batch in self.iter_batches(inputs, shuffle=True):
            loss = self.compute_loss(batch)
            self._optimizer.zero_grad()
            loss.backward()
            self._optimizer.step()


def get_pykt_batch_size(model_name: str) -> int:
    """Return pyKT's default number of windows in a batch."""
    return {"dkt": 256, "gkt": 16}.get(model_name, 64)


def count_pykt_windows(dataset: Dataset) -> Ints:
    """Return (students,), the windows that each history fills with pyKT's one step per KC."""
    kc_counts = (dataset.course.question_kcs >= 0).sum(axis=1)[dataset.log.question]
    return np.ceil(np.bincount(dataset.log.student, kc_counts) / WINDOW_LENGTH).astype(int)


def split_into_windows(lengths: Ints, device: str, **columns: Any) -> Tensors:
    """Reshape each column to (windows, WINDOW_LENGTH) with zero padding, and add a `mask`."""
    step = concatenate_ranges(lengths) % WINDOW_LENGTH
    window_index = np.cumsum(step == 0) - 1
    padded = {}
    for name, values in (columns | {"mask": np.ones(len(step), dtype=bool)}).items():
        padded[name] = np.zeros((window_index[-1] + 1, WINDOW_LENGTH), dtype=values.dtype)
        padded[name][window_index, step] = values
    return {name: torch.as_tensor(values, device=device) for name, values in padded.items()}
