"""The inputs of a KT model: a course, and logs of attempts on the course's questions."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.integer[Any]]
Floats = NDArray[np.floating[Any]]
Bools = NDArray[np.bool_]


@dataclass(frozen=True, kw_only=True, eq=False)
class Generator:
    """The true parameters of a simulated dataset. `simulator.Cohort` defines the response model."""

    topic: Ints  # (questions,)
    difficulty: Floats  # (questions,)
    ability_sd: float  # standard deviation of a student's ability in a topic
    gain: float  # logit increase per unit of retained practice of a KC
    retention: float  # fraction of past practice that is retained after each step
    guess: float
    slip: float
    half_life: float | None = None  # seconds in which practice halves; None disables this decay


@dataclass(frozen=True, kw_only=True, eq=False)
class Course:
    """Questions and their knowledge components (KCs), without any answers.

    Questions with the same KCs share a *KC set*. Every question has at least one KC.
    """

    question_set: Ints  # (questions,), the KC set index of each question
    set_kcs: Ints  # (KC sets, maximum KCs per set), padded on the right with -1
    n_kcs: int
    untagged_kc: int | None = None  # placeholder for questions without a KC; implies no relation
    question_text: list[str] | None = None
    kc_text: list[str] | None = None
    generator: Generator | None = None  # set only for a model with "generator" in `needs`

    @property
    def n_questions(self) -> int:
        return len(self.question_set)

    @property
    def n_sets(self) -> int:
        return len(self.set_kcs)

    @cached_property
    def question_kcs(self) -> Ints:
        """(questions, maximum KCs per question), padded on the right with -1."""
        return self.set_kcs[self.question_set]

    @cached_property
    def set_has_kc(self) -> Bools:
        """(KC sets, KCs), True where the set contains the KC."""
        # The extra last column receives the padding index -1.
        membership = np.zeros((self.n_sets, self.n_kcs + 1), dtype=bool)
        np.put_along_axis(membership, self.set_kcs, True, axis=1)
        return membership[:, :-1]

    def with_questions_as_kcs(self) -> Course:
        """Return a course with one distinct KC per question."""
        indices = np.arange(self.n_questions)
        return Course(question_set=indices, set_kcs=indices[:, None], n_kcs=len(indices))

    def answered(self, log: Log) -> tuple[Bools, Bools]:
        """Return masks of the questions and of the KCs that have an answer in `log`."""
        question_mask = np.bincount(log.question, minlength=self.n_questions) > 0
        return question_mask, np.isin(np.arange(self.n_kcs), self.question_kcs[question_mask])


@dataclass(frozen=True, kw_only=True, eq=False)
class Log:
    """Attempts sorted by student and then by time. The arrays are read-only."""

    offsets: Ints  # (students + 1,); the attempts of student s are offsets[s]:offsets[s + 1]
    question: Ints  # (attempts,)
    correct: Ints  # (attempts,), 0 or 1
    time: Floats | None = None  # (attempts,), in seconds; None if the dataset has no timestamps

    def __post_init__(self) -> None:
        for array in (self.offsets, self.question, self.correct, self.time):
            if array is not None:
                array.flags.writeable = False

    def __len__(self) -> int:
        return len(self.question)

    @property
    def n_students(self) -> int:
        return len(self.offsets) - 1

    @property
    def lengths(self) -> Ints:
        """(students,), the number of attempts of each student."""
        return np.diff(self.offsets)

    @property
    def student(self) -> Ints:
        """(attempts,), the index of each attempt's student in this log."""
        return np.repeat(np.arange(self.n_students), self.lengths)

    @property
    def step(self) -> Ints:
        """(attempts,), the zero-based index of each attempt in the student's history."""
        return concatenate_ranges(self.lengths)

    def rows(self, students: Ints, lengths: Ints | None = None) -> Ints:
        """Return the attempt indices of `students`, with histories truncated to `lengths`."""
        lengths = self.lengths[students] if lengths is None else lengths
        return np.repeat(self.offsets[students], lengths) + concatenate_ranges(lengths)

    def select(self, students: Ints, lengths: Ints | None = None) -> Log:
        """Return a copy that contains only the attempts `rows(students, lengths)`."""
        lengths = self.lengths[students] if lengths is None else lengths
        rows = self.rows(students, lengths)
        return Log(
            offsets=np.concatenate([[0], np.cumsum(lengths)]),
            question=self.question[rows],
            correct=self.correct[rows],
            time=None if self.time is None else self.time[rows],
        )

    def followed_by(self, questions: Ints) -> Log:
        """Return a copy with row s of `questions`, (students, any), appended to history s.

        An appended attempt has the answer 0 and the time of the history's last attempt.
        """
        appended_count = questions.shape[1]
        ends = np.repeat(self.offsets[1:], appended_count)
        return Log(
            offsets=self.offsets + appended_count * np.arange(len(self.offsets)),
            question=np.insert(self.question, ends, questions.ravel()),
            correct=np.insert(self.correct, ends, 0),
            time=None if self.time is None else np.insert(self.time, ends, self.time[ends - 1]),
        )


def split_into_chunks(sizes: Ints, chunk_size: int) -> list[Ints]:
    """Split the indices of `sizes` into consecutive chunks whose sizes sum to about `chunk_size`.

    A chunk exceeds `chunk_size` by at most the size of its last item.
    """
    chunk_indices = (np.cumsum(sizes) - sizes) // chunk_size
    return np.split(np.arange(len(sizes)), np.flatnonzero(np.diff(chunk_indices)) + 1)


def concatenate_ranges(lengths: Ints) -> Ints:
    """Concatenate `range(length)` for all `lengths`: (2, 3) gives 0, 1, 0, 1, 2."""
    return np.arange(lengths.sum()) - np.repeat(np.cumsum(lengths) - lengths, lengths)
