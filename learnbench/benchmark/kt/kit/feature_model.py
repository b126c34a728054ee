"""The base class of neural models whose input features come from question statistics."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor

from learnbench.benchmark.kt.contract import State, TrainingSummary
from learnbench.benchmark.kt.kit.question_statistics import (
    QuestionStatistics,
    fit_question_statistics,
)
from learnbench.benchmark.kt.log import Floats, Ints, Log, split_into_chunks
from learnbench.benchmark.kt.neural import NeuralConfig, NeuralModel

_CROSS_FIT_FOLDS = 10
_STATISTICS_PREFIX = "known."  # of the `QuestionStatistics` arrays in a stored state
_CHUNK_ATTEMPTS = 100_000  # per call of `compute_features`
_SCALER_SAMPLE_ATTEMPTS = 100_000


@dataclass(frozen=True, kw_only=True)
class QuestionFeatureConfig(NeuralConfig):
    cross_fit: bool = True


QuestionFeatureConfigT = TypeVar("QuestionFeatureConfigT", bound=QuestionFeatureConfig)


class QuestionFeatureModel(NeuralModel[QuestionFeatureConfigT]):
    """Computes `batch.features` from `QuestionStatistics`.

    With `cross_fit`, a training student's features use statistics fitted on other students.
    Otherwise the statistics contain the target answer, and the network overfits to them.
    """

    known: QuestionStatistics  # fitted on all training students
    centre: Tensor
    scale: Tensor
    bounds: Tensor

    @property
    @abstractmethod
    def feature_count(self) -> int: ...

    @abstractmethod
    def compute_features(self, log: Log, statistics: QuestionStatistics) -> Floats:
        """Return (attempts, feature_count), with NaN for missing values."""

    def build(self) -> None:
        self.register_buffer("centre", torch.zeros(self.feature_count))
        self.register_buffer("scale", torch.ones(self.feature_count))
        self.register_buffer("bounds", torch.zeros(2, self.feature_count))

    def fit(self, train: Log, valid: Log) -> TrainingSummary:
        summary = super().fit(train, valid)
        del self._train_features
        return summary

    def prepare(self, train: Log) -> dict[str, float | None]:
        self.context.report("fitting question statistics")
        self.known = fit_question_statistics(self.course, train)
        self._train_features = np.empty((len(train), self.feature_count), dtype=np.float16)
        for students, statistics in self._iter_cross_fit_folds(train):
            self._fill_features(self._train_features, train, students, statistics)
        stride = 1 + len(train) // _SCALER_SAMPLE_ATTEMPTS
        sample = torch.as_tensor(self._train_features[::stride]).float()
        self.centre = sample.nanmean(dim=0).nan_to_num()
        std = (sample - self.centre).square().nanmean(dim=0).sqrt()
        # A feature that is constant in training has untrained weights, so its scale is zero.
        self.scale = torch.where(std > 0.002, 1 / (std + 0.01), 0)
        # Features are clamped to the training range, so that the network does not extrapolate.
        standardized = ((sample - self.centre) * self.scale).nan_to_num().clamp(-5, 5)
        self.bounds = torch.stack([standardized.amin(dim=0), standardized.amax(dim=0)])
        return super().prepare(train)

    def features(self, log: Log) -> Floats:
        if self.training:
            return self._train_features
        features = np.empty((len(log), self.feature_count), dtype=np.float32)
        self._fill_features(features, log, np.arange(log.n_students), self.known)
        return features

    def standardize_features(self, features: Tensor) -> Tensor:
        return ((features - self.centre) * self.scale).nan_to_num_(0).clamp_(*self.bounds)

    def state(self) -> State:
        statistics = {_STATISTICS_PREFIX + name: array for name, array in vars(self.known).items()}
        return super().state() | statistics

    def restore(self, state: State) -> None:
        network_state = dict(state)
        statistics = {
            name.removeprefix(_STATISTICS_PREFIX): network_state.pop(name)
            for name in state
            if name.startswith(_STATISTICS_PREFIX)
        }
        self.known = QuestionStatistics(**statistics)
        super().restore(network_state)

    def count_parameters(self) -> int:
        """Count the network's parameters and every stored question statistic."""
        return super().count_parameters() + sum(array.size for array in vars(self.known).values())

    def _iter_cross_fit_folds(self, train: Log) -> Iterator[tuple[Ints, QuestionStatistics]]:
        """Yield each fold's students, and the statistics to compute their features from."""
        if not self.config.cross_fit or train.n_students == 1:
            yield np.arange(train.n_students), self.known
            return
        rng = np.random.default_rng(self.context.seed)
        student_folds = rng.permutation(train.n_students) % _CROSS_FIT_FOLDS
        for fold in np.unique(student_folds):
            out_of_fold = train.select(np.flatnonzero(student_folds != fold))
            student_fraction = out_of_fold.n_students / train.n_students
            statistics = fit_question_statistics(self.course, out_of_fold, student_fraction)
            yield np.flatnonzero(student_folds == fold), statistics

    def _fill_features(
        self, features: Any, log: Log, students: Ints, statistics: QuestionStatistics
    ) -> None:
        for chunk in split_into_chunks(log.lengths[students], _CHUNK_ATTEMPTS):
            chunk_log = log.select(students[chunk])
            features[log.rows(students[chunk])] = self.compute_features(chunk_log, statistics)
