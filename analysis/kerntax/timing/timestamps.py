"""Read the clock times that meters, scripts and spreadsheets write."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd
from dateutil import parser

from kerntax.timing.numbers import Floats, parse_numbers
from kerntax.timing.text import STRING, Strings

# dateutil would read past damage after the clock, and guess at the names of zones.
_STAMP = (
    r"^(?P<start>[^:]*\d):(?P<minute>[0-5]?\d)(?::(?P<second>\d\d?(?:[.,]\d+)?))?"
    r"(?P<end> ?(?:[AP]M)? ?(?:Z|UTC|GMT)? ?(?:[-+]\d\d?:?(?:\d\d)?)?(?: \d{4})?)$"
)
_MONTH = "(?:JAN|FEB|MAR|APR|MAY|JUN|JUL|AUG|SEP|OCT|NOV|DEC)[A-Z]*"
_WEEKDAY = re.compile("^(?:MON|TUE|WED|THU|FRI|SAT|SUN)[A-Z]*,? ")
_YEAR_LAST = re.compile(rf"^({_MONTH} \d\d?) (.*) (\d{{4}})$")  # as date(1) prints it
_DATE = re.compile(
    rf"(\d{{1,4}}|{_MONTH})[-/. ] ?(\d\d?|{_MONTH})[-/., ]+(\d{{1,4}})[T_, ]+(?=\d\d?:)", re.ASCII
)
_DATE_ORDERS = ((1, 2, 3), (3, 2, 1), (3, 1, 2))  # where the year, the month and the day are
_TITLE_ZONE = re.compile(r"(?<![a-z])(?:utc|gmt)(?![a-z]) ?(?:([-+])(\d\d?):?(\d\d)?)?", re.I)
_SECONDS = (9e8, 4.2e9)  # since 1970: the years 1998 to 2103
_ZONE_STEP_S = 900  # no zone changes its offset between two quarters of an hour
_EPOCH = datetime(1970, 1, 1)


def time_columns(cells: Sequence[str]) -> tuple[int, ...]:
    """Where a row has its time: in one cell, or as a date and a time of day. Empty if nowhere."""
    for place, cell in enumerate(cells):
        if re.search(r"\d:\d", cell) and len(cell) < 64:
            for places in (place,), (place - 1, place), (place + 1, place):
                if min(places) >= 0 and max(places) < len(cells):
                    stamp = " ".join(" ".join(cells[one] for one in places).upper().split())
                    dated = (_read(stamp, order)[0] > 0 for order in _DATE_ORDERS)
                    if re.match(_STAMP, stamp, re.ASCII) and any(dated):
                        return places
    for place, cell in enumerate(cells):
        long_number = re.fullmatch(r"\d[\d.,' \xa0\u202f]{8,30}|\d[.,]\d+[eE]\+?\d\d?", cell)
        if long_number and np.isfinite(_epoch(pd.Series([cell], dtype=STRING), None)[0]):
            return (place,)
    return ()


def parse_stamps(
    columns: Sequence[Strings], title: str, decimal: str | None, near_s: float
) -> tuple[Floats, bool]:
    """Seconds since 1970, NaN where a cell is no time, and whether any were read as local.

    `columns` are those that `time_columns` found, and their `title` may give the times' zone. A
    date such as 01/02/2026 is read in the order that fits the log and puts it nearer to `near_s`.
    """
    if len(columns) == 1 and ":" not in columns[0].iloc[0]:
        return _epoch(columns[0], decimal), False
    stamps = columns[0] if len(columns) == 1 else columns[0] + " " + columns[1]
    parts = stamps.str.upper().str.replace("[ \xa0\u202f]+", " ", regex=True).str.extract(_STAMP)
    minute, second = (
        parse_numbers(parts[part].fillna("").replace("", "0").str.replace(",", "."), ".").values
        for part in ("minute", "second")
    )
    # dateutil is too slow for millions of rows, so it reads each hour once.
    codes, hours = pd.factorize((parts["start"] + ":00" + parts["end"]).fillna(""))

    def misfit(read: Floats) -> tuple[int, float]:
        distance = np.nan_to_num(np.abs(read[:, 0] - near_s), nan=np.inf)
        # One row that does not fit may be damaged, and must not change the date of all others.
        return max(int(np.isnan(read[codes, 0]).sum()), 1), float(distance.min())

    readings = (np.array([_read(hour, order) for hour in hours]) for order in _DATE_ORDERS)
    hour_s, zoned = min(readings, key=misfit)[codes].T
    seconds = np.where(second < 61, hour_s + minute * 60 + second, np.nan)
    local = np.isfinite(seconds) & (zoned == 0)
    if zone := _TITLE_ZONE.search(title):
        ahead = int(zone[2] or 0) * 3600 + int(zone[3] or 0) * 60
        return seconds - local * (-ahead if zone[1] == "-" else ahead), False
    seconds[local] = _from_local(seconds[local])
    return seconds, bool(local.any())


def _read(stamp: str, order: tuple[int, int, int]) -> tuple[float, bool]:
    """Seconds since 1970 or NaN, and whether there is a zone. Without one, it is taken as UTC."""
    stamp = _YEAR_LAST.sub(r"\1 \3 \2", _WEEKDAY.sub("", stamp))
    # dateutil guesses at a damaged date, and swaps a day and month that do not fit the order. So
    # it gets only whole dates, in an order that it cannot mistake.
    if not (date := _DATE.match(stamp)):
        return np.nan, False
    year, month, day = (date[place] for place in order)
    if len(year) == 2 and (month.isdigit() or f"-{month}-" in stamp):
        year = f"20{year}"
    if not re.fullmatch(r"\d{4} \d\d?", f"{year} {day}"):
        return np.nan, False
    # It reads UTC+2 as POSIX does, as two hours behind, and refuses 15:00 PM.
    clock = re.sub(r"(Z|UTC|GMT) ?(?=[-+])", "", stamp[date.end() :])
    clock = clock.replace("PM", "") if int(clock.partition(":")[0]) > 12 else clock
    try:
        moment = parser.parse(f"{year}-{month[:3]}-{day} {clock}")
        seconds = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    except (ValueError, ArithmeticError):
        return np.nan, False
    return seconds if _SECONDS[0] <= seconds <= _SECONDS[1] else np.nan, moment.tzinfo is not None


def _epoch(cells: Strings, decimal: str | None) -> Floats:
    """Seconds, milliseconds, microseconds and nanoseconds since 1970 differ in size."""
    values = parse_numbers(cells, decimal).values
    seconds = np.full(len(values), np.nan)
    for scale in 1, 1e3, 1e6, 1e9:
        fits = (values >= _SECONDS[0] * scale) & (values <= _SECONDS[1] * scale)
        seconds[fits] = values[fits] / scale
    return seconds


def _from_local(seconds: Floats) -> Floats:
    """NaN in the hour that a change from summer time repeats."""
    steps, places = np.unique(seconds // _ZONE_STEP_S * _ZONE_STEP_S, return_inverse=True)
    offsets = []
    for step in steps.tolist():
        moment = _EPOCH + timedelta(seconds=step)
        early, late = moment.timestamp(), moment.replace(fold=1).timestamp()
        offsets.append(early - step if early == late else np.nan)
    return np.asarray(seconds + np.array(offsets)[places])
