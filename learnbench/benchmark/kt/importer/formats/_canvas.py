"""Identify the students of a Canvas export."""

import numpy as np

from learnbench.benchmark.kt.importer.grouping import get_group_ids, get_group_values
from learnbench.benchmark.kt.importer.schema import ColumnSchema
from learnbench.benchmark.kt.importer.table import Column, Table


def distinguish_namesakes(table: Table, schema: ColumnSchema, id_index: int) -> Table:
    """Append the Canvas user id to each name that several users have."""
    if "student" not in schema.roles:
        return table
    name_ids = get_group_ids(*(table.columns[index].codes for index in schema.roles["student"]))
    user_ids = get_group_ids(name_ids, table.columns[id_index].codes)
    is_shared = np.bincount(get_group_values(name_ids, user_ids))[name_ids] > 1
    index = schema.roles["student"][-1]
    names, ids = table.columns[index], table.columns[id_index]
    texts = [
        names.get_text(row) + (f" ({ids.get_text(row)})" if is_shared[row] else "")
        for row in range(len(table))
    ]
    return table.replace_column(index, Column.from_texts(names.name, texts))
