"""Factories and assertions that several test packages share."""

import socket
import time
from itertools import pairwise

import numpy as np
import torch

from learnbench.benchmark.job import Job, Record
from learnbench.benchmark.kt.batching import BatchSource
from learnbench.benchmark.kt.datasets.dataset import build_dataset
from learnbench.benchmark.kt.log import Log
from learnbench.benchmark.kt.mastery.checkpoint import Origin, TrainedModel
from learnbench.benchmark.kt.mastery.vocabulary import Vocabulary
from learnbench.benchmark.kt.sampling import LengthBucketSampler
from learnbench.benchmark.model import Context
from learnbench.edukg.graph import Concept, ConceptGraph


def make_random_dataset(lengths, *, question_count=12, kc_count=6, kcs_per_question=None, seed=0):
    """Return a dataset with random answers. By default, a question has one to three KCs."""
    rng = np.random.default_rng(seed)
    tags = {
        question: [
            f"k{kc}"
            for kc in rng.choice(kc_count, kcs_per_question or 1 + question % 3, replace=False)
        ]
        for question in range(question_count)
    }
    return build_dataset(
        student=np.repeat(np.arange(len(lengths)), lengths),
        question=rng.integers(question_count, size=sum(lengths)),
        correct=rng.integers(2, size=sum(lengths)),
        tags=tags,
    )


def make_student_log(question, correct):
    return Log(
        offsets=np.array([0, len(question)]), question=np.array(question), correct=np.array(correct)
    )


def build_model(model_class, dataset, **settings):
    """Return an untrained float64 model in evaluation mode, with noise added to every weight."""
    torch.manual_seed(0)
    model = model_class(
        model_class.create_config("cpu", {"width": 8} | settings), dataset.course, Context()
    )
    model.build()
    model.prepare(dataset.log)
    with torch.no_grad():
        for weights in model.parameters():
            weights += 0.2 * torch.randn_like(weights)
    return model.double().eval()


def make_trained_model(name, model, dataset):
    """Wrap the fitted `model` in a `TrainedModel`, as `learnbench.train` does."""
    origin = Origin(
        model=name,
        from_file=False,
        profile="cpu",
        dataset="course",
        dataset_hash="d",
        students=dataset.log.n_students,
        validation={},
        libraries={},
    )
    return TrainedModel(origin=origin, vocabulary=Vocabulary.from_dataset(dataset), model=model)


def make_full_batch(dataset, features=None):
    (indices,) = LengthBucketSampler().iter_indices(dataset.log, 10**6, None)
    return BatchSource(dataset.log, dataset.course, "cpu", torch.float64, features).make_batch(
        indices
    )


def get_histories(dataset):
    """Return one list of (question, KCs, answer) per student."""
    log, kcs = dataset.log, dataset.course.question_kcs
    attempts = [
        (int(question), [int(kc) for kc in kcs[question] if kc >= 0], int(answer))
        for question, answer in zip(log.question, log.correct, strict=True)
    ]
    return [attempts[start:end] for start, end in pairwise(log.offsets)]


def compute_logits_in_log_order(model, dataset):
    """Compute the logits with the model's sampler, as prediction does, but with gradients."""
    logits = torch.zeros(len(dataset.log), dtype=torch.float64)
    features = model.features(dataset.log)
    source = BatchSource(dataset.log, dataset.course, "cpu", torch.float64, features)
    for batch in map(source.make_batch, model.make_sampler().iter_indices(dataset.log, 40, None)):
        logits[batch.scored.gather(batch.log_indices)] = batch.scored.gather(model(batch))
    return logits


def assert_matches_reference(model, dataset, reference):
    """`reference(model, history)` yields one student's logits from a naive implementation."""
    actual = compute_logits_in_log_order(model, dataset)
    expected = torch.stack(
        [
            logit.squeeze()
            for history in get_histories(dataset)
            for logit in reference(model, history)
        ]
    )
    torch.testing.assert_close(actual, expected)
    parameters = {
        name: weights for name, weights in model.named_parameters() if weights.requires_grad
    }
    direction = torch.randn_like(actual)
    gradients = [
        torch.autograd.grad(logits @ direction, list(parameters.values()), materialize_grads=True)
        for logits in (actual, expected)
    ]
    torch.testing.assert_close(
        *(dict(zip(parameters, values, strict=True)) for values in gradients)
    )


def make_record(model="a", fold=0, auc=0.7, *, status="ok", threads=1, finish_day=1, **job_fields):
    defaults = {
        "task": "kt",
        "protocol": 1,
        "dataset": "course",
        "dataset_hash": "d" * 16,
        "source_hash": "s",
        "profile": "cpu",
        "config": {},
        "settings": {},
        "device": "cpu",
    }
    return Record(
        job=Job(**defaults | job_fields, model=model, fold=fold),
        status=status,
        cause="" if status == "ok" else "it broke",
        metrics={"auc": auc, "accuracy": 0.6, "log_loss": None if auc is None else 1 - auc},
        costs={"parameters": 10.0, "train_attempts_per_s": 1000.0, "peak_memory_mb": 100.0},
        counts={"test_attempts": 10_000},
        paired={"auc": [auc] * 4},
        finished=f"2027-01-{finish_day:02}T00:00:00+00:00",
        seconds=1.0,
        commit=None,
        libraries={},
        hardware={"cpu": "Some CPU", "threads": threads},
    )


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def wait_until(condition, timeout=120):
    deadline = time.monotonic() + timeout
    while not condition():
        assert time.monotonic() < deadline, f"the condition is still false after {timeout} seconds"
        time.sleep(0.05)


def make_sample_graph(name="Week 1: <i>'s *best*", title="Languages"):
    """Return a graph whose names contain HTML and Markdown syntax."""
    rows = [
        ("C++", "identified", 2.0, [1, 2]),
        ("<script>alert(1)</script>", "identified", 1.0, [2]),
        ("O'Reilly", "related", 0.5, []),
        ("*books*", "category", -1.0, []),
    ]
    nodes = [
        Concept(
            uri=f"x:{text}",
            name=text,
            kind=node_type,
            weight=weight,
            abstract=f"All about <b>{text}</b>.",
            url="https://example.org/a",
            slides=slides,
        )
        for text, node_type, weight, slides in rows
    ]
    return ConceptGraph(
        name=name,
        title=title,
        made_by={"kb": "x"},
        keyphrases=["C++"],
        slides=["C++ is **old**", "C++ and <script>"],
        nodes=nodes,
        links=[("x:C++", "x:*books*"), ("x:C++", "x:O'Reilly")],
    )
