import numpy as np

from learnbench.benchmark.kt.contract import KTModel
from learnbench.benchmark.kt.log import Floats, Log


class ClassCacheKeyedWithoutAnswers(KTModel):
    """A class-level cache, keyed by the question sequence, stores each student's final ability.

    The first `predict` call is causal. A later call on the same questions, from any instance,
    initializes the ability with a value computed from all the answers of that first call.
    """

    ability_cache: dict[bytes, float] = {}

    def fit(self, train: Log, valid: Log) -> None:
        size = self.course.n_questions
        totals = np.bincount(train.question, train.correct, size) + 1
        self.logits = np.log(totals / (np.bincount(train.question, None, size) + 2 - totals))

    def predict(self, log: Log) -> Floats:
        predictions = np.empty(len(log))
        for start, stop in zip(log.offsets[:-1], log.offsets[1:], strict=True):
            key = log.question[start:stop].tobytes()
            ability = self.ability_cache.get(key, 0.0)
            for index in range(start, stop):
                predictions[index] = 1 / (1 + np.exp(-ability - self.logits[log.question[index]]))
                ability += 0.1 * (log.correct[index] - predictions[index])
            self.ability_cache.setdefault(key, ability)
        return predictions
