"""Explain the difference in CPU time between two recorded modes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from kerntax.explain.causes.group_changes import group_changes
from kerntax.explain.causes.results import MAX_SHARE_MARGIN, Attribution, Basis, Cause, Interval
from kerntax.explain.causes.suspects import Suspects
from kerntax.explain.ledger.cpu_time import bare_cpu_times
from kerntax.explain.ledger.totals import ModeTotals, alike, totals_of
from kerntax.explain.matched_modes import MatchedModes
from kerntax.machine.mitigations.changes import MitigationChanges
from kerntax.model.states import OFF_CPU_KINDS, WAIT_KINDS
from kerntax.recording import RecordedMode
from kerntax.recording.seccomp import SECCOMP
from kerntax.statistics import Effect
from kerntax.statistics.deltas import Deltas, Sample, deltas_between
from kerntax.statistics.discoveries import discoveries
from kerntax.statistics.intervals import Floats

_MOST_RUNS_SUGGESTED = 2000
_CALIBRATED = {("switch", "thread"), ("tlb", "ipi_sent")}
# A mode's figures for a run are these blocks side by side, then its bare CPU time and the server's.
_TIME, _COUNT, _SERVER_TIME = range(3)


def attribute(
    work: MatchedModes,
    effect: Effect,
    differs: MitigationChanges,
    inside: Sequence[ModeTotals] | None,
    drift: float,
) -> Attribution:
    """The causes of `effect`. What the recordings lack is left out, never guessed.

    They are of the ledgers `inside` the ticks, if those are given. The machine's speed may differ
    between the modes by the share `drift`.
    """
    modes = baseline, other = work.baseline, work.other
    totals = [found for found in map(totals_of, modes) if found and len(found.prices)]
    timed = all(len(mode.runs_of("bare")) for mode in modes)
    by_boot = effect.independent == "boot"
    if len(totals) < 2:
        if not timed:
            return Attribution()
        changes = deltas_between(*(_bare_sample(mode, work) for mode in modes), by_boot=by_boot)
        return _cpu_time(changes.drifting(drift, np.ones(2, bool)), other)

    chosen = alike(list(inside or totals))
    states = pd.concat([side.accounts.states[["kind", "name"]] for side in chosen])
    states = states.drop_duplicates(ignore_index=True)
    sides = [
        (mode, side, work.scales(mode, "ledger")) for mode, side in zip(modes, chosen, strict=True)
    ]
    samples = [_ledger_sample(*side, states) for side in sides]
    if timed:
        samples = [
            _joined(sample, _bare_sample(mode, work), _cpu_shares(part, whole) if inside else 1.0)
            for mode, sample, part, whole in zip(modes, samples, chosen, totals, strict=True)
        ]
    changes = deltas_between(*samples, by_boot=by_boot)
    changes = changes.drifting(drift, np.arange(len(changes.delta)) // len(states) != _COUNT)
    counts = np.maximum(changes.baseline, changes.baseline + changes.delta)
    counted = states.assign(count=counts[len(states) * _COUNT :][: len(states)])
    listed = _Changes(
        changes,
        states,
        Suspects(differs, counted, _confounded(baseline, other, differs)),
        same_command=baseline.conditions().command == other.conditions().command,
        has_server=bool(other.first.manifest.server),
    )
    causes = listed.causes(~states["kind"].isin(OFF_CPU_KINDS))
    waits = [*listed.causes(states["kind"].isin(WAIT_KINDS)), *_stolen(work, effect)]
    result = _cpu_time(changes, other) if timed else Attribution()
    # A mode that is surely faster has its largest savings first.
    direction = -1 if effect.verdict == "faster" else 1
    result = replace(
        result,
        causes=tuple(sorted(causes, key=lambda cause: -direction * cause.delta_ns)),
        waits=tuple(sorted(waits, key=lambda wait: -abs(wait.delta_ns))),
        groups=tuple(group_changes(sides, drift, by_boot=by_boot)),
        stretch="ticks" if inside else "run",
    )
    return _with_remainder(result, changes, states) if timed else result


def _confounded(baseline: RecordedMode, other: RecordedMode, differs: MitigationChanges) -> bool:
    """Two builds of one version may differ only in a mitigation, but two versions never do."""
    machines = (*baseline.conditions().machines, *other.conditions().machines)
    versions = {(machine.release or "").split("-")[0].rstrip("+") for machine in machines}
    cpus = {machine.cpu_model for machine in machines}
    return bool(differs.undecided) or len(versions) > 1 or len(cpus) > 1


def _bare_sample(mode: RecordedMode, work: MatchedModes) -> Sample:
    """As in the headline, every run counts in full."""
    times = bare_cpu_times(mode).to_numpy() * work.scales(mode, "bare")[:, None]
    return Sample(mode.runs_of("bare"), times, times)


def _ledger_sample(
    mode: RecordedMode, totals: ModeTotals, scales: Floats, states: pd.DataFrame
) -> Sample:
    accounts = totals.accounts
    own = pd.MultiIndex.from_frame(accounts.states[["kind", "name"]])
    merge = np.eye(len(states))[pd.MultiIndex.from_frame(states).get_indexer(own)]
    serving = (accounts.states["role"] == "server").to_numpy()[:, None]
    # The scheduler's time has no count of its own: its events are the switches.
    counting = merge.copy()
    counting[own.isin([("switch", "mm"), ("switch", "thread")])] += pd.MultiIndex.from_frame(
        states
    ).isin([("switch", "schedule")])
    times = np.hstack([merge, 0 * merge, merge * serving])
    values = accounts.time_ns @ times + accounts.count @ np.hstack([0 * merge, counting, 0 * merge])
    counts = accounts.count @ np.hstack([counting, counting, counting * serving])
    events = np.einsum("rsp,sq->rqp", accounts.events, times, optimize=True)
    return Sample(
        mode.runs_of("ledger"),
        values * scales[:, None],
        counts * scales[:, None],
        events * scales[:, None, None],
        totals.prices,
    )


def _cpu_shares(part: ModeTotals, whole: ModeTotals) -> Floats:
    """For each ledger run, how much of its CPU time, and of the server's, is in `part`."""

    def cpu_ns(totals: ModeTotals) -> Floats:
        states = totals.accounts.states
        busy = ~states["kind"].isin(OFF_CPU_KINDS)
        columns = np.column_stack([busy, busy & (states["role"] == "server")])
        return np.asarray(totals.accounts.corrected_ns(totals.prices.median().to_numpy()) @ columns)

    return np.asarray((cpu_ns(part) / cpu_ns(whole).clip(min=1)).clip(0, 1))


