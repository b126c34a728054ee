"""Parse dates and times in common formats, and reject ambiguous formats."""

import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from learnbench.benchmark.kt.importer.options import ImportOptions
from learnbench.benchmark.kt.importer.table import Column, Table, join_columns
from learnbench.benchmark.kt.log import Floats

SECONDS_PER_DAY = 86_400
_NUMERIC_DATE_PATTERN = r"^(\d{1,2})([./-]) ?(\d{1,2})[./-] ?(\d{4}|\d{2})\b"
_TIME_PATTERN = r"\d{1,2}:\d\d(:\d\d([.,]\d+)?)?( ?[AaPp][Mm])?"
_INCLUDES_DATE_PATTERN = r"\d[/-]\d+[/-]\d|\d\.\d+\.\d|[A-Za-z]{3}.*\d{4}|\d{9}"
_LOCAL_MIDNIGHT_PATTERN = r"[ T]00:00:00[.0]* ?[-+]\d"
_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
# A date with the year first or with a month name is unambiguous.
_UNAMBIGUOUS_DATE_PATTERN = (
    rf"(?i)^\d{{4}}\D(?:0?\d|1[0-2])\D\d|^\d{{8}}|{_MONTH}.*\b\d{{4}}\b|\d-{_MONTH}-\d\d\b"
)
_UTC_OFFSETS = {"CET": 1, "CEST": 2} | {
    f"{region}{season}T": hours + (season == "D")
    for region, hours in {"E": -5, "C": -6, "M": -7, "P": -8}.items()
    for season in "SD"
}
_INVALID_TIME_MESSAGE = "which is not a date or time. Use the format 2026-03-15 14:30, or pass "

ErrorCallback = Callable[[Any, str], NoReturn]  # takes a mask of invalid values and a message


@dataclass(frozen=True)
class Timestamps:
    values: Floats  # for each row
    is_datetime: bool  # the values are Unix times in seconds, not just sort keys
    is_date_only: bool  # no value has a time of day
    has_clock_column: bool = False  # the time of day is a column of its own
    date_order: str | None = None  # of dates such as 15/03/2026, if the values or options state it

    def describe(self) -> str:
        span = [self.values.min(), self.values.max()]
        if not self.is_datetime:
            return f"by values from {span[0]:.12g} to {span[1]:.12g}"
        return " to ".join(str(np.datetime64(int(value), "s")).replace("T", " ") for value in span)


def read_timestamps(table: Table, columns: list[Column], options: ImportOptions) -> Timestamps:
    """Parse `columns`: one column, or a date column and a time column."""
    column, clock = columns[0], None
    if len(columns) == 2:
        if columns[1].values.str.contains(_INCLUDES_DATE_PATTERN).all():
            column = columns[1]
        else:
            clock = columns[1].replace_values(
                columns[1].values.str.replace(r"^(\d{1,2})[.h](\d\d)$", r"\1:\2", regex=True)
            )
            if (is_invalid := ~clock.match(f"{_TIME_PATTERN}.*")).any():
                table.raise_cell_error(
                    is_invalid,
                    clock,
                    "not a time of day like 14:30. Fix the cell, or --ignore the column.",
                )
            dates = column.replace_values(column.values.str.removesuffix(" 00:00:00"))
            column = join_columns([dates, clock], " ")

    def raise_invalid(is_invalid: Any, message: str) -> NoReturn:
        table.raise_cell_error(np.asarray(is_invalid)[column.codes], column, message)

    timestamps = parse_timestamps(column.values, options, raise_invalid)
    return replace(
        timestamps,
        values=timestamps.values[column.codes],
        has_clock_column=timestamps.has_clock_column or clock is not None,
    )


