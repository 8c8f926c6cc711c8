"""What the mitigations that differ between two modes of one machine cost a workload."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from kerntax.explain.estimate.code_terms import unbounded
from kerntax.explain.estimate.sums import add_up
from kerntax.explain.estimate.terms import Move, Term
from kerntax.explain.guards import check_pair
from kerntax.explain.prices.costs import Bracket, Cost
from kerntax.explain.prices.demand import Demand, demand_of
from kerntax.explain.prices.loops import LoopTimes, beside
from kerntax.explain.prices.model import prices_of
from kerntax.explain.prices.thunks import THUNK_MITIGATIONS, thunk_costs
from kerntax.machine.mitigations.changes import Conditions, MitigationChanges, find_changes
from kerntax.model.errors import InputError
from kerntax.model.mitigations.tasks import in_another_mode
from kerntax.model.notices import Notice
from kerntax.recording import RecordedMode

CALIBRATE = "sudo kerntax record --mode MODE -o calibration -- true"
_MOST_DRIFT = 1.25


@dataclass(frozen=True)
class ChangeCost:
    """CPU time per run in the other mode, less that in the workload's: a saving is negative.

    `direct` is for the counted events, `refill` for what runs cold after them, and `code` for
    thunks and CPU modes, which slow code throughout. `total` is all three.
    """

    changes: MitigationChanges
    total: Cost
    direct: Cost
    refill: Cost
    code: Cost
    terms: tuple[Term, ...]
    notices: tuple[Notice, ...]


def cost_of_change(
    workload: RecordedMode,
    other: RecordedMode,
    demand: Demand | None = None,
    calibrations: Sequence[RecordedMode] = (),
) -> ChangeCost:
    """Move a workload, or a part of it with that `demand`, to the mode that `other` calibrated.

    One of `calibrations` stands for the workload's own mode if it was timed beside `other`.
    Raises `InputError` if a calibration is not whole, or is from another kind of CPU.
    """
    demand = demand or demand_of(workload)
    reference = _reference(workload, other, calibrations)
    before, after = _loops(reference), _loops(other)
    apart = reference.first.path != other.first.path
    if not apart:
        after = beside(prices_of(other).timings, prices_of(reference).timings, before)
    changes, warnings = check_pair(*_conditions(workload, other))
    sampled = changes.mitigations & set(THUNK_MITIGATIONS)
    thunks = _thunks(workload, demand, [other, *calibrations]) if sampled else {}
    moved = Move(demand, before, after, changes, thunks)
    notices = [] if _same_cpu(workload, reference) else [_other_machine(workload, other)]
    notices += (notice for notice in warnings if notice.code != "single-boot")
    notices += _cautions(moved, reference, other)
    if workload.conditions().guests:
        message = (
            "the workload runs a virtual machine. The estimate leaves out what mitigations add to "
            "its entries and exits, and to the guest's own code. Measure it with `kerntax run`."
        )
        notices.append(Notice("guests-left-out", message))
    sums = add_up(moved, timed_apart=apart)
    return ChangeCost(
        changes,
        total=sums.cost(),
        direct=sums.cost(lambda term: term.basis == "direct"),
        refill=sums.cost(lambda term: term.is_refill),
        code=sums.cost(lambda term: term.basis != "direct" and not term.is_refill),
        terms=sums.terms,
        notices=tuple(notices),
    )


def _thunks(
    workload: RecordedMode, demand: Demand, calibrations: Sequence[RecordedMode]
) -> dict[str, Bracket]:
    """The bill's prices of the kernel's thunks. A part pays by its share of the kernel's time."""
    whole = demand_of(workload)
    share = demand.cpu_ns / whole.cpu_ns
    if demand.kernel_ns is not None and whole.kernel_ns:
        share = demand.kernel_ns / whole.kernel_ns
    here = [one for one in calibrations if _same_cpu(workload, one)]
    return {
        cost.mitigation: Bracket.around(Cost(cost.cost_ns, cost.cost_ns_ci)) * share
        for cost in thunk_costs(workload, here)
        if cost.space == "kernel" and cost.cost_ns is not None and cost.cost_ns_ci
    }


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
        replace(one.conditions(), command=None, cpus=None, guests=False)
        for one in (workload, target)
    )
    seen = [group for groups in before.threads for group in groups]
    moved = in_another_mode(seen, before.task_status or {}, after.task_status or {})
    return before, replace(after, threads=[moved] * len(after.machines))


def alike(first: RecordedMode, second: RecordedMode) -> bool:
    """Whether the same mitigations were in force."""
    changes = find_changes(first.conditions(), second.conditions())
    return not changes.changes and not changes.undecided


def _reference(
    workload: RecordedMode, target: RecordedMode, calibrations: Sequence[RecordedMode]
) -> RecordedMode:
    """Whose loops stand for the workload's mode: best of all, those timed beside the target's."""
    candidates = [
        one
        for one in calibrations
        if alike(workload, one)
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


def _cautions(moved: Move, reference: RecordedMode, target: RecordedMode) -> Iterator[Notice]:
    if missing := unbounded(moved):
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
