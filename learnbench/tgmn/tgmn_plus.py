"""TGMN with question difficulty."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from learnbench.benchmark.kt.batching import Batch, take
from learnbench.benchmark.kt.kit.feature_model import QuestionFeatureConfig, QuestionFeatureModel
from learnbench.benchmark.kt.kit.layers import make_mlp
from learnbench.benchmark.kt.kit.question_statistics import QuestionStatistics
from learnbench.benchmark.kt.log import Floats, Log
from learnbench.tgmn._model import GraphMemory, HeadFunction, TGMNConfig


@dataclass(frozen=True, kw_only=True)
class TGMNPlusConfig(TGMNConfig, QuestionFeatureConfig):
    pass


class TGMNPlus(QuestionFeatureModel[TGMNPlusConfig], GraphMemory[TGMNPlusConfig]):
    """TGMN with question statistics, since TGMN's keys encode a question's KCs but not difficulty.

    Departures from TGMN: an encoding of each question's cross-fitted statistics is added to the
    mastery vector of Eq. 8, whose head has a hidden layer, and, scaled by the answer, to the update
    of Eq. 10. The student's state is still only the memory and the sequence context.
    """

    Config = TGMNPlusConfig
    supports_fixed_shapes = True
    profiles = {"cpu": {"max_epochs": 14}}
    feature_count = 19

    def compute_features(self, log: Log, statistics: QuestionStatistics) -> Floats:
        return np.hstack([statistics.own, statistics.context])[log.question]

    def build(self) -> None:
        QuestionFeatureModel.build(self)
        GraphMemory.build(self)
        width = 2 * self.config.width
        self.encoder = make_mlp(self.feature_count, width, 2 * width, dropout=0)
        self.by_answer = nn.Parameter(torch.randn(2, width))
        self.answer = nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, 1))
        self.direct = nn.Parameter(torch.zeros(self.feature_count))

    def make_head_function(self, batch: Batch) -> HeadFunction:
        features = self.standardize_features(batch.features).transpose(0, 1)
        read, write = self.encoder(features).chunk(2, dim=-1)
        write = write * take(self.by_answer, batch.correct.T)
        reads, writes, easiness = read.unbind(), write.unbind(), (features @ self.direct).unbind()

        def apply_head(step: int, mastery: Tensor) -> tuple[Tensor, Tensor]:
            logit = self.answer(mastery + reads[step])[:, 0] + easiness[step]
            return logit, mastery + writes[step]

        return apply_head
