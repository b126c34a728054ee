"""A known log, written in random layouts, imports to the same attempts or is refused."""

import math
import random
from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import datetime, timedelta

import pandas as pd
import pytest

from learnbench.benchmark.errors import DataError
from learnbench.benchmark.kt.importer.dataset_builder import read_log
from learnbench.benchmark.kt.importer.options import ImportOptions

QUESTIONS_PER_UNIT = 6


@dataclass(frozen=True)
class Attempt:
    student: int
    question: int
    kcs: tuple[str, ...]
    correct: int
    time: datetime
    try_number: int
    session: int


def simulate_attempts(rng, *, easiness=0.4, retry_rate=0.3):
    """Each student answers most questions of three units, in several sessions."""
    difficulties = [rng.gauss(0, 0.8) for _ in range(3 * QUESTIONS_PER_UNIT)]
    kcs = [tuple(sorted(rng.sample("abcdef", rng.choice([1, 1, 2, 3])))) for _ in difficulties]
    attempts, is_shuffled = [], rng.random() < 0.7
    for student in range(rng.choice([24, 40])):
        ability, time = rng.gauss(easiness, 0.9), datetime(2026, 3, 9, 8, rng.randrange(60))
        questions = rng.sample(range(len(kcs)), len(kcs) - rng.randrange(3))
        for step, question in enumerate(questions if is_shuffled else sorted(questions)):
            time += timedelta(days=rng.randint(1, 3) if step % 7 == 0 else 0)
            for try_number in range(1, 6):
                time += timedelta(seconds=rng.randint(10, 200))
                probability = 1 / (1 + math.exp(difficulties[question] - ability))
                correct = int(rng.random() < probability)
                attempts.append(
                    Attempt(student, question, kcs[question], correct, time, try_number, step // 7)
                )
                if correct or rng.random() >= retry_rate:
                    break
    return attempts


# Columns that describe an attempt or a student, and change nothing about the log.
EXTRA_COLUMNS = {
    "row id": lambda rng, attempt, index: 5000 + index,
    "random id": lambda rng, attempt, index: rng.randrange(10**9, 4 * 10**9),
    "class": lambda rng, attempt, index: f"7{'ABC'[attempt.student % 3]}",
    "school": lambda rng, attempt, index: attempt.student // 10,
    "hints": lambda rng, attempt, index: 0 if attempt.correct else rng.randrange(4),
    "hint used": lambda rng, attempt, index: int(rng.random() < 0.2),
    "seconds": lambda rng, attempt, index: round(rng.lognormvariate(3.5 - attempt.correct, 0.6)),
    "time spent": lambda rng, attempt, index: f"00:0{rng.randrange(5)}:{rng.randrange(10, 60)}",
    "attempt number": lambda rng, attempt, index: attempt.try_number,
    "session": lambda rng, attempt, index: f"x{attempt.student}-{attempt.session}",
    "week": lambda rng, attempt, index: 1 + attempt.session,
    "device": lambda rng, attempt, index: rng.choice(["phone", "laptop"]),
    "choice": lambda rng, attempt, index: "ABCD"[
        (attempt.question + (0 if attempt.correct else rng.randint(1, 3))) % 4
    ],
    "unit": lambda rng, attempt, index: f"Unit {attempt.question // QUESTIONS_PER_UNIT}",
}


def write_layout(rng, attempts, faults=()):
    """Return a table with random column names, and the options that name the roles."""
    extra_names = rng.sample(sorted(EXTRA_COLUMNS), rng.randint(0, 6))
    time_kind = rng.choice(["datetime", "datetime", "unix", "step", "date", "none"])
    has_order = time_kind in ("datetime", "unix", "step")
    has_row_per_kc = rng.random() < 0.4 or bool({"unnamed kcs", "no question"} & {*faults})
    rows, steps = [], Counter()
    for index, attempt in enumerate(attempts):
        steps[attempt.student] += 1
        row = {name: EXTRA_COLUMNS[name](rng, attempt, index) for name in extra_names}
        row |= {"student": f"s{attempt.student}", "question": f"q{attempt.question}"}
        if "split student" in faults:
            row["group"], row["student"] = divmod(attempt.student, 12)
        if "split question" in faults:
            row["quiz"], row["question"] = divmod(attempt.question, QUESTIONS_PER_UNIT)
        row["correct"] = attempt.correct
        row["time"] = {
            "datetime": attempt.time,
            "unix": int((attempt.time - datetime(1970, 1, 1)).total_seconds()),
            "step": steps[attempt.student],
            "date": attempt.time.date(),
            "none": None,
        }[time_kind]
        if "duration as time" in faults:
            row["time"] = EXTRA_COLUMNS["seconds"](rng, attempt, index)
        cells = attempt.kcs if has_row_per_kc else ["|".join(attempt.kcs)]
        rows += [row | {"kcs": cell} for cell in cells]
    if has_order and "duration as time" not in faults and rng.random() < 0.5:
        rng.shuffle(rows)
    if "sorted by answer" in faults:
        rows.sort(key=lambda row: row["correct"])
    frame = pd.DataFrame(rows).dropna(axis=1)
    frame = frame.drop(columns=["question"] * ("no question" in faults))
    names = {column: "".join(rng.sample("bcdfghjklmnpqrstvwxz", 7)) for column in frame}
    unnamed = {"kcs"} if "unnamed kcs" in faults else {"time"} if "unnamed time" in faults else ()
    roles = {"student", "question", "kcs", "correct", "time"}.intersection(frame).difference(
        unnamed
    )
    table = frame[rng.sample(list(frame), frame.shape[1])].rename(columns=names)
    return table, {role: names[role] for role in roles}


def read_histories(table, options):
    dataset, _ = read_log(table, ImportOptions.from_mapping(options))
    histories = defaultdict(list)
    for student, question, correct in zip(
        dataset.log.student, dataset.log.question, dataset.log.correct, strict=True
    ):
        histories[dataset.students[student]].append((dataset.questions[question], correct))
    return histories


def get_expected_histories(attempts, has_questions=True):
    histories = defaultdict(list)
    for attempt in attempts:
        question = f"q{attempt.question}" if has_questions else "|".join(attempt.kcs)
        histories[f"s{attempt.student}"].append((question, attempt.correct))
    return histories


COURSES = {
    "typical": {},
    "many retries": {"easiness": -0.5, "retry_rate": 0.95},
    "95% correct": {"easiness": 3.6},
}
FAULTS = [
    "split student",
    "split question",
    "unnamed kcs",
    "no question",
    "unnamed time",
    "duration as time",
    "sorted by answer",
]


@pytest.mark.parametrize("course", COURSES)
@pytest.mark.parametrize("seed", range(10))
def test_clean_layout_imports_to_the_same_attempts(course, seed):
    rng = random.Random(f"{course} {seed}")
    attempts = simulate_attempts(rng, **COURSES[course])
    assert read_histories(*write_layout(rng, attempts)) == get_expected_histories(attempts)


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("seed", range(10))
def test_faulty_layout_imports_to_the_same_attempts_or_is_refused(fault, seed):
    rng = random.Random(f"{fault} {seed}")
    attempts = simulate_attempts(rng)
    try:
        histories = read_histories(*write_layout(rng, attempts, [fault]))
    except DataError as error:
        message = str(error)
    else:
        assert histories == get_expected_histories(attempts, fault != "no question")
        return
    assert "--" in message
