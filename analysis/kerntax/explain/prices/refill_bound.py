"""The most refill that a workload has time for, going by the loops with a working set."""

import numpy as np

from kerntax.explain.prices.costs import NOTHING, Bracket
from kerntax.explain.prices.demand import EVENTS, Demand
from kerntax.explain.prices.loops import LoopTimes
from kerntax.statistics.intervals import Floats

# Each working set is four times the last, so a predictor may hold more than the largest that fits.
# Real branches also cost more to learn than the loops' chain, which goes one way only.
PREDICTOR_ALLOWANCE = 2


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
