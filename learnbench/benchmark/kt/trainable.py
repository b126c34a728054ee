"""The interface between the trainer and a neural model."""

from collections.abc import Iterator, Mapping
from typing import Any, Protocol

from torch import Tensor, nn

from learnbench.benchmark.errors import LearnbenchError
from learnbench.benchmark.kt.batching import Batch, BatchSource
from learnbench.benchmark.kt.log import Course, Floats, Log
from learnbench.benchmark.kt.sampling import Sampler
from learnbench.benchmark.model import Context


class TrainingConfig(Protocol):
    """The config fields that the trainer reads. `neural.NeuralConfig` documents them."""

    @property
    def learning_rate(self) -> float: ...
    @property
    def weight_decay(self) -> float: ...
    @property
    def batch_attempts(self) -> int: ...
    @property
    def patience(self) -> int: ...


class TrainableModel(Protocol):
    """The members that the trainer uses. `neural.NeuralModel` implements and documents them."""

    course: Course
    context: Context

    @property
    def config(self) -> TrainingConfig: ...
    @property
    def supports_fixed_shapes(self) -> bool: ...
    def prepare(self, train: Log) -> dict[str, float | None]: ...
    def features(self, log: Log) -> Floats | None: ...
    def make_sampler(self) -> Sampler: ...
    def count_epochs(self, train: Log) -> int: ...
    def loss(self, batch: Batch) -> Tensor: ...
    def after_step(self) -> None: ...
    def observe(self, train: Log) -> dict[str, float | None]: ...

    # Inherited from `nn.Module`.
    def __call__(self, batch: Batch, /) -> Tensor: ...
    def parameters(self) -> Iterator[nn.Parameter]: ...
    def modules(self) -> Iterator[nn.Module]: ...
    def state_dict(self) -> Mapping[str, Tensor]: ...
    def load_state_dict(self, state_dict: Mapping[str, Tensor]) -> Any: ...
    def to(self, device: str) -> Any: ...
    def train(self) -> Any: ...
    def eval(self) -> Any: ...
    def zero_grad(self) -> None: ...


def make_batch_source(model: TrainableModel, log: Log) -> BatchSource:
    """Copy `log` and the model's features to the model's device."""
    dtype = next(model.parameters()).dtype
    return BatchSource(log, model.course, model.context.device, dtype, model.features(log))


def check_logit_shape(logits: Tensor, batch: Batch) -> None:
    expected_shape = tuple(batch.mask.shape)
    if logits.shape == expected_shape:
        return
    remedy = "Return one logit per (row, step) of the batch."
    if logits.shape[:2] == (expected_shape[0], expected_shape[1] - 1):
        remedy = (
            "The output is one step short: each row's first attempt is scored too. Shift the "
            "states with kit.layers.previous, and do not slice off a step."
        )
    raise LearnbenchError(
        f"forward returned shape {tuple(logits.shape)}; expected {expected_shape}. {remedy}"
    )
