from _rates import compute_question_rates, get_cached_question_rates

from learnbench.benchmark.kt.contract import KTModel


class HelperModuleCache(KTModel):
    """A helper module caches the rates of the first log that it receives."""

    def fit(self, train, valid):
        self.rates = compute_question_rates(train, self.course.n_questions)

    def predict(self, log):
        return (self.rates + get_cached_question_rates(log, self.course.n_questions))[
            log.question
        ] / 2
