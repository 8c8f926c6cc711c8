"""Pair workloads with calibrations, guard the pairing, and sum the terms to a range."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from kerntax.explain.estimate.terms import EVENTS, Demand, Event, ModeChange, Term
from kerntax.explain.guards import check_mode, check_pair
from kerntax.explain.ledger.breakdown import Breakdown, break_down
from kerntax.explain.prices.loops import LoopTimes
from kerntax.explain.prices.model import prices_of
from kerntax.machine.mitigations.changes import Conditions, find_changes
from kerntax.model.errors import InputError
from kerntax.model.mitigations.tasks import in_another_mode
from kerntax.model.notices import Notice
from kerntax.model.states import OFF_CPU_KINDS, Kind, Trait, kinds
from kerntax.recording import RecordedMode
from kerntax.statistics.intervals import Interval

CALIBRATE = "sudo kerntax record --mode MODE -o calibration -- true"
_MOST_DRIFT = 1.25


@dataclass(frozen=True)
class Estimate:
    """One workload in one mode that it did not run in. Times are per run; positive is slower.

    `direct_ns` is the extra CPU time from counted events, and `with_refill_ns` adds every bound.
    The ranges span both, widened by the calibrations' noise. `cpu_pct` is of the CPU time.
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
        breakdown = _breakdown(workload)
        notices += check_mode(workload)
        unlike = [one for one in targets if not _alike(workload, one)]
        for target in unlike or targets[:1]:
            reference = _reference(workload, target, calibrations)
            before, after = _loops(reference), _loops(target)
            changes, warnings = check_pair(*_conditions(workload, target))
            moved = ModeChange(_demand(breakdown), before, after, changes)
            if not _same_cpu(workload, reference):
                notices.append(_other_machine(workload, target))
            notices += (n for n in warnings if n.code != "single-boot")
            notices += _cautions(moved, reference, target)
            apart = reference.first.path != target.first.path
            one_estimate = _estimate(breakdown, target, moved, timed_apart=apart)
            found.setdefault(target.name, []).append(one_estimate)
    ranked = (one for group in found.values() for one in sorted(group, key=_harm, reverse=True))
    return Estimates(tuple(ranked), tuple(dict.fromkeys(notices)))


def _harm(one: Estimate) -> float:
    """The middle of the range, less a bound that would put all that computes above the rest."""
    branches_ns = sum(term.extra_ns for term in one.terms if term.name == "indirect_branches")
    whole_ns = max(one.baseline_wall_ns or 0, one.baseline_cpu_ns)
    return abs(sum(one.extra_ns) - branches_ns) / whole_ns


def _loops(mode: RecordedMode) -> LoopTimes:
    if not prices_of(mode).loops.complete:
        raise InputError(
            f"{mode.first.path} has no whole calibration of {mode.name}. "
            f"Record it again without --no-calibration, or make one: {CALIBRATE}"
        )
    return prices_of(mode).loops


def _conditions(workload: RecordedMode, target: RecordedMode) -> tuple[Conditions, Conditions]:
    """The workload as it ran, and as it would run. It keeps what it asks for by itself."""
    # A calibration's command and CPUs are not meant to be the workload's.
    before, after = (
        replace(one.conditions(), command=None, cpus=None) for one in (workload, target)
    )
    seen = [group for groups in before.threads for group in groups]
    moved = in_another_mode(seen, before.task_status or {}, after.task_status or {})
    return before, replace(after, threads=[moved] * len(after.machines))


def _alike(first: RecordedMode, second: RecordedMode) -> bool:
    changes = find_changes(first.conditions(), second.conditions())
    return not changes.changes and not changes.undecided


def _reference(
    workload: RecordedMode, target: RecordedMode, calibrations: Sequence[RecordedMode]
) -> RecordedMode:
    """Whose loops stand for the workload's mode: best of all, those timed beside the target's."""
    candidates = [
        one
        for one in calibrations
        if _alike(workload, one)
        and _same_cpu(one, target)
        and one.first.machine.build_id == target.first.machine.build_id
    ]
    beside = [one for one in candidates if one.first.path == target.first.path]
    if _same_cpu(workload, target):
        return beside[0] if beside else workload
    if candidates:
        return (beside or candidates)[0]
    if _processor(workload) == _processor(target):
        ours, theirs = (_cpu_kind(one) or "ordinary" for one in (workload, target))
        raise InputError(
            f"{workload.first.path} ran on {ours} CPUs, and the calibration {target.first.path} on "
            f"{theirs} CPUs. The difference between them would pass for the cost of {target.name}. "
            f"Calibrate again with --cpus set to one of the {ours} CPUs"
        )
    raise InputError(
        f"{workload.first.path} was recorded on {_processor(workload)}, and the calibration "
        f"{target.first.path} on {_processor(target)}. The difference between the machines "
        f"would pass for the cost of {target.name}. Calibrate on the workload's machine "
        f"({CALIBRATE}), or give calibrations of both modes from the other one"
    )


