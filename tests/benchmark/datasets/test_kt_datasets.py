import json
from dataclasses import replace

import numpy as np
import pytest

from learnbench.benchmark.errors import DataError
from learnbench.benchmark.kt.datasets import assist2009
from learnbench.benchmark.kt.datasets.dataset import Dataset, build_dataset, read_header
from learnbench.benchmark.kt.datasets.simulator import simulate
from tests.helpers import get_histories, make_random_dataset


def test_assist2009_merges_the_rows_of_one_attempt_and_keeps_retries(tmp_path):
    log_path, skills_path = tmp_path / "log.csv", tmp_path / "skill.json"
    log_path.write_text("0,77\n5,5,5,5,6,6\n1,2,1,2,3,3\n0,0,1,1,1,0\n1,78\n6\n3\n1\n")
    skills_path.write_text(json.dumps({"add ": 1, "carry": 2, "divide": 3}))
    dataset = assist2009.read_dataset([log_path, skills_path])
    assert (dataset.questions, dataset.kcs) == (["5", "6"], ["add", "carry", "divide"])
    assert dict(zip(dataset.students, get_histories(dataset), strict=True)) == {
        "77": [(0, [0, 1], 0), (0, [0, 1], 1), (1, [2], 1), (1, [2], 0)],
        "78": [(1, [2], 1)],
    }
    assert len(assist2009.read_expanded_dataset([log_path, skills_path]).log) == 7


def save_and_get_digest(dataset, path):
    dataset.save(path)
    return read_header(path)["digest"]


def test_digest_depends_only_on_the_order_within_a_student(tmp_path):
    def compute_digest(*rows):
        student, question, correct = zip(*rows, strict=True)
        tags = {"p": ["x"], "q": ["y", "x"]}
        dataset = build_dataset(student=student, question=question, correct=correct, tags=tags)
        return save_and_get_digest(dataset, tmp_path / "d.npz")

    a1, a2, b = ("a", "p", 1), ("a", "q", 0), ("b", "q", 1)
    assert compute_digest(a1, a2, b) == compute_digest(b, a1, a2) == compute_digest(a1, b, a2)
    assert compute_digest(a1, a2, b) != compute_digest(a2, a1, b)


def test_dataset_round_trips_and_a_corrupt_file_is_named(tmp_path):
    dataset, path = make_random_dataset([3, 4]), tmp_path / "d.npz"
    dataset = replace(dataset, log=replace(dataset.log, time=np.arange(7.0)))
    digest = save_and_get_digest(dataset, path)
    loaded = Dataset.load(path)
    assert (get_histories(loaded), loaded.students) == (get_histories(dataset), dataset.students)
    assert save_and_get_digest(loaded, path) == digest
    path.write_bytes(path.read_bytes()[:200])
    with pytest.raises(DataError, match=r"d\.npz is damaged"):
        Dataset.load(path)


def test_simulator_has_multiple_kcs_skewed_lengths_learning_and_forgetting():
    dataset = simulate(student_count=3000)
    assert 0.1 < ((dataset.course.question_kcs >= 0).sum(axis=1) > 1).mean() < 0.6
    assert dataset.log.lengths.max() > 5 * np.median(dataset.log.lengths)
    answers = {"first": [], "recent": [], "delayed": []}
    for history in get_histories(dataset):
        steps_by_kc = {}
        for step, (_, kcs, answer) in enumerate(history):
            prior_steps = steps_by_kc.setdefault(kcs[0], [])
            if len(kcs) == 1 and not prior_steps:
                answers["first"].append(answer)
            elif len(kcs) == 1 and len(prior_steps) >= 4:
                answers["delayed" if step - prior_steps[-1] > 30 else "recent"].append(answer)
            for kc in kcs:
                steps_by_kc.setdefault(kc, []).append(step)
    accuracy = {group: np.mean(values) for group, values in answers.items()}
    assert accuracy["recent"] > max(accuracy["first"], accuracy["delayed"]) + 0.08


def test_simulated_students_forget_over_time_between_consecutive_attempts():
    dataset = simulate(student_count=3000)
    log, kc_set = dataset.log, dataset.course.question_set[dataset.log.question]
    gaps = np.diff(log.time, prepend=0)
    assert dataset.time_marks == "start"
    assert (gaps[log.step > 0] > 0).all()
    repeats_kc_set = (log.step >= 10) & (kc_set == np.roll(kc_set, 1))
    accuracy_after_short_gap = log.correct[repeats_kc_set & (gaps < 3600)].mean()
    accuracy_after_long_gap = log.correct[repeats_kc_set & (gaps > 3 * 86_400)].mean()
    assert accuracy_after_short_gap > accuracy_after_long_gap + 0.05
