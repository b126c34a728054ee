"""Select the attempts at which the audit truncates a copy of the student's history."""

import numpy as np

from learnbench.benchmark.kt.log import Floats, Ints, Log

# The total length of the copies, relative to the log and in attempts.
_BUDGET_FACTOR, _MIN_BUDGET, _MAX_BUDGET = 3, 4_000, 300_000
_WINDOW_DIVISORS = np.array([16, 25])  # one of them divides every customary window size
_BOUNDARY_PRIORITY = 4


def select_cutoff_rows(log: Log, suspicion: Floats, rng: np.random.Generator) -> Ints:
    """Return attempt indices in random order. An attempt costs the length of its prefix.

    A third of the budget each goes to one attempt per step, to the attempts with the highest
    `suspicion`, and to random attempts. One more attempt lies late in the longest history.
    """
    step = log.step
    costs = step + 1
    budget = np.clip(_BUDGET_FACTOR * len(log), _MIN_BUDGET, _MAX_BUDGET)
    shuffled_rows = rng.permutation(len(log))
    rankings = [
        _rank_one_row_per_step(shuffled_rows, step),
        shuffled_rows[np.argsort(-suspicion[shuffled_rows], kind="stable")],
        np.argsort(rng.exponential(costs)),  # samples in inverse proportion to the cost
    ]
    selections = [rows[costs[rows].cumsum() <= budget / len(rankings)] for rows in rankings]
    late_row = step.argmax() - rng.integers(step.max() // 4 + 1)
    return rng.permutation(np.unique(np.concatenate([*selections, [late_row]])))


def _rank_one_row_per_step(rows: Ints, step: Ints) -> Ints:
    """Return the first of `rows` at each step: early steps and window boundaries first."""
    steps, first_indices = np.unique(step[rows], return_index=True)
    is_boundary = ((steps[:, None] + 1) % _WINDOW_DIVISORS <= 1).any(axis=1)
    keys = steps / np.where(is_boundary, _BOUNDARY_PRIORITY, 1)
    return rows[first_indices[np.argsort(keys, kind="stable")]]
