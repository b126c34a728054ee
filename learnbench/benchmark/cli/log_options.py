"""The options for reading a log, which `data import` and `predict` share."""

from collections.abc import Callable
from functools import wraps
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any

from typer import Context, Option


def _declare(value_type: Any, metavar: str, help_text: str) -> Any:
    return Annotated[value_type | None, Option(metavar=metavar, help=help_text)]


def _declare_flag(help_text: str) -> Any:
    return Annotated[bool, Option(help=help_text)]


_JOINED_COLUMNS = "Repeat to read several columns as one."
_LOG_OPTIONS = {
    "log_format": _declare(
        str,
        "NAME",
        "assistments, canvas, canvas-quiz, datashop, google-forms, learnbench, moodle, pykt, "
        "three-line, or table for any other. Default: detected.",
    ),
    "student": _declare(list[str], "COLUMN", f"The student. {_JOINED_COLUMNS}"),
    "question": _declare(list[str], "COLUMN", f"The question. {_JOINED_COLUMNS}"),
    "kcs": _declare(list[str], "COLUMN", f"The KCs. {_JOINED_COLUMNS}"),
    "correct": _declare(str, "COLUMN", "The correctness or score."),
    "time": _declare(list[str], "COLUMN", "The time or order. Repeat for a date and a time."),
    "max_score": _declare(str, "COLUMN", "Each question's maximum score."),
    "ignore": _declare(list[str], "COLUMN", "Treat this column as absent. Repeatable."),
    "pass_mark": _declare(
        str, "SCORE", "The lowest correct score, or a share of the maximum such as 60%."
    ),
    "no_answer": _declare(list[str], "VALUE", "Marks a row without an answer. Repeatable."),
    "kc_table": _declare(Path, "FILE", "A table with the KCs of each question."),
    "kc_separator": _declare(str, "TEXT", "Separates the KCs in a cell. Default: | or ~~."),
    "date_order": _declare(str, "ORDER", "dmy, mdy or ymd."),
    "time_marks": _declare(str, "EVENT", "What a time records: start or answer. Default: answer."),
    "keep_duplicates": _declare_flag("Treat identical rows with the same timestamp as retries."),
    "all_tries": _declare_flag("Keep the later tries of DataShop's transactions."),
    "skip_check": _declare(list[str], "NAME", "Skip the check that an error names. Repeatable."),
    "sheet": _declare(str, "NAME", "The worksheet to read."),
    "encoding": _declare(str, "NAME", "The character encoding of a text file."),
}
_DEFAULTS = {"keep_duplicates": False, "all_tries": False, "encoding": "utf-8-sig"}


def add_log_options(command: Callable[..., None]) -> Callable[..., None]:
    """Declare the log options in place of `command`'s `**log_options`, and pass those given."""

    @wraps(command)
    def run_command(context: Context, **arguments: Any) -> None:
        for name in _LOG_OPTIONS:  # a default must not override a model's stored option
            if (source := context.get_parameter_source(name)) and source.name == "DEFAULT":
                del arguments[name]
        command(**arguments)

    *parameters, _ = signature(command).parameters.values()
    parameters += [
        Parameter(name, Parameter.KEYWORD_ONLY, default=_DEFAULTS.get(name), annotation=annotation)
        for name, annotation in (_LOG_OPTIONS | {"context": Context}).items()
    ]
    run_command.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    run_command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run_command
