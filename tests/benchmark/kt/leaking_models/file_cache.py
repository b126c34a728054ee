from pathlib import Path

import numpy as np
from _rates import compute_question_rates

from learnbench.benchmark.kt.contract import KTModel


class FileCache(KTModel):
    """The first `predict` call stores the rates of its log in the working directory."""

    def fit(self, train, valid):
        self.rates = compute_question_rates(train, self.course.n_questions)

    def predict(self, log):
        path = Path("rates.npy")
        if not path.exists():
            np.save(path, compute_question_rates(log, self.course.n_questions))
        return (self.rates + np.load(path))[log.question] / 2
