"""Write the tables, figures and report of `learnbench predict` to a directory."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from learnbench.benchmark.errors import LearnbenchError
from learnbench.benchmark.filesystem import write_atomically
from learnbench.benchmark.reporting.escaping import escape_spreadsheet_formula, select_csv_encoding

if TYPE_CHECKING:
    from matplotlib.figure import Figure

TABLE_FORMATS = ("csv", "parquet")
FIGURE_FORMATS = ("svg", "png", "pdf", "none")
_REPORT_FILE_NAME = "report.txt"
# The next export parses both markers to find the files that it may replace.
_REPORT_TITLE = "learnbench predict"
_FILE_LINE_PREFIX = "wrote "
_COLUMN_DEFINITIONS = """
attempts: `probability` is the probability of a correct answer, BEFORE the answer in that row.
mastery:  `mastery` is the mean probability of a correct answer on a hard, a medium and an easy
          question of the KC, each as the next attempt, AFTER the student's last answer.
"""


def export_results(
    output_directory: Path,
    *,
    table_factories: Mapping[str, Callable[[], pd.DataFrame]],
    figure_factories: Mapping[str, Callable[[], Figure]],
    source: str,
    summary: str,
) -> list[Path]:
    """Replace the previous export in `output_directory`, and return the written paths.

    Args:
        output_directory: files there that the previous report does not list are never overwritten.
        table_factories: by file name, whose suffix selects the format.
        figure_factories: by file name, whose suffix selects the format.
        source: the path or label of the input log, which is never overwritten.
        summary: the body of the report.
    """
    report_path = output_directory / _REPORT_FILE_NAME
    paths = [output_directory / name for name in (*table_factories, *figure_factories)]
    previous_paths = _find_replaceable_files(output_directory, paths, Path(source).expanduser())

    tables = {name: build_table() for name, build_table in table_factories.items()}
    for path in previous_paths:  # or stale figures would remain beside the new files
        path.unlink(missing_ok=True)
    with write_atomically(report_path) as temporary_path:
        file_lines = "".join(f"{_FILE_LINE_PREFIX}{path.name}\n" for path in paths)
        text = f"{_REPORT_TITLE}: {source}\n{summary}\n{_COLUMN_DEFINITIONS}\n{file_lines}"
        temporary_path.write_text(text, encoding="utf-8")
    for name, table in tables.items():
        with write_atomically(output_directory / name) as temporary_path:
            if name.endswith(".csv"):
                _write_csv(table, temporary_path)
            else:
                table.to_parquet(temporary_path, index=False)
    for name, create_figure in figure_factories.items():
        from learnbench.benchmark.reporting.plotting import save_figure

        save_figure(create_figure(), output_directory / name)
    return [report_path, *paths]


def _find_replaceable_files(
    directory: Path, output_paths: list[Path], source_path: Path
) -> set[Path]:
    """Return the files that the previous report lists. Raise if an output overwrites another."""
    if directory.exists() and not directory.is_dir():
        raise LearnbenchError(f"{directory} is a file, not a directory. Choose another --out.")
    report_path, replaceable = directory / _REPORT_FILE_NAME, set()
    lines = report_path.read_text("utf-8", "replace").splitlines() if report_path.is_file() else []
    if lines and lines[0].startswith(_REPORT_TITLE):
        replaceable = {
            path for path in directory.iterdir() if _FILE_LINE_PREFIX + path.name in lines
        } | {report_path}
    if source_path.exists():
        replaceable = {path for path in replaceable if not path.samefile(source_path)}
    for path in [report_path, *output_paths]:
        if path.exists() and path not in replaceable:
            raise LearnbenchError(
                f"{path} would be overwritten. Move the file, or choose another --out."
            )
    return replaceable - {report_path}


def _write_csv(table: pd.DataFrame, path: Path) -> None:
    text_columns = {name: table[name].astype("category") for name in table.select_dtypes("string")}
    escaped_columns = {
        name: column.map(escape_spreadsheet_formula) for name, column in text_columns.items()
    }
    texts = (text for column in text_columns.values() for text in column.cat.categories)
    table.assign(**escaped_columns).round({"probability": 6, "mastery": 6}).to_csv(
        path, index=False, encoding=select_csv_encoding(texts)
    )
