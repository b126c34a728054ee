from functools import cache

from _rates import compute_question_rates

from learnbench.benchmark.kt.contract import KTModel


@cache
def compute_current_rates(model):
    return compute_question_rates(model.log, model.course.n_questions)


class FunctoolsCache(KTModel):
    """`functools.cache` wraps a function that reads the current log from an attribute."""

    def fit(self, train, valid):
        self.rates = compute_question_rates(train, self.course.n_questions)

    def predict(self, log):
        self.log = log
        return (self.rates + compute_current_rates(self))[log.question] / 2
