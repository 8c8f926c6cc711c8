"""The refill after a mitigation that is in force, from the calibration of that one boot."""

import numpy as np

from kerntax.explain.prices.costs import Bracket, Cost, doubted
from kerntax.explain.prices.demand import Demand, demand_of
from kerntax.explain.prices.entry_refill import EntryRefill, usual_call_ns
from kerntax.explain.prices.loops import SWITCHES_PER_ROUND_TRIP, LoopTimes
from kerntax.explain.prices.model import prices_of
from kerntax.explain.prices.predictor_refill import PredictorRefill
from kerntax.explain.prices.refill_bound import PREDICTOR_ALLOWANCE, bounded_refill, own_ns
from kerntax.recording import RecordedMode
from kerntax.statistics.intervals import Floats

_SWITCH_DOUBT = 1.4
_AFTER_ENTRY = "library_entry_refill"
# For its time, a loop that only walks over pages lost 3 to 5 times what library code did, emulated.
_WORST_TO_LIBRARY = 8


def refill_after_entries(mode: RecordedMode, demand: Demand | None = None) -> Cost | None:
    """What the refill after kernel entries takes of a workload that ran under KPTI.

    That within a null system call is left out, since nothing tells it from the CR3 writes.
    None if the calibration lacks the loops.
    """
    loops = prices_of(mode).loops
    if not loops.complete:
        return None
    return after_entries(loops, demand or demand_of(mode), mode.first.machine.emulated).cost()


def refill_after_barriers(mode: RecordedMode, demand: Demand | None = None) -> Cost | None:
    """What the refill after IBPB takes of a workload that ran with it: all but the barrier itself.

    None if the calibration lacks the loops.
    """
    loops = prices_of(mode).loops
    return after_barriers(loops, demand or demand_of(mode)).cost() if loops.complete else None


def after_entries(loops: LoopTimes, demand: Demand, emulated: bool) -> Bracket:
    """No loop runs kernel code warm here, so user code shows how much of its time is refill."""
    sizes = sorted(loops.working_sets(("syscall", "work")))
    between = np.array([loops("syscall", pages) - loops("syscall") for pages in sizes])
    refill = between - np.array([loops("work", pages) for pages in sizes])
    most = np.clip(refill / between.clip(min=1), 0, 1).max(axis=0)
    if not (loops.everyday and loops(_AFTER_ENTRY).any()) or demand.kernel_ns is None:
        return bounded_refill(between, refill, own_ns(demand, loops), demand.entries)
    # This loop has far less noise than the working sets, and shows if the TLB survives an entry.
    ratio = loops(_AFTER_ENTRY).clip(min=0) / loops("library")
    most = np.minimum(most, 1 - 1 / (1 + _WORST_TO_LIBRARY * ratio))
    likely, refill = np.minimum(1 - 1 / (1 + ratio), most), np.minimum(refill, most * between)
    # A CPU may keep the kernel's text in its TLB, as global pages. QEMU keeps nothing.
    share = Bracket(likely / 2 * emulated, likely, most)
    beyond = EntryRefill(loops, True, share * usual_call_ns(loops), between, refill).of(demand)
    faults = share * (loops.in_kernel_ns("fault") * demand.events["faults"])
    return (beyond + faults).within(0, demand.cpu_ns)


def after_barriers(loops: LoopTimes, demand: Demand) -> Bracket:
    """Threads switch without a barrier, so their ping-pong is the other's when warm."""
    switches = demand.events["mm_switches"]
    warm_ns = loops.switch_in_kernel_ns("thread_ping_pong")
    added_ns = (loops.switch_in_kernel_ns("process_ping_pong") - warm_ns).clip(min=0)
    if loops.everyday:
        calls_ns, library_ns = (
            loops(f"{loop}_refill").clip(min=0) for loop in ("calls", "library")
        )
        each_ns = warm_ns * calls_ns / loops.in_kernel_ns("calls") * doubted(_SWITCH_DOUBT, 4)
        own = Bracket.exactly(np.minimum(each_ns, added_ns))
        beyond = PredictorRefill(loops, calls_ns, library_ns).beyond_ping_pong(demand)
    else:
        own = Bracket.between(0, added_ns)
        between, refill = (PREDICTOR_ALLOWANCE * curve for curve in _after_switches(loops))
        beyond = bounded_refill(between, refill, own_ns(demand, loops), switches)
    own = own.or_nothing() if demand.streams else own
    return (own * switches + beyond).within(0, demand.cpu_ns)


def _after_switches(loops: LoopTimes) -> tuple[Floats, Floats]:
    """At each working set, the time between two switches, and how much of it is refill."""
    sizes, loop = sorted(loops.working_sets()), "process_ping_pong"
    between = np.array([loops(loop, pages) - loops(loop) for pages in sizes])
    between /= SWITCHES_PER_ROUND_TRIP
    return between, between - np.array([loops("work", pages) for pages in sizes])
