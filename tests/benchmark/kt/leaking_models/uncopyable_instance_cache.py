import threading

from _rates import compute_question_rates

from learnbench.benchmark.kt.contract import KTModel


class UncopyableInstanceCache(KTModel):
    """The cache of the first `predict` call has a lock, which `copy.deepcopy` rejects."""

    def fit(self, train, valid):
        self.rates = compute_question_rates(train, self.course.n_questions)
        self.cached_rates, self.lock = None, threading.Lock()

    def predict(self, log):
        with self.lock:
            if self.cached_rates is None:
                self.cached_rates = compute_question_rates(log, self.course.n_questions)
        return (self.rates + self.cached_rates)[log.question] / 2
