"""Render tables and notes as escaped HTML, so that no text from a record is parsed as markup."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from html import escape

import streamlit as st

from learnbench.benchmark.reporting.formats import build_grid, render
from learnbench.benchmark.reporting.grid import Cell, Grid, GridColumn, format_csv
from learnbench.benchmark.reporting.reports import ReportTable
from learnbench.benchmark.tables import Table

_DOWNLOAD_SUFFIXES = {"CSV": "csv", "Markdown": "md", "LaTeX": "tex"}
_MAX_FILE_STEM_LENGTH = 80
Exporter = Callable[[], str]  # called only when its download button is clicked


def render_heading(text: str) -> None:
    st.html(f'<h3 class="lb">{escape(text)}</h3>')


def render_paragraphs(texts: Iterable[str], *, small: bool = False) -> None:
    if paragraphs := "".join(f"<p>{escape(text)}</p>" for text in texts):
        css_classes = "lb notes" if small else "lb"
        st.html(f'<div class="{css_classes}">{paragraphs}</div>')


def render_warning(text: str) -> None:
    st.html(f'<div class="lb warning" role="alert">{escape(text)}</div>')


def render_definition_list(values: Mapping[str, object]) -> None:
    items = "".join(
        f"<dt>{escape(name)}</dt><dd>{escape(str(value))}</dd>" for name, value in values.items()
    )
    st.html(f'<dl class="lb">{items or "<dt>None</dt>"}</dl>')


def render_cells(grid: Grid) -> None:
    """Render the header and rows of `grid`, without its title and notes."""
    if not (rows := grid.rows):
        return

    def format_row(tag: str, cells: Iterable[Cell]) -> str:
        elements = map(partial(_format_cell, tag), grid.columns, cells, strict=True)
        return f"<tr>{''.join(elements)}</tr>"

    header = format_row("th", (Cell(column.title) for column in grid.columns))
    body = "".join(format_row("td", row) for row in rows)
    table = f"<table><thead>{header}</thead><tbody>{body}</tbody></table>"
    st.html(f'<div class="lb grid" tabindex="0">{table}</div>')


def _format_cell(tag: str, column: GridColumn, cell: Cell) -> str:
    flags = {
        "label": column.is_label,
        "reported": column.is_reported,
        "best": cell.is_best,
        "missing": cell.is_missing,
    }
    css_classes = " ".join(css_class for css_class, is_set in flags.items() if is_set)
    return f'<{tag} class="{css_classes}">{escape(cell.text)}</{tag}>'


def render_report_table(table: ReportTable, *, export_csv: Exporter | None = None) -> None:
    """Render the title, cells and footer of `table`. `export_csv` overrides the CSV download."""
    render_heading(table.title)
    render_cells(table.to_grid())
    render_footer(table, export_csv=export_csv)


def render_footer(table: ReportTable, *, export_csv: Exporter | None = None) -> None:
    """Render the notes and download buttons of `table`."""
    render_paragraphs(table.notes, small=True)
    if table.rows:
        _render_download_buttons(
            table.title,
            export_csv or partial(format_csv, table.rows),
            lambda: table.to_grid().to_markdown(),
            lambda: table.to_grid().to_latex(),
        )


def render_result_table(table: Table) -> None:
    """Render the output of `learnbench table`, plus all metrics and a "Verified" column."""
    grid = build_grid(table, include_all_metrics=True)
    verified_cells = [Cell("yes" if row.is_verified else "no") for row in table.rows]
    render_heading(grid.title)
    render_cells(replace(grid, columns=[*grid.columns, GridColumn("Verified", verified_cells)]))
    render_paragraphs(grid.notes, small=True)
    exporters = (partial(render, [table], name) for name in ("csv", "markdown", "latex"))
    _render_download_buttons(table.title, *exporters)


def _render_download_buttons(title: str, *exporters: Exporter) -> None:
    """Render one button per format. `exporters` are in the order of `_DOWNLOAD_SUFFIXES`."""
    file_stem = "-".join(re.findall("[a-z0-9]+", title.lower()))[:_MAX_FILE_STEM_LENGTH]
    with st.container(horizontal=True):
        for (label, suffix), exporter in zip(_DOWNLOAD_SUFFIXES.items(), exporters, strict=True):
            st.download_button(
                label,
                exporter,
                f"{file_stem}.{suffix}",
                key=f"{label} of {title}",
                on_click="ignore",
                type="tertiary",
                icon=":material/download:",
            )
