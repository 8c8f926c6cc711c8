"""Explain the difference in CPU time between two recorded modes."""

import math
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from kerntax.accounting.breakdown import OFF_CPU_KINDS
from kerntax.accounting.causes import MAX_SHARE_MARGIN, Attribution, Basis, Cause, Interval
from kerntax.accounting.differences import Difference, Floats, Sample, difference
from kerntax.accounting.group_changes import group_changes
from kerntax.accounting.totals import ModeTotals, alike, totals_of
from kerntax.accounting.work import Work
from kerntax.guards import Difference as ModeDifference
from kerntax.recording import RecordedMode
from kerntax.recording.format import WAIT_KINDS
from kerntax.recording.seccomp import SECCOMP
from kerntax.statistics import Effect

_MOST_RUNS_SUGGESTED = 2000
_CALIBRATED = {("switch", "thread"), ("tlb", "ipi_sent")}
_BARE = ("cpu_ns", "server_cpu_ns")
# A mode's figures for a run are these blocks side by side, then the `_BARE` ones.
_TIME, _COUNT, _SERVER_TIME = range(3)


def attribute(work: Work, effect: Effect, differs: ModeDifference) -> Attribution:
    """The causes of `effect`. What the recordings lack is left out, never guessed."""
    modes = baseline, other = work.baseline, work.other
    totals = [found for found in map(totals_of, modes) if found and len(found.prices)]
    if effect.mean_pct is None:
        return Attribution()  # the runs are not known to be of as much work
    timed = all(len(mode.runs_of("bare")) for mode in modes)
    if len(totals) < 2:
        if not timed:
            return Attribution()
        samples = [_bare_sample(mode, work) for mode in modes]
        return _cpu_time(difference(*samples, by_boot=effect.independent == "boot"), other)

    totals = alike(totals)
    states = pd.concat([side.accounts.states[["kind", "name"]] for side in totals])
    states = states.drop_duplicates(ignore_index=True)
    sides = [
        (mode, side, work.scales(mode, "ledger")) for mode, side in zip(modes, totals, strict=True)
    ]
    samples = [_ledger_sample(*side, states) for side in sides]
    if timed:
        samples = [
            _joined(sample, _bare_sample(mode, work))
            for mode, sample in zip(modes, samples, strict=True)
        ]
    changes = difference(*samples, by_boot=effect.independent == "boot")
    same_command = baseline.side().command == other.side().command
    # Among dozens of states, a few pass their margin by chance. That matters if nothing changed.
    margins = 1 if effect.verdict in ("slower", "faster") else 2
    served = bool(other.first.manifest.server)
    listed = _Changes(changes, states, differs, same_command, served, margins)
    causes = listed.causes(~states["kind"].isin(OFF_CPU_KINDS))
    waits = [*listed.causes(states["kind"].isin(WAIT_KINDS)), *_stolen(work)]
    result = _cpu_time(changes, other) if timed else Attribution()
    # A mode that is surely faster has its largest savings first.
    direction = -1 if effect.verdict == "faster" else 1
    result = replace(
        result,
        causes=tuple(sorted(causes, key=lambda cause: -direction * cause.delta_ns)),
        waits=tuple(sorted(waits, key=lambda wait: -abs(wait.delta_ns))),
        groups=tuple(group_changes(sides, by_boot=effect.independent == "boot")),
    )
    return _with_remainder(result, changes, states) if timed else result


def _bare_sample(mode: RecordedMode, work: Work) -> Sample:
    runs = mode.runs_of("bare")
    return Sample(runs, runs[list(_BARE)].to_numpy(float) * work.scales(mode, "bare")[:, None])


def _ledger_sample(
    mode: RecordedMode, totals: ModeTotals, scales: Floats, states: pd.DataFrame
) -> Sample:
    accounts = totals.accounts
    own = pd.MultiIndex.from_frame(accounts.states[["kind", "name"]])
    merge = np.eye(len(states))[pd.MultiIndex.from_frame(states).get_indexer(own)]
    serving = merge * (accounts.states["role"] == "server").to_numpy()[:, None]
    # The scheduler's time has no count of its own: its events are the switches.
    counting = merge.copy()
    counting[own.isin([("switch", "mm"), ("switch", "thread")])] += pd.MultiIndex.from_frame(
        states
    ).isin([("switch", "schedule")])
    times = np.hstack([merge, 0 * merge, serving])
    values = accounts.time_ns @ times + accounts.count @ np.hstack([0 * merge, counting, 0 * merge])
    events = np.einsum("rsp,sq->rqp", accounts.events, times, optimize=True)
    return Sample(
        mode.runs_of("ledger"),
        values * scales[:, None],
        events * scales[:, None, None],
        totals.prices,
    )


