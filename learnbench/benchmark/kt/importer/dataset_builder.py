"""Read a log as a dataset and an `ImportReport`."""

import unicodedata
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from learnbench.benchmark.errors import DataError
from learnbench.benchmark.kt.datasets.dataset import UNTAGGED, Dataset, build_dataset
from learnbench.benchmark.kt.importer.checks.context import CheckContext
from learnbench.benchmark.kt.importer.checks.runner import run_checks
from learnbench.benchmark.kt.importer.deduplication import MergeResult, merge_rows
from learnbench.benchmark.kt.importer.formats.registry import select_format
from learnbench.benchmark.kt.importer.kc_lists import KCSet
from learnbench.benchmark.kt.importer.kc_table import read_kc_table
from learnbench.benchmark.kt.importer.limits import MAX_KCS_PER_QUESTION
from learnbench.benchmark.kt.importer.options import ROLES, ImportOptions, format_option
from learnbench.benchmark.kt.importer.report import ImportReport
from learnbench.benchmark.kt.importer.row_source import open_row_source
from learnbench.benchmark.kt.importer.rows import EncodedRows
from learnbench.benchmark.kt.importer.schema import format_names

_MIN_ATTEMPTS_FOR_KC_NOTE = 10


def read_log(source: Any, options: ImportOptions) -> tuple[Dataset, ImportReport]:
    """Read `source`, a path or a DataFrame."""
    inherited = _format_inherited_options(options)
    try:
        dataset, report = _read_source(source, options)
    except DataError as error:
        if not inherited:
            raise
        raise DataError(
            f"{error} The model's options apply ({inherited}); --no-stored-options drops them."
        ) from None
    if inherited:
        report.notes.append(f"options from the model, where they fit this log: {inherited}")
    return dataset, report


def describe_source(source: Any) -> str:
    return str(source) if isinstance(source, str | Path) else "DataFrame"


def _read_source(source: Any, options: ImportOptions) -> tuple[Dataset, ImportReport]:
    row_source, label = open_row_source(source, options), describe_source(source)
    log_format = select_format(row_source, options)
    rows = log_format.read(row_source, options)
    if rows.frame.empty:
        raise DataError(
            f"{label}: no row has an answer. Add answers, or pass --correct if the detected "
            f"columns are wrong: {rows.schema.describe()}."
        )
    if rows.questions is None and not any(rows.kc_sets):
        raise DataError(f"{label}: the KC column is empty. Pass --question or --kcs.")
    kc_table = _load_kc_table(rows, options, label)
    merged = merge_rows(rows, keep_duplicates=options.keep_duplicates)
    question, tags = _tag_questions(rows, merged, kc_table)
    most_tagged_question = max(tags, key=lambda name: len(tags[name]))
    if (kc_count := len(tags[most_tagged_question])) > MAX_KCS_PER_QUESTION:
        raise DataError(
            f"{label}: question {most_tagged_question[:60]!r} has {kc_count:,} KCs, and the limit "
            f"is {MAX_KCS_PER_QUESTION}. Check --question and --kcs: {rows.schema.describe()}."
        )
    run_checks(CheckContext(rows, merged, options))
    attempts, has_kcs = merged.attempts, any(tags.values())
    dataset = build_dataset(
        student=pd.Categorical.from_codes(attempts.student, rows.students),
        question=question,
        correct=attempts.correct,
        time=attempts.time if rows.times and rows.times.is_datetime else None,
        tags=tags if has_kcs else {name: {name} for name in tags},
    )
    dataset = replace(
        dataset,
        lacks="questions" if rows.questions is None else None if has_kcs else "kcs",
        time_marks="start" if _has_start_times(rows, options) else None,
        import_options=_collect_stored_options(rows, options, kc_table),
    )
    return dataset, ImportReport(
        log_format="table" if rows.is_general else log_format.name,
        columns=rows.schema.describe(),
        counts=dataset.counts,
        correct_rate=float(dataset.log.correct.mean()),
        order=rows.order + (", when questions were shown" if dataset.time_marks else ""),
        unanswered=rows.unanswered_count,
        duplicates=merged.duplicate_count,
        merged=len(merged.rows) - len(attempts),
        ties=merged.tie_count,
        untagged_questions=sum(not kcs for kcs in tags.values()) if has_kcs else 0,
        notes=rows.notes + _describe_near_duplicates(dataset) + _describe_failed_kcs(dataset),
    )


def _has_start_times(rows: EncodedRows, options: ImportOptions) -> bool:
    """An inherited `time_marks` describes only the time column of the model's log."""
    if not (rows.times and rows.times.is_datetime):
        return False
    has_same_column = rows.schema.get_names("time") == list(options.time)
    if options.is_explicit("time_marks") or (options.time_marks and has_same_column):
        return options.time_marks == "start"
    return rows.has_start_times


