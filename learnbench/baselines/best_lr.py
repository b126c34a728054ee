"""Gervet's best logistic regression."""

from typing import Any

import numpy as np
from scipy import sparse

from learnbench.benchmark.kt.kit.counts import count_prior_attempts
from learnbench.benchmark.kt.kit.logistic import LogisticModel, compute_kc_features, encode_one_hot
from learnbench.benchmark.kt.log import Log


class BestLR(LogisticModel):
    """Gervet et al., "When is Deep Learning the Best Approach to Knowledge Tracing?", JEDM 2020.

    PFA, plus a bias per question and the student's counts of prior attempts and correct answers,
    both on the question and overall. Departures: none known.
    """

    def compute_features(self, log: Log) -> Any:
        keys = (log.question, np.zeros_like(log.question))
        counts = [
            count for key in keys for count in count_prior_attempts(log.student, key, log.correct)
        ]
        blocks = [
            compute_kc_features(self.course, log),
            encode_one_hot(log.question, self.course.n_questions),
            sparse.csr_array(np.log1p(np.column_stack(counts))),
        ]
        return sparse.hstack(blocks, format="csr")
