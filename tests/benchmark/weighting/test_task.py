"""The weighting protocol, and the task through `learnbench run`."""

import json
from pathlib import Path

import pytest

import learnbench
from learnbench import LearnbenchError
from learnbench.benchmark.model import Context, NoConfig
from learnbench.benchmark.weighting.collection import Collection
from learnbench.benchmark.weighting.protocol import count_hits, split_examples
from learnbench.benchmark.weighting.sources import DATASET_STORE
from learnbench.weighting.cf import ConceptFrequency


@pytest.fixture
def examples():
    return Collection.load(DATASET_STORE.prepare("lectures").path).examples


def test_hits_are_a_maximum_one_to_one_matching():
    assert count_hits(["a", "b"], [["a", "b"], ["a"]]) == 2
    assert count_hits(["a", "b"], [["a", "b"]]) == 1
    assert count_hits(["a"], [["a"], ["a"]]) == 1
    assert count_hits([], [["a"]]) == count_hits(["a"], []) == 0


def test_folds_partition_the_examples_regardless_of_order(examples):
    splits = [split_examples(examples, fold) for fold in range(5)]
    all_ids = sorted(example.id for example in examples)
    assert len(set(all_ids)) == 15
    assert sorted(example.id for _, test in splits for example in test) == all_ids
    for train, test in splits:
        assert sorted(example.id for example in train + test) == all_ids
    assert split_examples(examples[::-1], 2) == splits[2]


def test_modified_dataset_file_is_rejected():
    path = DATASET_STORE.prepare("lectures").path
    path.write_text(path.read_text().replace('"mentions": 1', '"mentions": 2'))
    with pytest.raises(LearnbenchError, match="is damaged"):
        Collection.load(path)


def test_table_pools_the_folds_and_has_intervals(invoke_cli, examples):
    result = invoke_cli("run", "weighting", "--model=cf", "--format=json")
    rows = {(row["model"], row["k"]): row for row in json.loads(result.stdout)}
    assert {k for _, k in rows} == {3, 5, 10}
    weighter, hit_count = ConceptFrequency(NoConfig(), Context()), 0
    for example in examples:
        top_concepts = example.material.rank_concepts(weighter.weigh(example.material))[:5]
        hit_count += sum(concept in top_concepts for (concept,) in example.gold)
    row = rows["cf", 5]
    assert (row["precision"], row["recall"]) == pytest.approx((hit_count / 75, hit_count / 52))
    assert row["f1_low"] < row["f1"] == pytest.approx(2 * hit_count / (75 + 52))
    assert row["f1"] < row["f1_high"]
    assert "44 identified (85%), 8 related (15%)" in row["notes"][-1]


def test_row_label_shows_that_a_weighter_uses_labels(disable_mlflow):
    (record,) = learnbench.run("weighting", models="popularity", folds=0).records
    assert record.job.label == "popularity (control, uses labels)"


def test_missing_weight_fails_the_job(disable_mlflow):
    Path("custom.py").write_text(
        "from learnbench.benchmark.weighting.contract import Weighter\n"
        "class Custom(Weighter):\n    def weigh(self, material):\n        return {}\n"
    )
    (failure,) = learnbench.run("weighting", models="custom.py", folds=0).failures
    assert "Return a finite number for every node" in failure.cause
