"""Runs that the clock ended, although nobody said so. Their times say nothing about speed."""

from dataclasses import dataclass
from enum import Enum, auto

import pandas as pd

from kerntax.explain.ledger.corrections import StateTotals
from kerntax.explain.ledger.totals import totals_of
from kerntax.model.notices import Notice
from kerntax.model.states import Kind
from kerntax.recording import RecordedMode
from kerntax.statistics import Effect
from kerntax.statistics.intervals import MeanChange, independent, mean_change
from kerntax.statistics.verdicts import NO_DIFFERENCE_PCT, verdict

_LEAST_SCATTER = 0.005  # fixed work still varies by a few faults and retried calls
_SAME_TIME_PCT = 10  # starting and ending take longer on a busy machine
_VISIBLE_PROBES = 0.05  # of a run's time


class _Probes(Enum):
    """What the probes' cost did to the length of a mode's runs."""

    LENGTHENED = auto()  # as it does to fixed work
    ABSORBED = auto()  # the runs took as long as bare ones, as they do if the clock ends them
    UNCLEAR = auto()  # they cost too little to tell, or did something in between


@dataclass(frozen=True, eq=False)
class _Ending:
    """What one mode's runs show of how they ended. `work` is each one's syscalls and faults."""

    work: "pd.Series[float]"
    scattered: bool  # the work varies from run to run by more than the time does
    probes: _Probes


def unequal_work(baseline: RecordedMode, other: RecordedMode, effect: Effect) -> Notice | None:
    """Why the times cannot be compared, if the ledger shows that the runs lasted a fixed time."""
    if effect.unit != "run" or effect.mean_pct is None or other.first.manifest.tick:
        return None
    first, second = _ending(baseline), _ending(other)
    if first is None or second is None:
        return None
    work = mean_change(first.work, second.work)
    if not _ended_by_clock(first, second, work, abs(effect.mean_pct)):
        return None
    return Notice(
        "fixed-duration",
        f"The runs of {other.workload} last a fixed time and do as much as they can: "
        f"{work.baseline_mean:,.0f} syscalls and faults in {baseline.name}, and {work.mean:,.0f} "
        f"in {other.name}. So their times say nothing about speed. To compare time per operation, "
        "record with --ops-pattern, such as '([0-9]+) ops', or with --tick.",
    )


def _ended_by_clock(first: _Ending, second: _Ending, work: MeanChange, time_pct: float) -> bool:
    """There are two signs of it: scattered work, and probes whose cost was absorbed."""
    probes = {first.probes, second.probes}
    if _Probes.LENGTHENED in probes:
        return False
    scattered, absorbed = first.scattered and second.scattered, _Probes.ABSORBED in probes
    other_work = verdict(work.mean_pct_ci) in ("slower", "faster")
    if scattered and absorbed:
        # No clock ended runs that did the same work in plainly different times.
        return other_work or time_pct < _SAME_TIME_PCT
    if scattered or absorbed:
        # One sign is enough only where the work changed, and the time did not follow.
        allowed_pct = min(max(abs(work.mean_pct or 0) / 4, NO_DIFFERENCE_PCT), _SAME_TIME_PCT)
        return other_work and time_pct < allowed_pct
    return False


def _ending(mode: RecordedMode) -> _Ending | None:
    totals, bare, traced = totals_of(mode), mode.runs_of("bare"), mode.runs_of("ledger")
    if totals is None or bare.empty:
        return None
    asked = totals.states["kind"].isin((Kind.SYSCALL, Kind.FAULT))
    work = pd.Series(totals.count @ asked, totals.runs)
    scattered = _scatter(work) > max(2 * _scatter(traced["time_ns"]), _LEAST_SCATTER)
    return _Ending(independent(work, traced["pair"]), scattered, _probes(totals, bare, traced))


def _probes(totals: StateTotals, bare: pd.DataFrame, traced: pd.DataFrame) -> _Probes:
    if not totals.prices.known:
        return _Probes.UNCLEAR
    probes_ns = (totals.time_ns - totals.corrected_ns) @ totals.on_cpu
    # By the least disturbed runs, because a busy machine only ever adds time.
    fastest_ns = traced["time_ns"].min()
    shares = probes_ns / traced[["time_ns", "cpu_ns"]].max(axis="columns")
    share = shares[traced["time_ns"] <= fastest_ns * (1 + _SAME_TIME_PCT / 100)].max()
    if share <= _VISIBLE_PROBES:
        return _Probes.UNCLEAR
    longer = fastest_ns / bare["time_ns"].min() - 1
    if longer > share / 2:
        return _Probes.LENGTHENED
    return _Probes.ABSORBED if abs(longer) < share / 4 else _Probes.UNCLEAR


def _scatter(values: "pd.Series[float]") -> float:
    """The median distance from the median, as a share of that."""
    middle = float(values.median())
    return float((values - middle).abs().median()) / middle if middle else 0.0
