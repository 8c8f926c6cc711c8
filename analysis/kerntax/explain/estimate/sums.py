"""Add up the terms of a move between two modes."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from statistics import fmean

from kerntax.explain.estimate.code_terms import code_terms
from kerntax.explain.estimate.refill_terms import refill_terms
from kerntax.explain.estimate.terms import Move, Term, term_of
from kerntax.explain.prices.costs import NOTHING, Bracket, Cost
from kerntax.explain.prices.demand import EVENTS


@dataclass(frozen=True, eq=False)
class Sums:
    """The terms of a `move`, for each way of reading its calibrations. The first is as timed."""

    move: Move
    readings: tuple[tuple[tuple[Term, Bracket], ...], ...]

    @property
    def terms(self) -> tuple[Term, ...]:
        """The direct ones first, and the largest first among those and among the rest."""
        terms = (term for term, _ in self.readings[0])
        return tuple(sorted(terms, key=lambda term: (term.basis != "direct", -abs(term.extra_ns))))

    def cost(self, chosen: Callable[[Term], bool] = bool) -> Cost:
        """Terms of opposite signs do not cancel: each may turn out to be at either of its ends."""
        costs = []
        for reading in self.readings:
            kept = [(term.basis == "direct", extra) for term, extra in reading if chosen(term)]
            direct = sum((extra for is_direct, extra in kept if is_direct), NOTHING)
            rest = sum((extra for is_direct, extra in kept if not is_direct), NOTHING)
            total = direct + rest.within(-self.move.own_ns())
            costs.append(total.within(-self.move.demand.cpu_ns).cost())
        ends = [end for cost in costs for end in cost.range_ns]
        return Cost(fmean(cost.best_ns for cost in costs), (min(ends), max(ends)))


def add_up(move: Move, *, timed_apart: bool) -> Sums:
    """Loops that were timed apart met other speeds, which may or may not reach the kernel's."""
    rescaled = [replace(move, after=move.after.at_speed_of(move.before))] if timed_apart else []
    readings = (
        (*_direct_terms(one), *refill_terms(one), *code_terms(one)) for one in (move, *rescaled)
    )
    return Sums(move, tuple(readings))


def _direct_terms(move: Move) -> Iterator[tuple[Term, Bracket]]:
    for event, count in move.demand.events.items():
        state, acting = EVENTS[event][0], move.acting(*EVENTS[event])
        if count and acting and move.before.has(state) and move.after.has(state):
            each_ns = move.after.least_ns(state) - move.before.least_ns(state)
            extra = Bracket.exactly(count * each_ns)
            if event == "mm_switches" and move.demand.streams:
                extra = extra.or_nothing()
            yield term_of(event, "direct", acting, count, extra)
