"""Performance Factors Analysis."""

from typing import Any

from learnbench.benchmark.kt.kit.logistic import LogisticModel, compute_kc_features
from learnbench.benchmark.kt.log import Log


class PFA(LogisticModel):
    """Pavlik, Cen and Koedinger, "Performance Factors Analysis", AIED 2009.

    Departure: as in Gervet et al. (2020), the features are log(1 + count) of correct answers and
    of attempts, not raw counts of correct and incorrect answers, and the weights are regularized.
    """

    needs = ("kcs",)

    def compute_features(self, log: Log) -> Any:
        return compute_kc_features(self.course, log)
