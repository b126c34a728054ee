"""Five-fold cross-validation by student."""

from dataclasses import dataclass

import numpy as np

from learnbench.benchmark.kt.log import Ints

FOLD_COUNT = 5
VALIDATE_ONE_IN = 10


@dataclass(frozen=True)
class Split:
    """The student indices of each part of a fold."""

    train: Ints
    valid: Ints
    test: Ints


def split_students(student_count: int, fold: int) -> Split:
    """Assign students round-robin by index. A dataset sorts students by a hash of their names."""
    students = np.arange(student_count)
    is_test = students % FOLD_COUNT == fold
    remaining = students[~is_test]
    is_validation = np.arange(len(remaining)) % VALIDATE_ONE_IN == fold
    return Split(
        train=remaining[~is_validation], valid=remaining[is_validation], test=students[is_test]
    )
