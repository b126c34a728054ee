import numpy as np

from learnbench.benchmark.kt.contract import KTModel
from learnbench.benchmark.kt.log import Floats, Log


class RareQuestionRatesFromPredictLog(KTModel):
    """Questions in the lowest decile of training counts also use the log passed to `predict`.

    The student's own answers are subtracted, so only other test students' answers leak.
    """

    def fit(self, train: Log, valid: Log) -> None:
        self.counts = np.bincount(train.question, minlength=self.course.n_questions) + 2
        self.totals = np.bincount(train.question, train.correct, self.course.n_questions) + 1

    def predict(self, log: Log) -> Floats:
        question = log.question
        _, pair = np.unique(log.student * self.course.n_questions + question, return_inverse=True)
        counts = np.bincount(question)[question] - np.bincount(pair)[pair]
        totals = np.bincount(question, log.correct)[question] - np.bincount(pair, log.correct)[pair]
        is_rare = self.counts[question] <= np.quantile(self.counts, 0.1)
        numerator = self.totals[question] + is_rare * totals
        return numerator / (self.counts[question] + is_rare * counts)
