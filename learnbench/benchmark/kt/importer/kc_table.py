"""Read a separate table that lists the KCs of each question."""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from learnbench.benchmark.kt.importer.kc_lists import DEFAULT_SEPARATOR, read_kc_sets
from learnbench.benchmark.kt.importer.options import ImportOptions
from learnbench.benchmark.kt.importer.row_source import open_row_source
from learnbench.benchmark.kt.importer.rows import encode_identifiers
from learnbench.benchmark.kt.importer.schema import (
    find_columns,
    format_names,
    infer_schema,
    normalize_column_name,
)
from learnbench.benchmark.kt.importer.table import Table

_KC_COLUMN_PATTERN = "(kc|knowledge|skill|concept|topic|tag|subject|standard).*"


def read_kc_table(options: ImportOptions, question_names: list[str]) -> dict[str, list[str]]:
    """Return the KCs of each question in `options.kc_table`.

    A table has a question column and either a KC column or, as a Q-matrix, a column of 0 and 1 for
    each KC. `question_names` are the names of the log's question columns.
    """
    source: Any = options.kc_table
    if isinstance(source, Mapping):
        return {
            str(question): (
                re.split(DEFAULT_SEPARATOR, str(kcs))
                if isinstance(kcs, str | int)
                else list(map(str, kcs))
            )
            for question, kcs in source.items()
        }
    table_options = ImportOptions(encoding=options.encoding)
    table = open_row_source(source, table_options).read_table()
    keys = list(map(normalize_column_name, table.names))
    if set(map(normalize_column_name, question_names)) <= set(keys):
        names = [table.names[keys.index(normalize_column_name(name))] for name in question_names]
        table_options = replace(table_options, question=names)
    roles = infer_schema(table, table_options).roles
    question_columns = roles.get("question", [1 if roles.get("kcs") == [0] else 0])
    others = [index for index in range(len(keys)) if index not in question_columns]
    kc_columns = roles.get("kcs", others)
    if not others or not len(table):
        _raise_missing_kc_column(table)
    question_codes, questions = encode_identifiers(table, question_columns, "question")
    kcs_by_question: dict[str, set[str]] = defaultdict(set)
    if len(others) > 1 and all(table.columns[i].match(r"([01]([.,]0+)?)?").all() for i in others):
        for column in (table.columns[index] for index in others):
            for code in question_codes[column.match("1.*")]:
                kcs_by_question[questions[code]].add(column.name)
    else:
        if "kcs" not in roles and len(others) > 1:
            kc_columns = [i for i in find_columns(table.names, _KC_COLUMN_PATTERN) if i in others]
            stems = {re.sub(r"\d", "", keys[index]) for index in kc_columns}  # "KC 1" and "KC 2"
            if len(stems) != 1:
                _raise_missing_kc_column(table)
        separator = options.kc_separator and re.escape(options.kc_separator)
        codes, kc_sets = read_kc_sets(table, [table.columns[i] for i in kc_columns], separator)
        for question_code, code in zip(question_codes, codes, strict=True):
            kcs_by_question[questions[question_code]] |= kc_sets[code]
    return {question: sorted(kcs) for question, kcs in kcs_by_question.items()}


def _raise_missing_kc_column(table: Table) -> None:
    table.raise_header_error(
        "a KC table needs a header, and rows with a question and its KCs; found "
        f"{format_names(table.names)}. Name the two columns 'question' and 'kcs'."
    )
