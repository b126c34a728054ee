"""The built-in dataset: simulated students who learn and forget."""

from dataclasses import replace

import numpy as np
from scipy.special import expit

from learnbench.benchmark.kt.datasets.dataset import Dataset, build_dataset
from learnbench.benchmark.kt.log import Bools, Floats, Generator, Ints

TOPIC_COUNT = 5
KCS_PER_TOPIC = 4
SAME_KC_PROBABILITY = 0.75  # that the next question is drawn from the current question's main KC
SECONDS_PER_DAY = 86_400
COURSE_START_TIME = 1_767_571_200  # 2026-01-05 00:00 UTC
SESSION_END_PROBABILITY = 0.1  # after each attempt


class Cohort:
    """The retained practice of each student on each KC, and the response model.

    A question's logit is the student's ability in the question's topic, plus `gain` times the
    mean retained practice of the question's KCs, minus the question's difficulty. The probability
    of a correct answer lies between `guess` and `1 - slip`. Practice decays by `retention` per
    step, and halves every `half_life` seconds.
    """

    def __init__(self, generator: Generator, has_kc: Bools, student_count: int) -> None:
        """`has_kc` is (questions, KCs)."""
        self._generator = generator
        self._has_kc = has_kc
        self._practice = np.zeros((student_count, has_kc.shape[1]))
        self._last_times = np.full(student_count, np.inf)

    def advance_step(
        self, students: Ints, questions: Ints, abilities: Floats, times: Floats | None
    ) -> Floats:
        """Record one attempt of each of `students`, on its entry of `questions` and `times`.

        Returns:
            (students, any): the probability of a correct answer for each value of `abilities`.
        """
        generator, kc_mask = self._generator, self._has_kc[questions]
        practice = self._practice[students]
        if generator.half_life and times is not None:
            gaps = (times - self._last_times[students]).clip(min=0)
            practice *= 0.5 ** (gaps[:, None] / generator.half_life)
            self._last_times[students] = times
        practice_gain = generator.gain * (practice * kc_mask).sum(axis=1) / kc_mask.sum(axis=1)
        self._practice[students] = generator.retention * practice + kc_mask
        logits = abilities + (practice_gain - generator.difficulty[questions])[:, None]
        return generator.guess + (1 - generator.guess - generator.slip) * expit(logits)


def simulate(*, student_count: int = 400, question_count: int = 200, seed: int = 0) -> Dataset:
    """Sample a course and a log. Every question has one or more KCs of a single topic."""
    # RandomState's stream, and therefore the dataset's digest, is stable across NumPy releases.
    rng = np.random.RandomState(seed)
    kc_count = TOPIC_COUNT * KCS_PER_TOPIC
    main_kc = np.arange(question_count) % kc_count
    topic = main_kc // KCS_PER_TOPIC
    is_topic_kc = np.arange(kc_count) // KCS_PER_TOPIC == topic[:, None]
    has_kc = is_topic_kc & (rng.rand(question_count, kc_count) < 0.1)
    has_kc[np.arange(question_count), main_kc] = True
    difficulty = rng.normal(0, 0.8, question_count) + rng.normal(0, 0.6, kc_count)[main_kc]
    generator = Generator(
        topic=topic,
        difficulty=difficulty.round(6),  # the last digits differ between math libraries
        ability_sd=1.3,
        gain=0.3,
        retention=1.0,
        half_life=3.0 * SECONDS_PER_DAY,
        guess=0.1,
        slip=0.05,
    )
    abilities = rng.normal(0, generator.ability_sd, (student_count, TOPIC_COUNT))
    lengths = np.ceil(rng.lognormal(3.3, 0.85, student_count)).astype(int)

    cohort = Cohort(generator, has_kc, student_count)
    last_questions = rng.randint(question_count, size=student_count)
    times = COURSE_START_TIME + np.floor(14 * SECONDS_PER_DAY * rng.rand(student_count))
    steps = []
    for step in range(lengths.max()):
        students = np.flatnonzero(lengths > step)
        active_count = len(students)
        offsets = kc_count * rng.randint(question_count // kc_count, size=active_count)
        same_kc_questions = main_kc[last_questions[students]] + offsets
        random_questions = rng.randint(question_count, size=active_count)
        keeps_kc = rng.rand(active_count) < SAME_KC_PROBABILITY
        questions = np.where(keeps_kc, same_kc_questions, random_questions)
        last_questions[students] = questions
        topic_abilities = abilities[students, topic[questions], None]
        probabilities = cohort.advance_step(students, questions, topic_abilities, times[students])
        answers = rng.rand(active_count) < probabilities[:, 0]
        steps.append((students, questions, answers, times[students]))
        times[students] += _sample_gaps(answers, rng)
    student, question, correct, time = map(np.concatenate, zip(*steps, strict=True))
    tags = {
        index: [f"kc-{kc:02}" for kc in np.flatnonzero(kc_mask)]
        for index, kc_mask in enumerate(has_kc)
    }
    dataset = build_dataset(
        student=student, question=question, correct=correct, tags=tags, time=time
    )
    return attach_generator(replace(dataset, time_marks="start"), generator)


def _sample_gaps(correct: Bools, rng: np.random.RandomState) -> Floats:
    """Sample the whole seconds from the start of each attempt to the start of the next attempt.

    An incorrect answer takes twice as long. Given the answer, a gap is independent of the student's
    ability, so `Ceiling` remains the Bayes predictor without a model of the gaps.
    """
    response_times = np.where(correct, 30, 60) * rng.lognormal(0, 0.6, len(correct))
    session_gaps = SECONDS_PER_DAY * rng.lognormal(0, 1.2, len(correct))
    ends_session = rng.rand(len(correct)) < SESSION_END_PROBABILITY
    return np.ceil(response_times + ends_session * session_gaps)


def attach_generator(dataset: Dataset, generator: Generator) -> Dataset:
    """Return `dataset` with `generator`, whose arrays are indexed by the integer question names."""
    order = np.array(dataset.questions, dtype=int)
    generator = replace(
        generator, topic=generator.topic[order], difficulty=generator.difficulty[order]
    )
    return replace(dataset, course=replace(dataset.course, generator=generator))
