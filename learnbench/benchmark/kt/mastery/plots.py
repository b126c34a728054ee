"""Plot the mastery of one student and of a class."""

import math

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from learnbench.benchmark.reporting.plotting import (
    COLORS,
    apply_plot_style,
    create_figure,
    truncate_label,
)

_MAX_LABELED_STUDENTS = 150
_MAX_KCS = 120
_INCHES_PER_CHARACTER = 0.075
# (answer, y coordinate, marker, color, label)
_ANSWER_STYLES = (
    (1, 1.06, "o", COLORS[2], "correct answer"),
    (0, -0.06, "x", COLORS[3], "incorrect answer"),
)


@apply_plot_style
def plot_student_mastery(student: str, mastery: pd.DataFrame, answers: pd.DataFrame) -> Figure:
    """Plot one panel per KC. `mastery` has one row per step and one column per KC."""
    column_count = min(3, mastery.shape[1])
    row_count = math.ceil(mastery.shape[1] / column_count)
    figure = create_figure(max(6.5, 3.6 * column_count), 1.1 + 2 * row_count)
    line_marker = "o" if len(mastery) == 1 else None
    for panel_number, kc in enumerate(mastery, start=1):
        axes = figure.add_subplot(row_count, column_count, panel_number)
        axes.plot(mastery.index, mastery[kc], color=COLORS[0], marker=line_marker, label="mastery")
        for correct, y, marker, color, label in _ANSWER_STYLES:
            steps = answers.step[(answers.kc == kc) & (answers.correct == correct)]
            axes.plot(steps, np.full(len(steps), y), marker, color=color, ms=4, label=label)
        axes.set(
            title=truncate_label(kc, 36), xlim=(0, 1.02 * mastery.index[-1] + 1), ylim=(-0.13, 1.13)
        )
        axes.set_yticks([0, 0.5, 1], ["0%", "50%", "100%"])
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside lower right", ncols=3)
    figure.suptitle(f"Mastery of {truncate_label(student, 40)} after each answer")
    figure.supxlabel("Attempts so far, on any KC", x=0.02, ha="left", fontsize="medium")
    return figure


@apply_plot_style
def plot_class_mastery(mastery: pd.DataFrame, students: list[str], kcs: list[str]) -> Figure:
    """Plot a heat map of the most attempted KCs, with both axes sorted by descending mastery."""
    values, attempt_counts = (
        mastery[column].to_numpy().reshape(-1, len(kcs)) for column in ("mastery", "attempts")
    )
    kc_attempt_counts = attempt_counts.sum(axis=0)
    kc_count = min(_MAX_KCS, np.count_nonzero(kc_attempt_counts) or _MAX_KCS)
    kc_order = np.argsort(-kc_attempt_counts, kind="stable")[:kc_count]
    kc_order = kc_order[np.argsort(-values[:, kc_order].mean(axis=0), kind="stable")]
    student_order = np.argsort(-values[:, kc_order].mean(axis=1), kind="stable")
    cells = np.ix_(student_order, kc_order)

    has_row_labels = len(students) <= _MAX_LABELED_STUDENTS
    labeled_students = student_order if has_row_labels else student_order[:0]
    row_labels = [truncate_label(students[index], 28) for index in labeled_students]
    column_labels = [truncate_label(kcs[index], 28) for index in kc_order]
    left_margin, bottom_margin = (
        _INCHES_PER_CHARACTER * max(map(len, labels), default=0)
        for labels in (row_labels, column_labels)
    )
    height = max(1.6, 0.2 * len(students)) if has_row_labels else 8
    width = max(7, 2 + left_margin + 0.2 * len(kc_order))
    figure = create_figure(width, 1.2 + bottom_margin + height)
    axes = figure.add_subplot()
    image = axes.imshow(
        values[cells], "viridis", aspect="auto", vmin=0, vmax=1, interpolation="nearest"
    )
    axes.set_xticks(range(len(column_labels)), column_labels, rotation=90)
    axes.set_yticks(range(len(row_labels)), row_labels)
    axes.grid(False)
    notes = []
    if len(kc_order) < len(kcs):
        notes.append(f"The {len(kc_order):,} most attempted of {len(kcs):,} KCs.")
    if not has_row_labels:
        axes.set_ylabel(f"{len(students):,} students, highest mastery first")
    elif (unattempted := np.argwhere(attempt_counts[cells] == 0)).size:
        axes.scatter(
            unattempted[:, 1], unattempted[:, 0], s=9, c="white", edgecolors="black", linewidths=0.4
        )
        notes.append("A dot marks a KC that the student has not attempted.")
    figure.colorbar(image, format=PercentFormatter(1), aspect=12 * height**0.7, pad=0.02)
    figure.suptitle("Mastery after each student's last answer")
    axes.set_title(" ".join(notes), fontsize="small")
    return figure
