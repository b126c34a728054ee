"""The base class of neural KT models. A subclass defines the layers and the forward pass."""

import copy
from abc import abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from inspect import isfunction
from typing import Any, ClassVar, Protocol, Self, TypeVar, get_type_hints, runtime_checkable

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from learnbench.benchmark.kt import trainer
from learnbench.benchmark.kt.batching import Batch
from learnbench.benchmark.kt.contract import KTModel, State, TrainingSummary
from learnbench.benchmark.kt.log import Bools, Floats, Log
from learnbench.benchmark.kt.sampling import LengthBucketSampler, Sampler
from learnbench.benchmark.kt.trainable import check_logit_shape
from learnbench.benchmark.model import Between, PositiveInt, Profiles, SearchSpace, check_setting

_FLOP_SAMPLE_STUDENTS = 16


@dataclass(frozen=True, kw_only=True)
class NeuralConfig:
    """The base config. A model's subclass sets the published hyperparameters as defaults."""

    width: PositiveInt = 64
    dropout: float = 0.2
    learning_rate: float = 1e-3  # of Adam
    weight_decay: float = 0.0
    batch_attempts: PositiveInt = 2048  # rows times steps of a training batch, padding included
    max_epochs: PositiveInt = 200
    patience: PositiveInt = 10  # epochs without a better validation score before early stopping

    def __post_init__(self) -> None:
        for config_class in type(self).__mro__:  # a subclass may redeclare a field as a plain int
            for name, annotation in get_type_hints(config_class, include_extras=True).items():
                if annotation == PositiveInt:
                    check_setting(getattr(self, name) >= 1, name, getattr(self, name), "at least 1")
        check_setting(0 <= self.dropout < 1, "dropout", self.dropout, "in [0, 1)")
        check_setting(self.learning_rate > 0, "learning_rate", self.learning_rate, "above 0")
        check_setting(self.weight_decay >= 0, "weight_decay", self.weight_decay, "at least 0")


@dataclass(frozen=True, kw_only=True)
class WindowedConfig(NeuralConfig):
    window: PositiveInt = 200  # maximum number of steps in a batch row


NeuralConfigT = TypeVar("NeuralConfigT", bound=NeuralConfig)


@runtime_checkable
class EmbeddingTable(Protocol):
    """A layer with one row per question or per KC, such as the tables of `kit.layers`."""

    def zero_unseen_rows(self, seen_questions: Bools, seen_kcs: Bools) -> None:
        """Zero the rows that get no gradient, so that their initial values add no noise."""


class NeuralModel(KTModel[NeuralConfigT], nn.Module):
    """A torch module that uses the shared trainer, early-stopping rule and cpu profile."""

    Config: ClassVar[type[NeuralConfig]] = NeuralConfig
    profiles: ClassVar[Profiles] = {"cpu": {"width": 64, "max_epochs": 20, "patience": 4}}
    space: ClassVar[SearchSpace] = {
        "learning_rate": Between(1e-4, 1e-2, log=True),
        "dropout": Between(0.0, 0.5),
        "weight_decay": (0.0, 1e-6, 1e-5, 1e-4),
    }
    # Set to True if a threshold in the model can amplify rounding error into another prediction.
    predicts_in_float64: ClassVar[bool] = False
    # Set to True if `loss` accepts a fixed-shape batch, reads no tensor value on the host and
    # keeps no Python state. A GPU then trains on such batches.
    supports_fixed_shapes: ClassVar[bool] = False

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        # A base class cannot vouch for the methods that a subclass adds.
        methods = {name for name, value in vars(cls).items() if isfunction(value)}
        if "supports_fixed_shapes" not in vars(cls) and methods - {"__annotate_func__"}:
            cls.supports_fixed_shapes = False

    @abstractmethod
    def build(self) -> None:
        """Create the layers from `self.config` and `self.course`."""

    @abstractmethod
    def forward(self, batch: Batch) -> Tensor:
        """Return logits (rows, steps). A logit may depend only on the answers at earlier steps."""

    def prepare(self, train: Log) -> dict[str, float | None]:
        """Fit any state that precedes gradient descent, and return diagnostics for the record."""
        return {}

    def features(self, log: Log) -> Floats | None:
        """Return (attempts, features) for `batch.features`, computed from earlier answers only."""
        return None

    def after_step(self) -> None:
        """Hook that runs after each optimizer step."""

    def observe(self, train: Log) -> dict[str, float | None]:
        """Return extra metrics for the learning curve. Runs after each epoch."""
        return {}

    def make_sampler(self) -> Sampler:
        """Return the batch sampler. By default a row is a full history, or one `window` of it."""
        window = self.config.window if isinstance(self.config, WindowedConfig) else None
        return LengthBucketSampler(window)

    def count_epochs(self, train: Log) -> int:
        """Return the maximum number of training epochs."""
        return self.config.max_epochs

    def loss(self, batch: Batch) -> Tensor:
        """Return the mean loss over the attempts of `batch`."""
        return compute_cross_entropy(self(batch), batch)

    def fit(self, train: Log, valid: Log) -> TrainingSummary:
        torch.manual_seed(self.context.seed)
        self.build()
        seen_questions, seen_kcs = self.course.answered(train)
        for module in self.modules():
            if isinstance(module, EmbeddingTable):
                module.zero_unseen_rows(seen_questions, seen_kcs)
        return trainer.fit(self, train, valid)

    def predict(self, log: Log) -> Floats:
        return trainer.predict(self.predictor(), log)

    def state(self) -> State:
        """Return the parameters and buffers. `prepare` must store its fitted state in buffers."""
        return {name: tensor.cpu().numpy() for name, tensor in self.state_dict().items()}

    def restore(self, state: State) -> None:
        self.build()
        self.load_state_dict({name: torch.as_tensor(array) for name, array in state.items()})
        self.to(self.context.device).eval()

    def count_parameters(self) -> int:
        return sum(parameter.numel() for parameter in self.parameters() if parameter.requires_grad)

    def count_flops(self, log: Log) -> float:
        """Count matrix-product FLOPs per attempt, on a sample of median-length histories."""
        median_length = int(np.median(log.lengths[log.student]))
        students = np.flatnonzero(log.lengths >= median_length)[:_FLOP_SAMPLE_STUDENTS]
        sample = log.select(students, np.full(len(students), median_length))
        with disable_fused_kernels(), FlopCounterMode(display=False) as counter:
            trainer.predict(copy.deepcopy(self).requires_grad_(False), sample)
        return counter.get_total_flops() / len(sample) + self.count_flops_outside_torch(sample)

    def count_flops_outside_torch(self, log: Log) -> float:
        return 0.0

    def predictor(self) -> Self:
        """Return the model, or a float64 copy if `predicts_in_float64` is set."""
        return copy.deepcopy(self).double() if self.predicts_in_float64 else self


@contextmanager
def disable_fused_kernels() -> Iterator[None]:
    """Disable oneDNN, cuDNN and fused attention, whose operations a FLOP counter cannot trace."""
    with (
        torch.backends.mkldnn.flags(enabled=False, allow_tf32=None),
        torch.backends.cudnn.flags(enabled=False),
        sdpa_kernel(SDPBackend.MATH),
    ):
        yield


def compute_cross_entropy(logits: Tensor, batch: Batch) -> Tensor:
    """Return the mean binary cross-entropy of `logits` (rows, steps) over the scored attempts."""
    check_logit_shape(logits, batch)
    scored = batch.scored
    targets = scored.gather(batch.correct).to(logits.dtype)
    return F.binary_cross_entropy_with_logits(scored.gather(logits), targets, scored.weights)
