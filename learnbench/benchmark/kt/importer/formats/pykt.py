"""pyKT's sequence files: a row has up to 200 entries of one student, padded with -1."""

import re

from learnbench.benchmark.kt.importer.formats._sequences import encode_histories
from learnbench.benchmark.kt.importer.options import ImportOptions
from learnbench.benchmark.kt.importer.row_source import RowSource
from learnbench.benchmark.kt.importer.rows import EncodedRows
from learnbench.benchmark.kt.importer.schema import has_columns, normalize_column_name

SIGNATURE = "the columns 'uid', 'responses', and 'concepts' or 'questions', with lists as cells"
_LIST_FIELDS = ("questions", "concepts", "responses", "timestamps", "selectmasks", "is_repeat")


def matches_signature(source: RowSource) -> bool:
    return any(
        has_columns(source.header, f"uid responses {key}") for key in ("concepts", "questions")
    )


def read_rows(source: RowSource, options: ImportOptions) -> EncodedRows:
    table = source.read_table()
    columns = {normalize_column_name(column.name): column for column in table.columns}
    if "orirow" in columns:
        table.raise_header_error(
            "this is one of pyKT's question-level test files, which omit each student's first "
            "answer. Import test_sequences.csv instead."
        )
    if not len(table):
        table.raise_header_error("the file has no sequences. Export the file again.")
    fields = {
        name: column
        for name in _LIST_FIELDS
        if (column := columns.get(normalize_column_name(name)))
        and (name == "responses" or not column.values.isin(["", "NA"]).all())
    }
    histories = (
        (
            line,
            columns["uid"].get_text(row),
            # A list in a DataFrame's cell is joined by "|".
            {name: re.split("[,|]", column.get_text(row)) for name, column in fields.items()},
        )
        for row, line in enumerate(table.lines.tolist())
    )
    return encode_histories(source, histories, options)