def parse_timestamps(
    texts: Any, options: ImportOptions, raise_invalid: ErrorCallback
) -> Timestamps:
    """Parse the Series `texts`."""
    texts = texts.str.replace("[\u00a0\u202f]", " ", regex=True)
    has_clock_column, date_order = False, None
    if (texts == "").any():
        raise_invalid(
            texts == "", "so the row cannot be sorted. Fill in the cell, or --ignore the column."
        )
    is_numeric = texts.str.fullmatch(r"[-+]?\d+([.,]\d+)?([eE][-+]?\d+)?")
    if texts.str.fullmatch(r"[0-3]?\d[0-3]\d20[1-3]\d").all():  # DDMMYYYY would sort by day
        raise_invalid(
            is_numeric, "which has the year last and no separators. Use the format 2026-03-15."
        )
    if is_numeric.all():
        values, is_datetime, is_date_only = _convert_numeric_times(
            texts.str.replace(",", ".").astype(float).to_numpy()
        )
    else:
        has_clock_column = bool(texts.str.fullmatch(_TIME_PATTERN).all())
        is_datetime = not has_clock_column
        normalized = (
            _normalize_timestamps(texts.mask(is_numeric, "?"))
            if is_datetime
            else "1970-01-01 " + texts
        )
        reordered, date_order = _reorder_date_fields(normalized, options, raise_invalid)
        values = _parse_datetimes(reordered)
        if np.isnan(values).any():
            raise_invalid(np.isnan(values), _INVALID_TIME_MESSAGE + "--ignore for file order.")
        is_date_only = bool(
            (values % SECONDS_PER_DAY == 0).all()
            or texts.str.contains(_LOCAL_MIDNIGHT_PATTERN).all()
        )
    if is_datetime:
        values = values.round(6)  # an export has microseconds
    return Timestamps(values, is_datetime, is_date_only, has_clock_column, date_order)


def _convert_numeric_times(numbers: Floats) -> tuple[Floats, bool, bool]:
    """Return (values, is_datetime, is_date_only). Unix and spreadsheet times become seconds."""
    low, high = numbers.min(), numbers.max()
    for unit in (1, 1e3, 1e6, 1e9):
        if low / unit > 6e8 and high / unit < 4e9:  # 1989 to 2096
            return numbers / unit, True, bool((numbers / unit % SECONDS_PER_DAY == 0).all())
    if 32_000 < low <= high < 73_000:  # the same years, as a spreadsheet's days since 1899
        return ((numbers - 25_569) * SECONDS_PER_DAY).round(), True, bool((numbers % 1 == 0).all())
    for time_format, scale in (("%Y%m%d%H%M", 1e8), ("%Y%m%d%H%M%S", 1e10)):
        if 1989 < low / scale <= high / scale < 2097:  # such as 20260315143000
            digits = numbers.astype(np.int64).astype(str)
            dates = pd.to_datetime(digits, format=time_format, errors="coerce")
            if not dates.hasnans:
                seconds = dates.as_unit("s").asi8.astype(float)
                return seconds, True, bool((seconds % SECONDS_PER_DAY == 0).all())
    return numbers, False, bool(1.9e7 < low <= high < 2.1e7)  # such as 20260315


def _normalize_timestamps(texts: Any) -> Any:
    """Rewrite `texts` as date, space and time, with time zones as UTC offsets."""
    if texts.str.fullmatch(r"\d{4}-[-\d:. T+Z]+").all():
        return texts
    for pattern, replacement in [
        (r"(?i)\b(mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? ", ""),
        (rf"^({_TIME_PATTERN}),? (.+)$", r"\5 \1"),
        (r"^(\d{1,2}) (\d{1,2}) (\d{4})", r"\1/\2/\3"),
        (r"(\d)T(\d)", r"\1 \2"),
        (r"(GMT|UTC)([-+])", r"\2"),  # or dateutil would reverse the sign
    ]:
        texts = texts.str.replace(pattern, replacement, regex=True)
    if texts.str.contains(r"[SD]T$|CET$").any():
        for zone, hours in _UTC_OFFSETS.items():
            texts = texts.str.replace(f" {zone}$", f" {hours:+03}:00", regex=True)
    return texts


