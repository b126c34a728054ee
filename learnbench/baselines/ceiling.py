"""A control: the upper bound on any model's expected score on simulated data."""

import numpy as np

from learnbench.benchmark.kt.contract import KTModel
from learnbench.benchmark.kt.datasets.simulator import Cohort
from learnbench.benchmark.kt.log import Floats, Log
from learnbench.benchmark.model import NoConfig

_ABILITY_GRID = np.linspace(-5, 5, 101)  # in standard deviations


class Ceiling(KTModel[NoConfig]):
    """The Bayes predictor, given the simulator's parameters but not the students' abilities.

    The posterior over a student's ability in each topic is computed on a grid. A model that scores
    significantly higher has a leak.
    """

    caveat = "control"
    needs = ("generator",)

    def fit(self, train: Log, valid: Log) -> None:
        """Do nothing: the parameters come from `course.generator`."""

    def predict(self, log: Log) -> Floats:
        generator = self.course.generator
        assert generator is not None
        has_kc = self.course.set_has_kc[self.course.question_set]
        cohort, lengths = Cohort(generator, has_kc, log.n_students), log.lengths
        prior = np.exp(-(_ABILITY_GRID**2) / 2)
        posterior = np.tile(
            prior / prior.sum(), (log.n_students, int(generator.topic.max()) + 1, 1)
        )
        predicted = np.empty(len(log))
        for step in range(lengths.max()):
            students = np.flatnonzero(lengths > step)
            rows = log.offsets[students] + step
            topic = generator.topic[log.question[rows]]
            times = None if log.time is None else log.time[rows]
            probability = cohort.advance_step(
                students, log.question[rows], generator.ability_sd * _ABILITY_GRID, times
            )
            predicted[rows] = (posterior[students, topic] * probability).sum(axis=1)
            joint = posterior[students, topic] * np.where(
                log.correct[rows, None], probability, 1 - probability
            )
            posterior[students, topic] = joint / joint.sum(axis=1, keepdims=True)
        return predicted.clip(0, 1)

    def count_parameters(self) -> int:
        return 0

    def count_flops_outside_torch(self, log: Log) -> float:
        """Count, per grid point: probability (5), mean (2) and update (4); plus 4 per KC."""
        return 11.0 * len(_ABILITY_GRID) + 4 * self.course.n_kcs
