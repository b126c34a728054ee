"""The Matplotlib style of every figure, and helpers that create and save figures."""

import logging
import warnings
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

import matplotlib as mpl
from cycler import cycler
from matplotlib.figure import Figure

from learnbench.benchmark.filesystem import write_atomically

logger = logging.getLogger("learnbench")

# The Okabe-Ito palette, which is distinguishable with color blindness.
COLORS = ("#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9", "#000000", "#999999")
_STYLE: dict[Any, Any] = {
    "axes.grid": True,
    "axes.prop_cycle": cycler(color=COLORS),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": "medium",
    "font.size": 9,
    "grid.color": "#e6e6e6",
    "legend.frameon": False,
    "svg.fonttype": "none",  # keep text as text, so that the viewer's fonts render any script
    "text.parse_math": False,  # labels may contain dollar signs
}


def apply_plot_style[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """Decorate `function` to run with the project's rcParams, and restore the caller's after."""

    @wraps(function)
    def call_with_style(*args: P.args, **kwargs: P.kwargs) -> R:
        with mpl.rc_context(_STYLE):
            return function(*args, **kwargs)

    return call_with_style


def create_figure(width: float, height: float) -> Figure:
    """Create an empty figure of `width` by `height` inches."""
    return Figure((width, height), dpi=130, layout="constrained")


def truncate_label(label: str, max_length: int) -> str:
    """Replace unprintable characters with spaces, and elide the middle to fit `max_length`."""
    label = "".join(character if character.isprintable() else " " for character in label)
    if len(label) <= max_length:
        return label
    suffix_length = max_length // 3
    return f"{label[: max_length - suffix_length - 1]}…{label[-suffix_length:]}"


@apply_plot_style
def save_figure(figure: Figure, path: Path) -> None:
    """Write `figure` atomically, in the format that the suffix of `path` names."""
    with (
        write_atomically(path) as temporary_path,
        warnings.catch_warnings(record=True) as caught_warnings,
    ):
        figure.savefig(temporary_path, format=path.suffix[1:])
    has_missing_glyphs = any("Glyph" in str(warning.message) for warning in caught_warnings)
    if has_missing_glyphs and path.suffix != ".svg":
        logger.warning(
            "%s: the font lacks glyphs for some characters. Save as SVG to display them.", path
        )
