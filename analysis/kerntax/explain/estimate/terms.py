"""What a workload's events would cost in another mode, going by two calibrations."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Literal

import numpy as np

from kerntax.explain.prices.costs import NOTHING, Bracket, Cost
from kerntax.explain.prices.demand import EVENTS, Demand
from kerntax.explain.prices.loops import SWITCHES_PER_ROUND_TRIP, LoopTimes
from kerntax.explain.prices.refill import bounded_refill, own_ns
from kerntax.machine.mitigations.changes import MitigationChanges
from kerntax.model import states
from kerntax.model.states import USER_CODE, Kind, State
from kerntax.statistics.intervals import Floats, Interval

Basis = Literal["direct", "bound"]


@dataclass(frozen=True)
class Term:
    """One part of an estimate, per run.

    A `direct` term is `count` events at the change in cost that a calibration loop showed. A
    `bound` is the most that something could add which the ledger cannot count: it lies between
    zero and `extra_ns`.
    """

    name: str
    basis: Basis
    mitigations: tuple[str, ...]
    count: float | None
    each_ns: float | None
    extra_ns: float
    range_ns: Interval

    @property
    def is_refill(self) -> bool:
        return self.name.endswith("_refill")


@dataclass(frozen=True, eq=False)
class ModeChange:
    """A workload's `demand`, moved from the mode `before` to the mode `after`.

    A loop's change counts only if a mitigation that differs acts on its path: else it is noise.
    Arrays hold a figure and its replicates, as in `LoopTimes`.
    """

    demand: Demand
    before: LoopTimes
    after: LoopTimes
    changes: MitigationChanges

    def terms(self) -> Iterator[tuple[Term, Bracket]]:
        """Each term, with the replicates of its extra time."""
        for event, count in self.demand.events.items():
            state, acting = EVENTS[event][0], self._acting(*EVENTS[event])
            if count and acting and self.before.has(state) and self.after.has(state):
                each_ns = self.after.least_ns(state) - self.before.least_ns(state)
                yield _term(event, "direct", acting, count, Bracket.exactly(count * each_ns))
        yield from self._refills()
        yield from self._slower_code()

    def sum_of(self, chosen: Callable[[Term], bool]) -> Bracket:
        """Terms of opposite signs do not cancel: each may turn out to be at either of its ends."""
        direct, rest = NOTHING, NOTHING
        for term, extra in self.terms():
            if chosen(term) and term.basis == "direct":
                direct += extra
            elif chosen(term):
                rest += extra
        return (direct + rest.within(-self._own_ns())).within(-self.demand.cpu_ns)

    def cost(self, chosen: Callable[[Term], bool] = bool, *, timed_apart: bool) -> Cost:
        """Loops that were timed apart met other speeds, which may or may not reach the kernel's."""
        rescaled = [replace(self, after=self.after.at_speed_of(self.before))] if timed_apart else []
        costs = [one.sum_of(chosen).cost() for one in (self, *rescaled)]
        ends = [end for cost in costs for end in cost.range_ns]
        return Cost(fmean(cost.best_ns for cost in costs), (min(ends), max(ends)))

    def unbounded(self) -> list[str]:
        """The differing mitigations that act on user code, and that no loop has met."""
        met = {"ssbd"}
        if all((one("indirect_call") > 0).all() for one in (self.before, self.after)):
            met.add("stibp")
        return [name for name in self._acting(USER_CODE) if name not in met]

    def _own_ns(self) -> Floats:
        return own_ns(self.demand, self.before)

    def _acting(self, *paths: State) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for path in paths for name in self.changes.suspects(*path)))

    def _slower_code(self) -> Iterator[tuple[Term, Bracket]]:
        # If the split is not known, either side may have had all of the time.
        kernel_ns = user_ns = self._own_ns()
        if self.demand.kernel_ns is not None:
            kernel_ns = np.minimum(self.demand.kernel_ns, kernel_ns)
            user_ns = user_ns - kernel_ns
        user = self._acting(USER_CODE)
        stalls = self.after("store_load") / self.before("store_load") - 1
        if kernel := self._acting(Kind.SYSCALL.state("read")):
            ratios = [*self._kernel_ratios(), *([stalls] if "ssbd" in kernel else [])]
            worst = max(ratios, key=lambda ratio: abs(ratio[0]))
            yield _term("kernel_code", "bound", kernel, None, Bracket.between(0, kernel_ns * worst))
        if "ssbd" in user:
            yield _term("user_code", "bound", ("ssbd",), None, Bracket.between(0, user_ns * stalls))
        if "stibp" in user and "stibp" not in self.unbounded():
            misses = self.after("indirect_call") / self.before("indirect_call") - 1
            yield _term(
                "indirect_branches", "bound", ("stibp",), None, Bracket.between(0, user_ns * misses)
            )

    def _kernel_ratios(self) -> Iterator[Floats]:
        """By how much each loop slows in the kernel, its entries left out."""
        for loop, entries in ("pipe", 2), ("thread_ping_pong", 4), ("fault", 1):
            before, after = (
                one(loop) - entries * one("syscall") for one in (self.before, self.after)
            )
            yield np.where((before > 0) & (after > 0), after / before.clip(min=1) - 1, 0)

    def _refills(self) -> Iterator[tuple[Term, Bracket]]:
        cold, counts = self.changes.refill(), self.demand.events
        at_entry = tuple(name for name in self._acting(states.SYSCALL_ENTRY) if name in cold)
        at_switch = tuple(name for name in self._acting(*states.SWITCHES) if name in cold)
        sizes = sorted(self.before.working_sets() & self.after.working_sets())
        if not sizes:
            return

        def curves(loop: str, per_iteration: int) -> tuple[Floats, Floats]:
            """At each size, the time between two events, and how much longer it gets."""
            before, after = (
                np.array([one(loop, pages) - one(loop) for pages in sizes]) / per_iteration
                for one in (self.before, self.after)
            )
            return before, after - before

        between_calls, after_calls = curves("syscall", 1)
        between_switches, after_switches = curves("process_ping_pong", SWITCHES_PER_ROUND_TRIP)
        if at_entry:  # a switch is made inside a system call, whose refill is counted already
            after_switches = after_switches - after_calls
        entries = counts["syscalls"] + counts["faults"] + counts["interrupts"]
        switches = counts["mm_switches"]
        # A thread switch leaves less cold than one of address space, and under IBPB nothing.
        if set(at_switch) & set(self._acting(states.THREAD_SWITCH)):
            switches += counts["thread_switches"]
        for name, acting, count, between, refill in (
            ("entry_refill", at_entry, entries, between_calls, after_calls),
            ("switch_refill", at_switch, switches, between_switches, after_switches),
        ):
            if acting and count:
                bounds = (
                    bounded_refill(between, sign * refill, self._own_ns(), count) * sign
                    for sign in self._directions(acting)
                )
                yield _term(name, "bound", acting, count, sum(bounds, NOTHING))

    def _directions(self, mitigations: tuple[str, ...]) -> set[int]:
        """+1 if they come on and -1 if they go; both where the change does not say."""
        changes = [change for change in self.changes.changes if change.name in mitigations]
        signs = {1 for one in changes if not one.baseline}
        signs |= {-1 for one in changes if not one.other}
        return signs or {1, -1}


def _term(
    name: str, basis: Basis, mitigations: tuple[str, ...], count: float | None, extra: Bracket
) -> tuple[Term, Bracket]:
    ends = float(extra.least[0]), float(extra.most[0])
    total_ns = max(ends, key=abs) if basis == "bound" else float(extra.best[0])
    each_ns = total_ns / count if count else None
    return Term(name, basis, mitigations, count, each_ns, total_ns, ends), extra
