"""Judge the cells of an answer column as correct, incorrect or unanswered."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from learnbench.benchmark.errors import LearnbenchError
from learnbench.benchmark.kt.importer.options import ImportOptions
from learnbench.benchmark.kt.importer.table import Column, Table
from learnbench.benchmark.kt.log import Bools, Floats, Ints

UNANSWERED = -1
_ANSWER_TOKENS = {
    **dict.fromkeys(["true", "t", "yes", "y", "correct", "right", "pass", "✓"], 1),
    # DataShop writes "hint" if a student requested a hint before the first attempt.
    **dict.fromkeys(["false", "f", "no", "n", "incorrect", "wrong", "fail", "hint", "✗"], 0),
}
_MISSING_TOKENS = {"", "-", "\u2013", "\u2014", "na", "n/a", "#n/a", "nan", "null"}
_FRACTION_PATTERN = re.compile(r"(--|-?[\d.,]+) ?/ ?([\d.,]+)")  # Google Forms: "--" is ungraded
_TOLERANCE = 1e-9


@dataclass(frozen=True)
class Scores:
    """The parsed cells of an answer column. Each array has one entry per row."""

    column: Column
    points: Floats  # NaN if the cell has no answer, or is invalid
    maximum: Floats  # NaN if the log does not state the maximum
    is_verdict: Bools  # the cell is a word such as "correct", to which no pass mark applies
    is_invalid: Bools

    @property
    def is_text(self) -> bool:
        """Whether the column has text, such as remarks, and no answer or number."""
        return bool(self.is_invalid.any() and np.isnan(self.points).all())


def parse_number(text: str) -> float:
    """Parse "0.5", "0,5", "1,000.00" or "1.000,00". Return NaN for other text."""
    if "," in text and "." in text:
        text = text.replace(min(",.", key=text.rindex), "")
    try:
        number = float(text.replace(",", "."))
    except ValueError:
        return math.nan
    return number if math.isfinite(number) else math.nan


def parse_scores(
    column: Column, options: ImportOptions, maximum: float | Floats = math.nan
) -> Scores:
    """`maximum` applies to the cells that do not state their own, as "3 / 5" and "60%" do."""
    missing_texts = _MISSING_TOKENS | {text.strip().casefold() for text in options.no_answer}
    missing_numbers = set(map(parse_number, options.no_answer)) - {math.nan}

    def parse_cell(text: str) -> tuple[float, float, bool, bool]:
        if text in missing_texts or parse_number(text) in missing_numbers:
            return math.nan, math.nan, False, False
        if text in _ANSWER_TOKENS:
            return _ANSWER_TOKENS[text], 1, True, False
        cell_maximum = 100 if text.endswith("%") else math.nan
        if match := _FRACTION_PATTERN.fullmatch(text):
            if match[1] == "--":
                return math.nan, math.nan, False, False
            text, cell_maximum = match[1], parse_number(match[2])
        points = parse_number(text.removesuffix("%"))
        return points, cell_maximum, False, math.isnan(points)

    cells = np.array([parse_cell(text.casefold()) for text in column.values], float).reshape(-1, 4)
    points, maxima = cells[column.codes, 0], cells[column.codes, 1]
    np.copyto(maxima, maximum, where=np.isnan(maxima))
    points[maxima == 0] = math.nan  # an ungraded question
    is_verdict, is_invalid = (cells[:, index].astype(bool)[column.codes] for index in (2, 3))
    return Scores(column, points, maxima, is_verdict, is_invalid)


def parse_pass_mark(pass_mark: float | str) -> tuple[float, bool]:
    """Return the threshold, and whether the threshold is a share of the maximum score."""
    text = str(pass_mark).strip()
    threshold, is_share = parse_number(text.removesuffix("%")), text.endswith("%")
    if math.isnan(threshold) or (is_share and not 0 < threshold <= 100):
        raise LearnbenchError(
            f"--pass-mark {text} is not valid. Pass a score such as 2, or a share of each "
            "question's maximum such as 60%."
        )
    return threshold / 100 if is_share else threshold, is_share


def judge_scores(
    table: Table, columns: Sequence[Scores], pass_mark: float | str | None, remedy: str = ""
) -> list[Ints]:
    """Return 1, 0 or UNANSWERED for each cell. `remedy` is appended to the error for a cell."""
    for scores in columns:
        if scores.is_invalid.any():
            table.raise_cell_error(
                scores.is_invalid,
                scores.column,
                "which is not an answer. Write 1 or 0, true or false, or yes or no. If the value "
                f"marks a row without an answer, pass the value to --no-answer.{remedy}",
            )
    threshold, is_share = 1.0, True
    if pass_mark is None:
        for scores in columns:
            _check_all_or_nothing(table, scores, remedy)
    else:
        threshold, is_share = parse_pass_mark(pass_mark)
        (_check_maxima_are_known if is_share else _check_maxima_agree)(table, columns)
    answers = []
    for scores in columns:
        cutoff = threshold * np.nan_to_num(scores.maximum, nan=1) if is_share else threshold
        is_correct = np.where(
            scores.is_verdict, scores.points > 0, scores.points >= cutoff - _TOLERANCE
        )
        answers.append(np.where(np.isnan(scores.points), np.int8(UNANSWERED), is_correct))
    return answers


def _check_all_or_nothing(table: Table, scores: Scores, remedy: str) -> None:
    points, is_stated = scores.points, ~np.isnan(scores.maximum)
    is_partial = np.where(
        is_stated, (points > 0) & (points < scores.maximum), (points > 0) & (points != 1)
    )
    if is_partial.any():
        row = is_partial.argmax()
        maximum, example = (scores.maximum[row], ", such as 60%") if is_stated[row] else (1, "")
        table.raise_cell_error(
            is_partial,
            scores.column,
            f"not 0 or {maximum:g}. For partial credit, pass --pass-mark with the lowest score "
            f"that counts as correct{example}.{remedy}",
        )
    if (is_negative := ~is_stated & (points < 0)).any():
        table.raise_cell_error(
            is_negative,
            scores.column,
            f"not 0 or 1. If the value marks a row without an answer, pass --no-answer="
            f"{points[is_negative.argmax()]:g}. For negative marking, pass --pass-mark 1.{remedy}",
        )


def _check_maxima_are_known(table: Table, columns: Sequence[Scores]) -> None:
    """Scores from 0 to 1 are shares already."""
    for scores in columns:
        if (is_unknown := np.isnan(scores.maximum) & (scores.points > 1)).any():
            table.raise_cell_error(
                is_unknown,
                scores.column,
                "and the log does not state the maximum score. Pass --pass-mark as a score, "
                "without %, or name the column of maxima with --max-score.",
            )


def _check_maxima_agree(table: Table, columns: Sequence[Scores]) -> None:
    maxima = np.unique(
        np.concatenate(
            [scores.maximum[~np.isnan(scores.points) & ~scores.is_verdict] for scores in columns]
        )
    )
    if len(maxima := maxima[~np.isnan(maxima)]) > 1:
        table.raise_header_error(
            f"the questions' maximum scores range from {maxima[0]:g} to {maxima[-1]:g}, so no "
            "single score is a pass mark for all. Pass a share, such as --pass-mark 60%."
        )
