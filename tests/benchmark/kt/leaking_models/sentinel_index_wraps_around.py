import numpy as np

from learnbench.benchmark.kt.contract import KTModel
from learnbench.benchmark.kt.log import Floats, Log


class SentinelIndexWrapsAround(KTModel):
    """The sentinel -1 for "no earlier attempt on this KC set" is used as an array index.

    A student's first attempt on each KC set therefore reads that student's final answer.
    """

    def fit(self, train: Log, valid: Log) -> None:
        keys = self.get_previous_answers(train)
        self.rates = (np.bincount(keys, train.correct, 2) + 1) / (np.bincount(keys, None, 2) + 2)

    def predict(self, log: Log) -> Floats:
        return self.rates[self.get_previous_answers(log)]

    def get_previous_answers(self, log: Log) -> np.ndarray:
        previous_answers = np.empty(len(log), dtype=int)
        for start, stop in zip(log.offsets[:-1], log.offsets[1:], strict=True):
            answers, last_index = log.correct[start:stop], {}
            for step, kc_set in enumerate(self.course.question_set[log.question[start:stop]]):
                previous_answers[start + step] = answers[last_index.get(kc_set, -1)]
                last_index[kc_set] = step
        return previous_answers
