"""What the analysis of ticks gives."""

from dataclasses import dataclass, field

import pandas as pd

from kerntax.model.notices import Notice
from kerntax.statistics import Summary

STATE = ["own", "kind", "name", "other"]
RATE_COLUMNS = [
    *("own", "kind", "name", "per_tick", "correlation", "each_ns"),
    *("slow_per_ms", "rest_per_ms", "follows_time"),
]


@dataclass(frozen=True, eq=False)
class TickLedger:
    """The ledger pass, divided between its ticks.

    `ticks` has the columns of `windows`, and `time_ns` as traced, `probe_ns` (the probes' part of
    it) and `lost` (rows were dropped during it).

    `rows` has a row for each tick and state. `at` indexes `ticks`. `own` is true for the ticking
    thread, whose states add up to the tick, and false for what other threads ran meanwhile.
    `other` is empty but for waits: what woke the thread, or why it queued. `time_ns` is as traced.
    `corrected_ns` is without the probes, and has each kernel entry's cost in the state that it
    led to; the two are equal unless `calibrated`.
    """

    ticks: pd.DataFrame
    rows: pd.DataFrame
    calibrated: bool


@dataclass(frozen=True)
class TickCause:
    """One state's time above its usual, without the probes. See `TickLedger` for `other`."""

    kind: str
    name: str
    other: str
    excess_ns: float
    count: float
    usual_count: float


@dataclass(frozen=True, eq=False)
class SlowTick:
    """A tick above its usual time: `excess_ns` = `time_ns` - `probe_ns` - `usual_ns`.

    `run` counts within its pass; a summarised table has none. `pass_name` is None for a
    timing file. A `recurring` tick is slow in most runs: it is listed once, by its median run, and
    is slow in `slow_runs` of `runs`.

    `causes` are the ticking thread's, largest first, and `elsewhere` is what other threads ran
    beyond their usual. `ledger` has `STATE`, `count`, `time_ns`, `usual_count` and `usual_ns`,
    without the probes. All three need a ledger.
    """

    workload: str
    mode: str
    pass_name: str | None
    run: int | str | None
    tick: int
    time_ns: float
    usual_ns: float
    excess_ns: float
    recurring: bool = False
    slow_runs: int | None = 1
    runs: int = 1
    probe_ns: float | None = None
    lost: bool = False
    causes: tuple[TickCause, ...] = ()
    elsewhere: tuple[TickCause, ...] = ()
    ledger: pd.DataFrame | None = None


@dataclass(frozen=True)
class Gap:
    """The mean tick against the mean of each tick's fastest instance, in the ledger pass.

    All are per tick and without the probes. `causes` and `unexplained_ns` add up to the gap; a
    cause's `usual_count` is its count in the fastest instances.
    """

    mean_ns: float
    best_ns: float
    causes: tuple[TickCause, ...]
    unexplained_ns: float


@dataclass(frozen=True)
class LogFit:
    """Where one benchmark run of a log lies in the trace of the process `run`.

    Its timestamp 0 is at `offset_ns`, give or take `uncertainty_ns`. Both are None if the trace
    has no room for it. Its ticks have a ledger only if it is `placed`.
    """

    run: int
    benchmark: int
    thread: int
    offset_ns: int | None
    uncertainty_ns: int | None
    placed: bool


@dataclass(frozen=True, eq=False)
class TickAnalysis:
    """One series. `summary` is from the pass that the probes disturbed least.

    `worst` is from the ledger pass if its ticks have ledgers; `worst_untraced` then lists those of
    the summary's pass, without causes. `heavy` are ticks that are long in every run and not in
    `worst`. `worst_runs` has whole runs with their causes, where a log could not be placed.

    `rates` has `RATE_COLUMNS`, for each event whose count varies between ticks, by falling
    `correlation` with tick time. `each_ns` is the slope. The rates are those in the slowest tenth
    of the ticks and in the rest; where they are alike, the count only `follows_time`.
    """

    summary: Summary
    worst: tuple[SlowTick, ...] = ()
    worst_untraced: tuple[SlowTick, ...] = ()
    heavy: tuple[SlowTick, ...] = ()
    worst_runs: tuple[SlowTick, ...] = ()
    rates: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=RATE_COLUMNS))
    gap: Gap | None = None
    fits: tuple[LogFit, ...] = ()
    notices: tuple[Notice, ...] = ()
