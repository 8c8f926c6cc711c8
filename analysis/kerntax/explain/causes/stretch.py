"""Part a run into the ticks that count and the rest, so that causes are of what was timed."""

from dataclasses import replace

import numpy as np
import pandas as pd

from kerntax.explain.caching import once_per_mode
from kerntax.explain.causes.results import OutsideTicks
from kerntax.explain.ledger.corrections import StateTotals, total_up
from kerntax.explain.ledger.totals import SUMS, batches, reduce_ledger, totals_of
from kerntax.explain.matched_modes import MatchedModes
from kerntax.explain.ticks.overlap import divide
from kerntax.explain.ticks.placement import windows
from kerntax.recording import RecordedMode
from kerntax.recording.tick_times import log_format, tick_times, timing_pass
from kerntax.statistics.deltas import RunFigures
from kerntax.statistics.intervals import Drift, Floats
from kerntax.timing import TimingOptions


def totals_in_ticks(both: MatchedModes) -> list[StateTotals] | None:
    """Both modes' ledgers within their ticks. None unless every tick has a place on the clock."""
    if not all(mode.first.manifest.tick for mode in both.modes):
        return None
    before = _within_ticks(both.baseline, both.options, both.counted(both.baseline))
    after = before and _within_ticks(both.other, both.options, both.counted(both.other))
    return [before, after] if before and after else None


@once_per_mode
def _within_ticks(mode: RecordedMode, options: TimingOptions, counted: range) -> StateTotals | None:
    whole = totals_of(mode)
    if whole is None or not whole.prices.known:
        return None
    ticks = windows(mode, "ledger")
    if log_format(mode) is not None and len(ticks) < len(tick_times(mode, "ledger", options)):
        return None
    ticks = _among(ticks, counted)
    if ticks["run"].nunique() < len(whole.runs):
        return None
    reduced = []
    for batch in batches(mode):
        ledger = mode.ledger(batch)
        pieces = divide(ledger, ticks[ticks["run"].isin(batch)])
        share = np.bincount(pieces.row, pieces.share, len(ledger))
        inside = ledger.assign(**{column: ledger[column] * share for column in SUMS})
        reduced.append(reduce_ledger(inside[share > 0]))
    return total_up(pd.concat(reduced, ignore_index=True), whole.runs, whole.prices)


def cpu_shares(
    both: MatchedModes, mode: RecordedMode, part: StateTotals, whole: StateTotals
) -> Floats:
    """How much of a bare run's CPU time, and of its server's, is in the ticks, by each ledger run.

    In a fixed time a bare run does `more` ticks than a traced one, with the gaps between them, but
    it has the same set-up and warm-up.
    """
    part_ns, whole_ns = (totals.with_server(totals.on_cpu) for totals in (part, whole))
    more = both.scales(mode, "ledger")[:, None] * (1 / both.scales(mode, "bare")).mean()
    ticks = _among(windows(mode, "ledger"), both.counted(mode))
    starts, ends = (ticks[column].groupby(ticks["run"]) for column in ("start_ns", "end_ns"))
    lengths = (ticks["end_ns"] - ticks["start_ns"]).groupby(ticks["run"]).sum().clip(lower=1)
    with_gaps = ((ends.max() - starts.min()) / lengths).clip(lower=1).to_numpy()[:, None]
    repeated_ns = np.minimum(part_ns * with_gaps, whole_ns)
    bare_ns = whole_ns + repeated_ns * (more - 1)
    return np.asarray((part_ns * more / bare_ns.clip(min=1)).clip(0, 1))


def outside_ticks(
    both: MatchedModes, inside: list[StateTotals] | None, speed: Drift | None
) -> OutsideTicks | None:
    """From the pass that timed the ticks. `inside` is `totals_in_ticks`' result."""
    if not all(mode.first.manifest.tick for mode in both.modes):
        return None
    (outside,) = both.deltas([_time_outside(both, mode) for mode in both.modes])
    outside = outside.drifting(speed)
    found = OutsideTicks(outside.baseline, outside.change, outside.interval)
    if inside is None or not outside.sure:
        return found
    before, after = (
        _by_state(whole).sub(_by_state(part), fill_value=0)
        for whole, part in zip(filter(None, map(totals_of, both.modes)), inside, strict=True)
    )
    changes = after.sub(before, fill_value=0) * np.sign(outside.change)
    kind, name = changes.index[changes.argmax()]
    return replace(found, leading_kind=kind, leading_name=name)


def _time_outside(both: MatchedModes, mode: RecordedMode) -> RunFigures:
    pass_name = timing_pass(mode)
    runs, ticks = mode.runs_of(pass_name), tick_times(mode, pass_name, both.options)
    if log_format(mode) is None:
        # The ticks of several threads overlap, and a moment counts once.
        ticks = mode.ticks(pass_name).sort_values(["run", "start_ns"])
        reached = ticks.groupby("run")["end_ns"].cummax()
        before = reached.groupby(ticks["run"]).shift(fill_value=0)
        ticks = ticks.assign(time_ns=reached - ticks["start_ns"].clip(lower=before))
    covered = (
        _among(ticks, both.counted(mode))
        .groupby("run")["time_ns"]
        .sum()
        .reindex(runs.index, fill_value=0)
    )
    return RunFigures.in_full(runs, (runs["time_ns"] - covered).clip(lower=0).to_numpy(float))


def _among(ticks: pd.DataFrame, counted: range) -> pd.DataFrame:
    return ticks[ticks["tick"].between(counted.start, counted.stop, inclusive="left")]


def _by_state(totals: StateTotals) -> "pd.Series[float]":
    return totals.means()[totals.on_cpu].groupby(["kind", "name"])["corrected_ns"].sum()