def _joined(ledger: Sample, bare: Sample, shares: Floats | float) -> Sample:
    """One row for each round, which keeps what a round's two passes have in common."""
    partner = pd.Index(bare.runs["pair"]).get_indexer(pd.Index(ledger.runs["pair"]))
    kept, beside = partner >= 0, bare.values[partner]
    if not kept.any():  # recorded apart: only the bare runs' mean can be set beside each
        kept, beside = ~kept, np.tile(bare.values.mean(axis=0), (len(kept), 1))
    beside = beside * shares
    assert ledger.events is not None
    return Sample(
        ledger.runs[kept],
        np.hstack([ledger.values, beside])[kept],
        np.hstack([ledger.counts, beside])[kept],
        np.pad(ledger.events[kept], [(0, 0), (0, beside.shape[1]), (0, 0)]),
        ledger.prices,
    )


def _interval(value: float, margin: Floats | None) -> Interval | None:
    return None if margin is None else (float(value - margin), float(value + margin))


def _cpu_time(changes: Deltas, mode: RecordedMode) -> Attribution:
    cpu, server = -2, -1
    return Attribution(
        cpu_delta_ns=float(changes.delta[cpu]),
        cpu_delta_ns_ci=_interval(changes.delta[cpu], changes.margin(changes.replicates[:, cpu])),
        baseline_cpu_ns=float(changes.baseline[cpu]),
        server_cpu_delta_ns=float(changes.delta[server]) if mode.first.manifest.server else None,
    )


def _with_remainder(result: Attribution, changes: Deltas, states: pd.DataFrame) -> Attribution:
    on_cpu = np.flatnonzero(~states["kind"].isin(OFF_CPU_KINDS))
    extra_ns = float(changes.delta[-2])
    remainder_ns = extra_ns - math.fsum(cause.delta_ns for cause in result.causes)
    margin = changes.margin(changes.replicates[:, -2] - changes.replicates[:, on_cpu].sum(axis=1))
    result = replace(
        result, unexplained_ns=remainder_ns, unexplained_ns_ci=_interval(remainder_ns, margin)
    )
    if margin is None or not extra_ns:
        return result
    excess = float(margin) / (MAX_SHARE_MARGIN * abs(extra_ns))
    if excess > 1:
        needed = math.ceil(changes.units * excess**2)
        return replace(result, runs_needed=needed if needed <= _MOST_RUNS_SUGGESTED else None)
    return replace(
        result,
        causes=tuple(replace(cause, share=cause.delta_ns / extra_ns) for cause in result.causes),
        unexplained_share=remainder_ns / extra_ns,
    )


