"""Altair charts. Field names are constants: text from a record is only ever used as a value."""

from collections.abc import Mapping, Sequence
from typing import Any

import altair as alt
import pandas as pd
import streamlit as st

from learnbench.benchmark.comparisons import PairwiseDifferences
from learnbench.benchmark.curves import Curve
from learnbench.benchmark.reporting.plotting import COLORS
from learnbench.benchmark.tables import Row, Table
from learnbench.benchmark.task import Column

BLUE, ORANGE, GREEN, PURPLE, GRAY = COLORS[0], COLORS[1], COLORS[2], COLORS[4], COLORS[-1]
_VERDICT_COLORS = {"better": GREEN, "equivalent": BLUE, "inconclusive": PURPLE, "worse": ORANGE}
_REVERSED_VERDICTS = {"better": "worse", "worse": "better"}
_SHAPES = ("circle", "square", "diamond", "triangle-up", "triangle-down", "cross")
_SCORE_AXIS = alt.Axis(tickCount=6)
MAX_LINE_COUNT = len(_SHAPES)
DataRows = Sequence[Mapping[str, Any]]


def get_text_color() -> str:
    return "#fafafa" if st.context.theme.type == "dark" else "#262730"


def render_chart(chart: Any) -> None:
    """Render `chart` without Vega-Lite schema validation, which would dominate the page's time."""
    st.vega_lite_chart(spec=chart.to_dict(validate=False) | {"config": {}}, width="stretch")


def _encode_series(colors: Mapping[str, str], shapes: Sequence[str] = _SHAPES) -> dict[str, Any]:
    """Return color and shape encodings of the field `series`, whose values key `colors`."""
    names = list(colors)
    legend = alt.Legend(orient="top", title=None, labelLimit=320)
    color_scale = alt.Scale(domain=names, range=list(colors.values()))
    shape_scale = alt.Scale(domain=names, range=list(shapes[: len(names)]))
    return {
        "color": alt.Color("series:N", scale=color_scale, legend=legend),
        "shape": alt.Shape("series:N", scale=shape_scale, legend=legend),
    }


def _encode_names(names: Sequence[str], *, grid: bool = True) -> alt.Y:
    """Return a y encoding of the field `name`, in the order of `names`."""
    axis = alt.Axis(labelLimit=280, labelOverlap=False, grid=grid)
    return alt.Y("name:N", scale=alt.Scale(domain=list(names)), title=None, axis=axis)


def _build_interval_chart(
    points: DataRows, title: str, colors: Mapping[str, str], *, include_zero: bool = False
) -> Any:
    """Plot each point's `mean` as a marker on a line from `low` to `high`."""
    frame = pd.DataFrame(points).astype(dict.fromkeys(["mean", "low", "high"], float))
    base = alt.Chart(frame).encode(y=_encode_names(list(frame["name"])))
    scale = alt.Scale(zero=include_zero, padding=16)
    markers = base.mark_point(size=70, filled=True, opacity=1).encode(
        x=alt.X("mean:Q", title=title, scale=scale, axis=_SCORE_AXIS),
        tooltip=["name:N", alt.Tooltip("mean:Q", format=".4f")],
        **_encode_series(colors),
    )
    intervals = base.mark_rule(strokeWidth=2, color=GRAY).encode(
        x=alt.X("low:Q", title=title, axis=_SCORE_AXIS), x2="high:Q"
    )
    return (intervals + markers).properties(height=alt.Step(22))


def build_score_chart(table: Table, max_row_count: int | None = None) -> Any:
    """Plot each row's score with its interval or standard deviation. Return None if no scores."""
    highlighted, unranked = "best or equivalent", "not ranked"
    colors = {highlighted: BLUE, "inconclusive": PURPLE, "worse": ORANGE, unranked: GRAY}
    metric, points = table.metric, []
    for row in table.rows[:max_row_count]:
        if (mean := row.compute_mean(metric)) is not None:
            std = row.compute_std(metric) or 0
            low, high = row.compute_interval(metric) or (mean - std, mean + std)
            series = highlighted if row.tied_with_best else row.verdict or unranked
            points.append(
                {"name": row.label, "mean": mean, "low": low, "high": high, "series": series}
            )
    if not points:
        return None
    interval_name = "95% interval" if metric.pooled else "standard deviation over folds"
    return _build_interval_chart(points, f"{metric.title}, with its {interval_name}", colors)


def build_difference_chart(rows: DataRows, margin: float, title: str) -> Any:
    """Plot the `rows` of `build_comparison_table` by verdict, over a band of ±`margin`."""
    points = [
        {"name": row["dataset"], "mean": row["difference"], "low": row["low"], "high": row["high"]}
        | {"series": row["verdict"]}
        for row in rows
    ]
    zero_line = alt.Chart().mark_rule(color=GRAY, strokeDash=[4, 4]).encode(x=alt.datum(0))
    band = alt.Chart(pd.DataFrame({"low": [-margin], "high": [margin]}))
    band = band.mark_rect(color=GRAY, opacity=0.2).encode(
        x=alt.X("low:Q", title=title), x2="high:Q"
    )
    intervals = _build_interval_chart(points, title, _VERDICT_COLORS, include_zero=True)
    return intervals + band + zero_line


