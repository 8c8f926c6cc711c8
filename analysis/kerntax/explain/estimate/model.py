"""What a workload's events would cost in another mode, going by two calibrations."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from kerntax.explain.estimate.loops import Loops, most_refill
from kerntax.machine.mitigations.changes import MitigationChanges
from kerntax.statistics.intervals import Floats

Event = Literal["syscalls", "faults", "interrupts", "mm_switches", "thread_switches", "shootdowns"]

# The states of the ledger in which a mitigation must act, to change the cost of each event.
_ENTRY, _SWITCH = ("entry", "syscall"), ("switch", "mm")
_STATES: dict[Event, tuple[tuple[str, str], ...]] = {
    "syscalls": (_ENTRY, ("syscall", "getppid")),
    "faults": (("entry", "fault"), ("fault", "minor")),
    "interrupts": (("entry", "irq"), ("irq", "local_timer")),
    "mm_switches": (_SWITCH, ("switch", "thread")),
    "thread_switches": (("switch", "thread"),),
    "shootdowns": (("tlb", "shootdown"),),
}
_CROSSINGS: tuple[Event, ...] = ("syscalls", "faults", "interrupts")
_SWITCHES: tuple[Event, ...] = ("mm_switches", "thread_switches")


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
class Model:
    """The change from the mode `before` to the mode `after`, as replicates like `Loops`'.

    A loop's change counts only if a mitigation that differs acts on its path: else it is noise.
    """

    before: Loops
    after: Loops
    differs: MitigationChanges

    def own_ns(self, demand: Demand) -> Floats:
        """The workload's CPU time beyond the least that its events take."""
        least_ns = sum(n * _cost(self.before, event) for event, n in demand.events.items())
        return np.maximum(demand.cpu_ns - least_ns, 0)

    def terms(self, demand: Demand) -> Iterator[tuple[Term, Floats]]:
        """Each term, with the replicates of its extra time."""
        own_ns = self.own_ns(demand)
        for event, count in demand.events.items():
            if count and (acting := self._acting(*_STATES[event])) and self._timed(event):
                each_ns = _cost(self.after, event) - _cost(self.before, event)
                yield _term(event, "direct", acting, count, count * each_ns)
        yield from self._refills(demand, own_ns)

        # If the split is not known, either side may have had all of the time.
        kernel_ns = own_ns if demand.kernel_ns is None else np.minimum(demand.kernel_ns, own_ns)
        user_ns = own_ns if demand.kernel_ns is None else own_ns - kernel_ns
        user = self._acting(("user", "user"))
        stalls = self.after("store_load") / self.before("store_load") - 1
        if kernel := self._acting(("syscall", "read")):
            ratios = [self._kernel_ratio(), *([stalls] if "ssbd" in kernel else [])]
            yield _term("kernel_code", "bound", kernel, None, kernel_ns * _largest(ratios))
        if "ssbd" in user:
            yield _term("user_code", "bound", ("ssbd",), None, user_ns * stalls)
        if "stibp" in user and "stibp" not in self.unbounded():
            misses = self.after("indirect_call") / self.before("indirect_call") - 1
            yield _term("indirect_branches", "bound", ("stibp",), None, user_ns * misses)

    def unbounded(self) -> list[str]:
        """The differing mitigations that act on user code, and that no loop has met."""
        met = {"ssbd"}
        if all((one("indirect_call") > 0).all() for one in (self.before, self.after)):
            met.add("stibp")
        return [name for name in self._acting(("user", "user")) if name not in met]

    def _acting(self, *states: tuple[str, str]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(n for state in states for n in self.differs.suspects(*state)))

    def _timed(self, event: Event) -> bool:
        loop = {"interrupts": "irq", "shootdowns": "shootdown"}.get(event, "syscall")
        return self.before.has(loop) and self.after.has(loop)

    def _refills(self, demand: Demand, own_ns: Floats) -> Iterator[tuple[Term, Floats]]:
        cold = self.differs.refill()
        at_entry = tuple(name for name in self._acting(_ENTRY) if name in cold)
        at_switch = tuple(name for name in self._acting(*_STATES["mm_switches"]) if name in cold)
        loops = (self.before, self.after)
        names = ("syscall", "process_ping_pong", "work")
        sizes = sorted(set.intersection(*(one.working_sets(n) for one in loops for n in names)))
        if not sizes:
            return

        def curves(loop: str, per_iteration: int) -> tuple[Floats, Floats]:
            """At each size, the time between two events, and how much longer it gets."""
            before, after = (
                np.array([one(loop, pages) - one(loop) for pages in sizes]) / per_iteration
                for one in loops
            )
            return before, after - before

        between_calls, after_calls = curves("syscall", 1)
        between_switches, after_switches = curves("process_ping_pong", 2)
        if at_entry:  # a switch is made inside a system call, whose refill is counted already
            after_switches = after_switches - after_calls
        # A thread switch leaves less cold than one of address space, and under IBPB nothing.
        switches = _SWITCHES if set(at_switch) & {*self._acting(("switch", "thread"))} else None
        for name, acting, events, between, refill in (
            ("entry_refill", at_entry, _CROSSINGS, between_calls, after_calls),
            (
                "switch_refill",
                at_switch,
                switches or _SWITCHES[:1],
                between_switches,
                after_switches,
            ),
        ):
            count = sum(demand.events[event] for event in events)
            if acting and count:
                each_ns = sum(
                    sign * most_refill(between, sign * refill, own_ns / count)
                    for sign in self._directions(acting)
                )
                yield _term(name, "bound", acting, count, count * np.asarray(each_ns))

    def _directions(self, mitigations: tuple[str, ...]) -> set[int]:
        """+1 if they come on and -1 if they go; both where the change does not say."""
        changes = {change.name: change for change in self.differs.changes}
        signs = set()
        for name in mitigations:
            change = changes.get(name)
            signs |= {1} if change and not change.baseline else set()
            signs |= {-1} if change and not change.other else set()
        return signs or {1, -1}

    def _kernel_ratio(self) -> Floats:
        """By how much the loop that suffers most slows in the kernel, its entries left out."""
        bodies = (
            [
                one("pipe") - 2 * one("syscall"),
                one("thread_ping_pong") - 4 * one("syscall"),
                one("fault") - one("syscall"),
            ]
            for one in (self.before, self.after)
        )
        return _largest(
            [
                np.where((before > 0) & (after > 0), after / before.clip(min=1) - 1, 0)
                for before, after in zip(*bodies, strict=True)
            ]
        )


def _cost(loops: Loops, event: Event) -> Floats:
    """The least that an event takes."""
    if event in _SWITCHES:
        # A round trip is two switches, and twice the write and read of the `pipe` loop.
        loop = "process_ping_pong" if event == "mm_switches" else "thread_ping_pong"
        return loops(loop) / 2 - loops("pipe")
    names = {"syscalls": "syscall", "faults": "fault", "interrupts": "irq"}
    return loops(names.get(event, "shootdown"))


def _largest(ratios: list[Floats]) -> Floats:
    return max(ratios, key=lambda ratio: abs(ratio[0]))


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
