"""Any other table: a log with one row per attempt, or a gradebook."""

from dataclasses import replace

import numpy as np

from learnbench.benchmark.kt.importer.formats import general_gradebook
from learnbench.benchmark.kt.importer.gradebook import drop_rows
from learnbench.benchmark.kt.importer.options import ImportOptions
from learnbench.benchmark.kt.importer.row_source import RowSource
from learnbench.benchmark.kt.importer.rows import EncodedRows, encode_rows
from learnbench.benchmark.kt.importer.schema import infer_schema
from learnbench.benchmark.kt.importer.table import Table

SIGNATURE = "a header"


def matches_signature(source: RowSource) -> bool:
    return True


def read_rows(source: RowSource, options: ImportOptions) -> EncodedRows:
    return encode_table(source.read_table(), options)


def encode_table(table: Table, options: ImportOptions) -> EncodedRows:
    schema = infer_schema(table, options)
    notes: list[str] = []
    item_columns = schema.roles.get("question") or schema.roles.get("kcs")
    if not item_columns:
        return replace(general_gradebook.encode_table(table, schema, options), is_general=True)
    if "student" in schema.roles:
        students = table.columns[schema.roles["student"][0]]
        if (is_summary := students.match(general_gradebook.SUMMARY_LABEL_PATTERN)).any():
            # A row named "Mean" is a student if other students have the same question.
            items = table.columns[item_columns[0]]
            is_summary &= items.match("") | ~np.isin(items.codes, items.codes[~is_summary])
            table, notes = drop_rows(table, is_summary, "summaries")
    return replace(encode_rows(table, schema, options), notes=notes, is_general=True)
