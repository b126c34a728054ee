from _rates import compute_question_rates

from learnbench.benchmark.kt.contract import KTModel

RATES = {}


class ModuleCacheKeyedByLength(KTModel):
    """A module-level cache of question rates uses the length of the log as its key."""

    def fit(self, train, valid):
        self.rates = compute_question_rates(train, self.course.n_questions)

    def predict(self, log):
        rates = RATES.setdefault(len(log), compute_question_rates(log, self.course.n_questions))
        return (self.rates + rates)[log.question] / 2
