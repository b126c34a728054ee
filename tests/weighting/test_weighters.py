"""Tests that run on every installed weighter, followed by tests of individual weighters."""

import math
from dataclasses import replace

import numpy as np
import pytest

from learnbench.benchmark.errors import Skip
from learnbench.benchmark.model import Context
from learnbench.benchmark.registry.discovery import list_installed_models
from learnbench.benchmark.weighting.collection import Collection
from learnbench.benchmark.weighting.material import Article, Link, Material, Node
from learnbench.benchmark.weighting.protocol import compute_validated_weights, train_weighter
from learnbench.benchmark.weighting.sources import DATASET_STORE

WEIGHTERS = list_installed_models("weighting")


@pytest.fixture(autouse=True)
def shared_home(tmp_path_factory, monkeypatch):
    """Share the prepared dataset and the embedding cache between the tests of this module."""
    monkeypatch.setenv("LEARNBENCH_HOME", str(tmp_path_factory.getbasetemp() / "weighters-home"))


@pytest.fixture
def examples():
    return Collection.load(DATASET_STORE.prepare("lectures").path).examples


@pytest.fixture
def build_weighter(tiny_encoder):
    def build_and_train(model_name, train_examples=()):
        model_class = WEIGHTERS[model_name].load()
        has_encoder = hasattr(model_class.create_config("cpu"), "encoder")
        settings = {"encoder": tiny_encoder("bert")} if has_encoder else {}
        weighter = model_class(model_class.create_config("cpu", settings), Context())
        train_weighter(weighter, train_examples)
        return weighter

    return build_and_train


def build_material(edges, **mention_counts):
    """Build a graph with one-letter node ids. An edge is a string such as "ab"."""
    nodes = {}
    for node_id in sorted({*mention_counts, *"".join(edges)}):
        if node_id in mention_counts:
            link = Link(mentions=mention_counts[node_id], context=0.5)
            nodes[node_id] = Node("identified", Article(name=node_id), link)
        else:
            nodes[node_id] = Node("related", Article(name=node_id))
    return Material(title="", text="", nodes=nodes, edges=[tuple(edge) for edge in edges])


@pytest.mark.parametrize("model_name", WEIGHTERS)
def test_weights_are_finite_and_independent_of_node_order(model_name, build_weighter, examples):
    assert WEIGHTERS[model_name].load().__doc__
    first_weighter, second_weighter = (build_weighter(model_name, examples[:8]) for _ in range(2))
    edge_cases = [build_material([]), build_material([], a=1), build_material([], b=1, a=1)]
    for material in [*edge_cases, examples[9].material]:
        weights = compute_validated_weights(first_weighter, material)
        reversed_material = replace(material, nodes=dict(reversed(material.nodes.items())))
        reversed_weights = compute_validated_weights(second_weighter, reversed_material)
        assert reversed_weights == pytest.approx(weights, abs=1e-6)
        concept_count = sum(":" not in node_id for node_id in material.nodes)
        assert len(material.rank_concepts(weights)) == concept_count
    assert len(set(weights.values())) > 1


@pytest.mark.parametrize("model_name", WEIGHTERS)
def test_weights_depend_on_labels_only_if_declared(model_name, build_weighter, examples):
    train_examples, material = examples[:12], examples[12].material
    relabeled = [replace(example, gold=[["program"], ["value"]]) for example in train_examples]
    original_weights = build_weighter(model_name, train_examples).weigh(material)
    relabeled_weights = build_weighter(model_name, relabeled).weigh(material)
    declares_labels = "uses labels" in WEIGHTERS[model_name].load().caveat
    assert (original_weights != relabeled_weights) == declares_labels


def test_graph_weighters_match_hand_computed_values(build_weighter):
    material = build_material(["ab", "ac", "ba", "bc", "bd"], a=5, b=1)
    assert build_weighter("cf").weigh(material) == {"a": 5, "b": 1, "c": 2, "d": 1}
    degrees = build_weighter("degree").weigh(material)
    assert degrees == {"a": 2 / 4, "b": 3 / 4, "c": 2 / 4, "d": 1 / 4}
    betweenness = build_weighter("betweenness").weigh(material)
    assert betweenness == pytest.approx({"a": 0, "b": 2 / 3, "c": 0, "d": 0})
    pagerank = build_weighter("pagerank").weigh(material)
    incoming_mass = pagerank["b"] / 3 + (pagerank["c"] + pagerank["d"]) / 4
    assert pagerank["d"] == pytest.approx(0.15 / 4 + 0.85 * incoming_mass)


def test_cf_idf_discounts_related_concepts_and_categories(build_weighter):
    material = build_material(["ab", "ac", "ad"], a=4)
    material.nodes["b"] = Node("related", Article(name="b", incoming=100))
    material.nodes["c"] = Node("category", Article(name="c", incoming=50, subcategories=20))
    weighter = build_weighter("cf-idf")
    weighter.fit([build_material([], a=1), build_material([], z=1), build_material([], z=1)])
    ln = math.log
    expected = {"a": 4 * ln(2), "b": ln(4) / ln(100), "c": ln(4) / ln(50) / ln(20), "d": ln(4)}
    assert weighter.weigh(material) == pytest.approx(expected)


def test_sbert_harmonic_applies_equation_1_to_identified_concepts(build_weighter, examples):
    material = examples[0].material
    sbert_weights = build_weighter("sbert").weigh(material)
    harmonic_weights = build_weighter("sbert-harmonic").weigh(material)
    for node_id, node in material.nodes.items():
        expected = sbert_weights[node_id]
        if node.link:
            expected = 2 * node.link.context * expected / (node.link.context + expected)
        assert harmonic_weights[node_id] == pytest.approx(expected)


def test_sbert_harmonic_skips_without_contextual_scores(build_weighter):
    material = build_material([], a=1)
    material.nodes["a"] = Node("identified", Article(name="a"), Link(mentions=1))
    with pytest.raises(Skip, match="contextual"):
        build_weighter("sbert-harmonic").weigh(material)


@pytest.mark.parametrize(("model_name", "truncates"), [("sbert", True), ("fusion-weight", False)])
def test_only_sbert_truncates_a_long_text(model_name, truncates, build_weighter, examples):
    weighter, material = build_weighter(model_name), examples[0].material
    first_weights, second_weights = (
        weighter.weigh(replace(material, text=material.text * 3 + suffix * 99))
        for suffix in (" key", " tree")
    )
    assert (first_weights == pytest.approx(second_weights, abs=1e-5)) == truncates


def test_learned_prior_is_leave_one_out(build_weighter, examples):
    material, gold = examples[0].material, {concept for (concept,) in examples[0].gold}
    expected = build_weighter("fusion-weight-learned", examples[1:])._build_feature_matrix(material)
    actual = build_weighter("fusion-weight-learned", examples)._build_feature_matrix(material, gold)
    np.testing.assert_allclose(actual, expected, atol=1e-6)
