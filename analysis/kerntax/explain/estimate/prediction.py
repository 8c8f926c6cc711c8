"""Estimate each workload in each calibrated mode, and rank them."""

from collections.abc import Sequence
from dataclasses import dataclass

from kerntax.explain.estimate.change import ChangeCost, alike, cost_of_change
from kerntax.explain.estimate.terms import Term
from kerntax.explain.guards import check_mode
from kerntax.explain.prices.demand import Event, demand_of
from kerntax.model.errors import InputError
from kerntax.model.notices import Notice
from kerntax.recording import RecordedMode
from kerntax.statistics.intervals import Interval


@dataclass(frozen=True)
class Estimate:
    """One workload in one mode that it did not run in. Times are per run; positive is slower.

    `best_ns` is the most likely extra CPU time, and `extra_ns` its range. `direct_ns` is that of
    counted events, and `with_refill_ns` the sum of all terms. `cpu_pct` is of the CPU time.
    `slowdown_pct` is of the wall time, if waits stay as they are and threads share the extra as
    they share the work. `rates` are events per second of CPU time.
    """

    workload: str
    baseline: str
    mode: str
    differs: str
    emulated: bool
    baseline_cpu_ns: float
    baseline_wall_ns: float | None
    direct_ns: float
    with_refill_ns: float
    best_ns: float
    extra_ns: Interval
    cpu_pct: Interval
    slowdown_pct: Interval | None
    rates: dict[Event, float]
    terms: tuple[Term, ...]


@dataclass(frozen=True)
class Estimates:
    """For each mode in turn, the workloads from the hardest hit down."""

    estimates: tuple[Estimate, ...]
    notices: tuple[Notice, ...]


def estimate(
    workloads: Sequence[RecordedMode], calibrations: Sequence[RecordedMode], mode: str | None = None
) -> Estimates:
    """Estimate each workload in `mode`, or in every calibrated mode that differs from its own."""
    targets = [one for one in calibrations if mode in (None, one.name)]
    if not targets:
        names = ", ".join(dict.fromkeys(one.name for one in calibrations))
        raise InputError(f"--mode {mode} is not in the calibration. Choose from {names}")
    found: dict[str, list[Estimate]] = {}
    notices: list[Notice] = []
    for workload in workloads:
        notices += check_mode(workload)
        unlike = [one for one in targets if not alike(workload, one)]
        for target in unlike or targets[:1]:
            change = cost_of_change(workload, target, calibrations=calibrations)
            notices += change.notices
            found.setdefault(target.name, []).append(_estimate(workload, target, change))
    ranked = (one for group in found.values() for one in sorted(group, key=_harm, reverse=True))
    return Estimates(tuple(ranked), tuple(dict.fromkeys(notices)))


def _harm(one: Estimate) -> float:
    return abs(one.best_ns) / max(one.baseline_wall_ns or 0, one.baseline_cpu_ns)


def _estimate(workload: RecordedMode, target: RecordedMode, change: ChangeCost) -> Estimate:
    demand, extra_ns = demand_of(workload), change.total.range_ns
    bare_ns = workload.runs_of("bare")["time_ns"]
    wall_ns = float(bare_ns.mean()) if len(bare_ns) else None

    def percent_of(whole_ns: float) -> Interval:
        return 100 * extra_ns[0] / whole_ns, 100 * extra_ns[1] / whole_ns

    return Estimate(
        workload=workload.workload,
        baseline=workload.name,
        mode=target.name,
        differs=change.changes.summary,
        emulated=target.first.machine.emulated,
        baseline_cpu_ns=demand.cpu_ns,
        baseline_wall_ns=wall_ns,
        direct_ns=sum(term.extra_ns for term in change.terms if term.basis == "direct"),
        with_refill_ns=max(sum(term.extra_ns for term in change.terms), -demand.cpu_ns),
        best_ns=change.total.best_ns,
        extra_ns=extra_ns,
        cpu_pct=percent_of(demand.cpu_ns),
        slowdown_pct=percent_of(max(wall_ns, demand.cpu_ns)) if wall_ns else None,
        rates={
            event: 1e9 * count / demand.cpu_ns
            for event, count in demand.events.items()
            if event != "shootdowns" or workload.observes("tlb_flushes")
        },
        terms=change.terms,
    )