def _processor(mode: RecordedMode) -> str:
    machine = mode.first.machine
    parts = (machine.cpu_model, machine.cpu_signature, "emulated" if machine.emulated else None)
    return ", ".join(filter(None, parts)) or "an unknown CPU"


def _cpu_kind(mode: RecordedMode) -> str | None:
    """The core type that most of its loops ran on; None if it has no calibration."""
    return next(iter(prices_of(mode).timings["cpu_kind"].mode()), None)


def _same_cpu(first: RecordedMode, second: RecordedMode) -> bool:
    kinds = {_cpu_kind(first), _cpu_kind(second)} - {None}
    return _processor(first) == _processor(second) and len(kinds) < 2


def _other_machine(workload: RecordedMode, target: RecordedMode) -> Notice:
    return Notice(
        "other-machine",
        f"the prices of {target.name} come from another CPU than the counts and times of "
        f"{workload.workload}, so the range holds for neither. Calibrate on the same machine "
        "and core type.",
    )


def _cautions(moved: ModeChange, reference: RecordedMode, target: RecordedMode) -> Iterator[Notice]:
    if missing := moved.unbounded():
        yield Notice(
            "uncalibrated",
            f"no calibration loop shows what {' and '.join(missing)} can do to user code, so the "
            f"range for {target.name} leaves that out. Only `kerntax run` can tell.",
        )
    slowness = float(moved.after.slowness(moved.before)[0])
    if not 1 / _MOST_DRIFT <= slowness <= _MOST_DRIFT:
        yield Notice(
            "speed-differs",
            f"a loop that never enters the kernel took {slowness:.2f} times as long in "
            f"the calibration of {target.name} as in that of {reference.name}. The machine's load "
            "or clock differed, which widens the range. Calibrate again on a quiet machine.",
        )


def _breakdown(workload: RecordedMode) -> Breakdown:
    breakdown = break_down(workload, grouped=False)
    if breakdown.counts_only and breakdown.cpu_ns:
        return breakdown
    if breakdown.traced_cpu_ns is None:
        raise InputError(
            f"{workload.first.path} has no ledger pass in {workload.name}, so its events were not "
            "counted. Record it with `ledger` among the --passes"
        )
    if breakdown.probe_cost_ns is None:
        raise InputError(
            f"{workload.first.path} was not calibrated, so the probes' cost cannot be taken out. "
            "Record it again without --no-calibration"
        )
    return breakdown


def _demand(breakdown: Breakdown) -> Demand:
    states = breakdown.states
    counts = states.set_index(["kind", "name"])["count"].to_dict()
    counted = {event: paths[0] for event, paths in EVENTS.items()}
    kernel = states["kind"].isin(kinds(Trait.IN_KERNEL | Trait.RUNS_COLD))
    kernel_ns: float | None = max(float(states["corrected_ns"][kernel].sum()), 0)
    if breakdown.counts_only:  # BCC sees the flush that a shootdown asks for, not its interrupt
        counted["shootdowns"], kernel_ns = Kind.TLB.state("remote"), None
    traced_ns = float(states["corrected_ns"][~states["kind"].isin(OFF_CPU_KINDS)].sum())
    events = {event: float(counts.get(state, 0)) for event, state in counted.items()}
    return Demand(events, max(breakdown.cpu_ns or traced_ns, 1), kernel_ns)


def _estimate(
    breakdown: Breakdown, target: RecordedMode, moved: ModeChange, *, timed_apart: bool
) -> Estimate:
    demand, extra_ns = moved.demand, moved.range_ns(timed_apart=timed_apart)
    terms = [term for term, _ in moved.terms()]
    direct, costs, savings = moved.sums()

    def percent_of(whole_ns: float) -> Interval:
        return 100 * extra_ns[0] / whole_ns, 100 * extra_ns[1] / whole_ns

    wall_ns = breakdown.wall_ns
    return Estimate(
        workload=breakdown.workload,
        baseline=breakdown.mode,
        mode=target.name,
        differs=moved.changes.summary,
        emulated=target.first.machine.emulated,
        baseline_cpu_ns=demand.cpu_ns,
        baseline_wall_ns=wall_ns,
        direct_ns=float(direct[0]),
        with_refill_ns=float((direct + costs + savings)[0]),
        extra_ns=extra_ns,
        cpu_pct=percent_of(demand.cpu_ns),
        slowdown_pct=percent_of(max(wall_ns, demand.cpu_ns)) if wall_ns else None,
        rates={event: 1e9 * count / demand.cpu_ns for event, count in demand.events.items()},
        terms=tuple(sorted(terms, key=lambda term: (term.basis == "bound", -abs(term.extra_ns)))),
    )
