"""Read the clock times that meters, scripts and spreadsheets write."""

import re
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa  # type: ignore[import-untyped]
from numpy.typing import NDArray

from kerntax.timing.numbers import Floats, parse_numbers

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_CLOCK = r"(?P<hour>\d\d?):(?P<minute>\d\d?)(?::(?P<second>\d\d?(?:[.,]\d+)?))? ?(?P<half>[ap]m)?"
_ZONE = r" ?(?P<zone>z|utc|gmt)? ?(?:(?P<sign>[-+])(?P<zone_h>\d\d?):?(?P<zone_m>\d\d)?)?"
_DATE = r"(?P<a>\d{1,4})(?P<mark>[-/. ])(?P<b>\d\d?)[-/. ]+(?P<c>\d{1,4})"
_STAMP = rf"^{_DATE}[t_, ]+{_CLOCK}{_ZONE}$"
_NAMED_MONTH = rf"(?:{'|'.join(_MONTHS)})[a-z]*"
_WEEKDAY = r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? +"
# Each brings a date with a month's name to year-month-day.
_REWRITES = (
    (_WEEKDAY, ""),
    (rf"^(\d\d?)[-. ]+({_NAMED_MONTH})[-., ]+(\d{{4}})", r"\3-\2-\1"),
    (rf"^({_NAMED_MONTH})[. ]+(\d\d?),? +(\d{{4}})", r"\3-\1-\2"),
    (rf"^({_NAMED_MONTH}) +(\d\d?) +(.*) (\d{{4}})$", r"\4-\1-\2 \3"),  # date(1)
    *((rf"-{month}[a-z]*-", f"-{number}-") for number, month in enumerate(_MONTHS, start=1)),
)
_TITLE_ZONE = re.compile(r"(?<![a-z])(?:utc|gmt)(?![a-z]) ?(?:([-+])(\d\d?):?(\d\d)?)?", re.I)
_SECONDS = (9e8, 4.2e9)  # since 1970: the years 1998 to 2103
_ZONE_STEP_S = 900  # no zone changes its offset between two quarters of an hour
_EPOCH = datetime(1970, 1, 1)

_Cells = NDArray[np.bytes_]


@dataclass(frozen=True, eq=False)
class Stamps:
    """Seconds since 1970, NaN where a cell is no time. `local` if some gave no zone."""

    seconds: Floats
    local: bool = False


def time_columns(cells: Sequence[str]) -> tuple[int, ...]:
    """Where a row has its time: in one cell, or as a date and a time of day. Empty if nowhere."""
    for place, cell in enumerate(cells):
        if re.search(r"\d:\d", cell) and len(cell) < 64:
            for places in (place,), (place - 1, place), (place + 1, place):
                if min(places) >= 0 and max(places) < len(cells):
                    text = " ".join(cells[one] for one in places).lower()
                    for pattern, replacement in _REWRITES:
                        text = re.sub(pattern, replacement, " ".join(text.split()))
                    if re.match(_STAMP, text, re.ASCII):
                        return places
    for place, cell in enumerate(cells):
        long_number = re.fullmatch(r"\d[\d.,' \xa0\u202f]{8,30}|\d[.,]\d+[eE]\+?\d\d?", cell)
        if long_number and np.isfinite(_epoch(np.array([cell.encode()]), None)[0]):
            return (place,)
    return ()


