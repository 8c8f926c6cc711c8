"""Which mitigations a change in the cost of a state's events may be put down to."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property

from kerntax.machine.mitigations.changes import MitigationChanges
from kerntax.model.states import SCHEDULER, SWITCHES, USER_CODE, Kind, State, Trait, kinds

# Far more than any cache or predictor takes to fill again, so that a rival is seldom ruled out.
_LONGEST_REFILL_NS = 200_000
_LEAST_PART = 0.1
_NEGLIGIBLE_PART = 0.05


@dataclass(frozen=True, eq=False)
class Suspects:
    """`counts` has each state's events in the mode that has more."""

    changes: MitigationChanges
    counts: Mapping[State, float]
    confounded: bool  # something else differs that could change any state, such as the kernel

    def of(self, state: State, costlier_ns: float) -> tuple[str, ...]:
        """All that could be the reason, provided that one of them acts on the state itself."""
        acting = [name for name in self._acting(state) if self._could(name, costlier_ns)]
        if self.confounded or not acting:
            return ()
        # An entry is priced in a loop of its own, which nothing else leaves cold.
        rivals = () if state.kind == Kind.ENTRY else self._refilling(costlier_ns)
        return tuple(dict.fromkeys((*acting, *rivals)))

    def likely(self, state: State, costlier_ns: float) -> tuple[str, ...]:
        """The reasons that fit code which no mitigation has to touch to slow it."""
        if state.kind not in kinds(Trait.RUNS_COLD) and state != SCHEDULER:
            return ()
        return tuple(
            f"{' and '.join(cold)} refill after {mitigation}"
            for mitigation, cold in self._refilling(costlier_ns).items()
        )

    def is_direct(self, state: State, negligible: Collection[str]) -> bool:
        """Whether a mitigation's own code runs in a state, and no other's refill can hide there."""
        acting = set(self._acting(state)) - set(negligible)
        rivals = self.changes.refill().keys() - acting - set(negligible)
        return bool(acting) and not (rivals and state.kind in kinds(Trait.RUNS_COLD))

    def negligible(self, change_ns: float) -> tuple[str, ...]:
        """Those that ran too seldom to have made a part of a change, if that leaves any other."""
        # The cost of these goes with the time that code runs, and no count bounds it.
        lasting = {*self._acting(USER_CODE), *self._acting(Kind.KERNEL.state("kernel"))}
        switches = sum(self.counts.get(switch, 0) for switch in SWITCHES)
        seldom = []
        for name in sorted(self.changes.mitigations - lasting):
            # A switch of address space is also one of threads.
            times = self._times_run[name] + switches * (name in self._acting(SCHEDULER))
            if times * _LONGEST_REFILL_NS < _NEGLIGIBLE_PART * abs(change_ns):
                seldom.append(name)
        return tuple(seldom) if len(seldom) < len(self.changes.mitigations) else ()

    def _acting(self, state: State) -> list[str]:
        # The scheduler's time surrounds both kinds of switch, and holds the end of each.
        paths = SWITCHES if state == SCHEDULER else (state,)
        return [name for path in paths for name in self.changes.suspects(*path)]

    def _could(self, mitigation: str, costlier_ns: float) -> bool:
        """Turning a mitigation on saves nothing, and turning it off costs nothing."""
        change = next((c for c in self.changes.changes if c.name == mitigation), None)
        return change is None or bool(change.other if costlier_ns > 0 else change.baseline)

    def _refilling(self, costlier_ns: float) -> dict[str, tuple[str, ...]]:
        return {
            mitigation: cold
            for mitigation, cold in self.changes.refill().items()
            if self._could(mitigation, costlier_ns)
            and self._times_run[mitigation] * _LONGEST_REFILL_NS >= _LEAST_PART * abs(costlier_ns)
        }

    @cached_property
    def _times_run(self) -> dict[str, float]:
        times = dict.fromkeys(self.changes.mitigations, 0.0)
        for state, count in self.counts.items():
            for mitigation in self.changes.suspects(*state):
                times[mitigation] += count
        return times
