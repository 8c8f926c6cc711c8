"""How much slower code runs after a mitigation has emptied the TLB or the branch predictors."""

import numpy as np

from kerntax.explain.prices.costs import NOTHING, Bracket, Cost
from kerntax.explain.prices.demand import EVENTS, Demand, demand_of
from kerntax.explain.prices.loops import SWITCHES_PER_ROUND_TRIP, LoopTimes
from kerntax.explain.prices.model import prices_of
from kerntax.recording import RecordedMode
from kerntax.statistics.intervals import Floats


def refill_after_entries(mode: RecordedMode, demand: Demand | None = None) -> Cost | None:
    """What the refill after kernel entries takes of a workload under KPTI, from its own boot.

    None if the calibration lacks the loops.
    """
    loops, demand = prices_of(mode).loops, demand or demand_of(mode)
    if not loops.complete:
        return None
    sizes = sorted(loops.working_sets(("syscall", "work")))
    between = np.array([loops("syscall", pages) - loops("syscall") for pages in sizes])
    refill = between - np.array([loops("work", pages) for pages in sizes])
    return bounded_refill(between, refill, own_ns(demand, loops), demand.entries).cost()


def refill_after_barriers(mode: RecordedMode, demand: Demand | None = None) -> Cost | None:
    """What the refill after IBPB takes of a workload that ran with it, from its own boot.

    None if the calibration lacks the loops.
    """
    loops, demand = prices_of(mode).loops, demand or demand_of(mode)
    if not loops.complete:
        return None
    sizes, loop = sorted(loops.working_sets()), "process_ping_pong"
    between = np.array([loops(loop, pages) - loops(loop) for pages in sizes])
    between /= SWITCHES_PER_ROUND_TRIP
    refill = between - np.array([loops("work", pages) for pages in sizes])
    switches = demand.events["mm_switches"]
    return bounded_refill(between, refill, own_ns(demand, loops), switches).cost()


def own_ns(demand: Demand, loops: LoopTimes) -> Floats:
    """The workload's CPU time beyond the least that its events take."""
    events = demand.events.items()
    least_ns = sum(count * loops.least_ns(EVENTS[event][0]) for event, count in events)
    return np.maximum(demand.cpu_ns - least_ns, 0)


def bounded_refill(between_ns: Floats, refill_ns: Floats, time_ns: Floats, count: float) -> Bracket:
    """From nothing to the `most_refill` after `count` events that have `time_ns` between them."""
    if not count:
        return NOTHING
    return Bracket.between(0, count * most_refill(between_ns, refill_ns, time_ns / count))


def most_refill(between_ns: Floats, refill_ns: Floats, available_ns: Floats) -> Floats:
    """The most refill per event that a program can have with `available_ns` between its events.

    Row N of the first two holds a loop's time between events, and its refill, at the Nth working
    set. A program may mix long and short gaps, so this is the least concave curve over those
    points and the origin. It is flat beyond them: a TLB or a predictor holds only so much.
    """
    origin = np.zeros((1, between_ns.shape[1]))
    time, cost = (np.vstack([origin, values.clip(min=0)]) for values in (between_ns, refill_ns))
    left, right = time[:, None], time[None, :]
    along = ((available_ns - left) / np.where(right > left, right - left, np.inf)).clip(0, 1)
    chords = cost[:, None] + along * (cost[None, :] - cost[:, None])
    return np.asarray(np.where(left <= available_ns, chords, 0).max(axis=(0, 1)))
