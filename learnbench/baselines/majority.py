"""A control: the same prediction for every attempt."""

import numpy as np

from learnbench.benchmark.kt.contract import KTModel
from learnbench.benchmark.kt.log import Floats, Log
from learnbench.benchmark.model import NoConfig


class Majority(KTModel[NoConfig]):
    """Predicts the training students' rate of correct answers, and hence the majority class."""

    caveat = "control"

    def fit(self, train: Log, valid: Log) -> None:
        self.rate = float(train.correct.mean())

    def predict(self, log: Log) -> Floats:
        return np.full(len(log), self.rate)

    def count_parameters(self) -> int:
        return 1

    def count_flops_outside_torch(self, log: Log) -> float:
        return 0.0
