"""An external meter's log: a table with a clock time and a power in each row."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from kerntax.model.notices import Notice
from kerntax.timing.header import SPACES, Header, candidates
from kerntax.timing.numbers import Floats, is_number
from kerntax.timing.options import TimingOptions
from kerntax.timing.table import Table
from kerntax.timing.text import Text, read_text
from kerntax.timing.timestamps import parse_stamps, time_columns

MAX_READINGS = 10_000_000
MAX_WATTS = 1e7

_CELLS_SNIFFED = 100
_NEAREST_ZONE_S = 1800
_WRITE_DELAY_S = 300  # from the last reading to the last write, in a logger that buffers
_METER_KEYS = re.compile(
    r"(meter|device|channel|outlet|socket|plug|sensor|entity|host|gpu|node)(id|name)?|index|name"
)
_READING = re.compile(
    "(?P<figure>[-+]?[0-9.,][0-9.,eE+' \xa0\u202f-]*?)[ \t]*(?P<unit>[muµμkK]?[Ww](?:atts?)?)?"
)
_UNIT = re.compile(r"(?<![^\W_])(m|milli|u|µ|μ|micro|k|kilo)?(?:w|watts?)(?![^\W_])", re.I)
_SCALES = {"m": 1e-3, "milli": 1e-3, "k": 1e3, "kilo": 1e3, "": 1.0}
_POWER = re.compile(r"watt|power|pwr|leistung|puissance|^p$", re.I)
_OTHER_QUANTITY = re.compile(
    r"factor|apparent|reactive|energy|joule|volt|hour|limit|%"
    r"|(?<![^\W_])([mk]?(wh|va|var|v|a|j)|amps?|amperes?|pf|hz)(?![^\W_])",
    re.I,
)


@dataclass(frozen=True, eq=False)
class WattLog:
    """Two or more readings in order of time. `seconds` count from 1970.

    `local` says that its times named no zone, and were read in this machine's.
    """

    name: str
    seconds: Floats
    watts: Floats
    local: bool = False
    notices: tuple[Notice, ...] = ()


def read_watt_log(path: Path, options: TimingOptions, near_s: float) -> WattLog:
    """`near_s` is about when the runs were, which settles whether 01/02 is in January."""
    text = read_text(path)
    if text.content.count("\n") > MAX_READINGS:
        raise text.error(f"it has over {MAX_READINGS:,} lines. Keep those around the recording.")
    header, first, times = _layout(text)
    column = _power_column(header, first, times, options.watt_column)
    table = Table(header, options, [*times, column], row_start=r"\d")
    _check_one_meter(table, [*times, column])
    title = " ".join(header.names[place] for place in times)
    stamps, local = parse_stamps([*map(table.strings, times)], title, options.decimal, near_s)
    watts = _watts(table, column)
    usable = np.isfinite(stamps) & np.isfinite(watts)
    seconds, places, counts = np.unique(stamps[usable], return_inverse=True, return_counts=True)
    if len(seconds) < 2:
        raise text.error(
            "it needs readings at two or more times. Log the power for the whole recording, and "
            "save the times with all their digits."
        )
    if len(bad_lines := table.lines[~usable]):
        text.warn(
            "watt-log-lines",
            f"{len(bad_lines):,} line(s) have no usable time or power, and are left out. The "
            f"first is line {bad_lines[0]}.",
        )
    if repeats := usable.sum() - len(seconds):
        text.warn(
            "watt-log-repeats",
            f"{repeats:,} reading(s) have the time of another, and are averaged with it. Log "
            "fractions of a second, and one meter to a file.",
        )
    # A log that is still being written may end in half a line.
    notices = tuple(notice for notice in text.notices if notice.code != "incomplete")
    log = WattLog(text.name, seconds, np.bincount(places, watts[usable]) / counts, local, notices)
    _check_zone(log, text, path.stat().st_mtime, near_s)
    return log


def _check_zone(log: WattLog, text: Text, written_s: float, near_s: float) -> None:
    """Refuse local times where another zone would put the runs elsewhere in the log."""
    first, last = log.seconds[0], log.seconds[-1]
    # A log that misses the runs gives no figure, and has its own warning.
    if not log.local or "TZ" in os.environ or not first <= near_s <= last:
        return
    if near_s - first < _NEAREST_ZONE_S and last - near_s < _NEAREST_ZONE_S:
        return
    # A file that was last written at its last reading's time agrees with this machine's zone.
    if abs(written_s - last) > _WRITE_DELAY_S:
        raise text.error(
            "its times name no zone, and it is long enough to cover the runs in more than one. "
            "Set TZ to the meter's zone, as in TZ=UTC or TZ=Europe/Berlin."
        )


def _check_one_meter(table: Table, used: Sequence[int]) -> None:
    """The readings of several meters would be averaged, which is the power of none of them."""
    header = table.header
    for column, key in enumerate(header.keys):
        if column not in used and _METER_KEYS.fullmatch(key):
            meters = table.strings(column).nunique()
            # A column that has a new value in most rows only numbers them.
            if 1 < meters <= len(table) / 2:
                raise header.text.error(
                    f"column {header.names[column]!r} names {meters} meters. Keep the rows of the "
                    "one that feeds the machine, or add them up."
                )


def _layout(text: Text) -> tuple[Header, Sequence[str], tuple[int, ...]]:
    """The columns' names, the first reading's cells, and which of them hold its time."""
    lines = candidates(text)
    for line in lines:
        # A title may hold a date too, but a reading has a figure beside it.
        figures = {place for place, cell in enumerate(line.names) if _READING.fullmatch(cell)}
        times = time_columns(line.names) if figures and line.names[0][:1] != "#" else ()
        if times and figures - set(times):
            names = _names_above(line, lines, times)
            return line.as_first_row(names), line.names, times
    raise text.error(
        "no line has a date and time beside a power. A watt log's rows look like "
        "2026-01-31T12:00:00Z,41.5 or 1769860800,41.5; a time of day or the time since the start "
        "cannot be matched with the runs."
    )


def _names_above(first: Header, lines: Sequence[Header], times: Sequence[int]) -> list[str]:
    """The nearest line of names, joined with the one above it if it holds only units."""
    width = len(first.names)
    spaced = first.delimiter == SPACES
    named = [
        line.names[line.names[0] == "#" :]
        for line in lines
        if line.line < first.line
        and line.delimiter == first.delimiter
        and (spaced or line.width >= first.width)
        and not any(map(is_number, line.names))
        and not time_columns(line.names)
        and any(char.isalpha() for name in line.names for char in name)
    ]
    if spaced and named and len(named[-1]) != width:
        # Blanks within names or times have shifted the columns. A lone figure still needs its unit.
        lone = width == len(times) + 1
        return [
            " ".join(named[-1]) if lone and place not in times else str(place + 1)
            for place in range(width)
        ]
    above = [[name.lstrip("# ") for name in (*names, *[""] * width)[:width]] for names in named]
    if len(above) > 1 and any(_UNIT.fullmatch(name.strip("[]()")) for name in above[-1]):
        return [f"{name} {unit}".strip() for name, unit in zip(*above[-2:], strict=True)]
    return above[-1] if above else []


def _power_column(
    header: Header, first: Sequence[str], times: Sequence[int], wanted: str | None
) -> int:
    names = header.names
    others = [place for place in range(header.width) if place not in times]
    if wanted is not None:
        numbered = [place for place in others if wanted == str(place + 1)]
        found = [place for place in header.lookup(wanted) if place in others] or numbered
        problem = f"--watt-column {wanted!r} is not one of its readings"
    else:
        fitting = [place for place in others if not _OTHER_QUANTITY.search(names[place])]
        found = (
            [place for place in fitting if _UNIT.search(f"{names[place]} {_unit(first[place])}")]
            or [place for place in fitting if _POWER.search(names[place])]
            or [place for place in fitting if len(others) == 1]
            or [p for p in fitting if names[p].isdigit() and _READING.fullmatch(first[p])]
        )
        problem = f"{'several columns' if found else 'no column'} could be the power in watts"
    if len(found) != 1:
        raise header.text.error(f"{problem}. Pass --watt-column with one of {header.listed()}.")
    return found[0]


def _unit(cell: str) -> str:
    found = _READING.fullmatch(cell)
    return (found and found["unit"]) or ""


def _scale(text: str) -> float | None:
    found = _UNIT.search(text)
    return _SCALES.get((found[1] or "").lower(), 1e-6) if found else None


def _watts(table: Table, column: int) -> Floats:
    """NaN where the meter gave no reading."""
    cells = table.strings(column)
    scale: Floats | float = _scale(table.header.names[column]) or 1.0
    # Such as "41.5 W". A meter that changes its range may go on in kW.
    if cells.head(_CELLS_SNIFFED).str.contains("w", case=False).any():
        parts = cells.str.extract(f"^{_READING.pattern}$").fillna("")
        codes, units = parts["unit"].factorize()
        cells, scale = parts["figure"], np.array([_scale(unit) or scale for unit in units])[codes]
    watts = table.parse(cells, column, fractions=True) * scale
    impossible, remedy = (watts < 0) | (watts > MAX_WATTS), "Correct it, or pass --watt-column."
    table.refuse(impossible, column, "is not a power that a computer draws", remedy)
    return watts
