"""One mode's counters, locks and work items, as tables with a row for each run."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from kerntax.explain.caching import once_per_mode
from kerntax.explain.system.results import KworkerTime, LockWait, Source, Unit
from kerntax.recording import RecordedMode
from kerntax.stacks.function_names import plain_name
from kerntax.stacks.profile import Frame

FREQUENCY = "cpu_frequency"
MOST_NAMES = 500
"""Of locks or work functions. The others are summed, which bounds the size of the tables."""

_OTHERS, _UNKNOWN = "(others)", "[unknown]"
_ZONE = re.compile(r"^(pgalloc|allocstall|pgskip)_\w+$")  # which zone serves is mostly chance


@dataclass(frozen=True, eq=False)
class Readings:
    """`values` has a column for each name, and is indexed like `runs`. NaN is what was not read."""

    runs: pd.DataFrame
    values: pd.DataFrame
    counts: pd.DataFrame | None = None
    types: Mapping[str, set[str]] = field(default_factory=dict)


def describe_counter(name: str) -> tuple[Source, Unit]:
    if name == FREQUENCY:
        return "frequency", "kHz"
    if name.startswith("pressure."):
        return "pressure", "ns"
    if name.startswith("schedstat."):
        return "schedstat", "ns" if name.endswith(".run_delay") else "count"
    return "vmstat", "KiB" if name in ("pgpgin", "pgpgout") else "count"


@once_per_mode
def counter_readings(mode: RecordedMode) -> Readings:
    """From the least disturbed runs that had the machine to themselves."""
    choices = (mode.whole_bare_runs(), *map(mode.runs_of, ("sample", "ledger")))
    read = [runs[runs["system"].notna()] for runs in choices]
    runs = next((one for one in read if len(one)), read[0])
    tables = []
    for number, part in enumerate(mode.parts):
        own = runs[runs["part"] == number]
        nothing = dict.fromkeys(part.manifest.system_counters, 0)
        rows = [nothing | rises for rises in own["system"]]
        tables.append(pd.DataFrame(rows, own.index, list(nothing), float))
    values = pd.concat(tables).reindex(runs.index)
    zones = values.filter(regex=_ZONE.pattern).columns
    for name in dict.fromkeys(_ZONE.sub(r"\1", zone) for zone in zones):
        values[name] = values[zones[zones.str.startswith(name)]].sum(axis="columns", skipna=False)
    values[FREQUENCY] = runs["frequency_khz"].where(runs["frequency_khz"] > 0)
    return Readings(runs, values.drop(columns=zones).dropna(axis="columns", how="all"))


@once_per_mode
def kworker_readings(mode: RecordedMode) -> Readings:
    """It has no runs if none looked for work items."""
    return _totals(mode.runs_of("ledger"), "kworkers")


@once_per_mode
def lock_readings(mode: RecordedMode) -> Readings:
    """It has no runs without a sample pass, or where the kernel lacks the tracepoints."""
    return _totals(mode.runs_of("sample"), "locks")


def kworker_times(mode: RecordedMode) -> tuple[KworkerTime, ...] | None:
    """The longest first. None if they were not recorded."""
    found = kworker_readings(mode)
    return tuple(KworkerTime(*row) for row in _means(found)) if len(found.runs) else None


def lock_waits(mode: RecordedMode) -> tuple[LockWait, ...] | None:
    """The longest first. None if they were not recorded."""
    found = lock_readings(mode)
    rows = (LockWait(name, tuple(sorted(found.types[name])), *of) for name, *of in _means(found))
    return tuple(rows) if len(found.runs) else None


def _means(found: Readings) -> list[tuple[str, float, float]]:
    assert found.counts is not None
    times, counts = found.values.mean().sort_values(ascending=False), found.counts.mean()
    return [(str(name), float(counts[name]), float(times[name])) for name in times.index]


def _name(row: Mapping[str, Any]) -> str:
    function = row["function"] and plain_name(Frame(row["function"], kind="kernel"))
    if "type" not in row:
        return str(function or _UNKNOWN)
    return str(row["lock"] or (f"{row['type']} in {function}" if function else row["type"]))


def _totals(runs: pd.DataFrame, key: str) -> Readings:
    runs = runs[runs[key].notna()]
    rows = [(run, _name(row), row) for run, listed in runs[key].items() for row in listed]
    sizes = Counter[str]()
    for _, name, row in rows:
        sizes[name] += row["time_ns"]
    kept = {name for name, _ in sizes.most_common(MOST_NAMES)}
    rows = [(run, name if name in kept else _OTHERS, row) for run, name, row in rows]
    types = defaultdict(set)
    for _, name, row in rows:
        types[name].add(row.get("type", ""))
    listed = pd.DataFrame(
        [(run, name, float(row["time_ns"]), float(row["count"])) for run, name, row in rows],
        columns=["run", "name", "time_ns", "count"],
    )
    sums = listed.groupby(["run", "name"]).sum()
    times, counts = (
        sums[column].unstack(fill_value=0).reindex(runs.index, fill_value=0.0).astype(float)
        for column in ("time_ns", "count")
    )
    return Readings(runs, times, counts, types)
