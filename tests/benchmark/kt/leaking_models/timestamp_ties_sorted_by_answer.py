import numpy as np

from learnbench.benchmark.kt.contract import KTModel
from learnbench.benchmark.kt.log import Floats, Log


class TimestampTiesSortedByAnswer(KTModel):
    """Sorting whole `(student, time, correct, index)` tuples breaks timestamp ties by answer.

    Among attempts with equal `time`, which attempt counts as previous depends on the labels.
    """

    needs = ("time",)

    def fit(self, train: Log, valid: Log) -> None:
        keys = self.get_previous_answers(train)
        self.rates = (np.bincount(keys, train.correct, 3) + 1) / (np.bincount(keys, None, 3) + 2)

    def predict(self, log: Log) -> Floats:
        return self.rates[self.get_previous_answers(log)]

    def get_previous_answers(self, log: Log) -> np.ndarray:
        previous_answers, last_answer = np.empty(len(log), dtype=int), {}
        events = sorted(zip(log.student, log.time, log.correct, range(len(log)), strict=True))
        for student, _, correct, index in events:
            previous_answers[index] = last_answer.get(student, 2)
            last_answer[student] = correct
        return previous_answers
