from _rates import compute_question_rates

from learnbench.benchmark.kt.contract import KTModel


class HistoryLengthFeature(KTModel):
    """The position in the history is normalized by the history's final length."""

    def fit(self, train, valid):
        self.rates = compute_question_rates(train, self.course.n_questions)

    def predict(self, log):
        return 0.8 * self.rates[log.question] + 0.2 * log.step / log.lengths[log.student]
