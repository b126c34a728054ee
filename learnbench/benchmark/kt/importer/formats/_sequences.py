"""Encode a log that has one list of values per student and field."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from learnbench.benchmark.errors import DataError
from learnbench.benchmark.kt.importer.options import ImportOptions
from learnbench.benchmark.kt.importer.row_source import RowSource
from learnbench.benchmark.kt.importer.rows import EncodedRows, encode_rows
from learnbench.benchmark.kt.importer.schema import find_columns, infer_schema
from learnbench.benchmark.kt.importer.table import Column, Table

# A line number, a student, and the lists by pyKT's field name.
History = tuple[int, str, Mapping[str, Sequence[str]]]
_FIELDS_BY_ROLE = {
    "student": "uid",
    "question": "questions",
    "kcs": "concepts",
    "correct": "responses",
    "time": "timestamps",
}
_PADDING = "-1"


def encode_histories(
    source: RowSource, histories: Iterable[History], options: ImportOptions
) -> EncodedRows:
    """Expand `histories` to one row per entry, without padding or the context of a window."""
    cells: dict[str, list[str]] = {"uid": []}
    lines: list[int] = []
    for line, student, lists in histories:
        length = len(lists["responses"])
        for name, values in lists.items():
            cells.setdefault(name, []).extend(values)
        cells["uid"] += [student] * length
        lines += [line] * length
        for name, values in cells.items():
            if len(values) != len(lines):
                raise DataError(
                    f"{source.location_prefix}{line}: this student has {length} responses and "
                    f"{length + len(values) - len(lines)} {name}. Export the file again: a "
                    "spreadsheet truncates long lists."
                )
    columns = {name: Column.from_texts(name, values) for name, values in cells.items()}
    table = Table(
        source.location_prefix, source.header_location, [*columns.values()], np.array(lines)
    )
    masks = [columns[name].match(_PADDING) for name in {"responses", "selectmasks"} & {*columns}]
    table = table.select(~np.logical_or.reduce(masks))
    defaults = {role: find_columns(table.names, name) for role, name in _FIELDS_BY_ROLE.items()}
    for role in ("question", "kcs", "time"):  # a field that a dataset lacks is -1 or NA
        defaults[role] = [i for i in defaults[role] if not table.columns[i].match("-1|NA").all()]
    rows = encode_rows(table, infer_schema(table, options, defaults), options, kc_separator="_")
    if repeat_columns := find_columns(table.names, "is_repeat"):  # marks an attempt's further KCs
        is_first_row = ~rows.table.columns[repeat_columns[0]].match("1")
        return replace(rows, attempt_ids=is_first_row.cumsum())
    # Equal entries of a list are retries, even with the same timestamp.
    return replace(rows, identity_columns=[])
