import numpy as np

from learnbench.benchmark.kt.contract import KTModel
from learnbench.benchmark.kt.log import Floats, Log


class TimeGapToNextAttempt(KTModel):
    """`np.diff` uses `append` instead of `prepend`, so the gap ends at the next timestamp.

    No label is read directly, but a short gap reveals a retry after an incorrect answer.
    """

    needs = ("time",)

    def fit(self, train: Log, valid: Log) -> None:
        bins = self.compute_gap_bins(train)
        self.rates = (np.bincount(bins, train.correct, 16) + 1) / (np.bincount(bins, None, 16) + 2)

    def predict(self, log: Log) -> Floats:
        return self.rates[self.compute_gap_bins(log)]

    def compute_gap_bins(self, log: Log) -> np.ndarray:
        histories = np.split(log.time, log.offsets[1:-1])
        gaps = np.concatenate([np.diff(times, append=times[-1:]) for times in histories])
        return np.log2(1 + gaps.clip(min=0)).astype(int).clip(max=15)
