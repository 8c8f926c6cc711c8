"""The parts of each line, from what a single boot shows: counts, replicas and samples."""

from collections.abc import Callable, Iterator, Sequence

from kerntax.explain.bill.results import Part
from kerntax.explain.prices.costs import Cost
from kerntax.explain.prices.demand import Demand, demand_of
from kerntax.explain.prices.events import ON_GUESTS, EventPrice
from kerntax.explain.prices.refill import refill_after_barriers, refill_after_entries
from kerntax.explain.prices.thunks import ThunkCost
from kerntax.recording import RecordedMode

_Refill = Callable[[RecordedMode, Demand], Cost | None]
_REFILLS: dict[str, tuple[str, _Refill]] = {
    "pti": ("TLB refill", refill_after_entries),
    "entry-ibpb": ("predictor refill", refill_after_entries),
    "ibpb": ("predictor refill", refill_after_barriers),
}
_COLD_GUESTS = ("entry-ibpb", "l1tf", "vmscape")
_CPU_MODE = "it is a mode of the CPU, which leaves nothing to count or to sample"
_SLOWER_CODE = {
    "ibrs": "IBRS also slows the kernel's indirect branches, which nothing counts",
    "ssbd": "it slows loads throughout, so only running both ways can price it",
    "stibp": "it slows indirect branches throughout, so only running both ways can price it",
    "kernel-ssbd": "it slows the kernel's loads, or takes a firmware call at each entry and exit",
    "eibrs": _CPU_MODE,
    "bhi": _CPU_MODE,
    "gds": "it slows only programs that use AVX's gather instructions, which nothing counts",
    "srbds": "it slows only RDRAND and RDSEED, which nothing counts",
}


def parts_from_one_boot(
    mode: RecordedMode, name: str, price: EventPrice | None, thunks: Sequence[ThunkCost]
) -> tuple[Part, ...]:
    """Those of a mitigation that is in force in the kernel. The most telling comes first."""
    parts = [thunk_part(one) for one in thunks if (one.mitigation, one.space) == (name, "kernel")]
    if price:
        parts += _counted(mode, price)
    if name == "ibrs" or not parts:
        note = _SLOWER_CODE.get(name, "kerntax has no replica of it")
        parts.append(Part("slower code", "unpriced", note=note))
    return tuple(parts)


def thunk_part(thunk: ThunkCost) -> Part:
    return Part(
        "thunks",
        "unpriced" if thunk.cost_ns is None else "sampled",
        thunk.count,
        thunk.each_ns,
        thunk.cost_ns,
        thunk.cost_ns_ci,
        thunk.note,
        thunk.by_process,
        stacks=thunk.stacks,
    )


def _counted(mode: RecordedMode, price: EventPrice) -> Iterator[Part]:
    demand = demand_of(mode)
    count = price.count(demand)
    counts = {name: price.count(own) for name, own in demand.processes.items()}
    cost = (price.each * count).cost() if price.each else None
    priced = price.each if price.basis != "unpriced" else None
    only_on_guests = {*price.occasions} <= {*ON_GUESTS.values()}
    if only_on_guests and not count:
        yield Part(price.name, "measured", 0, None, 0.0, (0.0, 0.0), "it never ran")
        return
    if only_on_guests and not cost:  # it runs within the states of the virtual machine
        cost = Cost(0, (0, demand.vm_ns))
    yield Part(
        price.name,
        price.basis,
        count,
        float(priced.best[0]) if priced else None,
        cost.best_ns if cost and priced else None,
        cost.range_ns if cost else None,
        price.note,
        counts,
        price.occasions,
    )
    if price.is_on_guests and price.mitigation in _COLD_GUESTS and demand.vm_entries:
        note = "what runs next is slower, which only a boot without it can price"
        most_ns = demand.vm_ns if priced else 0  # or else the first part's range has it
        yield Part("refill in guests", "unpriced", cost_ns_ci=(0, most_ns), note=note)
    if price.mitigation not in _REFILLS or only_on_guests:
        return
    name, refill = _REFILLS[price.mitigation]
    if price.mitigation not in mode.calibration_conditions().in_force:
        note = (
            "the workload turned it on by itself, so the calibration ran without it. "
            f"`--mode {price.mitigation}` calibrates it"
        )
        yield Part(name, "unpriced", count, note=note)
        return
    if (cost := refill(mode, demand)) is None:
        yield Part(name, "unpriced", count, note="the calibration is not whole: record it again")
        return
    each_ns = cost.best_ns / count if count else None
    paid = {process: refill(mode, own) for process, own in demand.processes.items()}
    weights = {process: own.best_ns for process, own in paid.items() if own}
    yield Part(
        name, "replica", count, each_ns, cost.best_ns, cost.range_ns, "", weights, price.occasions
    )
