"""One mode's counters, locks and work items, with a row for each run.

They are plain arrays, since a suite has hundreds of these.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from kerntax.explain.caching import once_per_mode
from kerntax.explain.system.results import KworkerTime, LockWait, Source, Unit
from kerntax.recording import RecordedMode
from kerntax.stacks.function_names import plain_name
from kerntax.stacks.profile import Frame
from kerntax.statistics.intervals import Floats

FREQUENCY = "cpu_frequency"
MOST_NAMES = 500
"""Of locks or work functions. The others are summed, which bounds the size of the tables."""

_OTHERS, _UNKNOWN = "(others)", "[unknown]"
_ZONE = re.compile(r"^(pgalloc|allocstall|pgskip)_\w+$")  # which zone serves is mostly chance


@dataclass(frozen=True, eq=False)
class Readings:
    """The arrays are indexed by run and name. NaN is what was not read. Counters have no counts."""

    runs: pd.DataFrame
    names: list[str]
    values: Floats
    counts: Floats
    types: Mapping[str, set[str]] = field(default_factory=dict)

    def of(self, names: Sequence[str]) -> tuple[Floats, Floats]:
        """The values and counts of these names, with 0 for one that it lacks."""
        places = {name: place for place, name in enumerate(self.names)}
        chosen = [places.get(name, -1) for name in names]
        values, counts = (np.pad(one, ((0, 0), (0, 1))) for one in (self.values, self.counts))
        return values[:, chosen], counts[:, chosen]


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
    runs = _having(mode.whole_bare_runs(), "system")
    for name in ("sample", "ledger") if mode.first.manifest.attached else ():
        runs = runs if len(runs) else _having(mode.runs_of(name), "system")
    listed = [part.manifest.system_counters for part in mode.parts]
    shown = {name: _ZONE.sub(r"\1", name) for names in listed for name in names}
    places = {name: place for place, name in enumerate(dict.fromkeys([*shown.values(), FREQUENCY]))}
    values = np.full((len(runs), len(places)), np.nan)
    for row, part, rises in zip(values, runs["part"], runs["system"], strict=True):
        row[[places[shown[name]] for name in listed[part]]] = 0
        for name in rises.keys() & shown.keys():
            row[places[shown[name]]] += np.nan if rises[name] is None else rises[name]
    khz = runs["frequency_khz"].to_numpy(float)
    values[:, places[FREQUENCY]] = np.where(khz > 0, khz, np.nan)
    return Readings(runs, list(places), values, np.zeros_like(values))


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
    if not len(found.runs):
        return None
    return tuple(
        LockWait(name, tuple(sorted(found.types[name])), *of) for name, *of in _means(found)
    )


def _means(found: Readings) -> list[tuple[str, float, float]]:
    counts, times = found.counts.mean(axis=0).tolist(), found.values.mean(axis=0).tolist()
    return sorted(zip(found.names, counts, times, strict=True), key=lambda row: -row[2])


def _having(runs: pd.DataFrame, key: str) -> pd.DataFrame:
    read = runs[key].notna().to_numpy()
    return runs if read.all() else runs[read]


def _name(row: Mapping[str, Any]) -> str:
    function = row["function"] and plain_name(Frame(row["function"], kind="kernel"))
    if "type" not in row:
        return str(function or _UNKNOWN)
    return str(row["lock"] or (f"{row['type']} in {function}" if function else row["type"]))


def _totals(runs: pd.DataFrame, key: str) -> Readings:
    runs = _having(runs, key)
    rows = [(run, _name(row), row) for run, listed in enumerate(runs[key]) for row in listed]
    sizes = Counter[str]()
    for _, name, row in rows:
        sizes[name] += row["time_ns"]
    names = [name for name, _ in sizes.most_common(MOST_NAMES)]
    names += [_OTHERS] * (len(sizes) > MOST_NAMES)
    places = {name: place for place, name in enumerate(names)}
    times, counts = np.zeros((2, len(runs), len(names)))
    types = defaultdict(set)
    for run, name, row in rows:
        place = places.get(name, -1)
        times[run, place] += row["time_ns"]
        counts[run, place] += row["count"]
        types[names[place]].add(row.get("type", ""))
    return Readings(runs, names, times, counts, types)
