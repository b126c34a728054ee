"""A table of formatted cells, and its text, Markdown and LaTeX output. Also the CSV writer."""

import csv
import io
import textwrap
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

from tabulate import tabulate

from learnbench.benchmark.reporting.escaping import (
    escape_latex,
    escape_markdown,
    escape_spreadsheet_formula,
    replace_control_characters,
)

_NOTE_WIDTH = 120


@dataclass(frozen=True)
class Cell:
    """A formatted value, with the flags that determine its style on the leaderboard."""

    text: str
    _: KW_ONLY
    is_best: bool = False  # the row is the best, or equivalent to the best
    is_missing: bool = False


MISSING_CELL = Cell("-", is_missing=True)


def format_cell(value: Any, format_spec: str) -> Cell:
    return MISSING_CELL if value is None else Cell(format(value, format_spec))


def format_p_value(p_value: float) -> str:
    return "<0.001" if p_value < 0.001 else f"{p_value:.3f}"


@dataclass(frozen=True)
class GridColumn:
    title: str
    cells: Sequence[Cell]
    _: KW_ONLY
    is_label: bool = False  # aligned left; other columns are aligned right
    is_reported: bool = False  # holds a paper's values, not measured ones


@dataclass(frozen=True)
class Grid:
    title: str
    columns: Sequence[GridColumn]
    notes: Sequence[str]

    @property
    def rows(self) -> list[tuple[Cell, ...]]:
        return list(zip(*(column.cells for column in self.columns), strict=True))

    def to_text(self) -> str:
        escape = replace_control_characters
        notes = "\n".join(
            textwrap.fill(escape(note), _NOTE_WIDTH, subsequent_indent="  ", break_on_hyphens=False)
            for note in self.notes
        )
        blocks = [escape(self.title), self._format_body("simple", escape), notes]
        return "\n\n".join(filter(None, blocks))

    def to_markdown(self) -> str:
        heading = f"### {escape_markdown(self.title)}"
        body = self._format_body("pipe", escape_markdown)
        return "\n\n".join([heading, body, *map(escape_markdown, self.notes)])

    def to_latex(self) -> str:
        caption = escape_latex(" ".join([f"{self.title}.", *self.notes]))
        return (
            "\\begin{table}\n\\centering\\scriptsize\n"
            f"\\caption{{{caption}}}\n"
            f"{self._format_body('latex_raw', escape_latex)}\n\\end{{table}}"
        )

    def _format_body(self, table_format: str, escape: Callable[[str], str]) -> str:
        return tabulate(
            [[escape(cell.text) for cell in row] for row in self.rows],
            headers=[escape(column.title) for column in self.columns],
            tablefmt=table_format,
            disable_numparse=True,
            colalign=["left" if column.is_label else "right" for column in self.columns],
        )


def format_csv(rows: Sequence[Mapping[str, Any]]) -> str:
    """Format `rows`, which must have the same keys in the same order, as CSV with a header."""
    output = io.StringIO()
    writer = csv.writer(output, lineterminator="\n")
    if rows:
        writer.writerow(map(_to_csv_field, rows[0].keys()))
    writer.writerows(map(_to_csv_field, row.values()) for row in rows)
    return output.getvalue().rstrip("\n")


def _to_csv_field(value: Any) -> Any:
    match value:
        case Cell():
            text = value.text
        case dict():
            text = "; ".join(f"{name}={setting}" for name, setting in value.items())
        case list():
            text = "; ".join(value)
        case str():
            text = value
        case _:
            return value
    return escape_spreadsheet_formula(text.replace("\r", " "))
