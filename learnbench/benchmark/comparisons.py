"""Compare the rows of ranked tables: in pairs, across datasets, and against their costs."""

from collections.abc import Callable, Sequence
from itertools import combinations

import numpy as np
from scipy.stats import rankdata

from learnbench.benchmark.statistics.verdicts import Difference
from learnbench.benchmark.tables import Row, Table
from learnbench.benchmark.task import Column

PairwiseDifferences = dict[tuple[str, str], Difference]  # by the labels of the two rows


def compare_all_pairs(table: Table, max_row_count: int) -> PairwiseDifferences:
    """Test each of the best `max_row_count` rows minus each lower-ranked one.

    The multiple-comparison correction covers all of these pairs.
    """
    pairs = list(combinations(table.ranked[:max_row_count], 2))
    return {
        (higher.label, lower.label): difference
        for (higher, lower), difference in zip(pairs, table.compare_rows(pairs), strict=True)
        if difference
    }


def average_ranks(tables: Sequence[Table]) -> dict[str, float]:
    """Return the mean rank, by label and best first, of the models that every table ranks.

    Each table is re-ranked among these models only, and equal scores share their mean rank.
    """
    if not tables:
        return {}
    table_ranks = [{row.label: row.rank or 0 for row in table.ranked} for table in tables]
    labels = [label for label in table_ranks[0] if all(label in ranks for ranks in table_ranks)]
    common_ranks = [rankdata([ranks[label] for label in labels]) for ranks in table_ranks]
    mean_ranks = zip(labels, np.mean(common_ranks, axis=0).tolist(), strict=True)
    return dict(sorted(mean_ranks, key=lambda item: item[1]))


def select_primary_tables(
    unranked_tables: Sequence[Table], rank_table: Callable[[Table], Table]
) -> list[Table]:
    """Rank and return the tables that decide the best model.

    Tables without ranked rows are omitted. Tables that are not `real` are only a fallback.
    """
    real_tables = [table for table in unranked_tables if table.real]
    for candidates in (real_tables, unranked_tables):
        if tables := [table for table in map(rank_table, candidates) if table.ranked]:
            return tables
    return []


def pareto_front(rows: Sequence[Row], metric: Column, cost: Column) -> list[Row]:
    """Return the `rows` that no other row dominates in `metric` and `cost`, best `metric` first."""
    score_sign = 1 if metric.higher_is_better else -1
    cost_sign = 1 if cost.higher_is_better else -1
    points = [  # both coordinates are maximized
        ((score_sign * mean_score, cost_sign * mean_cost), row)
        for row in rows
        if (mean_score := row.compute_mean(metric)) is not None
        and (mean_cost := row.compute_mean(cost)) is not None
    ]
    front: list[Row] = []
    last_point = None
    for point, row in sorted(points, key=lambda entry: entry[0], reverse=True):
        if last_point is None or point[1] > last_point[1] or point == last_point:
            front.append(row)
            last_point = point
    return front
