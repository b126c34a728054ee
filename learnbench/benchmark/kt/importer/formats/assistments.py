"""The ASSISTments datasets of 2009, 2012, 2015 and 2017."""

from dataclasses import replace

from learnbench.benchmark.kt.importer.grouping import get_group_ids
from learnbench.benchmark.kt.importer.kc_lists import DEFAULT_SEPARATOR
from learnbench.benchmark.kt.importer.options import ImportOptions
from learnbench.benchmark.kt.importer.row_source import RowSource
from learnbench.benchmark.kt.importer.rows import EncodedRows, encode_rows
from learnbench.benchmark.kt.importer.schema import find_columns, has_columns, infer_schema

SIGNATURE = "the columns of a published dataset, such as 'order_id', 'problem_id' and 'skill_id'"
_RELEASE_COLUMNS = (
    "orderid userid problemid correct skillid",  # 2009
    "problemlogid userid problemid correct",  # 2012
    "logid userid sequenceid correct",  # 2015, in which a problem set stands for its one skill
    "problemid assistmentid skill starttime correct",  # 2017
)


def matches_signature(source: RowSource) -> bool:
    return any(has_columns(source.header, keys) for keys in _RELEASE_COLUMNS)


def read_rows(source: RowSource, options: ImportOptions) -> EncodedRows:
    table = source.read_table()
    id_columns = find_columns(table.names, "order.?id|(problem.?)?log.?id")[:1]
    defaults = {"student": find_columns(table.names, "user.?id|student.?id|itest.?id")[:1]}
    if not find_columns(table.names, "skill.*"):
        defaults["kcs"] = find_columns(table.names, "sequence.?id")
    schema = infer_schema(table, options, defaults)
    if "time" not in schema.roles:
        schema = infer_schema(table, options, defaults | {"time": id_columns})
    for index in schema.roles.get("kcs", []):
        column = table.columns[index]
        names = column.values.mask(column.values.isin(["NA", "noskill"]), "")
        table = table.replace_column(index, column.replace_values(names))
    has_skill_ids = find_columns(schema.get_names("kcs"), "skill.?id")
    separator = rf"{DEFAULT_SEPARATOR}|(?<=\d)[_,;](?=\d)" if has_skill_ids else None
    rows = encode_rows(table, schema, options, separator)
    rows = replace(
        rows, has_start_times=bool(find_columns(schema.get_names("time"), "start.?time"))
    )
    if not id_columns or id_columns[0] in schema.ignored or options.keep_duplicates:
        return rows
    # The rows of an attempt share an id. The 2009 file also repeats rows with other counters.
    frame, log_ids = rows.frame, rows.table.columns[id_columns[0]].codes
    attempt_ids = get_group_ids(log_ids, frame.student, frame.question, frame.correct)
    return replace(rows, attempt_ids=attempt_ids)
