"""Metrics of predicted probabilities. The inputs are flat arrays, which contain no padding."""

import numpy as np

from learnbench.benchmark.kt.log import Floats, Ints, Log

CALIBRATION_BIN_COUNT = 10
RESAMPLE_COUNT = 500
_EPSILON = 1e-7  # bounds the log loss of a wrong prediction of exactly 0 or 1


class WeightedAUC:
    """Sorts the predictions once, to compute the AUC under many weightings of the attempts."""

    def __init__(self, correct: Ints, predicted: Floats) -> None:
        unique_values, ranks = np.unique(predicted, return_inverse=True)
        self._bin_indices = 2 * ranks + correct  # one bin per (rank, label)
        self._bin_count = 2 * len(unique_values)

    def compute_auc(self, weights: Floats | None = None) -> float | None:
        """Return the AUC, or None if either class has zero weight."""
        histogram = np.bincount(self._bin_indices, weights, self._bin_count)
        negatives, positives = histogram.reshape(-1, 2).T
        pair_weight = float(negatives.sum()) * float(positives.sum())
        if not pair_weight:
            return None
        return float(positives @ (negatives.cumsum() - negatives / 2) / pair_weight)


def compute_auc(correct: Ints, predicted: Floats) -> float | None:
    """Return the area under the ROC curve, or None if `correct` has only one class."""
    return WeightedAUC(correct, predicted).compute_auc()


def compute_hits(correct: Ints, predicted: Floats) -> Floats:
    """Return 1 where `predicted`, thresholded at 0.5, equals `correct`, and 0 elsewhere."""
    return ((predicted > 0.5) == correct).astype(float)


def compute_log_loss(correct: Ints, predicted: Floats) -> float:
    likelihood = np.where(correct, predicted, 1 - predicted)
    return float(-np.log(likelihood.clip(_EPSILON, 1 - _EPSILON)).mean())


def compute_validation_score(correct: Ints, predicted: Floats) -> float:
    """Return the score that early stopping and tuning maximize.

    The score is the AUC, or the negative log loss if the AUC is undefined.
    """
    auc = compute_auc(correct, predicted)
    return -compute_log_loss(correct, predicted) if auc is None else auc


def compute_calibration_bins(correct: Ints, predicted: Floats) -> list[dict[str, float]]:
    """Return the size, mean prediction and mean answer of each non-empty equal-width bin."""
    last_bin = CALIBRATION_BIN_COUNT - 1
    bin_indices = np.minimum(predicted * CALIBRATION_BIN_COUNT, last_bin).astype(int)
    sums = (np.bincount(bin_indices, weights) for weights in (None, predicted, correct))
    return [
        {
            "attempts": float(count),
            "predicted": float(predicted_sum / count),
            "observed": float(observed_sum / count),
        }
        for count, predicted_sum, observed_sum in zip(*sums, strict=True)
        if count
    ]


def compute_metrics(correct: Ints, predicted: Floats, step: Ints) -> dict[str, float | None]:
    """Return every KT metric by key. `step` is 0 for a student's first attempt."""
    total_calibration_error = sum(
        row["attempts"] * abs(row["predicted"] - row["observed"])
        for row in compute_calibration_bins(correct, predicted)
    )
    return {
        "auc": compute_auc(correct, predicted),
        "accuracy": float(compute_hits(correct, predicted).mean()),
        "log_loss": compute_log_loss(correct, predicted),
        "rmse": float(np.sqrt(np.mean((predicted - correct) ** 2))),
        "calibration_error": total_calibration_error / len(correct),
        "auc_without_first": compute_auc(correct[step > 0], predicted[step > 0]),
    }


def compute_bootstrap_metrics(
    test: Log, predicted: Floats, seed: int
) -> dict[str, list[float | None]]:
    """Return the AUC and accuracy on `RESAMPLE_COUNT` bootstrap resamples of the students.

    The resamples depend only on `seed` and the student count, so the records of two models on one
    fold can be compared pairwise without the dataset.
    """
    rng = np.random.RandomState(seed)  # RandomState's stream is stable across NumPy releases
    lengths, student_count = test.lengths, test.n_students
    weighted_auc = WeightedAUC(test.correct, predicted)
    student_hits = np.bincount(test.student, compute_hits(test.correct, predicted))
    aucs: list[float | None] = []
    accuracies: list[float | None] = []
    for _ in range(RESAMPLE_COUNT):
        students = rng.randint(student_count, size=student_count)
        weights = np.bincount(students, minlength=student_count).astype(float)
        auc = weighted_auc.compute_auc(np.repeat(weights, lengths))
        aucs.append(None if auc is None else round(auc, 5))
        accuracies.append(round(float(weights @ student_hits / (weights @ lengths)), 5))
    return {"auc": aucs, "accuracy": accuracies}
