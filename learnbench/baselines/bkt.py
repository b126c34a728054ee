"""Bayesian Knowledge Tracing."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from learnbench.benchmark.kt.contract import KTModel, State
from learnbench.benchmark.kt.kit.counts import (
    get_attempt_kc_pairs,
    group_by_student_and_key,
    pack_sequences,
)
from learnbench.benchmark.kt.log import Course, Floats, Log
from learnbench.benchmark.model import check_setting

_EPSILON = 1e-4  # minimum distance of a parameter from 0 and 1


@dataclass(frozen=True, kw_only=True)
class BKTConfig:
    starts: int = 5  # random restarts of EM; each KC keeps its maximum-likelihood fit
    max_iterations: int = 100
    tolerance: float = 0.005  # on the change in each KC's log-likelihood

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            check_setting(value > 0, name, value, "above 0")


class Parameters(NamedTuple):
    """Probabilities of shape (KCs,)."""

    prior: Floats
    learn: Floats
    guess: Floats
    slip: Floats


class _PackedChains:
    """One Markov chain per (student, KC), packed time-major so that each step is vectorized."""

    def __init__(self, course: Course, log: Log) -> None:
        attempts, kcs = get_attempt_kc_pairs(course, log)
        group_order, chain_lengths = group_by_student_and_key(log.student[attempts], kcs)
        packed_order, self.batch_sizes = pack_sequences(chain_lengths)
        order = group_order[packed_order]
        self.attempts, self.kcs = attempts[order], kcs[order].astype(np.intp)
        self.correct = log.correct[self.attempts]
        self.kc_count = course.n_kcs
        ends = np.cumsum(self.batch_sizes).tolist()
        # For each step after the first: (the same chains' previous entries, the step's entries).
        self.step_slices = [
            (slice(end - size, end - size + next_size), slice(end, end + next_size))
            for end, size, next_size in zip(
                ends, self.batch_sizes, self.batch_sizes[1:], strict=False
            )
        ]

    def run_forward_pass(self, parameters: Parameters) -> tuple[Floats, Floats, Floats]:
        """Return, per entry: prior mastery, posterior mastery, and the answer's likelihood."""
        guess, slip = parameters.guess, parameters.slip
        emission_indices = 2 * self.kcs + self.correct
        mastered_emission = np.column_stack([slip, 1 - slip]).ravel()[emission_indices]
        unmastered_emission = np.column_stack([1 - guess, guess]).ravel()[emission_indices]
        learn, prior = parameters.learn[self.kcs], parameters.prior[self.kcs]
        for previous, current in self.step_slices:
            joint = prior[previous] * mastered_emission[previous]
            posterior = joint / (joint + (1 - prior[previous]) * unmastered_emission[previous])
            prior[current] = posterior + (1 - posterior) * learn[previous]
        likelihood = prior * mastered_emission + (1 - prior) * unmastered_emission
        return prior, prior * mastered_emission / likelihood, likelihood

    def run_em_step(self, parameters: Parameters) -> tuple[Parameters, Floats]:
        """Return the updated parameters, and each KC's log-likelihood under `parameters`."""
        prior, mastery, likelihood = self.run_forward_pass(parameters)
        transitions, opportunities = np.zeros((2, len(mastery)))
        # Smoothing conditions `mastery` on later answers, so it must not be used for prediction.
        for previous, current in reversed(self.step_slices):
            mastery[previous] *= mastery[current] / prior[current]
            transitions[previous] = mastery[current] - mastery[previous]
            opportunities[previous] = 1 - mastery[previous]

        def estimate_rate(events: Floats, trials: Floats) -> Floats:
            """Return events / trials per KC. A KC without trials gets the pooled rate."""
            kcs = self.kcs[: len(events)]
            event_sums = np.bincount(kcs, events, self.kc_count)
            trial_sums = np.bincount(kcs, trials, self.kc_count)
            rates = np.full(self.kc_count, event_sums.sum() / max(trial_sums.sum(), _EPSILON))
            np.divide(event_sums, trial_sums, out=rates, where=trial_sums > 0)
            return rates.clip(_EPSILON, 1 - _EPSILON)

        initial_mastery = mastery[: self.batch_sizes[0]]
        slip = estimate_rate(mastery * (1 - self.correct), mastery).clip(max=0.5)
        updated_parameters = Parameters(
            prior=estimate_rate(initial_mastery, np.ones_like(initial_mastery)),
            learn=estimate_rate(transitions, opportunities),
            guess=estimate_rate((1 - mastery) * self.correct, 1 - mastery).clip(max=1 - slip),
            slip=slip,
        )
        log_likelihood = np.bincount(self.kcs, np.log(likelihood), self.kc_count).astype(float)
        return updated_parameters, log_likelihood

    def average_over_kcs(self, values: Floats) -> Floats:
        """Map per-entry `values` to (attempts,), the mean over each attempt's KCs."""
        return np.bincount(self.attempts, values) / np.bincount(self.attempts)


class BKT(KTModel[BKTConfig]):
    """Corbett and Anderson, "Knowledge Tracing", UMUAI 1994, fitted by EM.

    Departures: an attempt with several KCs gets the mean of their predictions, and updates all of
    them. Slip is at most 0.5 and guess at most 1 - slip, so mastery never lowers the prediction.
    """

    Config = BKTConfig
    needs = ("kcs",)

    def fit(self, train: Log, valid: Log) -> None:
        chains, rng = _PackedChains(self.course, train), np.random.default_rng(self.context.seed)
        kc_count = chains.kc_count
        fits, log_likelihoods = [], []
        for _ in range(self.config.starts):
            parameters = Parameters(*rng.uniform(_EPSILON, [1, 0.4, 0.4, 0.3], (kc_count, 4)).T)
            log_likelihood: Floats = np.full(kc_count, -np.inf)
            for _ in range(self.config.max_iterations):
                previous_log_likelihood = log_likelihood
                parameters, log_likelihood = chains.run_em_step(parameters)
                if np.abs(log_likelihood - previous_log_likelihood).max() < self.config.tolerance:
                    break
            fits.append(parameters)
            log_likelihoods.append(log_likelihood)
        best_fit = np.array(fits)[np.argmax(log_likelihoods, axis=0), :, np.arange(kc_count)]
        self.parameters = Parameters(*best_fit.T)
        # For a KC with no correct answer, the maximum-likelihood learning rate is exactly zero.
        unsolved_kcs = np.setdiff1d(chains.kcs, chains.kcs[chains.correct == 1])
        self.parameters.learn[unsolved_kcs] = 0

    def predict(self, log: Log) -> Floats:
        chains = _PackedChains(self.course, log)
        mastery = chains.run_forward_pass(self.parameters)[0]
        guess, slip = self.parameters.guess[chains.kcs], self.parameters.slip[chains.kcs]
        return chains.average_over_kcs(mastery * (1 - slip) + (1 - mastery) * guess)

    def compute_mastery(self, log: Log) -> Floats:
        """Return, before each attempt, the mean mastery probability of the attempt's KCs."""
        chains = _PackedChains(self.course, log)
        return chains.average_over_kcs(chains.run_forward_pass(self.parameters)[0])

    def state(self) -> State:
        return self.parameters._asdict()

    def restore(self, state: State) -> None:
        self.parameters = Parameters(**state)

    def count_parameters(self) -> int:
        return 4 * self.course.n_kcs

    def count_flops_outside_torch(self, log: Log) -> float:
        """Count, per KC of an attempt: the update (8), the posterior (6) and the prediction (7)."""
        return 21 * len(get_attempt_kc_pairs(self.course, log)[0]) / len(log)
