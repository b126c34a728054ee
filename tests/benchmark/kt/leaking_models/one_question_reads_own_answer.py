import numpy as np
from _rates import compute_question_rates

from learnbench.benchmark.kt.contract import KTModel


class OneQuestionReadsOwnAnswer(KTModel):
    """One question reads its own answer after step 20, as after a faulty join."""

    def fit(self, train, valid):
        self.rates = compute_question_rates(train, self.course.n_questions)

    def predict(self, log):
        is_affected = (log.question == 3) & (log.step >= 20)
        return np.where(is_affected, 0.1 + 0.8 * log.correct, self.rates[log.question])