def _load_kc_table(rows: EncodedRows, options: ImportOptions, label: str) -> dict[str, list[str]]:
    if options.kc_table is None:
        return {}
    kc_table = read_kc_table(options, rows.schema.get_names("question"))
    if "kc_table" not in options.inherited and not kc_table.keys() & (rows.questions or []):
        raise DataError(
            f"{label}: no question is in the KC table. The log has "
            f"{format_names(rows.questions or [], 4) or 'no questions'}, and the table has "
            f"{format_names(list(kc_table), 4)}. Use the same names in both, or pass --question."
        )
    return kc_table


def _tag_questions(
    rows: EncodedRows, merged: MergeResult, kc_table: Mapping[str, list[str]]
) -> tuple[Any, dict[str, set[str]]]:
    """Return each attempt's question, and each question's KCs. A KC table overrides the log."""
    if rows.questions is None:  # each set of KCs is a question
        kcs_by_attempt = _collect_kcs(merged.rows, "attempt", rows.kc_sets)
        kc_sets = [kcs_by_attempt[attempt] for attempt in merged.attempts.attempt]
        names = ["|".join(sorted(kcs)) for kcs in kc_sets]
        return names, dict(zip(names, kc_sets, strict=True))
    tags = {
        rows.questions[code]: set(kc_table.get(rows.questions[code]) or kcs) - {UNTAGGED}
        for code, kcs in _collect_kcs(merged.rows, "question", rows.kc_sets).items()
    }
    return pd.Categorical.from_codes(merged.attempts.question, rows.questions), tags


def _collect_stored_options(
    rows: EncodedRows, options: ImportOptions, kc_table: Mapping[str, list[str]]
) -> dict[str, Any]:
    """Return the options that read another log the same way, including the inferred ones."""
    stored = options.to_mapping()
    if not rows.schema.gradebook:
        stored |= {role: rows.schema.get_names(role) for role in rows.schema.roles}
    if rows.times and rows.times.date_order:
        stored["date_order"] = rows.times.date_order
    if options.pass_mark is not None and not isinstance(options.pass_mark, str):
        stored["pass_mark"] = float(options.pass_mark)
    return stored | ({"kc_table": kc_table} if kc_table else {})


def _format_inherited_options(options: ImportOptions) -> str:
    """Format the inherited options, except the columns, which the report lists anyway."""
    arguments = [
        format_option(name, value if isinstance(value, list) else [value])
        for name, value in options.to_mapping().items()
        if name in options.inherited and name not in ROLES
    ]
    return " ".join(arguments + ["--kc-table"] * ("kc_table" in options.inherited))


def _describe_near_duplicates(dataset: Dataset) -> list[str]:
    names_by_unit = {
        "students": dataset.students,
        "questions": dataset.questions,
        "KCs": dataset.kcs,
    }
    return [
        f"the {unit} {pair[0]!r} and {pair[1]!r} look alike, but remain distinct; to merge the "
        "two, use one spelling and read the log again"
        for unit, names in names_by_unit.items()
        if unit.lower() != dataset.lacks and (pair := _find_near_duplicate(names))
    ]


def _describe_failed_kcs(dataset: Dataset) -> list[str]:
    """Name the KCs without a correct answer, whose questions may be ungraded or misread."""
    course, log = dataset.course, dataset.log
    questions, slots = np.nonzero(course.question_kcs >= 0)
    attempt_counts, correct_counts = (
        np.bincount(
            course.question_kcs[questions, slots], np.bincount(log.question, weights)[questions]
        )
        for weights in (None, log.correct)
    )
    is_failed = (attempt_counts >= _MIN_ATTEMPTS_FOR_KC_NOTE) & (correct_counts == 0)
    names = [dataset.kcs[kc] for kc in np.flatnonzero(is_failed) if dataset.kcs[kc] != UNTAGGED]
    unit = "question" if dataset.lacks == "kcs" else "KC"
    note = f"no answer is correct for the {unit} {format_names(names, 6)}; check how it is scored"
    return [note] if names else []


def _collect_kcs(rows: Any, key_column: str, cells: list[KCSet]) -> dict[int, set[str]]:
    """Return the union of the KCs of `rows` for each value of `key_column`."""
    kcs_by_key: dict[int, set[str]] = defaultdict(set)
    for key, cell in rows[[key_column, "kcs"]].drop_duplicates().itertuples(index=False):
        kcs_by_key[key] |= cells[cell]
    return kcs_by_key


def normalize_identifier(name: str) -> str:
    """Normalize Unicode, letter case and whitespace, and remove a trailing period."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split()).removesuffix(".")


def _find_near_duplicate(names: list[str]) -> tuple[str, str] | None:
    first_names: dict[str, str] = {}
    for name in names:
        key = normalize_identifier(name)
        if first_names.setdefault(key, name) != name:
            return first_names[key], name
    return None
