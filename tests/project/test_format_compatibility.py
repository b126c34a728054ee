"""Files written by an earlier release still load. Never regenerate `tests/fixtures/`."""

import json
import shutil
import zipfile
from pathlib import Path

import pytest

import learnbench
from learnbench.benchmark.keyphrase.corpus import Corpus
from learnbench.benchmark.kt.datasets.dataset import Dataset
from learnbench.benchmark.records.store import read_record
from learnbench.benchmark.weighting.collection import Collection
from tests.helpers import get_histories, make_sample_graph
from tests.paths import FIXTURE_DIRECTORY


def test_dataset_format_1():
    dataset = Dataset.load(FIXTURE_DIRECTORY / "dataset-format-1.npz")
    assert (dataset.questions, dataset.kcs, dataset.course.untagged_kc) == (
        ["7", "x,y"],
        ["", "a", "b"],
        0,
    )
    assert get_histories(dataset)[dataset.students.index("007")] == [(1, [1, 2], 1), (0, [0], 0)]
    assert dataset.log.time[1] - dataset.log.time[0] == 86_400


def test_record_format_1():
    record = read_record(FIXTURE_DIRECTORY / "record-format-1.json")
    assert (record.job.model, record.job.config["width"], record.status) == ("dkt", 64, "ok")
    assert 0.6 < record.metrics["auc"] < 0.7
    assert len(record.paired["auc"]) == 500
    assert record.curve[0]["valid_auc"] > 0.5


def test_every_model_in_format_1():
    with zipfile.ZipFile(FIXTURE_DIRECTORY / "models-format-1.zip") as archive:
        archive.extractall()
    expected = json.loads(Path("expected.json").read_text())
    assert len(expected) == 24
    for name, probabilities in expected.items():
        actual = learnbench.predict(name, "log.csv").attempts.probability
        assert list(actual) == pytest.approx(probabilities, abs=1e-4), name


def test_corpus_format_1():
    (entry,) = Corpus.load(FIXTURE_DIRECTORY / "corpus-format-1.jsonl").entries
    assert (entry.id, entry.text, entry.gold) == ("007", "Cafés\n\nA hash table.", ["hash table"])


def test_collection_format_1():
    (example,) = Collection.load(FIXTURE_DIRECTORY / "collection-format-1.jsonl").examples
    node = example.material.nodes["stack"]
    assert (example.gold, node.article.text, node.link.mentions) == (
        [["stack"]],
        "Unlike a queue.",
        1,
    )
    assert example.material.edges == [("stack", "category:data"), ("stack", "queue")]


def test_graph_store_format_1():
    store = learnbench.GraphStore(shutil.copy(FIXTURE_DIRECTORY / "graphs-format-1.sqlite", "."))
    assert store.graph(*store.materials()) == make_sample_graph()
    assert [(mark.learner, mark.type, mark.name) for mark in store.marks()] == [
        ("ann", "did_not_understand", "C++")
    ]
