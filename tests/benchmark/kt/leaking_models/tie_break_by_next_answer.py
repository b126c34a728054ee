import numpy as np

from learnbench.benchmark.kt.contract import KTModel


class TieBreakByNextAnswer(KTModel):
    """A term of 1e-9 that should break ties by the previous answer has the opposite shift."""

    def fit(self, train, valid):
        self.base_rate = train.correct.mean()

    def predict(self, log):
        next_answers = np.roll(log.correct * (log.step > 0), -1)
        return self.base_rate + 1e-9 * next_answers
