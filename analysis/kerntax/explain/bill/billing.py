"""Draw up the bill of a recorded mode."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from kerntax.explain.bill.advice import next_boot
from kerntax.explain.bill.lines import instructions_ns, line_of, only_adds_noise, within
from kerntax.explain.bill.measured import Measurement, Parts, calibrated_both_ways, run_both_ways
from kerntax.explain.bill.one_boot import parts_from_one_boot, thunk_part
from kerntax.explain.bill.results import BOTH_WAYS, Bill, Line, Part, ProcessBill
from kerntax.explain.caching import once_per_mode
from kerntax.explain.guards import check_mode
from kerntax.explain.pair import Comparer
from kerntax.explain.prices.demand import EVENTS, Demand, demand_of
from kerntax.explain.prices.events import ENTRIES, event_prices
from kerntax.explain.prices.model import prices_of
from kerntax.explain.prices.thunks import thunk_costs
from kerntax.explain.study import Study
from kerntax.machine.mitigations.detect import assess
from kerntax.model.errors import InputError
from kerntax.model.mitigations.table import MITIGATIONS, REQUESTS
from kerntax.model.mitigations.terms import ARM64, Usage
from kerntax.model.notices import Notice
from kerntax.recording import RecordedMode
from kerntax.recording.kept import kept_calibrations, machine_key

_LEAST_CPU_NS = 1000  # the shell that started a server has none within a run


@once_per_mode
def bill_among(
    mode: RecordedMode, study: Study, given: tuple[RecordedMode, ...] = ()
) -> Bill | None:
    """The other modes of its `study` and the `given` calibrations serve to measure its lines.

    None if the mode has no calibrated ledger.
    """
    try:
        demand = demand_of(mode)
    except InputError:
        return None
    comparer, calibrations = Comparer(study), calibrations_for(mode, (*study.recorded, *given))
    prices, thunks = event_prices(mode, calibrations), thunk_costs(mode, calibrations)
    in_force = mode.conditions().in_force
    known = {
        name: parts_from_one_boot(mode, name, prices.get(name), thunks)
        for name in MITIGATIONS
        if name in in_force
    }
    measurements = (
        *calibrated_both_ways(mode, calibrations[::-1], prices, known),
        *run_both_ways(mode, comparer, known),
    )
    parts, notices = _best_parts(known, measurements)
    of_kernel = {one.mitigation: one for one in thunks if one.space == "kernel"}
    lines = [line_of(mode, name, "kernel", parts[name], of_kernel.get(name)) for name in parts]
    lines += (
        line_of(mode, one.mitigation, "user", [thunk_part(one)], one)
        for one in thunks
        if one.space == "user"
    )
    lines = within(lines, demand.cpu_ns)
    priced = [line for line in lines if line.cost_ns is not None]
    total_ns, total_ns_ci = _total(priced, [1.0] * len(priced), demand.cpu_ns)
    entry_ns, each_ns = _entry_ns(mode, demand), instructions_ns(lines, prices)
    sequences_ns = sum(each_ns.get(entry, 0) * demand.events[entry] for entry in ENTRIES)
    machine = mode.first.machine
    return Bill(
        workload=mode.workload,
        mode=mode.name,
        cpu_ns=demand.cpu_ns,
        total_ns=total_ns,
        total_ns_ci=total_ns_ci,
        lines=tuple(lines),
        unpriced=tuple(line.mitigation for line in lines if line.cost_ns is None),
        available=tuple(dict.fromkeys(_available(mode))),
        entry_ns=entry_ns,
        entry_mitigations_ns=min(sequences_ns, entry_ns or math.inf),
        processes=tuple(_processes(demand, lines)),
        next_boot=next_boot(mode, demand, lines, prices),
        attached=mode.first.manifest.attached,
        emulated=machine.emulated,
        virtual=bool(machine.virtual),
        notices=tuple(dict.fromkeys((*check_mode(mode), *_unknown_kpti(mode), *notices))),
        subject=mode.command_label or mode.workload,
    )


def calibrations_for(mode: RecordedMode, others: Sequence[RecordedMode] = ()) -> list[RecordedMode]:
    """Those of `others` that are of its machine and kernel, and then the ones that were kept."""
    key = machine_key(mode.first.machine)
    alike = [one for one in others if one is not mode and machine_key(one.first.machine) == key]
    return [one for one in (*alike, *kept_calibrations(mode)) if prices_of(one).known]


def _unknown_kpti(mode: RecordedMode) -> Iterator[Notice]:
    machine = mode.first.machine
    if machine.arch == ARM64 and assess(machine)["pti"].state is Usage.UNKNOWN:
        yield Notice(
            "mitigations-unknown",
            "KASLR may have turned KPTI on, and the bill leaves it out, since the kernel's log no "
            "longer says. Record sooner after a boot, or boot with kpti=1 or kpti=0.",
        )


def _best_parts(
    known: Mapping[str, Parts], measurements: Sequence[Measurement]
) -> tuple[dict[str, Parts], list[Notice]]:
    """A later measurement replaces what is known, unless all that it adds is noise."""
    parts, used = dict(known), {}
    for one in measurements:
        if one.parts and not only_adds_noise(one.parts, parts[one.mitigation]):
            parts[one.mitigation], used[one.mitigation] = one.parts, one
    for name, obstacle in {one.mitigation: one.obstacle for one in measurements}.items():
        if obstacle and name not in used:
            *rest, last = parts[name]
            parts[name] = *rest, replace(last, note="; ".join(filter(None, (last.note, obstacle))))
    for one in used.values():
        note = f"the same prctl brings it and {one.mitigation}, whose line holds both"
        nothing = Part(BOTH_WAYS, "measured", cost_ns=0.0, cost_ns_ci=(0.0, 0.0), note=note)
        parts |= dict.fromkeys(one.covers, (nothing,))
    return parts, [notice for one in used.values() for notice in one.notices]


def _total(
    lines: Sequence[Line], shares: Sequence[float], cpu_ns: float
) -> tuple[float, tuple[float, float]]:
    """The sum of a share of each line, and its range."""
    figures = [(line.cost_ns or 0, *(line.cost_ns_ci or (0, 0))) for line in lines]
    best_ns, low_ns, high_ns = (
        min(math.fsum(share * row[at] for share, row in zip(shares, figures, strict=True)), cpu_ns)
        for at in range(3)
    )
    return best_ns, (low_ns, high_ns)


def _processes(demand: Demand, lines: Sequence[Line]) -> Iterator[ProcessBill]:
    priced = [line for line in lines if line.cost_ns is not None]
    shares = [_shares(line, demand) for line in priced]
    for name, own in demand.processes.items():
        if not own.entries and own.cpu_ns < _LEAST_CPU_NS:
            continue
        theirs = [of_line[name] for of_line in shares]
        costs_ns = [(line.cost_ns or 0) * part for line, part in zip(priced, theirs, strict=True)]
        # A process's samples are few, so its lines can come to more than it has.
        scale = min(own.cpu_ns / max(math.fsum(costs_ns), 1), 1)
        unpriced = [None] * (len(lines) - len(priced))
        yield ProcessBill(
            name,
            own.cpu_ns,
            *_total(priced, theirs, own.cpu_ns),
            (*(scale * cost_ns for cost_ns in costs_ns), *unpriced),
        )


def _shares(line: Line, demand: Demand) -> dict[str, float]:
    """Each process's part of a line. A part that does not say goes by their CPU time."""
    paid = dict.fromkeys(demand.processes, 0.0)
    for part in line.parts:
        weights = {name: part.weights.get(name, 0) for name in paid}
        if not any(weights.values()):
            weights = {name: own.cpu_ns for name, own in demand.processes.items()}
        whole = math.fsum(weights.values())
        for name, weight in weights.items():
            # A cost of 0 still has a range to share out.
            paid[name] += max(abs(part.cost_ns or 0), 1) * weight / whole
    whole = math.fsum(paid.values())
    return {name: amount / whole for name, amount in paid.items()}


def _entry_ns(mode: RecordedMode, demand: Demand) -> float | None:
    prices = prices_of(mode)
    if not prices.known:
        return None
    counted = [(EVENTS[entry][0], demand.events[entry]) for entry in ENTRIES]
    return min(sum(max(prices.of(state), 0) * count for state, count in counted), demand.cpu_ns)


def _available(mode: RecordedMode) -> Iterator[str]:
    in_force = mode.conditions().in_force
    for name, one in assess(mode.first.machine, mode.parts[0].entry.task_status).items():
        if one.state is Usage.OPT_IN and name in REQUESTS and name not in in_force:
            yield REQUESTS[name]