def _reorder_date_fields(
    texts: Any, options: ImportOptions, raise_invalid: ErrorCallback
) -> tuple[Any, str | None]:
    """Rewrite dates such as 15/03/2026 with the year first, and return the order of their fields.

    An inherited `date_order` applies unless the values contradict it.
    """
    is_numeric_date = texts.str.match(_NUMERIC_DATE_PATTERN)
    if not is_numeric_date.any():
        return texts, None
    unique_dates = pd.Series(
        texts[is_numeric_date]
        .str.replace(_NUMERIC_DATE_PATTERN + ".*", r"\1 \2 \3 \4", regex=True)
        .unique()
    )
    parts = unique_dates.str.split(" ", expand=True)
    first, second, has_short_year = (
        parts[0].astype(int),
        parts[2].astype(int),
        parts[3].str.len() == 2,
    )
    day_first, month_first = (first > 12).any(), (second > 12).any()
    order = options.date_order
    is_contradicted = {"dmy": month_first, "mdy": day_first}.get(
        order or "", not has_short_year.all()
    )
    if is_contradicted and not options.is_explicit("date_order"):
        order = None
    if order is None:
        if day_first and month_first:
            is_day_first = texts.str.match(r"(1[3-9]|[23]\d)\D")
            raise_invalid(
                is_day_first, "which is day-first, but others are month-first. Use one date format."
            )
        may_start_with_year = (parts[1] == "-").any() or parts[3].nunique() > max(
            2, first.nunique()
        )
        if has_short_year.any() and may_start_with_year and not month_first:
            raise_invalid(
                is_numeric_date,
                "which could start or end with the year. Pass --date-order ymd or dmy.",
            )
        if not (day_first or month_first or (first == second).all()):
            raise_invalid(
                is_numeric_date,
                "and the column could be day-first or month-first. Pass --date-order dmy or mdy.",
            )
        order = "mdy" if month_first else "dmy" if day_first else None
    template = {"dmy": r"\4-\3-\1", "mdy": r"\4-\1-\3", "ymd": r"\1-\3-\4"}[order or "dmy"]
    reordered = texts[is_numeric_date].str.replace(_NUMERIC_DATE_PATTERN, template, regex=True)
    reordered = reordered.str.replace(r"^([7-9]\d-)", r"19\1", regex=True)
    reordered = reordered.str.replace(r"^(\d\d-)", r"20\1", regex=True)
    return texts.mask(is_numeric_date, reordered), order


def _parse_datetimes(texts: Any) -> Floats:
    """Return Unix times in seconds, or NaN for an invalid date. The default time zone is UTC."""
    seconds = np.full(len(texts), np.nan)
    is_unambiguous = texts.str.contains(_UNAMBIGUOUS_DATE_PATTERN)
    # From the fastest parser to the most tolerant: ISO, the first value's format, and any format.
    for date_format in ("ISO8601", None, "mixed"):
        is_pending = np.isnan(seconds) & is_unambiguous.to_numpy(bool)
        if is_pending.any():
            with warnings.catch_warnings(action="ignore"):
                datetimes = pd.to_datetime(
                    texts[is_pending], format=date_format, utc=True, errors="coerce"
                )
            seconds[is_pending] = (datetimes - pd.Timestamp(0, tz="UTC")).dt.total_seconds()
    return seconds


def find_timestamps(column: Column, options: ImportOptions) -> Floats | None:
    """Return the time of each of `column.values` or NaN, if the column holds dates or times."""

    def raise_invalid(is_invalid: Any, message: str) -> NoReturn:
        raise ValueError(message)

    is_filled = column.values.str.contains(r"\d").to_numpy(bool)
    texts = column.values[is_filled].reset_index(drop=True)
    if len(texts) < max(2, len(is_filled) - 2):
        return None
    if column.is_numeric:
        numbers = column.numbers[is_filled]
        if np.isnan(numbers).any():
            return None
        seconds, is_datetime, is_date_only = _convert_numeric_times(numbers)
        # Random ids and durations can lie in the range of times, but then span decades.
        is_recent = seconds.min() > 1e9 and np.ptp(seconds) < 10 * 365 * SECONDS_PER_DAY
        is_compact_date = is_date_only and texts.str.fullmatch(r"20\d\d[01]\d[0-3]\d").all()
        return column.numbers if (is_datetime and is_recent) or is_compact_date else None
    if (
        not texts.iloc[:100]
        .str.contains(rf"(?i){_INCLUDES_DATE_PATTERN}|\d:\d\d|\d-{_MONTH}")
        .all()
    ):
        return None
    for date_order in dict.fromkeys([options.date_order, None, "dmy", "mdy"]):
        order_options = ImportOptions(date_order=date_order)
        with suppress(ValueError):
            parse_timestamps(texts.iloc[:20], order_options, raise_invalid)  # fails faster
            times = parse_timestamps(texts, order_options, raise_invalid)
            if times.has_clock_column and is_duration_like(times.values):
                return None
            values = np.full(len(is_filled), np.nan)
            values[is_filled] = times.values
            return values
    return None


def is_duration_like(seconds: Floats) -> bool:
    """Return whether most times of day are at night, as 00:01:24 and 01:24 are."""
    return bool(np.median(seconds % SECONDS_PER_DAY) < 5 * 3600)