def build_pairwise_chart(differences: PairwiseDifferences) -> Any:
    """Plot a matrix of row model minus column model, colored by the verdict on the row model."""
    frame = pd.DataFrame(
        {
            "name": row_label,
            "other": column_label,
            "difference": sign * difference.mean,
            "p": difference.p_value,
            "series": verdict,
        }
        for (higher, lower), difference in differences.items()
        for row_label, column_label, sign, verdict in (
            (higher, lower, 1, difference.verdict),
            (lower, higher, -1, _REVERSED_VERDICTS.get(difference.verdict, difference.verdict)),
        )
    )
    labels = list(dict.fromkeys(label for pair in differences for label in pair))
    axis = alt.Axis(labelAngle=-35, labelLimit=200, labelOverlap=False)
    base = alt.Chart(frame).encode(
        x=alt.X("other:N", scale=alt.Scale(domain=labels), title=None, axis=axis),
        y=_encode_names(labels, grid=False),
        tooltip=["name:N", "other:N", "series:N", alt.Tooltip("p:Q", format=".4f")],
    )
    cells = base.mark_rect(opacity=0.45).encode(color=_encode_series(_VERDICT_COLORS)["color"])
    text = base.mark_text(color=get_text_color()).encode(
        text=alt.Text("difference:Q", format="+.4f")
    )
    return (cells + text).properties(height=alt.Step(28))


def build_cost_chart(
    rows: Sequence[Row], front_rows: Sequence[Row], metric: Column, cost: Column
) -> Any:
    """Plot `metric` against `cost` for `rows`, and connect the Pareto-optimal `front_rows`."""
    colors = {"On the Pareto front": BLUE, "Dominated": ORANGE}
    optimal, dominated = colors
    front_labels = {row.label for row in front_rows}
    frame = pd.DataFrame(
        {
            "name": row.label,
            "model": row.job.model,
            "score": row.compute_mean(metric),
            "cost": row.compute_mean(cost),
            "series": optimal if row.label in front_labels else dominated,
        }
        for row in rows
    )
    min_cost, max_cost = frame["cost"].min(), frame["cost"].max()
    scale = alt.Scale(type="log" if min_cost > 0 else "symlog", padding=80, nice=False)
    exponents = range(-3 if min_cost > 0 else 0, 13)
    ticks = [10.0**exponent for exponent in exponents if min_cost <= 10.0**exponent <= max_cost]
    axis = alt.Axis(format=",~r", values=ticks if len(ticks) > 1 else alt.Undefined)
    direction = "more" if cost.higher_is_better else "less"
    base = alt.Chart(frame).encode(
        x=alt.X("cost:Q", scale=scale, axis=axis, title=f"{cost.title} ({direction} is better)"),
        y=alt.Y("score:Q", scale=alt.Scale(zero=False, padding=20, nice=False), title=metric.title),
    )
    tooltips = [alt.Tooltip("score:Q", format=".4f"), alt.Tooltip("cost:Q", format=",.4~r")]
    markers = base.mark_point(size=90, filled=True, opacity=1).encode(
        tooltip=["name:N", *tooltips], **_encode_series(colors)
    )
    front = base.transform_filter(alt.datum.series == optimal)
    alignment: dict[str, Any] = (
        {"align": "left", "dx": 8} if cost.higher_is_better else {"align": "right", "dx": -8}
    )
    labels = front.mark_text(dy=-7, color=get_text_color(), **alignment).encode(text="model:N")
    return (front.mark_line(color=BLUE, strokeWidth=1.5) + markers + labels).properties(height=540)


def build_line_chart(
    curves: Mapping[str, Curve], x_title: str, y_title: str, *, show_diagonal: bool = False
) -> Any:
    """Plot at most `MAX_LINE_COUNT` `curves`. `show_diagonal` adds a line from (0, 0) to (1, 1)."""
    frame = pd.DataFrame(
        {"series": name, "x": x, "y": y} for name, curve in curves.items() for x, y in curve
    )
    encodings = _encode_series(dict(zip(curves, COLORS, strict=False)))
    base = alt.Chart(frame).encode(
        x=alt.X("x:Q", title=x_title, axis=alt.Axis(tickMinStep=0.1 if show_diagonal else 1)),
        y=alt.Y("y:Q", title=y_title, scale=alt.Scale(zero=False)),
    )
    markers = base.mark_point(filled=True, size=50, opacity=1).encode(
        tooltip=["series:N", "y:Q"], **encodings
    )
    chart = base.mark_line().encode(color=encodings["color"]) + markers
    if show_diagonal:
        diagonal = alt.Chart(pd.DataFrame({"x": [0, 1], "y": [0, 1]}))
        chart += diagonal.mark_line(color=GRAY, strokeDash=[4, 4]).encode(x="x:Q", y="y:Q")
    return chart.properties(height=420)


def build_reported_score_chart(rows: DataRows, title: str) -> Any:
    """Plot the measured and reported scores in the `rows` of `build_reported_score_table`."""
    colors = {"Measured": BLUE, "Reported": ORANGE}
    frame = pd.DataFrame(
        {"name": row["model"], "score": row[key], "series": series}
        for row in rows
        for key, series in zip(("measured", "reported"), colors, strict=True)
        if row[key] is not None
    )
    markers = alt.Chart(frame).mark_point(size=90, filled=True, opacity=1)
    return markers.encode(
        x=alt.X("score:Q", title=title, scale=alt.Scale(zero=False, padding=16), axis=_SCORE_AXIS),
        y=_encode_names([row["model"] for row in rows]),
        tooltip=["name:N", "series:N", alt.Tooltip("score:Q", format=".4f")],
        **_encode_series(colors, ("circle", "diamond")),
    ).properties(height=alt.Step(26))


def build_bar_chart(counts: Mapping[str, int], title: str) -> Any:
    frame = pd.DataFrame({"name": list(counts), "count": list(counts.values())})
    base = alt.Chart(frame).encode(
        x=alt.X("count:Q", title=title), y=_encode_names(list(counts), grid=False)
    )
    text = base.mark_text(align="left", dx=4, color=get_text_color()).encode(text="count:Q")
    return (base.mark_bar(color=BLUE) + text).properties(height=alt.Step(30))
