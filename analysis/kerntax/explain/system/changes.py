"""Which of the kernel's counters, locks and work functions moved between two modes."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from kerntax.explain.matched_modes import MatchedModes
from kerntax.explain.system.readings import (
    FREQUENCY,
    Readings,
    counter_readings,
    describe_counter,
    kworker_readings,
    lock_readings,
)
from kerntax.explain.system.results import OWN_SOURCES, Source, SystemChange
from kerntax.explain.system.run_length import most_from_length
from kerntax.recording import RecordedMode
from kerntax.statistics.deltas import Delta, RunFigures
from kerntax.statistics.intervals import Drift, Floats
from kerntax.statistics.verdicts import NO_DIFFERENCE_PCT, stand_out

ALL_KWORKERS = "all"

_LEAST_SHARE = NO_DIFFERENCE_PCT / 100
_FEW_EVENTS = 10  # a rise from none to so many ranks as one of a half
# The page allocator counts again what faults and reads have counted. They say more, and come first.
_ECHOES = ("numa_hit", "pgalloc", "pgfree", "pgreuse")
_REPEATS = {"numa_local"}  # of numa_hit, and numa_other has their difference


@dataclass(frozen=True)
class SystemChanges:
    """`moved` has the workload's own first. `kworkers` is their whole time, changed or not."""

    moved: tuple[SystemChange, ...] = ()
    kworkers: SystemChange | None = None


@dataclass(frozen=True)
class _Candidate:
    """`tested` has as its bias what something else may explain. `scale` is what 1% is of."""

    change: SystemChange
    tested: Delta
    scale: float

    @property
    def size(self) -> float:
        return (abs(self.tested.change) - abs(self.tested.bias)) / self.scale

    @property
    def rank(self) -> tuple[int, float]:
        change = self.change
        if change.source in OWN_SOURCES:
            return 0, -abs(change.delta)
        if change.source == "frequency":
            return 1, 0
        sure = abs(change.delta) - (self.tested.margin or 0)
        return 2 + (change.name in _ECHOES), -sure / (self.scale + _FEW_EVENTS)


def compare_system(both: MatchedModes, speed: Drift | None) -> SystemChanges:
    """`speed` is how far the machine's own may have drifted between the two modes."""
    kworkers = list(_times(both, kworker_readings, "kworker", speed, summed=True))
    whole = kworkers.pop().change if kworkers else None
    candidates = [*kworkers, *_times(both, lock_readings, "lock", speed), *_counters(both)]
    # What is too small ever to be listed must not make the test harder for the others.
    candidates = [
        one
        for one in candidates
        if max(one.change.baseline, one.change.value) >= _LEAST_SHARE * one.scale > 0
    ]
    standing = zip(candidates, stand_out([one.tested.p_value for one in candidates]), strict=True)
    moved = [one for one, stands in standing if stands and one.size >= _LEAST_SHARE]
    return SystemChanges(tuple(one.change for one in sorted(moved, key=lambda c: c.rank)), whole)


def _scales(both: MatchedModes, mode: RecordedMode, found: Readings) -> Floats:
    """A column that brings each run to a baseline run's work."""
    scales, passes = np.ones(len(mode.runs)), mode.runs["pass"].to_numpy()
    for name in set(passes[found.runs.index]):
        scales[passes == name] = both.scales(mode, name)
    return scales[found.runs.index, None]


def _times(
    both: MatchedModes,
    read: Callable[[RecordedMode], Readings],
    source: Source,
    speed: Drift | None,
    *,
    summed: bool = False,
) -> Iterator[_Candidate]:
    """A name that one mode lacks took no time there. If `summed`, their sum comes last."""
    sides = [read(mode) for mode in both.modes]
    names = sorted({*sides[0].names, *sides[1].names})
    if not all(len(side.runs) for side in sides) or not (names or summed):
        return
    figures, scales = [], [_scales(both, *pair) for pair in zip(both.modes, sides, strict=True)]
    for side, scale in zip(sides, scales, strict=True):
        times, counts = (
            scale * (np.column_stack([one, one.sum(axis=1)]) if summed else one)
            for one in side.of(names)
        )
        figures.append(replace(RunFigures.in_full(side.runs, times), counts=counts))
    # The wall time of a service that is mostly idle would make everything seem small.
    run_ns = min(float(sides[0].runs[key] @ scales[0][:, 0]) for key in ("time_ns", "cpu_ns"))
    before, after = (side.counts.mean(axis=0).tolist() for side in figures)
    names += [ALL_KWORKERS] * summed
    for name, found, had, has in zip(names, both.deltas(figures), before, after, strict=True):
        delta = found.drifting(speed)
        change = SystemChange(name, source, "ns", *_figures(delta), had, has)
        yield _Candidate(change, delta, run_ns / len(scales[0]))


def _counters(both: MatchedModes) -> Iterator[_Candidate]:
    """Those that both kernels have. A run in which one was not read is left out for that one."""
    sides = [counter_readings(mode) for mode in both.modes]
    names = np.array(sorted({*sides[0].names} & {*sides[1].names} - _REPEATS))
    scales = [_scales(both, *pair) for pair in zip(both.modes, sides, strict=True)]
    tables = [
        side.of(names.tolist())[0] * np.where(names == FREQUENCY, 1, scale)
        for side, scale in zip(sides, scales, strict=True)
    ]
    all_runs = np.concatenate(tables)
    alike: dict[bytes, list[int]] = {}
    for place in np.flatnonzero((all_runs > 0).any(axis=0)).tolist():
        alike.setdefault(np.isnan(all_runs[:, place]).tobytes(), []).append(place)
    for group in alike.values():
        figures, lengths = [], []
        for side, table, scale in zip(sides, tables, scales, strict=True):
            read = ~np.isnan(table[:, group[0]])
            runs = side.runs if read.all() else side.runs[read]
            figures.append(RunFigures.in_full(runs, table[read][:, group]))
            lengths.append(runs["time_ns"].to_numpy() * scale[read, 0])
        if all(map(len, lengths)):
            yield from _counter_group(both, names[group].tolist(), figures, lengths)


def _counter_group(
    both: MatchedModes, names: Sequence[str], figures: list[RunFigures], lengths: list[Floats]
) -> Iterator[_Candidate]:
    by_length = most_from_length(figures, lengths).tolist()
    for name, delta, follows in zip(names, both.deltas(figures), by_length, strict=True):
        source, unit = describe_counter(name)
        change = SystemChange(name, source, unit, *_figures(delta))
        bias = abs(follows) if follows * delta.change > 0 and source != "frequency" else 0.0
        # Small whole numbers can differ by one in each of a few rounds, and so seem free of noise.
        tested = replace(delta, bias=bias + (unit == "count"))
        scale = float(lengths[0].mean()) if unit == "ns" else max(change.baseline, change.value)
        yield _Candidate(change, tested, scale)


def _figures(delta: Delta) -> tuple[float, float, float, tuple[float, float] | None]:
    """Outliers are pulled in apart for the level and the change, so their sum can dip below 0."""
    value = max(delta.baseline + delta.change, 0.0)
    return delta.baseline, value, delta.change, delta.interval
