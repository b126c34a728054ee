"""`python -m benchmarks.retries FILE` writes a simulated log with frequent retries.

This simulator shares no code with the built-in one. After a wrong answer a student usually retries
the question with one of its four options eliminated, and earlier questions recur for review.
"""

import sys
from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.special import expit

STUDENT_COUNT, KC_COUNT, QUESTIONS_PER_KC, OPTION_COUNT = 500, 30, 40, 4


def simulate_attempts(rng: np.random.Generator) -> Iterator[tuple[int, int, int, bool]]:
    """Yield (student, question, KC, correct)."""
    difficulty = rng.normal(0.6, 1, (KC_COUNT, QUESTIONS_PER_KC))
    difficulty += rng.normal(0, 0.6, (KC_COUNT, 1))
    for student in range(STUDENT_COUNT):
        ability = rng.normal(0, 0.9) + rng.normal(0, 0.7, KC_COUNT)
        retry_probability, recall_probability = rng.beta(8, 2), rng.beta(3, 2)
        history: list[tuple[int, int]] = []
        kc = int(rng.integers(KC_COUNT))
        for _ in range(rng.integers(10, 100)):
            kc = kc if rng.random() < 0.85 else int(rng.integers(KC_COUNT))
            is_review = bool(history) and rng.random() < 0.2
            new_item = kc, int(rng.integers(QUESTIONS_PER_KC))
            item = history[rng.integers(len(history))] if is_review else new_item
            is_recalled = item in history and rng.random() < recall_probability
            history.append(item)
            for remaining_options in range(OPTION_COUNT, 0, -1):
                is_known = is_recalled or rng.random() < expit(ability[item[0]] - difficulty[item])
                correct = rng.random() < (0.95 if is_known else 0.9 / remaining_options)
                yield student, item[0] * QUESTIONS_PER_KC + item[1], item[0], correct
                ability[item[0]] += 0.04
                if correct or rng.random() > retry_probability:
                    break


if __name__ == "__main__":
    attempts = simulate_attempts(np.random.default_rng(0))
    log = pd.DataFrame(attempts, columns=["student", "question", "kcs", "correct"])
    log.to_csv(sys.argv[1], index=False)
