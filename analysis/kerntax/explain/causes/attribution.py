"""Explain the difference in CPU time between two recorded modes."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

import numpy as np
import pandas as pd

from kerntax.explain.causes.classes import class_changes
from kerntax.explain.causes.group_changes import group_changes
from kerntax.explain.causes.results import MAX_SHARE_MARGIN, Attribution, Cause, CpuChange
from kerntax.explain.causes.state_changes import StateChange, causes_among, ledger_figures
from kerntax.explain.causes.stretch import cpu_shares, outside_ticks, totals_in_ticks
from kerntax.explain.causes.suspects import Suspects
from kerntax.explain.ledger.cpu_time import bare_cpu_times
from kerntax.explain.ledger.totals import alike, timed_totals_of, totals_of
from kerntax.explain.matched_modes import MatchedModes
from kerntax.machine.mitigations.changes import MitigationChanges
from kerntax.model.states import OFF_CPU_KINDS, WAIT_KINDS, Kind, State
from kerntax.recording import RecordedMode
from kerntax.statistics.deltas import Delta, RunFigures
from kerntax.statistics.intervals import Drift, Floats

_MOST_RUNS_SUGGESTED = 2000


def attribute(
    both: MatchedModes,
    changes: MitigationChanges,
    speed: Drift | None,
    *,
    faster: bool,
    confounded: bool,
) -> Attribution:
    """What the recordings lack is left out, never guessed.

    The machine's `speed` may differ between the modes. A mode that is surely `faster` has its
    largest savings first. If the modes are `confounded`, no cause names a mitigation.
    """
    inside = totals_in_ticks(both)
    result = Attribution(outside_ticks=outside_ticks(both, inside, speed))
    wholes = [totals for totals in map(totals_of, both.modes) if totals and totals.prices.known]
    timed = all(len(mode.runs_of("bare")) for mode in both.modes)
    if len(wholes) < 2:
        if not timed:
            return result
        cpu, server = both.deltas([_bare_figures(both, mode) for mode in both.modes])
        cpu = cpu.drifting(speed)
        return _with_cpu_time(replace(result, cpu=CpuChange(cpu, both.work)), both, cpu, server)

    stolen = _stolen(both)
    both = replace(both, counted_only=bool(inside))
    sides = alike(inside or wholes)
    listed = pd.concat([side.states[["kind", "name"]] for side in sides]).drop_duplicates()
    states = [State(*row) for row in listed.itertuples(index=False)]
    figures, in_all = [], []
    for mode, side, whole in zip(both.modes, sides, wholes, strict=True):
        ledger = ledger_figures(both, mode, side, states)
        shares = cpu_shares(both, mode, side, whole) if inside and timed else 1.0
        if timed:
            bare = _bare_figures(both, mode)
            in_all.append(RunFigures.in_full(bare.runs, bare.values * _mean_row(shares)))
            ledger = _joined(ledger, bare, shares)
        figures.append(ledger)
    deltas = both.deltas(figures)
    slower = 0.0  # by how much the machine was, in the rounds that have a ledger
    if any(len(bare.runs) > len(part.runs) for bare, part in zip(in_all, figures, strict=False)):
        overall = both.deltas(in_all)
        slower = deltas[-2].baseline / overall[0].baseline - 1 if overall[0].baseline else 0.0
        share = 1.0 if both.by_boot else deltas[-2].units / overall[0].units
        pairs = zip(overall, deltas[-2:], strict=True)
        deltas[-2:] = [whole.including(part, share) for whole, part in pairs]
    times, counts, served = (deltas[n * len(states) :][: len(states)] for n in range(3))
    found = [
        StateChange(state, time.drifting(speed), count, server)
        for state, time, count, server in zip(states, times, counts, served, strict=True)
    ]
    most = {one.state: max(one.before, one.after) for one in found}
    suspects = Suspects(changes, most, confounded)
    on_cpu = [one for one in found if one.state.kind not in OFF_CPU_KINDS]
    causes = causes_among(on_cpu, both, suspects)
    waits = causes_among([one for one in found if one.state.kind in WAIT_KINDS], both, suspects)
    first, *rest = (one.time for one in on_cpu)
    cpu = deltas[-2].drifting(speed) if timed else first.plus(*rest)
    result = replace(
        result,
        cpu=_cpu_change(both, cpu, on_cpu, suspects),
        by_class=class_changes(
            on_cpu, sees_flushes=all(m.observes("tlb_flushes") for m in both.modes)
        ),
        causes=tuple(sorted(causes, key=lambda cause: cause.delta_ns, reverse=not faster)),
        waits=tuple(sorted([*waits, *stolen], key=lambda wait: -abs(wait.delta_ns))),
        groups=tuple(group_changes(both, sides, speed)),
        stretch="ticks" if inside else "run",
    )
    if not timed:
        return result
    result = _with_cpu_time(result, both, cpu, server=deltas[-1])
    cpu = replace(cpu, bias=cpu.bias + math.copysign(cpu.change * slower, cpu.bias))
    return _with_remainder(result, cpu, [one.time for one in on_cpu])


def _cpu_change(
    both: MatchedModes, cpu: Delta, on_cpu: Sequence[StateChange], suspects: Suspects
) -> CpuChange:
    negligible = suspects.negligible(abs(cpu.change) - (cpu.margin or 0)) if cpu.sure else ()
    direct = (one.costlier for one in on_cpu if suspects.is_direct(one.state, negligible))
    return CpuChange(cpu, both.work, cpu.scaled(0).plus(*direct), negligible)


def _bare_figures(both: MatchedModes, mode: RecordedMode) -> RunFigures:
    """The CPU time and the server's. As in the headline, every run counts in full."""
    runs = mode.runs_of("bare")
    # Only a ledger can put missing interrupts back, and both modes must be treated alike.
    traced = all(map(timed_totals_of, both.modes))
    times = bare_cpu_times(mode) if traced else runs[["cpu_ns", "server_cpu_ns"]]
    return RunFigures.in_full(runs, times.to_numpy(float) * both.scales(mode, "bare")[:, None])