def parse_stamps(
    columns: Sequence[_Cells], title: str, decimal: str | None, near_s: float
) -> Stamps:
    """From the columns that `time_columns` found. Their `title` may give the times' zone.

    A date such as 01/02/2026 is read in the order that puts the log nearer to `near_s`.
    """
    if len(columns) == 1 and b":" not in columns[0][0]:
        return Stamps(_epoch(columns[0], decimal))
    parts = _texts(columns).str.extract(_STAMP)
    figures = parts.drop(columns=["mark", "half", "zone", "sign"])
    number: dict[Hashable, Any] = {
        name: cells.str.replace(",", ".")
        .replace("", "0")
        .astype("float64[pyarrow]")
        .to_numpy(float, na_value=np.nan)
        for name, cells in figures.items()
    }

    def has(name: str, *values: str) -> NDArray[np.bool_]:
        return np.asarray(parts[name].isin(values), bool)

    hour = np.where(has("half", "am", "pm"), number["hour"] % 12, number["hour"])
    hour += 12 * has("half", "pm")
    possible = (hour < 24) & (number["minute"] < 60) & (number["second"] < 61)
    clock = np.where(possible, hour * 3600 + number["minute"] * 60 + number["second"], np.nan)
    offset = (number["zone_h"] * 3600 + number["zone_m"] * 60) * np.where(has("sign", "-"), -1, 1)
    seconds = _midnights(number["a"], number["b"], number["c"], near_s) + clock - offset
    seconds[(seconds < _SECONDS[0]) | (seconds > _SECONDS[1])] = np.nan
    local = np.isfinite(seconds) & ~has("zone", "z", "utc", "gmt") & ~has("sign", "+", "-")
    if zone := _TITLE_ZONE.search(title):
        ahead = int(zone[2] or 0) * 3600 + int(zone[3] or 0) * 60
        return Stamps(seconds - local * (-ahead if zone[1] == "-" else ahead))
    if not local.any():
        return Stamps(seconds)
    seconds[local] = _from_local(seconds[local])
    return Stamps(seconds, local=True)


def _texts(columns: Sequence[_Cells]) -> "pd.Series[str]":
    first, *others = (
        pd.Series(pa.array(cells, pa.binary()).cast(pa.string()), dtype=pd.ArrowDtype(pa.string()))
        .str.strip(' "')
        .str.lower()
        for cells in columns
    )
    texts = first + " " + others[0] if others else first
    texts = texts.str.replace("[ \xa0\u202f]+", " ", regex=True)
    if re.search(_NAMED_MONTH, texts.iloc[0]) or re.match(_WEEKDAY, texts.iloc[0]):
        for pattern, replacement in _REWRITES:
            texts = texts.str.replace(pattern, replacement, regex=True)
    return texts


def _epoch(cells: _Cells, decimal: str | None) -> Floats:
    """Seconds, milliseconds, microseconds and nanoseconds since 1970 differ in size."""
    values = parse_numbers(cells, decimal).values
    seconds = np.full(len(values), np.nan)
    for scale in 1, 1e3, 1e6, 1e9:
        fits = (values >= _SECONDS[0] * scale) & (values <= _SECONDS[1] * scale)
        seconds[fits] = values[fits] / scale
    return seconds


def _midnights(a: Floats, b: Floats, c: Floats, near_s: float) -> Floats:
    """Each date as seconds since 1970, in the one order of its three numbers that fits best."""

    def dated(year: Floats, month: Floats, day: Floats) -> Floats:
        year = np.where(year < 100, year + 2000, year)
        valid = (month >= 1) & (month <= 12) & (day >= 1)
        months = np.where(valid, (year - 1970) * 12 + month - 1, 0).astype(int).astype("M8[M]")
        first, end = (one.astype("M8[D]").astype(int) for one in (months, months + 1))
        return np.where(valid & (day <= end - first), (first + day - 1) * 86400, np.nan)

    def misfit(seconds: Floats) -> tuple[int, float]:
        distance = np.nan_to_num(np.abs(seconds - near_s), nan=np.inf)
        return int(np.isnan(seconds).sum()), float(distance.min())

    return min(dated(a, b, c), dated(c, b, a), dated(c, a, b), key=misfit)


def _from_local(seconds: Floats) -> Floats:
    """NaN in the hour that a change from summer time repeats."""
    steps, places = np.unique(seconds // _ZONE_STEP_S * _ZONE_STEP_S, return_inverse=True)
    offsets = []
    for step in steps.tolist():
        moment = _EPOCH + timedelta(seconds=step)
        early, late = moment.timestamp(), moment.replace(fold=1).timestamp()
        offsets.append(early - step if early == late else np.nan)
    return np.asarray(seconds + np.array(offsets)[places])
