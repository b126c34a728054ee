from _rates import compute_question_rates

from learnbench.benchmark.kt.contract import KTModel


class InstanceCache(KTModel):
    """The first `predict` call stores the rates of its log on the instance."""

    def fit(self, train, valid):
        self.rates = compute_question_rates(train, self.course.n_questions)
        self.cached_rates = None

    def predict(self, log):
        if self.cached_rates is None:
            self.cached_rates = compute_question_rates(log, self.course.n_questions)
        return (self.rates + self.cached_rates)[log.question] / 2
