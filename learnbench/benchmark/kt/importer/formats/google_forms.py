"""The CSV download of a Google Forms quiz."""

import math
import re
from collections.abc import Sequence

from learnbench.benchmark.kt.importer.gradebook import encode_gradebook
from learnbench.benchmark.kt.importer.options import ImportOptions
from learnbench.benchmark.kt.importer.row_source import RowSource
from learnbench.benchmark.kt.importer.rows import EncodedRows
from learnbench.benchmark.kt.importer.schema import (
    ROLE_ALIASES,
    find_columns,
    infer_schema,
    normalize_column_name,
)
from learnbench.benchmark.kt.importer.table import Table

SIGNATURE = "the columns 'QUESTION', 'QUESTION [Score]' and 'QUESTION [Feedback]'"


def matches_signature(source: RowSource) -> bool:
    return _is_linked_sheet(source) or bool(
        _find_score_columns(source.header, source.first_data_rows)
    )


def _is_linked_sheet(source: RowSource) -> bool:
    """Return whether the file has the total score and the responses, but no other scores."""
    keys = list(map(normalize_column_name, source.header))
    return (
        keys[:1] == ["timestamp"]
        and "score" in keys[1:3]
        and not {*ROLE_ALIASES["question"], *ROLE_ALIASES["kcs"]}.intersection(keys)
        and any(re.fullmatch(r"\d+ / \d+", c) for row in source.first_data_rows for c in row[1:3])
    )


def read_rows(source: RowSource, options: ImportOptions) -> EncodedRows:
    table = source.read_table()
    score_columns = _find_score_columns(table.names, source.first_data_rows)
    if not score_columns:
        table.raise_header_error(
            "this is a Google Form's linked spreadsheet, which has responses but no score for each "
            "question. In the form's Responses tab, choose 'Download responses (.csv)'."
        )
    # A question such as "Name" has no points, and its score cells are "-- / 0".
    maxima = {i: math.nan for i in score_columns if not table.columns[i].match("(-- / 0)?").all()}
    defaults: dict[str, list[int]] = {"question": [], "kcs": [], "correct": []}
    if email_columns := _find_email_columns(table):
        defaults["student"] = email_columns[:1]
    if score_columns[0] > 2 and table.columns[0].match(r"\d+\D\d+\D\d+ .*").all():
        defaults["time"] = [0]
    schema = infer_schema(table, options, defaults)
    # Two people can share a name, but not an email address or an id.
    has_ids = bool(email_columns or find_columns(schema.get_names("student"), "username|.*id"))
    return encode_gradebook(
        table, schema, options, maxima, has_submissions=has_ids or options.is_explicit("student")
    )


def _find_score_columns(names: list[str], rows: list[Sequence[str]]) -> list[int]:
    """The suffixes are translated, but a score always follows a response and is "1.00 / 2"."""
    return find_columns(names, r".* \[Score\]") or [
        index
        for index in find_columns(names, r".* \[[^\]]+\]")
        if names[index].startswith(f"{names[index - 1]} [")
        and any(re.fullmatch(r"\S+ / \d+", "".join(row[index : index + 1])) for row in rows)
    ]


def _find_email_columns(table: Table) -> list[int]:
    return [index for index, column in enumerate(table.columns) if column.match(".+@.+").all()]
