"""Aggregate a row's calibration and learning curves over its folds."""

from collections import defaultdict
from statistics import fmean

from learnbench.benchmark.tables import Row

_BIN_COUNT = 10
Curve = list[tuple[float, float]]


def compute_calibration_curve(row: Row) -> Curve:
    """Return (mean prediction, fraction correct) for each bin, weighting folds by attempt count."""
    entries_by_bin = defaultdict(list)
    for record in row.scored_records:
        for entry in record.calibration:
            predicted, observed = entry.get("predicted"), entry.get("observed")
            attempt_count = entry.get("attempts")
            if predicted is not None and observed is not None and attempt_count:
                bin_index = min(int(predicted * _BIN_COUNT), _BIN_COUNT - 1)
                entries_by_bin[bin_index].append((predicted, observed, attempt_count))
    curve = []
    for bin_index in sorted(entries_by_bin):
        predictions, observations, weights = zip(*entries_by_bin[bin_index], strict=True)
        curve.append((fmean(predictions, weights), fmean(observations, weights)))
    return curve


def compute_learning_curve(row: Row, metric_key: str) -> Curve:
    """Return (epoch, mean of `metric_key` over folds), up to the shortest fold's last epoch."""
    fold_curves = (
        [value for epoch in record.curve if (value := epoch.get(metric_key)) is not None]
        for record in row.scored_records
    )
    return list(enumerate(map(fmean, zip(*fold_curves, strict=False)), start=1))
