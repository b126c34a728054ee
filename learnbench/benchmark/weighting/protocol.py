"""Train a weighter on four of five folds, and score its top concepts on the test fold."""

import hashlib
import math
import time
from collections import defaultdict
from collections.abc import Sequence
from numbers import Real
from typing import Any

from scipy.optimize import linear_sum_assignment

from learnbench.benchmark.errors import LearnbenchError
from learnbench.benchmark.job import Outcome, Predictions
from learnbench.benchmark.model import Model
from learnbench.benchmark.registry.discovery import require_subclass
from learnbench.benchmark.statistics.top_k import compute_scores, format_metric_key
from learnbench.benchmark.weighting.collection import Collection, GoldLabels, LabeledMaterial
from learnbench.benchmark.weighting.contract import Weighter
from learnbench.benchmark.weighting.material import Material

FOLD_COUNT = 5
CUTOFFS = (3, 5, 10)
METRICS = ("f1", "precision", "recall")


def require_weighter(model_class: type[Model]) -> type[Weighter[Any]]:
    return require_subclass(model_class, Weighter, "concept weighter")


def split_examples(
    examples: Sequence[LabeledMaterial], fold: int
) -> tuple[list[LabeledMaterial], list[LabeledMaterial]]:
    """Return the training and test examples of `fold`. The split depends only on the ids."""
    shuffled = sorted(examples, key=lambda example: hashlib.sha256(example.id.encode()).digest())
    train_examples = [
        example for index, example in enumerate(shuffled) if index % FOLD_COUNT != fold
    ]
    return train_examples, shuffled[fold::FOLD_COUNT]


def train_weighter(weighter: Weighter[Any], examples: Sequence[LabeledMaterial]) -> None:
    """Call `fit`, and then `learn` if the weighter declares `uses_labels`."""
    materials = [example.material for example in examples]
    weighter.fit(materials)
    if weighter.uses_labels:
        golds = [{concept for label in example.gold for concept in label} for example in examples]
        weighter.learn(materials, golds)


def compute_validated_weights(weighter: Weighter[Any], material: Material) -> dict[str, float]:
    """Call `weigh`, and raise unless every node has a finite weight."""
    weights = weighter.weigh(material)
    for node_id in material.nodes:
        if not isinstance(weight := weights.get(node_id), Real) or not math.isfinite(weight):
            raise LearnbenchError(
                f"In material {material.title!r}, the weight of node {node_id!r} is {weight!r}. "
                "Return a finite number for every node."
            )
    return {node_id: float(weights[node_id]) for node_id in material.nodes}


def count_hits(concepts: Sequence[str], gold: GoldLabels) -> int:
    """Return the size of the maximum bipartite matching between `concepts` and gold labels."""
    if not concepts:
        return 0
    is_match = [[concept in label for label in gold] for concept in concepts]
    rows, columns = linear_sum_assignment(is_match, maximize=True)
    return sum(is_match[row][column] for row, column in zip(rows, columns, strict=True))


def evaluate_weighter(
    weighter: Weighter[Any], collection: Collection, fold: int
) -> tuple[Outcome, Predictions]:
    train_examples, test_examples = split_examples(collection.examples, fold)
    start_time = time.perf_counter()
    train_weighter(weighter, train_examples)
    material_counts: dict[str, list[float | None]] = defaultdict(list)
    predictions: Predictions = defaultdict(list)
    for example in test_examples:
        weights = compute_validated_weights(weighter, example.material)
        top_concepts = example.material.rank_concepts(weights)[: max(CUTOFFS)]
        material_counts["gold"].append(len(example.gold))
        for k in CUTOFFS:
            hit_count = count_hits(top_concepts[:k], example.gold)
            material_counts[format_metric_key("hits", k)].append(hit_count)
            material_counts[format_metric_key("returned", k)].append(k)
        predictions["material"] += [example.id] * len(top_concepts)
        predictions["rank"] += range(1, len(top_concepts) + 1)
        predictions["concept"] += top_concepts
        predictions["weight"] += [weights[concept] for concept in top_concepts]
    gold_counts = collection.count_gold_node_types()
    gold_summary = ", ".join(
        f"{count} {node_type} ({count / sum(gold_counts.values()):.0%})"
        for node_type, count in gold_counts.items()
    )
    outcome = Outcome(
        status="ok",
        metrics=compute_scores(material_counts, METRICS, CUTOFFS),
        costs={"seconds": time.perf_counter() - start_time},
        counts={"materials": len(test_examples)}
        | {f"gold_{node_type}": count for node_type, count in gold_counts.items()},
        paired=dict(material_counts),
        notes=sorted(weighter.notes),
        about=[*filter(None, [collection.note]), f"Gold concepts (Figure 7): {gold_summary}."],
        versions=weighter.versions,
    )
    return outcome, dict(predictions)
