"""Canvas's gradebook export."""

import math
import re

import numpy as np

from learnbench.benchmark.kt.importer.answers import parse_number
from learnbench.benchmark.kt.importer.formats._canvas import distinguish_namesakes
from learnbench.benchmark.kt.importer.gradebook import drop_rows, encode_gradebook
from learnbench.benchmark.kt.importer.options import ImportOptions
from learnbench.benchmark.kt.importer.row_source import RowSource
from learnbench.benchmark.kt.importer.rows import EncodedRows
from learnbench.benchmark.kt.importer.schema import find_columns, has_columns, infer_schema
from learnbench.benchmark.kt.importer.table import join_columns

SIGNATURE = "the columns 'ID' and 'Section', and assignments such as 'Quiz 1 (501)'"
_ASSIGNMENT_PATTERN = r".*\(\d+\)"
# The name of a total ends with the title of a grading period, which can be a number.
_TOTAL_PATTERN = r"(.* )?(current|final|override) (score|points|grade|status) \(.*\)"


def matches_signature(source: RowSource) -> bool:
    header = source.header
    return bool(find_columns(header, _ASSIGNMENT_PATTERN)) and (
        has_columns(header, "id section")
        or has_columns(header, "id sisloginid")
        or (
            has_columns(header, "id")
            and any("Points Possible" in map(str.strip, row) for row in source.first_data_rows[:3])
        )
    )


def read_rows(source: RowSource, options: ImportOptions) -> EncodedRows:
    table = source.read_table()
    id_index = find_columns(table.names, r"[\W_]*i[\W_]*d[\W_]*")[0]
    name_columns = find_columns(table.names, "student|last ?name|first ?name")[:2]
    name_columns = name_columns or list(range(min(id_index, 2))) or [id_index]
    schema = infer_schema(table, options, {"student": name_columns, "time": [], "kcs": []})
    names = join_columns([table.columns[index] for index in name_columns], ", ")
    # The rows of posting policies and of maximum points come first. Their labels are translated.
    has_no_id = table.columns[id_index].match("(?i)(na|nan)?")
    is_label = names.match("(?i)(points possible)?(, )?")
    is_heading = has_no_id & (is_label | ((np.arange(len(table)) < 2) & ~has_no_id.all()))
    points_rows = np.flatnonzero(is_heading & ~names.match("(, )?"))
    maxima = {}
    for index in find_columns(table.names, _ASSIGNMENT_PATTERN):
        column = table.columns[index]
        text = column.get_text(points_rows[0]) if len(points_rows) else ""
        is_total = text.startswith("(") or re.fullmatch(_TOTAL_PATTERN, column.name, re.IGNORECASE)
        if not (math.isnan(maximum := parse_number(text)) and is_total):  # "(read only)"
            maxima[index] = maximum
            verdicts = column.values.replace({"complete": "pass", "incomplete": "fail"})
            table = table.replace_column(index, column.replace_values(verdicts))
    is_test_student = names.match("Student, Test|Test Student")
    table, notes = drop_rows(table, is_heading | is_test_student, "rows that are not students")
    table = distinguish_namesakes(table, schema, id_index)
    return encode_gradebook(table, schema, options, maxima, is_text_unanswered=True, notes=notes)
