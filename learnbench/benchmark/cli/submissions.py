"""`learnbench new`, `check` and `verify`."""

import os
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option, Typer

import learnbench
from learnbench.benchmark.cli.options import TaskName

if TYPE_CHECKING:
    from learnbench.benchmark.submissions.check import CheckResult


def register(app: Typer) -> None:
    app.command("new")(create_model_file)
    app.command("check")(check_model_file)
    app.command("verify")(verify_record)


def create_model_file(
    task: TaskName, name: Annotated[str, Argument(metavar="NAME", help="For example, my-model.")]
) -> None:
    """Write a minimal working model from the task's template."""
    path = os.path.relpath(learnbench.new_model(task, name))
    print(
        f"Wrote {path}.\nNext: learnbench check {path}\nThen: learnbench run {task} --model {path}"
    )


def check_model_file(file: Annotated[Path, Argument(metavar="FILE.py")]) -> None:
    """Check a model's contract, leaks, determinism and serialization on synthetic data."""
    _report_checks(learnbench.check_model(file))


def verify_record(
    record: Annotated[Path, Argument(metavar="RECORD", help="A record's JSON file.")],
    certify: Annotated[
        bool, Option("--certify", help="For maintainers: list the record as verified.")
    ] = False,
) -> None:
    """Rerun a record's job and compare the scores. This executes the model's code."""
    from learnbench.benchmark.execution.progress import show_status_line

    with redirect_stdout(sys.stderr), show_status_line() as report:
        result = learnbench.verify(record, certify=certify, report=report)
    print(f"The tolerance for each metric is {result.tolerance}.")
    _report_checks(result.checks)


def _report_checks(checks: "list[CheckResult]") -> None:
    """Print `checks`, and exit with status 1 if any failed."""
    print(*checks, sep="\n")
    if not all(check.passed for check in checks):
        raise Exit(1)
