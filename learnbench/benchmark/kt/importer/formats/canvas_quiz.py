"""The Student Analysis report of a Canvas classic quiz."""

import re
from dataclasses import replace

from learnbench.benchmark.kt.importer.answers import parse_number
from learnbench.benchmark.kt.importer.formats._canvas import distinguish_namesakes
from learnbench.benchmark.kt.importer.gradebook import drop_rows, encode_gradebook
from learnbench.benchmark.kt.importer.options import ImportOptions
from learnbench.benchmark.kt.importer.row_source import RowSource
from learnbench.benchmark.kt.importer.rows import EncodedRows
from learnbench.benchmark.kt.importer.schema import find_columns, has_columns, infer_schema

SIGNATURE = "the column 'submitted', and a response and a score column for each question"
_QUESTION_PATTERN = r"\d+:.*"  # the id and the text. The next column is named by the maximum.


def matches_signature(source: RowSource) -> bool:
    header = source.header
    return has_columns(header, "submitted") and bool(find_columns(header[:-1], _QUESTION_PATTERN))


def read_rows(source: RowSource, options: ImportOptions) -> EncodedRows:
    table = source.read_table()
    maxima = {}
    for index in find_columns(table.names[:-1], _QUESTION_PATTERN):
        scores, question = table.columns[index + 1], table.names[index]
        # pandas appends ".1" to the second of two equal names.
        maxima[index + 1] = parse_number(re.sub(r"(\.\d+)\.\d+$", r"\1", scores.name))
        table = table.replace_column(index + 1, replace(scores, name=question))
    defaults = {"student": "name", "time": "submitted"}
    schema = infer_schema(
        table, options, {role: find_columns(table.names, name) for role, name in defaults.items()}
    )
    schema = replace(schema, ignored=[*schema.ignored, *(index - 1 for index in maxima)])
    notes: list[str] = []
    id_columns = find_columns(table.names, "id")
    if id_columns and "student" in schema.roles:
        is_anonymous = table.columns[id_columns[0]].match("")
        is_test_student = table.columns[schema.roles["student"][0]].match("Test Student")
        table, notes = drop_rows(table, is_anonymous | is_test_student, "test or anonymous users")
        table = distinguish_namesakes(table, schema, id_columns[0])
    return encode_gradebook(
        table, schema, options, maxima, has_submissions=bool(id_columns), notes=notes
    )