@dataclass(frozen=True, eq=False)
class _Changes:
    """Turns the change in each state into a cause."""

    changes: Deltas
    states: pd.DataFrame
    suspects: Suspects
    same_command: bool
    has_server: bool

    def causes(self, chosen: "pd.Series[bool]") -> list[Cause]:
        """Among dozens of states a few pass their margin by chance, so all are judged together."""
        timed = (self.changes.baseline != 0) | (self.changes.delta != 0)
        found = [self._cause(int(state)) for state in np.flatnonzero(chosen) if timed[state]]
        clear = discoveries([whole for _, whole, _ in found])
        costlier = discoveries([of_cost for _, _, of_cost in found])
        return [
            replace(self._named(cause) if named else cause, clear=stands)
            for (cause, _, _), stands, named in zip(found, clear, costlier, strict=True)
        ]

    def _named(self, cause: Cause) -> Cause:
        about = cause.kind, cause.name, cause.costlier_events_ns or 0
        return replace(
            cause, mitigations=self.suspects.of(*about), likely=self.suspects.likely(*about)
        )

    def _cause(self, state: int) -> tuple[Cause, float | None, float | None]:
        """With the p-values of its whole change, and of the change in its events' cost."""
        changes, (kind, name) = self.changes, self.states.iloc[state]
        time, count, server = (
            state + block * len(self.states) for block in (_TIME, _COUNT, _SERVER_TIME)
        )
        delta_ns, before = float(changes.delta[time]), float(changes.baseline[count])
        after = max(before + float(changes.delta[count]), 0)
        counted = kind not in ("user", "kernel")

        # The events that only one side has are priced as on that side, which has seen more of them.
        costlier_ns, replicates = delta_ns, changes.replicates[:, time]
        if before and after:
            busier_ns = float(changes.baseline[time]) + (delta_ns if after > before else 0)
            each_ns = max(busier_ns, 0) / max(before, after)
            costlier_ns -= each_ns * (after - before)
            replicates = replicates - each_ns * changes.replicates[:, count]
        elif before or after:
            costlier_ns = 0.0
        # Without a count, another command's extra work cannot be told from slower work.
        split = bool(before or after) or self.same_command
        cause = Cause(
            kind=kind,
            name=name,
            mitigations=(),
            basis=_basis(kind, name),
            baseline_count=before if counted else None,
            count=after if counted else None,
            delta_ns=delta_ns,
            delta_ns_ci=_interval(delta_ns, changes.margin(changes.replicates[:, time])),
            more_events_ns=delta_ns - costlier_ns if split else None,
            costlier_events_ns=costlier_ns if split else None,
            each_ns=costlier_ns / min(before, after) if before and after else None,
            server_delta_ns=float(changes.delta[server]) if self.has_server else None,
        )
        judged = split and kind not in WAIT_KINDS
        return (
            cause,
            changes.p_value(delta_ns, changes.replicates[:, time]),
            changes.p_value(costlier_ns, replicates) if judged else None,
        )


def _basis(kind: str, name: str) -> Basis:
    if kind == "user":
        return "residual"
    if (kind, name) == SECCOMP:
        return "estimated"
    return "calibrated" if kind == "entry" or (kind, name) in _CALIBRATED else "measured"


def _stolen(work: MatchedModes, effect: Effect) -> list[Cause]:
    """The kernel counts stolen time in whole clock ticks, so only a mean says anything."""
    sides = []
    for mode in work.baseline, work.other:
        runs = mode.runs_of("bare")
        stolen_ns = (runs["stolen_ns"].to_numpy() * work.scales(mode, "bare"))[:, None]
        sides.append(Sample(runs, stolen_ns, stolen_ns))
    if not all(len(side.runs) for side in sides) or not any(side.values.any() for side in sides):
        return []
    change = deltas_between(*sides, by_boot=effect.independent == "boot")
    delta_ns = float(change.delta[0])
    interval = _interval(delta_ns, change.margin(change.replicates[:, 0]))
    figures = None, None, delta_ns, interval, None, None
    clear = interval is not None and interval[0] * interval[1] > 0
    return [Cause("stolen", "hypervisor", (), "estimated", *figures, clear=clear)]
