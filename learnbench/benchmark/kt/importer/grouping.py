"""Operations on arrays of non-negative integer codes, with one entry per row."""

from typing import Any

import numpy as np
import pandas as pd

from learnbench.benchmark.kt.log import Bools, Ints


def get_group_ids(*keys: Any) -> Ints:
    """Return an id for each distinct combination of `keys`, in order of first appearance."""
    group_ids, bound = np.zeros(len(keys[0]), dtype=np.int64), 1
    for key in map(np.asarray, keys):
        codes = pd.factorize(key)[0] if key.dtype.kind == "f" else key
        code_count = int(codes.max(initial=0)) + 1
        if bound * code_count >= 2**63:
            group_ids, bound = pd.factorize(group_ids)[0], len(group_ids)
        group_ids, bound = group_ids * code_count + codes, bound * code_count
    return pd.factorize(group_ids)[0]


def find_changes(*keys: Any) -> Bools:
    """Return whether each row differs from the previous row in any of `keys`."""
    is_changed = np.zeros(len(keys[0]), dtype=bool)
    is_changed[:1] = True
    for key in map(np.asarray, keys):
        is_changed[1:] |= key[1:] != key[:-1]
    return is_changed


def get_group_values(values: Any, group_ids: Any) -> Any:
    """Return the last of `values` in each group."""
    values, group_ids = np.asarray(values), np.asarray(group_ids)
    group_values = np.zeros(int(group_ids.max(initial=0)) + 1, dtype=values.dtype)
    group_values[group_ids] = values
    return group_values


def is_function_of(values: Any, group_ids: Any, min_share: float = 1.0) -> bool:
    """Return whether `values` is constant within each group, for `min_share` of the rows."""
    is_equal = get_group_values(values, group_ids)[group_ids] == np.asarray(values)
    return bool(is_equal.sum() >= min_share * len(is_equal))


def count_pairs(group_ids: Any) -> int:
    """Return the number of unordered pairs of rows that are in the same group."""
    sizes = np.bincount(group_ids)
    return int((sizes * (sizes - 1)).sum() // 2)
