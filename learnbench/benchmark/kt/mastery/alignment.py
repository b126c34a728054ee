"""Map the questions and KCs of a new log to the indices of a model's vocabulary."""

import re
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from learnbench.benchmark.errors import DataError
from learnbench.benchmark.kt.datasets.dataset import UNTAGGED, Dataset
from learnbench.benchmark.kt.importer.dataset_builder import normalize_identifier
from learnbench.benchmark.kt.log import Course, Ints, Log
from learnbench.benchmark.kt.mastery.vocabulary import PROBES_PER_KC, Vocabulary


@dataclass(frozen=True, kw_only=True, eq=False)
class AlignedDataset:
    """A log and a course whose new questions, KC sets and KCs follow the vocabulary's indices."""

    course: Course
    log: Log
    kcs: list[str]
    probes: Ints  # the probe of a new KC is an added question that has only that KC
    new_counts: dict[str, int]  # of "questions" and "KCs"
    notes: list[str]


def align_dataset(vocabulary: Vocabulary, dataset: Dataset, source: str) -> AlignedDataset:
    """Match questions and KCs by name. A known question keeps its KCs from training."""
    if vocabulary.lacks == "questions" and dataset.lacks == "kcs":
        raise DataError(
            f"{source}: the log has no KCs, which are the only input of a model trained without "
            "question ids. Add a KC column, or select one with --kcs."
        )
    known_course, notes = vocabulary.course, []
    kc_index, question_index = _NameIndex(vocabulary.kcs), _NameIndex(vocabulary.questions)
    if vocabulary.lacks == "kcs":
        tags = [(name,) for name in dataset.questions]
        remedy = "" if dataset.lacks == "kcs" else "; train on a log with KCs to use the KC column"
        notes.append(f"the model was trained without KCs, so each question is a KC{remedy}")
    elif dataset.lacks == "kcs":
        tags = [(UNTAGGED,)] * len(dataset.questions)
    else:
        question_kcs = dataset.course.question_kcs
        tags = [tuple(dataset.kcs[kc] for kc in kcs if kc >= 0) for kcs in question_kcs]
    set_indices = {
        tuple(kcs[kcs >= 0].tolist()): index for index, kcs in enumerate(known_course.set_kcs)
    }
    question_set = known_course.question_set.tolist()

    def get_or_add_kc_set(kc_names: tuple[str, ...]) -> int:
        kcs = tuple(sorted(set(map(kc_index.get_or_add_index, kc_names))))
        return set_indices.setdefault(kcs, len(set_indices))

    def add_question(kc_set: int) -> int:
        question_set.append(kc_set)
        return len(question_set) - 1

    retagged_count = 0
    if vocabulary.lacks == "questions":  # each KC set is a question
        set_questions = {kc_set: question for question, kc_set in enumerate(question_set)}
        log_sets = list(map(get_or_add_kc_set, tags))
        new_sets = sorted(set(log_sets) - set_questions.keys())
        set_questions |= {kc_set: add_question(kc_set) for kc_set in new_sets}
        questions = np.array([set_questions[kc_set] for kc_set in log_sets])[dataset.log.question]
    elif dataset.lacks == "questions":  # attempts on the same KCs must not count as retries
        questions = known_course.n_questions + np.arange(len(dataset.log))
        question_set += np.array(list(map(get_or_add_kc_set, tags)))[dataset.log.question].tolist()
        notes.append("the log has no question ids, so each attempt counts as a new question")
    else:
        indices = []
        for name, kc_names in zip(dataset.questions, tags, strict=True):
            index = question_index.find_index(name)
            if index is None:
                index = add_question(get_or_add_kc_set(kc_names))
            else:
                trained_kcs = known_course.question_kcs[index]
                retagged_count += any(
                    kc_index.find_index(kc) not in trained_kcs for kc in kc_names if kc
                )
            indices.append(index)
        questions = np.array(indices)[dataset.log.question]

    new_kc_names = kc_index.names[known_course.n_kcs :]
    new_counts = {
        "questions": len(question_set) - known_course.n_questions,
        "KCs": sum(name != UNTAGGED for name in new_kc_names),
    }
    probes = [[add_question(get_or_add_kc_set((name,)))] * PROBES_PER_KC for name in new_kc_names]
    set_kcs = np.full((len(set_indices), max(map(len, set_indices))), -1, dtype=np.int32)
    for members, set_index in set_indices.items():
        set_kcs[set_index, : len(members)] = members
    if retagged_count:
        notes.append(
            f"{retagged_count:,} known questions have different KCs in this log, and keep their "
            "KCs from training"
        )
    if matches := question_index.inexact_matches | kc_index.inexact_matches:
        log_name, known_name = next(iter(matches.items()))
        notes.append(
            f"{len(matches):,} names match after normalization, such as {log_name!r} and "
            f"{known_name!r}"
        )
    return AlignedDataset(
        course=Course(
            question_set=np.array(question_set, dtype=np.int32),
            set_kcs=set_kcs,
            n_kcs=len(kc_index.names),
            untagged_kc=kc_index.find_index(UNTAGGED),
        ),
        log=vocabulary.restrict_times(
            replace(dataset.log, question=questions.astype(np.int32)), dataset.time_marks
        ),
        kcs=kc_index.names,
        probes=np.vstack([vocabulary.probes, *probes]),
        new_counts=new_counts,
        notes=notes,
    )


def _normalize_name(name: str) -> str:
    """Normalize `name`, and map "34.0" to "34": a column with an empty cell is saved as floats."""
    return re.sub(r"^(\d+)\.0$", r"\1", normalize_identifier(name))


class _NameIndex:
    """Maps a name to an index by exact match, or else by a unique match after normalization."""

    def __init__(self, names: list[str]) -> None:
        self.names = list(names)
        self.inexact_matches: dict[str, str] = {}
        self._exact_indices = {name: index for index, name in enumerate(names)}
        keys = list(map(_normalize_name, names))
        key_counts = Counter(keys)
        self._normalized_indices = {
            key: index for index, key in enumerate(keys) if key_counts[key] == 1
        }

    def find_index(self, name: str) -> int | None:
        if name in self._exact_indices:
            return self._exact_indices[name]
        index = self._normalized_indices.get(_normalize_name(name))
        if index is not None:
            self.inexact_matches[name] = self.names[index]
        return index

    def get_or_add_index(self, name: str) -> int:
        index = self.find_index(name)
        if index is None:
            index = self._exact_indices[name] = len(self.names)
            self.names.append(name)
        return index
