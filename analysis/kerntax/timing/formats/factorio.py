"""The output of `factorio --benchmark`, with or without `--benchmark-verbose`."""

from dataclasses import replace
from pathlib import PureWindowsPath

import numpy as np
import pandas as pd

from kerntax.model.series import Series
from kerntax.timing.header import Header, split_line
from kerntax.timing.numbers import Ints
from kerntax.timing.options import TimingOptions
from kerntax.timing.reading import TimingFile, groups, time_column, whole_runs
from kerntax.timing.table import Table
from kerntax.timing.text import Text

_HEADER = r'[ "]*tick[ "]*[,;\t|][ "]*[a-z]'
_ROW = r'[ "]*t\d+[ "]*(?:[,;\t|]|$)'
_MAP = r"Loading map (?P<path>.+?)(?:: \d+ bytes\.?)?[ \t]*$"
_TOTAL = r"Performed (?P<ticks>\d{1,12}) updates in (?P<ms>\d{1,12}(?:\.\d+)?) ms"


def find_header(text: Text) -> Header | None:
    """The first header, if rows such as `t0,...` follow it. Any number of log lines may lead."""
    line = _first_line(text, _HEADER)
    if line is None or (row := _first_line(text, _ROW)) is None:
        return None
    header = split_line(text, line)[0]
    if header.has("run") or header.has("mode") or header.has("workload"):
        return None  # an export, which the table reader knows better
    if not header.has("timestamp") and not any(key.endswith("update") for key in header.keys):
        return None
    if row < line:
        raise text.error("this tick has no header above it.", row)
    return header


def read(header: Header, options: TimingOptions) -> TimingFile:
    """One series for each map in the log. Its ticks also have `timestamp_ns`, where printed."""
    column, stamps = time_column(header, options, "wholeupdate"), header.find("timestamp")
    table = Table(header, options, [0, column, stamps], row_start=f"(?:{_ROW}|t$)")
    tick = table.whole_numbers(0, prefix="tT")
    starts = tick == tick[0]
    table.refuse(~starts & (np.diff(tick, prepend=0) != 1), 0, "does not follow the tick above it")
    run = np.cumsum(starts) - 1
    time_ns = table.times(column, table.unit(column, "ns"))
    ticks = pd.DataFrame({"run": run, "tick": tick, "time_ns": time_ns})
    if stamps is not None:
        ticks["timestamp_ns"] = table.times(stamps, "ns")
    _check_complete(header.text, tick[np.r_[starts[1:], True]] + 1)
    series = []
    for name, rows in _by_map(header.text, table.lines[starts][run]).items():
        own = ticks.iloc[rows].assign(run=pd.factorize(run[rows])[0]).reset_index(drop=True)
        series.append(Series("", name, "", own, aligned=True))
    return TimingFile("factorio", tuple(series), subject="factorio")


def read_totals(text: Text) -> TimingFile | None:
    """A log without the tick table gives each run as one tick."""
    totals = _totals(text)
    if totals.empty:
        return None
    if row := _first_line(text, _ROW):
        raise text.error("this tick has no header above it.", row)
    series = []
    for name, rows in _by_map(text, totals.index.to_numpy()).items():
        ops, times_ms = totals.iloc[rows].to_numpy().T
        runs = pd.DataFrame({"ops": ops}).rename_axis("run")
        series.append(replace(whole_runs(name, times_ms * 1e6), runs=runs))
    return TimingFile("factorio", tuple(series), subject="factorio")


def _first_line(text: Text, pattern: str) -> int | None:
    return next(iter(text.lines.index[text.lines.str.match(pattern, case=False)]), None)


def _totals(text: Text) -> pd.DataFrame:
    return text.lines.str.extract(_TOTAL).dropna().astype(float)


def _by_map(text: Text, lines: Ints) -> dict[str, Ints]:
    """For each map, the places in `lines` of those above which it was the last to be loaded."""
    loads = text.lines.str.extract(_MAP)["path"].dropna()
    codes, names = pd.factorize(pd.Series(["", *(PureWindowsPath(path).stem for path in loads)]))
    loaded = codes[np.searchsorted(loads.index, lines)]
    return {names[loaded[rows[0]]]: rows for rows in groups(text, loaded)}


def _check_complete(text: Text, lengths: Ints) -> None:
    stated = _totals(text)["ticks"].to_numpy(int)
    if len(stated) > len(lengths):
        message = f"it reports {len(stated)} runs, but has the ticks of only {len(lengths)}."
        text.warn("incomplete", message)
    full = stated[len(lengths) - 1] if len(stated) >= len(lengths) else lengths[-2:][0]
    if lengths[-1] < full:
        text.warn("incomplete", f"the last run stops after {lengths[-1]:,} of {full:,} ticks.")
