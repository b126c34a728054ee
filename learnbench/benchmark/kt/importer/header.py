"""Find the header among the first rows of a file."""

import re
from collections.abc import Sequence

from learnbench.benchmark.kt.importer.options import ImportOptions
from learnbench.benchmark.kt.importer.schema import ROLE_ALIASES, normalize_column_name

Row = tuple[int, Sequence[str]]  # a line number, and its cells


def get_row_width(cells: Sequence[str]) -> int:
    """Return the number of cells, without trailing empty cells."""
    return next((index + 1 for index in reversed(range(len(cells))) if cells[index].strip()), 0)


def score_header_row(cells: Sequence[str], options: ImportOptions) -> tuple[int, int]:
    """Score `cells` as a header: the number of recognized roles, then the row width."""
    keys, width = set(map(normalize_column_name, set(cells))), get_row_width(cells)
    roles = {
        role
        for role, aliases in ROLE_ALIASES.items()
        if keys & {*aliases, *map(normalize_column_name, getattr(options, role))}
    }
    return len(roles) if "student" in roles and width > 1 else 0, width


def find_header_index(rows: Sequence[Row], options: ImportOptions) -> int:
    """Return the index of the row with the best score, among the rows that are not data."""
    best_index, best_score, max_width = 0, (0, 0), 0
    for index, (_, cells) in enumerate(rows):
        score = score_header_row(cells, options)
        adjacent_rows = [*rows[max(index - 1, 0) : index], *rows[index + 1 : index + 2]]
        if score > best_score and not (
            score[1] <= max_width and any(_are_similar(cells, row[1]) for row in adjacent_rows)
        ):
            best_index, best_score = index, score
        max_width = max(max_width, score[1])
    return best_index


def _are_similar(cells: Sequence[str], other_cells: Sequence[str]) -> bool:
    """Return whether two different rows have the same text, digits aside, in most columns."""
    matches = [
        re.sub(r"\d+", "0", cell) == re.sub(r"\d+", "0", other_cell)
        for cell, other_cell in zip(cells, other_cells, strict=False)
        if cell
    ]
    return cells != other_cells and sum(matches) > len(matches) / 2
