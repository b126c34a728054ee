"""Select the reader of a log by the log's signature."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from learnbench.benchmark.errors import DataError, check_name
from learnbench.benchmark.kt.importer.formats import (
    assistments,
    canvas_gradebook,
    canvas_quiz,
    datashop,
    general_table,
    google_forms,
    learnbench_export,
    moodle,
    pykt,
    three_line,
)
from learnbench.benchmark.kt.importer.options import ImportOptions
from learnbench.benchmark.kt.importer.row_source import RowSource
from learnbench.benchmark.kt.importer.rows import EncodedRows


@dataclass(frozen=True)
class LogFormat:
    name: str
    signature: str
    matches: Callable[[RowSource], bool]
    read: Callable[[RowSource, ImportOptions], EncodedRows]
    # The roles that the format defines. An option for one of them selects the general reader.
    fixed_roles: Sequence[str] = ()


_ITEM_ROLES = ("question", "kcs", "correct")
GENERAL_FORMAT = "table"
LOG_FORMATS = {
    name: LogFormat(name, module.SIGNATURE, module.matches_signature, module.read_rows, fixed_roles)
    for name, module, fixed_roles in [
        ("learnbench", learnbench_export, ("student", "time", "ignore", *_ITEM_ROLES)),
        ("datashop", datashop, ()),
        ("assistments", assistments, ()),
        ("canvas", canvas_gradebook, _ITEM_ROLES),
        ("canvas-quiz", canvas_quiz, _ITEM_ROLES),
        ("moodle", moodle, _ITEM_ROLES),
        ("google-forms", google_forms, _ITEM_ROLES),
        ("pykt", pykt, ()),
        ("three-line", three_line, ()),
        (GENERAL_FORMAT, general_table, ()),
    ]
}


def select_format(source: RowSource, options: ImportOptions) -> LogFormat:
    if options.log_format is not None:
        check_name("log format", options.log_format, LOG_FORMATS)
        log_format = LOG_FORMATS[options.log_format]
        if log_format.matches(source):
            return log_format
        if options.is_explicit("log_format"):
            raise DataError(
                f"{source.header_location}: the {log_format.name} format has "
                f"{log_format.signature}, and this file does not. Remove --log-format, or pass "
                f"--log-format {GENERAL_FORMAT}."
            )
    return next(
        log_format
        for log_format in LOG_FORMATS.values()
        if not any(map(options.is_explicit, log_format.fixed_roles)) and log_format.matches(source)
    )
