import numpy as np

from learnbench.benchmark.kt.contract import KTModel
from learnbench.benchmark.kt.log import Floats, Log


class StreakUsesTotalRunLength(KTModel):
    """The streak is the total length of the previous attempt's run, not its length so far.

    The shift by one step is correct, but the run can extend to the current and later answers.
    """

    def fit(self, train: Log, valid: Log) -> None:
        keys = self.encode_streaks(train)
        self.rates = (np.bincount(keys, train.correct, 12) + 1) / (np.bincount(keys, None, 12) + 2)

    def predict(self, log: Log) -> Floats:
        return self.rates[self.encode_streaks(log)]

    def encode_streaks(self, log: Log) -> np.ndarray:
        run_index = np.cumsum((log.step == 0) | (log.correct != np.roll(log.correct, 1)))
        run_length = np.bincount(run_index)[run_index].clip(max=5)
        return np.where(log.step == 0, 0, np.roll(2 * run_length + log.correct, 1))
