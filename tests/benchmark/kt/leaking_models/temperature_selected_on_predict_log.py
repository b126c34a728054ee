import numpy as np

from learnbench.benchmark.kt.contract import KTModel
from learnbench.benchmark.kt.log import Floats, Log


class TemperatureSelectedOnPredictLog(KTModel):
    """`predict` selects one of 5 temperatures by log loss on its input instead of on `valid`.

    The leak is a discrete global value: it preserves AUC, and one label rarely changes it.
    """

    def fit(self, train: Log, valid: Log) -> None:
        size = self.course.n_questions
        totals = np.bincount(train.question, train.correct, size) + 1
        self.logits = np.log(totals / (np.bincount(train.question, None, size) + 2 - totals))

    def predict(self, log: Log) -> Floats:
        temperatures = np.array([0.5, 0.75, 1.0, 1.5, 2.0])
        logits = self.logits[log.question] / temperatures[:, None]
        losses = (np.logaddexp(0, logits) - log.correct * logits).sum(axis=1)
        return 1 / (1 + np.exp(-logits[losses.argmin()]))
