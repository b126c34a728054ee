"""The tables and figures of a study or a leaderboard page, and their output as text and files."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from learnbench.benchmark.errors import check_name
from learnbench.benchmark.filesystem import write_atomically
from learnbench.benchmark.job import Record
from learnbench.benchmark.reporting.grid import (
    MISSING_CELL,
    Cell,
    Grid,
    GridColumn,
    format_csv,
    format_p_value,
)

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FORMATS = ("text", "markdown", "csv", "json")


@dataclass(frozen=True)
class ReportColumn:
    """The title and formatting of one displayed key of a `ReportTable`."""

    is_label: ClassVar[bool] = False
    title: str
    _: KW_ONLY
    is_reported: bool = False  # holds a paper's values, not measured ones

    def format_value(self, value: Any) -> str:
        return str(value)

    def build_cell(self, value: Any) -> Cell:
        if value is None:
            return MISSING_CELL
        return value if isinstance(value, Cell) else Cell(self.format_value(value))


class LabelColumn(ReportColumn):
    """Left-aligned text, such as model names."""

    is_label = True


@dataclass(frozen=True)
class ValueColumn(ReportColumn):
    """Right-aligned values, formatted with `format_spec`."""

    format_spec: str = ""

    def format_value(self, value: Any) -> str:
        return format(value, self.format_spec)


class PValueColumn(ReportColumn):
    """Right-aligned p-values, with three decimals or as "<0.001"."""

    def format_value(self, value: Any) -> str:
        return format_p_value(value)


def build_test_columns(prefix: str = "") -> dict[str, ReportColumn]:
    """Return the columns of a test's result, for the keys of `serialize_difference`."""
    return {
        f"{prefix}low": ValueColumn("From", "+.4f"),
        f"{prefix}high": ValueColumn("To", "+.4f"),
        f"{prefix}confidence": ValueColumn("Level", ".1%"),
        f"{prefix}p": PValueColumn("p"),
        f"{prefix}verdict": LabelColumn("Verdict"),
    }


@dataclass(frozen=True, kw_only=True)
class ReportTable:
    """A table of unformatted values. CSV and JSON output include every row and every key.

    Attributes:
        rows: the values by key. None is a missing value, and a `Cell` is displayed unchanged.
        columns: the keys to display, in order.
        row_filter: selects the rows to display.
    """

    title: str
    rows: list[dict[str, Any]]
    columns: Mapping[str, ReportColumn]
    notes: list[str]
    row_filter: Callable[[dict[str, Any]], bool] = bool

    def to_grid(self) -> Grid:
        displayed_rows = list(filter(self.row_filter, self.rows))
        grid_columns = [
            GridColumn(
                column.title,
                [column.build_cell(row[key]) for row in displayed_rows],
                is_label=column.is_label,
                is_reported=column.is_reported,
            )
            for key, column in self.columns.items()
        ]
        return Grid(self.title, grid_columns, self.notes)


@dataclass(frozen=True, kw_only=True)
class Report:
    """The result of a study. The keys of `tables` and `figures` are the stems of their files."""

    tables: dict[str, ReportTable]
    figures: dict[str, Callable[[], Figure]]
    records: list[Record] = field(default_factory=list, repr=False)
    output_directory: Path | None = None

    def render(self, format: str = "text") -> str:
        """Render the tables as "text", "markdown", "csv" or "json".

        CSV and JSON concatenate the rows of all tables, and add the table's name as `table`.
        """
        check_name("format", format, FORMATS)
        if format in ("text", "markdown"):
            format_grid = Grid.to_text if format == "text" else Grid.to_markdown
            return "\n\n".join(format_grid(table.to_grid()) for table in self.tables.values())
        rows = [{"table": name} | row for name, table in self.tables.items() for row in table.rows]
        if format == "json":
            return json.dumps(rows, indent=1)
        empty_row = dict.fromkeys(key for row in rows for key in row)
        return format_csv([empty_row | row for row in rows])

    def save(self, output_directory: Path) -> None:
        """Write each table as CSV, all tables as `tables.md`, and each figure as PNG."""
        from learnbench.benchmark.reporting.plotting import save_figure

        contents = {f"{name}.csv": format_csv(table.rows) for name, table in self.tables.items()}
        contents["tables.md"] = self.render("markdown")
        for file_name, content in contents.items():
            with write_atomically(output_directory / file_name) as temporary_path:
                temporary_path.write_text(f"{content}\n", encoding="utf-8")
        for name, draw_figure in self.figures.items():
            save_figure(draw_figure(), output_directory / f"{name}.png")
