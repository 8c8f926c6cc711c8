"""Which of the kernel's counters, locks and work functions moved between two modes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import pandas as pd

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
from kerntax.statistics.intervals import Drift
from kerntax.statistics.verdicts import NO_DIFFERENCE_PCT, stand_out

ALL_KWORKERS = "all"

_LEAST_SHARE = NO_DIFFERENCE_PCT / 100
_FEW_EVENTS = 10  # a rise from none to so many ranks as one of a half
# The page allocator counts again what faults and reads have counted. They say more, and come first.
_ECHOES = ("numa_hit", "pgalloc", "pgfree", "pgreuse")
_REPEATS = ["numa_local"]  # of numa_hit, and numa_other has their difference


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
    kworkers = [_for_same_work(both, mode, kworker_readings(mode)) for mode in both.modes]
    locks = [_for_same_work(both, mode, lock_readings(mode)) for mode in both.modes]
    candidates = [
        *_times(both, kworkers, "kworker", speed),
        *_times(both, locks, "lock", speed),
        *_counters(both),
    ]
    # What is too small ever to be listed must not make the test harder for the others.
    candidates = [
        one
        for one in candidates
        if max(one.change.baseline, one.change.value) >= _LEAST_SHARE * one.scale > 0
    ]
    standing = zip(candidates, stand_out([one.tested.p_value for one in candidates]), strict=True)
    moved = [one for one, stands in standing if stands and one.size >= _LEAST_SHARE]
    whole = next(_times(both, list(map(_summed, kworkers)), "kworker", speed), None)
    return SystemChanges(
        tuple(one.change for one in sorted(moved, key=lambda one: one.rank)),
        whole.change if whole else None,
    )


def _for_same_work(both: MatchedModes, mode: RecordedMode, found: Readings) -> Readings:
    scales = pd.Series(1.0, found.runs.index)
    for name in found.runs["pass"].unique():
        scales.update(pd.Series(both.scales(mode, name), mode.runs_of(name).index))
    values = found.values.mul(scales, axis="index")
    values.update(found.values.filter([FREQUENCY]))
    counts = None if found.counts is None else found.counts.mul(scales, axis="index")
    times = {name: found.runs[name] * scales for name in ("time_ns", "cpu_ns")}
    return Readings(found.runs.assign(**times), values, counts)


def _summed(found: Readings) -> Readings:
    assert found.counts is not None
    tables = found.values, found.counts
    times, counts = (one.sum(axis="columns").to_frame(ALL_KWORKERS) for one in tables)
    return Readings(found.runs, times, counts)


def _times(
    both: MatchedModes, sides: Sequence[Readings], source: Source, speed: Drift | None
) -> Iterator[_Candidate]:
    """A name that one mode lacks took no time there."""
    names = sides[0].values.columns.union(sides[1].values.columns)
    if not all(len(side.runs) for side in sides) or names.empty:
        return
    figures = []
    for side in sides:
        assert side.counts is not None
        times, counts = (
            table.reindex(columns=names, fill_value=0.0).to_numpy(float)
            for table in (side.values, side.counts)
        )
        figures.append(replace(RunFigures.in_full(side.runs, times), counts=counts))
    # The wall time of a service that is mostly idle would make everything seem small.
    scale_ns = float(sides[0].runs[["time_ns", "cpu_ns"]].mean().min())
    before, after = (side.counts.mean(axis=0).tolist() for side in figures)
    for name, found, had, has in zip(names, both.deltas(figures), before, after, strict=True):
        delta = found.drifting(speed)
        change = SystemChange(name, source, "ns", *_figures(delta), had, has)
        yield _Candidate(change, delta, scale_ns)


def _counters(both: MatchedModes) -> Iterator[_Candidate]:
    """Those that both kernels have. A run in which one was not read is left out for that one."""
    sides = [_for_same_work(both, mode, counter_readings(mode)) for mode in both.modes]
    tables = [side.values for side in sides]
    names = tables[0].columns.intersection(tables[1].columns).difference(_REPEATS)
    all_runs = pd.concat([table[names] for table in tables])
    alike: dict[bytes, list[str]] = {}
    for name in names[(all_runs > 0).any()]:
        alike.setdefault(all_runs[name].isna().to_numpy().tobytes(), []).append(name)
    for group in alike.values():
        read = [table[group].dropna() for table in tables]
        yield from _counter_group(
            both, [Readings(s.runs.loc[v.index], v) for s, v in zip(sides, read, strict=True)]
        )


def _counter_group(both: MatchedModes, sides: Sequence[Readings]) -> Iterator[_Candidate]:
    figures = [RunFigures.in_full(side.runs, side.values.to_numpy(float)) for side in sides]
    by_length = most_from_length(
        [(one.runs["boot"], one.runs["time_ns"].to_numpy(float), one.values) for one in figures]
    )
    run_ns = float(sides[0].runs["time_ns"].mean())
    for name, delta, follows in zip(sides[0].values, both.deltas(figures), by_length, strict=True):
        source, unit = describe_counter(str(name))
        change = SystemChange(str(name), source, unit, *_figures(delta))
        bias = abs(follows) if follows * delta.change > 0 and source != "frequency" else 0.0
        # Small whole numbers can differ by one in each of a few rounds, and so seem free of noise.
        tested = replace(delta, bias=bias + (unit == "count"))
        scale = run_ns if unit == "ns" else max(change.baseline, change.value)
        yield _Candidate(change, tested, scale)


def _figures(delta: Delta) -> tuple[float, float, float, tuple[float, float] | None]:
    """Outliers are pulled in apart for the level and the change, so their sum can dip below 0."""
    value = max(delta.baseline + delta.change, 0.0)
    return delta.baseline, value, delta.change, delta.interval
