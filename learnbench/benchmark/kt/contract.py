"""The base class of every KT model, neural or classical."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import NDArray

from learnbench.benchmark.kt.log import Course, Floats, Ints, Log, split_into_chunks
from learnbench.benchmark.model import Context, Model

Need = Literal["questions", "kcs", "time", "text", "generator"]
Needs = tuple[Need, ...]
State = dict[str, NDArray[Any]]
_ATTEMPTS_PER_CHUNK = 500_000
_CONSTRUCTOR_ATTRIBUTES = ("config", "course", "context")


@dataclass(frozen=True, kw_only=True)
class TrainingSummary:
    """The learning curve, timings and diagnostics of a model that trains in epochs."""

    curve: list[dict[str, float | None]] = field(default_factory=list)
    attempts_per_s: float | None = None
    seconds_to_best: float | None = None
    diagnostics: dict[str, float | None] = field(default_factory=dict)


class KTModel[ConfigT](Model, ABC):
    """Learns from the logs of training students, and predicts the answers of other students."""

    needs: ClassVar[Needs] = ()  # the job is skipped if the dataset lacks any listed feature
    max_kcs: ClassVar[int | None] = None  # the job is skipped if the dataset has more KCs
    # True for a sequence model whose only input ids are KCs. On a dataset with
    # `questions_as_kcs`, `self.course` then has one KC per question.
    knows_only_kcs: ClassVar[bool] = False

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if "generator" in cls.needs:
            cls.ranked = False

    def __init__(self, config: ConfigT, course: Course, context: Context) -> None:
        super().__init__()
        self.config = config
        self.course = course
        self.context = context

    @abstractmethod
    def fit(self, train: Log, valid: Log) -> TrainingSummary | None:
        """Learn from `train`. `valid` holds other students, for early stopping and selection."""

    @abstractmethod
    def predict(self, log: Log) -> Floats:
        """Return the probability of a correct answer for every attempt of `log`, in log order.

        A prediction may depend only on the attempt's question and on the same student's earlier
        attempts.
        """

    def predict_next(self, log: Log, questions: Ints) -> Floats:
        """Return (students, questions): the probability for each question as the next attempt.

        The default calls `predict` on one copy of each history per question. Override this method
        if the model can encode a history once for all questions.
        """
        pair_count = log.n_students * len(questions)
        student_indices, question_indices = np.divmod(np.arange(pair_count), len(questions))
        predicted = np.empty(pair_count)
        for pairs in split_into_chunks(log.lengths[student_indices] + 1, _ATTEMPTS_PER_CHUNK):
            self.context.report(f"{pairs[0] / pair_count:.0%} of the next answers")
            next_questions = questions[question_indices[pairs], None]
            extended_log = log.select(student_indices[pairs]).followed_by(next_questions)
            predicted[pairs] = np.asarray(self.predict(extended_log))[extended_log.offsets[1:] - 1]
        return predicted.reshape(log.n_students, -1)

    def state(self) -> State:
        """Return the fitted values as numeric arrays: by default, the attributes set by `fit`."""
        return {
            name: np.asarray(value)
            for name, value in vars(self).items()
            if name not in _CONSTRUCTOR_ATTRIBUTES
        }

    def restore(self, state: State) -> None:
        """Load the result of `state()` into a new instance, instead of calling `fit`."""
        vars(self).update({name: array[()] for name, array in state.items()})

    def extended(self, course: Course) -> Self | None:
        """Return a fitted copy for `course`, which appends questions, KC sets and KCs.

        If the result is None, `ColdStartPredictor` substitutes known questions for new questions.
        """
        return None

    def count_parameters(self) -> int | None:
        """Return the number of values that `fit` learned."""
        return None

    def count_flops(self, log: Log) -> float | None:
        """Return the floating-point operations per attempt of `predict(log)`."""
        return self.count_flops_outside_torch(log)

    def count_flops_outside_torch(self, log: Log) -> float | None:
        """Return the FLOPs per attempt in NumPy or compiled kernels, which torch cannot count."""
        return None
