"""Moodle's quiz grades report, and its course gradebook export."""

import math
import re

import numpy as np

from learnbench.benchmark.kt.importer.answers import parse_number
from learnbench.benchmark.kt.importer.gradebook import drop_rows, encode_gradebook
from learnbench.benchmark.kt.importer.options import ImportOptions
from learnbench.benchmark.kt.importer.row_source import RowSource
from learnbench.benchmark.kt.importer.rows import EncodedRows
from learnbench.benchmark.kt.importer.schema import ColumnSchema, find_columns, infer_schema
from learnbench.benchmark.kt.importer.table import Table
from learnbench.benchmark.kt.log import Bools

SIGNATURE = "columns such as 'Grade/10.00' and 'Q. 1 /1.00', or 'Quiz: Fractions (Real)'"
_QUIZ_TOTAL_PATTERN = r"grade/[\d.,]+"
_QUESTION_PATTERN = r"\D{1,12}\d\S{0,8} /([\d.,]+)"  # the prefix is translated
_GRADE_ITEM_PATTERN = r"(.*) \((?:Real|Percentage)\)"
_NAME_COLUMN_PATTERN = r"(?!user)[\w ]*name|student|learner|pupil|user"


def matches_signature(source: RowSource) -> bool:
    header = source.header
    has_total = find_columns(header, r"\D+/[\d.,]+") and find_columns(header, _QUESTION_PATTERN)
    return bool(
        has_total or find_columns(header, f"{_QUIZ_TOTAL_PATTERN}|.+: {_GRADE_ITEM_PATTERN}")
    )


def read_rows(source: RowSource, options: ImportOptions) -> EncodedRows:
    table = source.read_table()
    total_columns = find_columns(table.names, r"\D+/[\d.,]+")
    if not total_columns:
        schema = _infer_roles(table, options)
        return encode_gradebook(table, schema, options, _find_grade_items(table))
    if find_columns(table.names, r"response \d+"):
        table.raise_header_error(
            "this is Moodle's Responses report, which has no marks for the questions. Download "
            "the Grades report, with 'Marks for each question' set to Yes."
        )
    maxima = {
        index: parse_number(table.names[index].rpartition("/")[2])
        for index in find_columns(table.names, _QUESTION_PATTERN)
    }
    remark_columns = find_columns(table.names, "regrade|feedback")
    if min(maxima, default=math.inf) > total_columns[0]:  # a renamed question states no maximum
        later_columns = range(total_columns[0] + 1, len(table.names))
        maxima = {i: maxima.get(i, math.nan) for i in later_columns if i not in remark_columns}
    is_average = _find_average_rows(table, {*maxima, *total_columns, *remark_columns})
    table, notes = drop_rows(table, is_average, "averages")
    schema = _infer_roles(table, options)
    # Two people can share a name, but not an email address or an id.
    student_names = schema.get_names("student")
    has_ids = len(find_columns(student_names, _NAME_COLUMN_PATTERN)) < len(student_names)
    return encode_gradebook(
        table,
        schema,
        options,
        maxima,
        has_submissions=has_ids or options.is_explicit("student"),
        is_text_unanswered=True,  # "Requires grading", in the site's language
        notes=notes,
    )


def _infer_roles(table: Table, options: ImportOptions) -> ColumnSchema:
    """Without a column of ids, students are the email addresses, or else the full names."""
    defaults = {}
    if start_columns := find_columns(table.names, "started( on)?"):
        defaults["time"] = start_columns[:1]
    schema = infer_schema(table, options, defaults)
    student_names = schema.get_names("student")
    if student_names and not find_columns(student_names, _NAME_COLUMN_PATTERN):
        return schema
    id_columns = [
        index
        for index, column in enumerate(table.columns)
        if index not in schema.ignored
        and column.match(".+" if column.name.casefold() == "id number" else ".+@.+").all()
    ]
    name_columns = find_columns(table.names, "surname|last name") + find_columns(
        table.names, "first name"
    )
    if student_columns := id_columns[-1:] or name_columns:
        defaults["student"] = student_columns
    return infer_schema(table, options, defaults)


def _find_average_rows(table: Table, result_columns: set[int]) -> Bools:
    """An average has a label in one of the name columns, and no other user or attempt data."""
    columns = [column for index, column in enumerate(table.columns) if index not in result_columns]
    filled_counts = np.zeros(len(table), dtype=int)
    has_label = np.zeros(len(table), dtype=bool)
    for column in columns:
        filled_counts += ~column.match("(?i)(na|nan|-)?")
        has_label |= column.match(r"(?i)(overall|group)\W+average")
    return has_label | ((filled_counts <= 1) & (filled_counts.sum() > 2 * len(table)))


def _find_grade_items(table: Table) -> dict[int, float]:
    """Return one column for each item that is not a total. A percentage states its maximum."""
    columns_by_item: dict[str, int] = {}
    for index, name in enumerate(table.names):
        match = re.fullmatch(_GRADE_ITEM_PATTERN, name)
        is_total = match and ": " not in match[1] and match[1].endswith(" total")
        if match and not is_total and (match[1] not in columns_by_item or "(Perc" in name):
            columns_by_item[match[1]] = index
    return dict.fromkeys(columns_by_item.values(), math.nan)
