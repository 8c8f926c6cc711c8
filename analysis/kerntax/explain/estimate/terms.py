"""What a workload's events would cost in another mode, going by two calibrations."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from kerntax.explain.prices.loops import REPLICATES, SWITCHES_PER_ROUND_TRIP, LoopTimes
from kerntax.machine.mitigations.changes import MitigationChanges
from kerntax.model import states
from kerntax.model.states import USER_CODE, Kind, State
from kerntax.statistics.intervals import Floats, Interval
from kerntax.statistics.resampling import span

Event = Literal["syscalls", "faults", "interrupts", "mm_switches", "thread_switches", "shootdowns"]

# The states in which a mitigation must act to change an event's cost. The first counts the event.
EVENTS: dict[Event, tuple[State, ...]] = {
    "syscalls": (states.SYSCALL_ENTRY, Kind.SYSCALL.state("getppid")),
    "faults": (states.FAULT_ENTRY, Kind.FAULT.state("minor")),
    "interrupts": (states.IRQ_ENTRY, Kind.IRQ.state("local_timer")),
    "mm_switches": states.SWITCHES,
    "thread_switches": (states.THREAD_SWITCH,),
    "shootdowns": (states.SHOOTDOWN,),
}


@dataclass(frozen=True)
class Demand:
    """What one run of a workload asks of the machine. Times are without probes."""

    events: dict[Event, float]
    cpu_ns: float
    kernel_ns: float | None  # None from a ledger without times


@dataclass(frozen=True)
class Term:
    """One part of an estimate, per run.

    A `direct` term is `count` events at the change in cost that a calibration loop showed. A
    `bound` is the most that something could add which the ledger cannot count: it lies between
    zero and `extra_ns`.
    """

    name: str
    basis: Literal["direct", "bound"]
    mitigations: tuple[str, ...]
    count: float | None
    each_ns: float | None
    extra_ns: float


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

    def terms(self) -> Iterator[tuple[Term, Floats]]:
        """Each term, with the replicates of its extra time."""
        for event, count in self.demand.events.items():
            state, acting = EVENTS[event][0], self._acting(*EVENTS[event])
            if count and acting and self.before.has(state) and self.after.has(state):
                each_ns = self.after.least_ns(state) - self.before.least_ns(state)
                yield _term(event, "direct", acting, count, count * each_ns)
        yield from self._refills()
        yield from self._slower_code()

    def sums(self) -> tuple[Floats, Floats, Floats]:
        """The direct terms, the bounds that add time, and those that save it."""
        direct, costs, savings = np.zeros((3, 1 + REPLICATES))
        for term, extra_ns in self.terms():
            if term.basis == "direct":
                direct += extra_ns
            else:  # bounds of opposite signs do not cancel: either may turn out to be zero
                costs += extra_ns.clip(min=0)
                savings += extra_ns.clip(max=0)
        return direct, costs, savings.clip(min=-self._own_ns())

    def range_ns(self, *, timed_apart: bool) -> Interval:
        """Loops that were timed apart met other speeds, which may or may not reach the kernel's."""
        rescaled = [replace(self, after=self.after.at_speed_of(self.before))] if timed_apart else []
        ends: list[float] = []
        for one in self, *rescaled:
            direct, costs, savings = one.sums()
            ends += span(direct + savings, direct + costs)
        return max(min(ends), -self.demand.cpu_ns), max(*ends, -self.demand.cpu_ns)

    def unbounded(self) -> list[str]:
        """The differing mitigations that act on user code, and that no loop has met."""
        met = {"ssbd"}
        if all((one("indirect_call") > 0).all() for one in (self.before, self.after)):
            met.add("stibp")
        return [name for name in self._acting(USER_CODE) if name not in met]

    def _own_ns(self) -> Floats:
        """The workload's CPU time beyond the least that its events take."""
        events = self.demand.events.items()
        least_ns = sum(count * self.before.least_ns(EVENTS[event][0]) for event, count in events)
        return np.maximum(self.demand.cpu_ns - least_ns, 0)

    def _acting(self, *paths: State) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for path in paths for name in self.changes.suspects(*path)))

    def _slower_code(self) -> Iterator[tuple[Term, Floats]]:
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
            yield _term("kernel_code", "bound", kernel, None, kernel_ns * worst)
        if "ssbd" in user:
            yield _term("user_code", "bound", ("ssbd",), None, user_ns * stalls)
        if "stibp" in user and "stibp" not in self.unbounded():
            misses = self.after("indirect_call") / self.before("indirect_call") - 1
            yield _term("indirect_branches", "bound", ("stibp",), None, user_ns * misses)

    def _kernel_ratios(self) -> Iterator[Floats]:
        """By how much each loop slows in the kernel, its entries left out."""
        for loop, entries in ("pipe", 2), ("thread_ping_pong", 4), ("fault", 1):
            before, after = (
                one(loop) - entries * one("syscall") for one in (self.before, self.after)
            )
            yield np.where((before > 0) & (after > 0), after / before.clip(min=1) - 1, 0)

    def _refills(self) -> Iterator[tuple[Term, Floats]]:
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
                each_ns = sum(
                    sign * most_refill(between, sign * refill, self._own_ns() / count)
                    for sign in self._directions(acting)
                )
                yield _term(name, "bound", acting, count, count * np.asarray(each_ns))

    def _directions(self, mitigations: tuple[str, ...]) -> set[int]:
        """+1 if they come on and -1 if they go; both where the change does not say."""
        changes = [change for change in self.changes.changes if change.name in mitigations]
        signs = {1 for one in changes if not one.baseline}
        signs |= {-1 for one in changes if not one.other}
        return signs or {1, -1}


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


def _term(
    name: str,
    basis: Literal["direct", "bound"],
    mitigations: tuple[str, ...],
    count: float | None,
    extra_ns: Floats,
) -> tuple[Term, Floats]:
    total_ns = float(extra_ns[0])
    each_ns = total_ns / count if count else None
    return Term(name, basis, mitigations, count, each_ns, total_ns), extra_ns
