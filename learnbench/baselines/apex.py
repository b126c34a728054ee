"""Apex, the model developed for learnbench."""

import copy
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from learnbench.baselines._apex.features import FeatureGroups, compute_features, count_flops
from learnbench.baselines._apex.network import ApexNetwork
from learnbench.benchmark.kt import trainer
from learnbench.benchmark.kt.batching import Batch
from learnbench.benchmark.kt.kit.feature_model import QuestionFeatureConfig, QuestionFeatureModel
from learnbench.benchmark.kt.kit.layers import previous
from learnbench.benchmark.kt.kit.question_statistics import QuestionStatistics
from learnbench.benchmark.kt.log import Course, Floats, Ints, Log, split_into_chunks
from learnbench.benchmark.model import Between, check_setting

_CHUNK_ATTEMPTS = 20_000  # in `predict_next`, candidate questions included


@dataclass(frozen=True, kw_only=True)
class ApexConfig(QuestionFeatureConfig, FeatureGroups):
    width: int = 128
    dropout: float = 0.1
    learning_rate: float = 3e-3
    batch_attempts: int = 1024
    shrinkage: float = 0.15  # weight decay, decoupled from the gradient as in AdamW
    averaging: float = 0.998  # decay of the weights' exponential moving average, per step
    recurrent: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        check_setting(0 <= self.shrinkage <= 10, "shrinkage", self.shrinkage, "in [0, 10]")
        check_setting(0 <= self.averaging < 1, "averaging", self.averaging, "in [0, 1)")


class Apex(QuestionFeatureModel[ApexConfig]):
    """An LSTM over cross-fitted question statistics and running summaries of residuals.

    Departures: none, since Apex follows no paper. See docs/apex.md.
    """

    Config = ApexConfig
    supports_fixed_shapes = True
    space = {"shrinkage": Between(0.03, 0.5, log=True), "weight_decay": (0.0,)}

    @property
    def feature_count(self) -> int:
        return self.config.feature_count

    def compute_features(self, log: Log, statistics: QuestionStatistics) -> Floats:
        return compute_features(log, self.course, statistics, self.config)

    def build(self) -> None:
        super().build()
        config = self.config
        self.live = ApexNetwork(self.course, self.feature_count, config.width, config.dropout)
        self.averaged = copy.deepcopy(self.live).requires_grad_(False)  # used for prediction
        self._steps = 0

    def forward(self, batch: Batch) -> Tensor:
        features, encoded = self._encode_features(batch.features, batch)
        states = previous(self._compute_states(encoded, batch))
        return self._network.compute_logits(states, encoded, features)

    @torch.no_grad()
    def after_step(self) -> None:
        self._steps += 1
        # The warm-up removes the initial weights from the average.
        decay = min(self.config.averaging, self._steps / (self._steps + 9))
        for live, averaged in zip(self.live.parameters(), self.averaged.parameters(), strict=True):
            live.mul_(1 - self.config.learning_rate * self.config.shrinkage)
            averaged.lerp_(live, 1 - decay)

    def predict_unmet(self, log: Log, questions: Ints) -> Floats:
        """Return `predict_next` as if the student had never attempted `questions`."""
        return self.predict_next(log, questions, as_unseen=True)

    @torch.no_grad()
    def predict_next(self, log: Log, questions: Ints, as_unseen: bool = False) -> Floats:
        def compute_states(batch: Batch) -> Tensor:
            return self._compute_states(self._encode_features(batch.features, batch)[1], batch)

        final_states = trainer.compute_final_states(self, log, compute_states)
        device, candidate_count = self.context.device, len(questions)
        candidates = Batch.from_questions(questions, self.course, device, final_states.dtype)
        logits = []
        for students in split_into_chunks(log.lengths + candidate_count, _CHUNK_ATTEMPTS):
            extended_log = log.select(students).followed_by(np.tile(questions, (len(students), 1)))
            candidate_rows = extended_log.offsets[1:, None] + np.arange(-candidate_count, 0)
            raw_features = compute_features(
                extended_log, self.course, self.known, self.config, candidate_count, as_unseen
            )[candidate_rows]
            features, encoded = self._encode_features(
                torch.as_tensor(raw_features).to(final_states), candidates
            )
            states = final_states[students, None].expand_as(encoded)
            logits.append(self._network.compute_logits(states, encoded, features))
        return torch.cat(logits).double().sigmoid().cpu().numpy()

    def extended(self, course: Course) -> Self:
        model = copy.deepcopy(self)
        model.course, model.known = course, self.known.extend_to_course(course)
        table = F.pad(self.averaged.kcs.weight, (0, 0, 0, course.n_kcs - self.course.n_kcs))
        model.averaged.kcs.weight = nn.Parameter(table, requires_grad=False)
        return model

    def count_flops_outside_torch(self, log: Log) -> float:
        return count_flops(log, self.course, self.config)

    @property
    def _network(self) -> ApexNetwork:
        return self.live if self.training else self.averaged

    def _encode_features(self, features: Tensor, batch: Batch) -> tuple[Tensor, Tensor]:
        """Return the standardized features and their encoding."""
        features = self.standardize_features(features)
        return features, self._network.encode_features(features, batch)

    def _compute_states(self, encoded: Tensor, batch: Batch) -> Tensor:
        if not self.config.recurrent:
            return 0 * encoded
        return self._network.compute_states(encoded, batch)
