"""L2-regularized logistic regression on sparse features."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import optimize, sparse
from scipy.special import expit

from learnbench.benchmark.kt.contract import KTModel
from learnbench.benchmark.kt.kit.counts import count_prior_attempts, get_attempt_kc_pairs
from learnbench.benchmark.kt.log import Course, Floats, Ints, Log
from learnbench.benchmark.model import Between, SearchSpace, check_setting

PENALTY_SPACE: SearchSpace = {"penalty": Between(0.1, 30.0, log=True)}


@dataclass(frozen=True, kw_only=True)
class LogisticConfig:
    penalty: float = 1.0  # the loss is the summed cross-entropy + penalty * |weights|^2 / 2
    max_iterations: int = 1000

    def __post_init__(self) -> None:
        check_setting(self.penalty > 0, "penalty", self.penalty, "above 0")
        check_setting(self.max_iterations >= 1, "max_iterations", self.max_iterations, "at least 1")


def fit_logistic_regression(
    features: Any, correct: Ints, config: LogisticConfig
) -> tuple[Floats, float]:
    """Fit by L-BFGS, and return the weights and the unregularized intercept."""
    x = sparse.hstack([features, np.ones((len(correct), 1))], format="csr")
    penalty = np.append(np.full(features.shape[1], config.penalty), 0)
    # Column frequencies differ by a factor of 1,000. Diagonal preconditioning reaches the same
    # optimum in far fewer iterations.
    scale = (x.power(2).sum(axis=0) / 4 + penalty) ** -0.5

    def compute_loss_and_gradient(scaled_weights: Floats) -> tuple[float, Floats]:
        weights = scale * scaled_weights
        logits = x @ weights
        loss = np.logaddexp(0, logits).sum() - logits @ correct + penalty @ weights**2 / 2
        return loss, scale * ((expit(logits) - correct) @ x + penalty * weights)

    options = {"maxiter": config.max_iterations}
    solution = optimize.minimize(
        compute_loss_and_gradient, 0 * scale, jac=True, method="L-BFGS-B", options=options
    )
    weights = scale * solution.x
    return weights[:-1], float(weights[-1])


def encode_one_hot(indices: Ints, class_count: int) -> Any:
    """Return a sparse array of shape (len(indices), class_count)."""
    return sparse.csr_array(
        (np.ones(len(indices)), indices, np.arange(len(indices) + 1)), (len(indices), class_count)
    )


def compute_kc_features(course: Course, log: Log) -> Any:
    """Return, per KC of an attempt: 1, log1p(prior correct attempts), log1p(prior attempts)."""
    attempts, kcs = get_attempt_kc_pairs(course, log)
    attempt_counts, correct_counts = count_prior_attempts(
        log.student[attempts], kcs, log.correct[attempts]
    )
    blocks = (np.ones(len(kcs)), np.log1p(correct_counts), np.log1p(attempt_counts))
    shape = len(log), course.n_kcs
    return sparse.hstack(
        [sparse.csr_array((values, (attempts, kcs)), shape) for values in blocks], format="csr"
    )


class LogisticModel(KTModel[LogisticConfig]):
    """Logistic regression on `compute_features`. A feature absent from training has weight 0."""

    Config = LogisticConfig
    space = PENALTY_SPACE

    @abstractmethod
    def compute_features(self, log: Log) -> Any:
        """Return a sparse array with one row per attempt, computed from earlier answers only."""

    def fit(self, train: Log, valid: Log) -> None:
        features = self.compute_features(train)
        self.weights, self.intercept = fit_logistic_regression(features, train.correct, self.config)

    def predict(self, log: Log) -> Floats:
        return expit(self.compute_features(log) @ self.weights + self.intercept)

    def count_parameters(self) -> int:
        return len(self.weights) + 1

    def count_flops_outside_torch(self, log: Log) -> float:
        return 2 * self.compute_features(log).count_nonzero() / len(log)
