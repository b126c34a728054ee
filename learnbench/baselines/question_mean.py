"""A control: question difficulty alone, without the student's history."""

from dataclasses import dataclass

import numpy as np

from learnbench.benchmark.kt.contract import KTModel
from learnbench.benchmark.kt.log import Floats, Log
from learnbench.benchmark.model import Between, check_setting


@dataclass(frozen=True, kw_only=True)
class QuestionMeanConfig:
    smoothing: float = 5.0  # pseudo-count of answers at the overall rate, added to each question

    def __post_init__(self) -> None:
        check_setting(self.smoothing > 0, "smoothing", self.smoothing, "above 0")


class QuestionMean(KTModel[QuestionMeanConfig]):
    """Predicts each question's smoothed rate of correct answers among the training students."""

    Config = QuestionMeanConfig
    space = {"smoothing": Between(0.5, 50.0, log=True)}
    caveat = "control"
    needs = ("questions",)

    def fit(self, train: Log, valid: Log) -> None:
        question_count, smoothing = self.course.n_questions, self.config.smoothing
        correct_counts = np.bincount(train.question, train.correct, question_count)
        attempt_counts = np.bincount(train.question, minlength=question_count)
        pseudo_correct_count = smoothing * train.correct.mean()
        self.rates = (correct_counts + pseudo_correct_count) / (attempt_counts + smoothing)

    def predict(self, log: Log) -> Floats:
        return self.rates[log.question]

    def count_parameters(self) -> int:
        return len(self.rates)

    def count_flops_outside_torch(self, log: Log) -> float:
        return 0.0
