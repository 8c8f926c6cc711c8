"""How the refill after entries and switches changes between two modes."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from kerntax.explain.estimate.terms import Move, Term, term_of
from kerntax.explain.prices.costs import NOTHING, Bracket
from kerntax.explain.prices.entry_refill import EntryRefill, usual_call_ns
from kerntax.explain.prices.loops import SWITCHES_PER_ROUND_TRIP
from kerntax.explain.prices.predictor_refill import PredictorRefill
from kerntax.explain.prices.refill_bound import PREDICTOR_ALLOWANCE, bounded_refill
from kerntax.model import states
from kerntax.statistics.intervals import Floats


@dataclass(frozen=True, eq=False)
class _Curve:
    """At each working set, the time between two events, and how much longer it gets."""

    between_ns: Floats
    refill_ns: Floats


def refill_terms(move: Move) -> Iterator[tuple[Term, Bracket]]:
    """A model where the loops of everyday code show one mitigation's effect, and else a bound."""
    cold = move.changes.refill()
    at_entry = tuple(name for name in move.acting(states.SYSCALL_ENTRY) if name in cold)
    at_switch = tuple(name for name in move.acting(*states.SWITCHES) if name in cold)
    sizes = sorted(move.before.working_sets() & move.after.working_sets())
    if not sizes:
        return
    calls = _curve(move, sizes, "syscall", 1)
    switches = _curve(move, sizes, "process_ping_pong", SWITCHES_PER_ROUND_TRIP)
    if at_entry:  # a switch is made inside a system call, whose refill is counted already
        switches = _Curve(switches.between_ns, switches.refill_ns - calls.refill_ns)
    if at_entry and move.demand.entries:
        yield _after_entries(move, at_entry, calls)
    count = move.demand.events["mm_switches"]
    # A thread switch leaves less cold than one of address space, and under IBPB nothing.
    if set(at_switch) & set(move.acting(states.THREAD_SWITCH)):
        count += move.demand.events["thread_switches"]
    if at_switch and count:
        yield _after_switches(move, at_switch, switches, count)


def _after_entries(move: Move, acting: tuple[str, ...], curve: _Curve) -> tuple[Term, Bracket]:
    demand, (sign, *both_ways) = move.demand, move.directions(acting)
    # Thunks and the like slow the `calls` loop too, and would be counted twice.
    if both_ways or not move.everyday or move.acting_on_kernel_code() or demand.kernel_ns is None:
        return _bound(move, "entry_refill", acting, curve, demand.entries)
    call_ns = sign * (usual_call_ns(move.after) - usual_call_ns(move.before))
    call = Bracket.exactly(call_ns.clip(min=0))
    model = EntryRefill(move.before, sign < 0, call, curve.between_ns, sign * curve.refill_ns)
    return term_of("entry_refill", "modelled", acting, demand.entries, model.of(demand) * sign)


def _after_switches(
    move: Move, acting: tuple[str, ...], curve: _Curve, count: float
) -> tuple[Term, Bracket]:
    barriers = [name for name in acting if "predictors" in move.changes.refill()[name]]
    sign, *both_ways = move.directions(acting)
    # RSB filling comes and goes with IBPB, and its few returns are nothing beside it.
    if move.everyday and not both_ways and set(acting) - {"rsb-fill"} == {"ibpb"}:
        calls_ns, library_ns = (
            (sign * (move.after(loop) - move.before(loop))).clip(min=0)
            for loop in ("calls_refill", "library_refill")
        )
        refill = PredictorRefill(move.before, calls_ns, library_ns).beyond_ping_pong(move.demand)
        return term_of("switch_refill", "modelled", acting, count, refill * sign)
    if barriers:
        curve = _Curve(
            PREDICTOR_ALLOWANCE * curve.between_ns, PREDICTOR_ALLOWANCE * curve.refill_ns
        )
    return _bound(move, "switch_refill", acting, curve, count)


def _bound(
    move: Move, name: str, acting: tuple[str, ...], curve: _Curve, count: float
) -> tuple[Term, Bracket]:
    bounds = (
        bounded_refill(curve.between_ns, sign * curve.refill_ns, move.own_ns(), count) * sign
        for sign in move.directions(acting)
    )
    return term_of(name, "bound", acting, count, sum(bounds, NOTHING))


def _curve(move: Move, sizes: list[int], loop: str, per_iteration: int) -> _Curve:
    before, after = (
        np.array([one(loop, pages) - one(loop) for pages in sizes]) / per_iteration
        for one in (move.before, move.after)
    )
    return _Curve(before, after - before)
