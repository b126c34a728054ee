import numpy as np

from learnbench.benchmark.kt.contract import KTModel
from learnbench.benchmark.kt.log import Floats, Log


class UpdateBetweenKCsOfOneAttempt(KTModel):
    """Each attempt is expanded to one row per KC, and the ability is updated after every row.

    The second and later KCs of a question see its answer. Single-KC questions do not leak.
    """

    def fit(self, train: Log, valid: Log) -> None:
        self.intercept = np.log((train.correct.sum() + 1) / (len(train) - train.correct.sum() + 1))

    def predict(self, log: Log) -> Floats:
        predictions = np.empty(len(log))
        for start, stop in zip(log.offsets[:-1], log.offsets[1:], strict=True):
            ability, mastery = self.intercept, np.zeros(self.course.n_kcs)
            for index in range(start, stop):
                kcs, probabilities = self.course.question_kcs[log.question[index]], []
                for kc in kcs[kcs >= 0]:
                    probabilities.append(1 / (1 + np.exp(-ability - mastery[kc])))
                    residual = log.correct[index] - probabilities[-1]
                    ability += 0.1 * residual
                    mastery[kc] += 0.2 * residual
                predictions[index] = np.mean(probabilities)
        return predictions
