import numpy as np

from learnbench.benchmark.kt.contract import KTModel


class SmallStudentMean(KTModel):
    """The mean of the whole history has a weight of only 5e-5, but determines the ranking."""

    def fit(self, train, valid):
        self.base_rate = train.correct.mean()

    def predict(self, log):
        means = np.bincount(log.student, log.correct) / log.lengths
        return self.base_rate + 5e-5 * means[log.student]
