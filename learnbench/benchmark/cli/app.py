"""The entry point of the `learnbench` command: command registration and error handling.

Commands import NumPy, torch and other slow modules inside their functions, to keep `--help` fast.
"""

import logging
import sys
from importlib.metadata import entry_points, version
from typing import Annotated

import typer
from typer import Option

from learnbench.benchmark.errors import LearnbenchError


def _print_version(is_requested: bool) -> None:
    if is_requested:
        print(f"learnbench {version('learnbench')}")
        raise typer.Exit


def _declare_global_options(
    _: Annotated[
        bool, Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Find out whether an educational ML model really is better, and what it costs."""


def create_app() -> typer.Typer:
    """Create the Typer app with the commands of all `learnbench.commands` entry points."""
    app = typer.Typer(
        callback=_declare_global_options,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    for entry in entry_points(group="learnbench.commands"):
        register_commands = entry.load()
        register_commands(app)
    return app


def main() -> None:
    """Run the command in `sys.argv`. Print a user or OS error on one line, with exit status 2."""
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("Warning: %(message)s"))
    logger = logging.getLogger("learnbench")
    logger.addHandler(handler)
    logger.propagate = False
    app = create_app()
    try:
        app(prog_name="learnbench")
    except LearnbenchError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
    except OSError as error:
        location = f"{error.filename}: " if error.filename else ""
        remedy = "Check the path, its permissions and the free disk space."
        print(f"Error: {location}{error.strerror or error}. {remedy}", file=sys.stderr)
        sys.exit(2)
