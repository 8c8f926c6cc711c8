"""Part a run into the ticks that count and the rest, so that causes are of what was timed."""

from dataclasses import replace
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from kerntax.explain.causes.results import OutsideTicks
from kerntax.explain.ledger.corrections import accounts_of, reduce_ledger
from kerntax.explain.ledger.totals import ModeTotals, batches, totals_of
from kerntax.explain.matched_modes import MatchedModes
from kerntax.explain.ticks.overlap import divide
from kerntax.explain.ticks.placement import windows
from kerntax.model.states import OFF_CPU_KINDS
from kerntax.recording import RecordedMode
from kerntax.recording.tick_times import log_format, tick_times, timing_pass
from kerntax.statistics.deltas import Sample, deltas_between

_AMOUNTS = ["time_ns", "count", "probes", "pages"]
_KNOWN: WeakKeyDictionary[RecordedMode, dict[int, ModeTotals | None]] = WeakKeyDictionary()


def totals_in_ticks(work: MatchedModes) -> list[ModeTotals] | None:
    """Both modes' ledgers within their ticks. None unless every tick has a place on the clock."""
    found = []
    for mode in work.baseline, work.other:
        known, skipped = _KNOWN.setdefault(mode, {}), mode.ticks_to_skip(work.options.skip_ticks)
        if skipped not in known:
            known[skipped] = _within(mode, skipped, work)
        if (totals := known[skipped]) is None:
            return None
        found.append(totals)
    return found


def _within(mode: RecordedMode, skipped: int, work: MatchedModes) -> ModeTotals | None:
    whole = totals_of(mode)
    if whole is None or whole.prices.empty or not mode.first.manifest.tick:
        return None
    ticks = windows(mode, "ledger")
    if log_format(mode) is not None and len(ticks) < len(tick_times(mode, "ledger", work.options)):
        return None
    ticks = ticks[ticks["tick"] >= skipped]
    if ticks["run"].nunique() < len(whole.accounts.units):
        return None
    reduced = []
    for batch in batches(mode):
        ledger = mode.ledger(batch)
        pieces = divide(ledger, ticks[ticks["run"].isin(batch)])
        share = np.bincount(pieces.row, pieces.share, len(ledger))
        inside = ledger.assign(**{column: ledger[column] * share for column in _AMOUNTS})
        reduced.append(reduce_ledger(inside[share > 0], keep=["cpu"]))
    rows = pd.concat(reduced, ignore_index=True)
    return replace(whole, rows=rows, accounts=accounts_of(rows, list(whole.accounts.units)))


def outside_ticks(
    work: MatchedModes, inside: list[ModeTotals] | None, *, by_boot: bool
) -> OutsideTicks | None:
    """From the pass that timed the ticks. `inside` is `totals_in_ticks`' result."""
    modes = work.baseline, work.other
    if not all(mode.first.manifest.tick for mode in modes):
        return None
    change = deltas_between(*(_time_outside(mode, work) for mode in modes), by_boot=by_boot)
    delta_ns, margin = float(change.delta[0]), change.margin(change.replicates[:, 0])
    interval = None if margin is None else (delta_ns - float(margin), delta_ns + float(margin))
    found = OutsideTicks(float(change.baseline[0]), delta_ns, interval)
    if inside is None or margin is None or abs(delta_ns) <= margin:
        return found
    before, after = (
        _by_state(whole).sub(_by_state(part), fill_value=0)
        for whole, part in zip(filter(None, map(totals_of, modes)), inside, strict=True)
    )
    changes = after.sub(before, fill_value=0) * np.sign(delta_ns)
    kind, name = changes.index[changes.argmax()]
    return replace(found, leading_kind=kind, leading_name=name)


def _time_outside(mode: RecordedMode, work: MatchedModes) -> Sample:
    pass_name = timing_pass(mode)
    runs, ticks = mode.runs_of(pass_name), tick_times(mode, pass_name, work.options)
    if log_format(mode) is None:
        # The ticks of several threads overlap, and a moment counts once.
        ticks = mode.ticks(pass_name).sort_values(["run", "start_ns"])
        reached = ticks.groupby("run")["end_ns"].cummax()
        before = reached.groupby(ticks["run"]).shift(fill_value=0)
        ticks = ticks.assign(time_ns=reached - ticks["start_ns"].clip(lower=before))
    ticks = ticks[ticks["tick"] >= mode.ticks_to_skip(work.options.skip_ticks)]
    covered = ticks.groupby("run")["time_ns"].sum().reindex(runs.index, fill_value=0)
    rest = (runs["time_ns"] - covered).clip(lower=0).to_numpy(float)[:, None]
    return Sample(runs, rest, rest)


def _by_state(totals: ModeTotals) -> "pd.Series[float]":
    accounts = totals.accounts
    times = accounts.corrected_ns(totals.prices.median().to_numpy()).mean(axis=0)
    states = accounts.states.assign(time_ns=times)
    return states[~states["kind"].isin(OFF_CPU_KINDS)].groupby(["kind", "name"])["time_ns"].sum()
