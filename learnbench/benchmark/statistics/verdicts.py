"""Derive each comparison's verdict from its confidence interval and the metric's margin."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from learnbench.benchmark.statistics.significance import (
    ALPHA,
    Estimate,
    apply_holm_correction,
    compute_holm_alpha,
)

# "best" marks the row that the other rows of a table are compared with.
type Verdict = Literal["best", "better", "equivalent", "inconclusive", "worse"]


@dataclass(frozen=True, kw_only=True)
class Difference:
    """One model's score minus another's, and the verdict on the first model.

    Attributes:
        interval: excludes zero exactly if `p_value` is below `ALPHA`. None if untested.
        confidence: the level of `interval`, at least 1 - `ALPHA`. None if untested.
        p_value: after any multiple-comparison correction. None if untested.
    """

    mean: float
    verdict: Verdict = "inconclusive"
    interval: tuple[float, float] | None = None
    confidence: float | None = None
    p_value: float | None = None


def serialize_difference(difference: Difference | None) -> dict[str, Any]:
    """Return the fields of `difference` for a table row. All are None if `difference` is None."""
    low, high = (difference and difference.interval) or (None, None)
    return {
        "difference": difference and difference.mean,
        "low": low,
        "high": high,
        "confidence": difference and difference.confidence,
        "p": difference and difference.p_value,
        "verdict": difference and difference.verdict,
    }


def evaluate_estimates(
    estimates: Sequence[Estimate],
    *,
    margin: float,
    higher_is_better: bool = True,
    uses_holm_correction: bool = True,
) -> list[Difference]:
    """Test `estimates` as one family of comparisons. An untestable estimate is inconclusive."""
    indices = [index for index, estimate in enumerate(estimates) if estimate.is_testable]
    p_values, alpha = [estimates[index].compute_p_value() for index in indices], ALPHA
    if uses_holm_correction:
        p_values = apply_holm_correction(p_values)
        alpha = compute_holm_alpha(p_values)
    differences = [Difference(mean=estimate.mean) for estimate in estimates]
    for index, p_value in zip(indices, p_values, strict=True):
        interval = estimates[index].compute_interval(alpha)
        differences[index] = Difference(
            mean=estimates[index].mean,
            verdict=_classify_interval(*interval, margin, higher_is_better=higher_is_better),
            interval=interval,
            confidence=1 - alpha,
            p_value=p_value,
        )
    return differences


def _classify_interval(
    low: float, high: float, margin: float, *, higher_is_better: bool
) -> Verdict:
    """Return the verdict. An interval within `margin` is equivalent even if it excludes zero."""
    if -margin < low and high < margin:
        return "equivalent"
    if low <= 0 <= high:
        return "inconclusive"
    return "better" if (low > 0) == higher_is_better else "worse"