def _joined(ledger: Sample, bare: Sample) -> Sample:
    """One row for each round, so that a resample keeps a round's two passes together."""
    partner = pd.Index(bare.runs["pair"]).get_indexer(pd.Index(ledger.runs["pair"]))
    kept = partner >= 0
    if not kept.any():  # recorded apart: only the bare runs' middle can be set beside each
        kept, beside = ~kept, np.tile(np.median(bare.values, axis=0), (len(kept), 1))
    else:
        beside = bare.values[partner[kept]]
    assert ledger.events is not None
    return Sample(
        ledger.runs[kept],
        np.hstack([ledger.values[kept], beside]),
        np.pad(ledger.events[kept], [(0, 0), (0, len(_BARE)), (0, 0)]),
        ledger.prices,
    )


def _interval(value: float, margin: Floats | None) -> Interval | None:
    return None if margin is None else (float(value - margin), float(value + margin))


def _cpu_time(changes: Difference, mode: RecordedMode) -> Attribution:
    cpu, server = -2, -1
    return Attribution(
        cpu_delta_ns=float(changes.delta[cpu]),
        cpu_delta_ns_ci=_interval(changes.delta[cpu], changes.margin(changes.replicates[:, cpu])),
        baseline_cpu_ns=float(changes.baseline[cpu]),
        server_cpu_delta_ns=float(changes.delta[server]) if mode.first.manifest.server else None,
    )


def _with_remainder(result: Attribution, changes: Difference, states: pd.DataFrame) -> Attribution:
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

    changes: Difference
    states: pd.DataFrame
    differs: ModeDifference
    same_command: bool
    has_server: bool
    margins: int  # how many of its margins a change in cost must exceed to name a mitigation

    def causes(self, chosen: "pd.Series[bool]") -> list[Cause]:
        timed = (self.changes.baseline != 0) | (self.changes.delta != 0)
        return [self._cause(int(state)) for state in np.flatnonzero(chosen) if timed[state]]

    def _cause(self, state: int) -> Cause:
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
        margin = changes.margin(replicates)
        # Without a count, another command's extra work cannot be told from slower work.
        split = bool(before or after) or self.same_command
        sure = split and margin is not None and abs(costlier_ns) > self.margins * float(margin)
        sure = sure and kind not in WAIT_KINDS
        runs_cold = kind in ("user", "syscall", "fault", "softirq") or name == "schedule"
        return Cause(
            kind=kind,
            name=name,
            mitigations=self._suspects(kind, name) if sure else (),
            basis=_basis(kind, name),
            baseline_count=before if counted else None,
            count=after if counted else None,
            delta_ns=delta_ns,
            delta_ns_ci=_interval(delta_ns, changes.margin(changes.replicates[:, time])),
            more_events_ns=delta_ns - costlier_ns if split else None,
            costlier_events_ns=costlier_ns if split else None,
            each_ns=costlier_ns / min(before, after) if before and after else None,
            server_delta_ns=float(changes.delta[server]) if self.has_server else None,
            likely=self._refill() if sure and runs_cold else (),
        )

    def _suspects(self, kind: str, name: str) -> tuple[str, ...]:
        # The scheduler's time surrounds both kinds of switch, and holds the end of each.
        names = ("mm", "thread") if (kind, name) == ("switch", "schedule") else (name,)
        return tuple(dict.fromkeys(m for one in names for m in self.differs.suspects(kind, one)))

    def _refill(self) -> tuple[str, ...]:
        return tuple(
            f"{' and '.join(cold)} refill after {name}"
            for name, cold in self.differs.refill().items()
        )


def _basis(kind: str, name: str) -> Basis:
    if kind == "user":
        return "residual"
    if (kind, name) == SECCOMP:
        return "estimated"
    return "calibrated" if kind == "entry" or (kind, name) in _CALIBRATED else "measured"


def _stolen(work: Work) -> list[Cause]:
    """The kernel counts stolen time in whole clock ticks, so only a mean says anything."""
    sides = [
        mode.runs_of("bare")["stolen_ns"] * work.scales(mode, "bare")
        for mode in (work.baseline, work.other)
    ]
    if not all(map(len, sides)) or not any(side.any() for side in sides):
        return []
    delta_ns = float(sides[1].mean() - sides[0].mean())
    error = math.hypot(*(side.std() / math.sqrt(len(side)) for side in sides))
    interval = None if math.isnan(error) else (delta_ns - 2 * error, delta_ns + 2 * error)
    return [
        Cause("stolen", "hypervisor", (), "estimated", None, None, delta_ns, interval, None, None)
    ]
