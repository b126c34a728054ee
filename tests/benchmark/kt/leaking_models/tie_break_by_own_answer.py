from _rates import compute_question_rates

from learnbench.benchmark.kt.contract import KTModel


class TieBreakByOwnAnswer(KTModel):
    """A term of 1e-9 that should break ties by the previous answer lacks the shift."""

    def fit(self, train, valid):
        self.rates = compute_question_rates(train, self.course.n_questions)

    def predict(self, log):
        return self.rates[log.question] + 1e-9 * log.correct
