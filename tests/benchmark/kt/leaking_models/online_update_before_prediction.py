from _rates import compute_question_rates

from learnbench.benchmark.kt.contract import KTModel


class OnlineUpdateBeforePrediction(KTModel):
    """`predict` updates the rates with its whole log first, and then reads them."""

    def fit(self, train, valid):
        self.rates = compute_question_rates(train, self.course.n_questions)

    def predict(self, log):
        self.rates = 0.9 * self.rates + 0.1 * compute_question_rates(log, self.course.n_questions)
        return self.rates[log.question]