def _mean_row(shares: Floats | float) -> Floats:
    return np.asarray(np.atleast_2d(shares).mean(axis=0))


def _joined(ledger: RunFigures, bare: RunFigures, shares: Floats | float) -> RunFigures:
    """One row for each round, which keeps what a round's two passes have in common."""
    partner = pd.Index(bare.runs["pair"]).get_indexer(pd.Index(ledger.runs["pair"]))
    kept, beside = partner >= 0, bare.values[partner]
    if not kept.any():  # recorded apart: only the bare runs' mean can be set beside each
        kept, beside = ~kept, np.tile(bare.values.mean(axis=0), (len(kept), 1))
    beside = beside * shares
    return RunFigures(
        ledger.runs[kept],
        np.hstack([ledger.values, beside])[kept],
        np.hstack([ledger.counts, beside])[kept],
        np.pad(ledger.events[kept], [(0, 0), (0, beside.shape[1]), (0, 0)]),
        ledger.prices,
    )


def _with_cpu_time(
    result: Attribution, both: MatchedModes, cpu: Delta, server: Delta
) -> Attribution:
    return replace(
        result,
        cpu_delta_ns=cpu.change,
        cpu_delta_ns_ci=cpu.interval,
        baseline_cpu_ns=cpu.baseline,
        server_cpu_delta_ns=server.change if both.other.first.manifest.server else None,
    )


def _with_remainder(result: Attribution, cpu: Delta, causes: Sequence[Delta]) -> Attribution:
    remainder = reduce(Delta.less, causes, cpu)
    result = replace(result, unexplained_ns=remainder.change, unexplained_ns_ci=remainder.interval)
    if remainder.margin is None or not cpu.change:
        return result
    excess = remainder.margin / (MAX_SHARE_MARGIN * abs(cpu.change))
    if excess > 1:
        needed = math.ceil(remainder.units * excess**2)
        return replace(result, runs_needed=needed if needed <= _MOST_RUNS_SUGGESTED else None)
    return replace(
        result,
        causes=tuple(replace(cause, share=cause.delta_ns / cpu.change) for cause in result.causes),
        by_class=tuple(replace(one, share=one.delta_ns / cpu.change) for one in result.by_class),
        unexplained_share=remainder.change / cpu.change,
    )


def _stolen(both: MatchedModes) -> list[Cause]:
    """The kernel counts stolen time in whole clock ticks, so only a mean says anything."""
    sides = []
    for mode in both.modes:
        runs = mode.runs_of("bare")
        stolen_ns = runs["stolen_ns"].to_numpy() * both.scales(mode, "bare")
        sides.append(RunFigures.in_full(runs, stolen_ns))
    if not all(len(side.runs) for side in sides) or not any(side.values.any() for side in sides):
        return []
    (stolen,) = both.deltas(sides)
    figures = None, None, stolen.change, stolen.interval, None, None
    return [Cause(Kind.STOLEN.value, "hypervisor", (), "estimated", *figures, clear=stolen.sure)]
