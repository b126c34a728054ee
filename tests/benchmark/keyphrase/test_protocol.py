import numpy as np
import pytest
from scipy import stats

from learnbench.benchmark.keyphrase.protocol import CUTOFFS, METRICS, count_hits
from learnbench.benchmark.statistics import top_k


@pytest.mark.parametrize(
    ("hit_count", "returned_count", "gold_count", "expected"),
    [
        (1100, 2500, 4912, (44.00, 22.39, 29.68)),
        (1199, 2465, 8529, (48.64, 14.06, 21.81)),
        (640, 1535, 2481, (41.69, 25.80, 31.87)),
    ],
)
def test_scores_reproduce_table_2(hit_count, returned_count, gold_count, expected):
    def distribute_over_documents(total):
        return map(len, np.array_split(range(total), returned_count // 5))

    rankings = [
        [(f"gold{index}" if index < count else f"miss{index}", 1.0) for index in range(5)]
        for count in distribute_over_documents(hit_count)
    ]
    gold_lists = [
        [f"gold{index}" for index in range(count)]
        for count in distribute_over_documents(gold_count)
    ]
    counts = count_hits(rankings, gold_lists)
    scores = top_k.compute_scores(counts, ["precision", "recall", "f1"], [5])
    assert [100 * score for score in scores.values()] == pytest.approx(expected, abs=0.005)


def test_duplicate_phrases_count_twice_except_in_distinct_f1():
    phrases = ["Neural Networks", "neural  network", "a", "b", "c", "graphs"]
    rankings = [[(phrase, 1.0) for phrase in phrases], []]
    counts = count_hits(rankings, [["neural network", "graph", ""], ["x"]])
    scores = top_k.compute_scores(counts, METRICS, CUTOFFS)
    assert (scores["precision@5"], scores["recall@5"]) == (2 / 5, 2 / 4)
    assert scores["precision@10"] == 3 / 6
    assert scores["distinct_f1@5"] == 2 * 2 / (5 + 3)


@pytest.mark.parametrize("document_count", [9, 200])
def test_permutation_test_matches_scipy(document_count):
    rng = np.random.default_rng(3)
    # The (hits, returned, gold) rows of the first model, followed by those of the second.
    counts = np.stack([rng.integers(low, low + 3, 2 * document_count) for low in (0, 4, 8)], axis=1)
    counts[document_count:, 2] = counts[:document_count, 2]

    def compute_f1_difference(first_indices, second_indices, axis):
        first_f1 = top_k.compute_score("f1", counts[first_indices].sum(axis=-2))
        return first_f1 - top_k.compute_score("f1", counts[second_indices].sum(axis=-2))

    row_indices = np.arange(2 * document_count).reshape(2, -1)
    expected = stats.permutation_test(
        row_indices, compute_f1_difference, permutation_type="samples", rng=0
    ).pvalue
    first, second = counts.astype(float).reshape(2, -1, 3)
    assert 0.05 < expected < 0.95
    assert top_k.run_permutation_test("f1", first, second) == pytest.approx(expected, abs=0.03)
    assert top_k.run_permutation_test("f1", first, first) == 1
