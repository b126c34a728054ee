"""Item response theory: the Rasch model."""

import numpy as np
from scipy import sparse
from scipy.special import expit, log_expit, softmax

from learnbench.benchmark.kt.contract import KTModel
from learnbench.benchmark.kt.kit.logistic import (
    PENALTY_SPACE,
    LogisticConfig,
    encode_one_hot,
    fit_logistic_regression,
)
from learnbench.benchmark.kt.log import Floats, Log

_ABILITY_GRID = np.linspace(-4, 4, 41)


class IRT(KTModel[LogisticConfig]):
    """Rasch, "Probabilistic Models for Some Intelligence and Attainment Tests", 1960.

    Departure: test students are new, so each prediction averages over the posterior of the
    student's ability given the earlier answers. An ability fitted on the full history would leak.
    """

    Config = LogisticConfig
    space = PENALTY_SPACE
    needs = ("questions",)

    def fit(self, train: Log, valid: Log) -> None:
        question_count = self.course.n_questions
        effects = [
            encode_one_hot(train.question, question_count),
            encode_one_hot(train.student, train.n_students),
        ]
        weights, intercept = fit_logistic_regression(
            sparse.hstack(effects), train.correct, self.config
        )
        self.easiness = intercept + weights[:question_count]

    def predict(self, log: Log) -> Floats:
        predicted = np.empty(len(log))
        log_prior = -self.config.penalty * _ABILITY_GRID**2 / 2
        for rows in map(slice, log.offsets[:-1], log.offsets[1:]):
            logits = self.easiness[log.question[rows], None] + _ABILITY_GRID
            log_likelihood = log_expit(np.where(log.correct[rows, None], logits, -logits))
            posterior = softmax(np.vstack([log_prior, log_likelihood[:-1]]).cumsum(axis=0), axis=1)
            predicted[rows] = (posterior * expit(logits)).sum(axis=1)
        return predicted.clip(0, 1)

    def count_parameters(self) -> int:
        return len(self.easiness)

    def count_flops_outside_torch(self, log: Log) -> float:
        """Count, per grid point: logit (1), likelihood (2), cumsum (1), softmax (3), mean (3)."""
        return 10.0 * len(_ABILITY_GRID)
