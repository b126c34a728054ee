"""The paired t-test that gives both p-values and confidence intervals, and Holm's correction."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

ALPHA = 0.05  # the significance level
_ROUNDING_ERROR = 1e-12  # a standard error below this value is zero


@dataclass(frozen=True)
class Estimate:
    """One model's score minus another's. Without a standard error, it cannot be tested."""

    mean: float
    standard_error: float = 0.0
    degrees_of_freedom: int = 0

    @classmethod
    def from_samples(
        cls, mean: float, samples: ArrayLike, *, resolution: float, test_train_ratio: float = 0.0
    ) -> Self:
        """Estimate the standard error of `mean` from paired differences.

        Args:
            mean: the difference of the two scores.
            samples: the difference on each fold, or a jackknife pseudo-value for each document.
            resolution: the effect of one test case on the score, and the minimum standard error.
                Samples from a small test set can be equal by chance, which is not certainty.
            test_train_ratio: the test set size over the training set size. Folds share training
                data, so their differences vary less than independent samples would. Nadeau and
                Bengio (2003) add this ratio to the 1/n in the variance of the mean.
        """
        values = np.asarray(samples, dtype=float)
        if len(values) < 2:
            return cls(mean)
        variance = values.var(ddof=1) * (1 / len(values) + test_train_ratio)
        return cls(mean, max(float(np.sqrt(variance)), resolution), len(values) - 1)

    @property
    def is_testable(self) -> bool:
        return self.standard_error > _ROUNDING_ERROR

    def compute_p_value(self) -> float:
        """Return the two-sided p-value for the hypothesis that the difference is zero."""
        t_statistic = self.mean / self.standard_error
        return float(2 * special.stdtr(self.degrees_of_freedom, -abs(t_statistic)))

    def compute_interval(self, alpha: float) -> tuple[float, float]:
        """Return the interval that excludes zero exactly if the p-value is below `alpha`."""
        radius = -self.standard_error * float(special.stdtrit(self.degrees_of_freedom, alpha / 2))
        return self.mean - radius, self.mean + radius


def apply_holm_correction(p_values: Sequence[float]) -> list[float]:
    """Return `p_values` after Holm's step-down correction, in their original order."""
    order = np.argsort(p_values)
    scaled = np.asarray(p_values, dtype=float)[order] * np.arange(len(order), 0, -1)
    corrected = np.empty(len(order))
    corrected[order] = np.maximum.accumulate(scaled).clip(max=1)
    return corrected.tolist()


def compute_holm_alpha(corrected_p_values: Sequence[float]) -> float:
    """Return the threshold of the step at which Holm's procedure stopped.

    An uncorrected p-value is below the threshold exactly if its corrected value is below `ALPHA`.
    """
    return ALPHA / max(1, sum(p_value >= ALPHA for p_value in corrected_p_values))
