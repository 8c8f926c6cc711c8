"""The output of `factorio --benchmark`, with or without `--benchmark-verbose`."""

import re
from itertools import pairwise
from pathlib import PureWindowsPath

import numpy as np
import pandas as pd

from kerntax.model.series import Series
from kerntax.timing.cells import Ints
from kerntax.timing.header import Header, split_line
from kerntax.timing.options import TimingOptions
from kerntax.timing.reading import TimingFile, groups, time_column
from kerntax.timing.table import Table
from kerntax.timing.text import Text

# Each pattern starts with a literal, which lets the search skip through a large file.
_HEADER = re.compile(rb'\n[ "]*tick[ "]*[,;\t|][ "]*(?:timestamp|[a-z])', re.IGNORECASE)
_ROW = re.compile(rb'[ "]*t\d+[ "]*(?:[,;\t|]|$)', re.IGNORECASE)
_LATER_ROW = re.compile(rb"\n" + _ROW.pattern, re.IGNORECASE)
_MAP = re.compile(rb"Loading map ([^\n]{1,4096}?)(?:: \d+ bytes\.?)?[ \t]*\n")
_TOTAL = re.compile(rb"Performed (\d{1,12}) updates in (\d{1,12}(?:\.\d+)?) ms")


def find_header(text: Text) -> Header | None:
    """The first header, if rows such as `t0,...` follow it. Any number of log lines may lead."""
    data = b"\n" + text.data
    found = _HEADER.search(data)
    if found is None or (row := _LATER_ROW.search(data)) is None:
        return None
    header = next(split_line(text, found.start(), text.line_at(found.start())))
    if header.has("run") or header.has("mode") or header.has("workload"):
        return None  # an export, which the table reader knows better
    if not header.has("timestamp") and not any(key.endswith("update") for key in header.keys):
        return None
    if row.start() < found.start():
        raise text.error("this tick has no header above it.", text.line_at(row.start()))
    return header


def read(header: Header, options: TimingOptions) -> TimingFile:
    """One series for each map in the log. Its ticks also have `timestamp_ns`, where printed."""
    column, stamps = time_column(header, options, "wholeupdate"), header.find("timestamp")
    table = Table(header, options, [0, column, stamps], row_start=_ROW)
    tick = table.whole_numbers(0, prefix=b"tT")
    starts = tick == tick[0]
    table.refuse(~starts & (np.diff(tick, prepend=0) != 1), 0, "does not follow the tick above it")
    run = np.cumsum(starts) - 1
    time_ns = table.times(column, table.unit(column, "ns"))
    ticks = pd.DataFrame({"run": run, "tick": tick, "time_ns": time_ns})
    if stamps is not None:
        ticks["timestamp_ns"] = table.times(stamps, "ns")
    _check_complete(table, tick[np.r_[starts[1:], True]] + 1)

    codes, maps = _maps(header.text, table.lines[starts])
    series = []
    for rows in groups(header.text, codes[run]):
        own = ticks.iloc[rows].assign(run=pd.factorize(run[rows])[0]).reset_index(drop=True)
        series.append(Series("", maps[codes[run[rows[0]]]], "", own, aligned=True))
    return TimingFile("factorio", tuple(series), tuple(table.notices), subject="factorio")


def read_totals(text: Text) -> TimingFile | None:
    """A log without the tick table gives each run as one tick."""
    totals = list(_TOTAL.finditer(text.data))
    if not totals:
        return None
    if row := _LATER_ROW.search(text.data):
        raise text.error("this tick has no header above it.", text.line_at(row.end()))
    codes, maps = _maps(text, _lines(text, totals))
    series = []
    for rows in groups(text, codes):
        times = [float(totals[row][2]) * 1e6 for row in rows]
        ticks = pd.DataFrame({"run": range(len(rows)), "tick": 0, "time_ns": times})
        runs = pd.DataFrame({"ops": [float(totals[row][1]) for row in rows]}).rename_axis("run")
        series.append(Series("", maps[codes[rows[0]]], "", ticks, runs, aligned=True))
    return TimingFile("factorio", tuple(series), subject="factorio")


def _maps(text: Text, lines: Ints) -> tuple[Ints, list[str]]:
    """The map that was loaded last above each line."""
    loads = list(_MAP.finditer(text.data))
    names = ["", *(PureWindowsPath(load[1].decode(errors="replace")).stem for load in loads)]
    codes, unique = pd.factorize(np.array(names, dtype=object))
    return codes[np.searchsorted(_lines(text, loads), lines)], list(unique)


def _lines(text: Text, matches: list[re.Match[bytes]]) -> Ints:
    offsets = [0, *(match.start() for match in matches)]
    steps = [text.data.count(b"\n", start, end) for start, end in pairwise(offsets)]
    return np.cumsum(steps, dtype=np.int64) + 1


def _check_complete(table: Table, lengths: Ints) -> None:
    stated = [int(total[1]) for total in _TOTAL.finditer(table.header.text.data)]
    if len(stated) > len(lengths):
        message = f"it reports {len(stated)} runs, but has the ticks of only {len(lengths)}."
        table.warn("incomplete", message)
    full = stated[len(lengths) - 1] if len(stated) >= len(lengths) else lengths[-2:][0]
    if lengths[-1] < full:
        table.warn("incomplete", f"the last run stops after {lengths[-1]:,} of {full:,} ticks.")
