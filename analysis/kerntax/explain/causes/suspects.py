"""Which mitigations a change in the cost of a state's events may be put down to."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from kerntax.explain.matched_modes import MatchedModes
from kerntax.machine.mitigations.changes import MitigationChanges
from kerntax.model.states import SCHEDULER, SWITCHES, Kind, State, Trait, kinds

# Far more than any cache or predictor takes to fill again, so that a rival is seldom ruled out.
_LONGEST_REFILL_NS = 200_000
_LEAST_PART = 0.1


@dataclass(frozen=True, eq=False)
class Suspects:
    """`counts` has each state's events in the mode that has more."""

    changes: MitigationChanges
    counts: Mapping[State, float]
    confounded: bool  # something else differs that could change any state, such as the kernel

    def of(self, state: State, costlier_ns: float) -> tuple[str, ...]:
        """All that could be the reason, provided that one of them acts on the state itself."""
        # The scheduler's time surrounds both kinds of switch, and holds the end of each.
        paths = SWITCHES if state == SCHEDULER else (state,)
        acting = [name for path in paths for name in self.changes.suspects(*path)]
        acting = [mitigation for mitigation in acting if self._could(mitigation, costlier_ns)]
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


def is_confounded(both: MatchedModes, changes: MitigationChanges) -> bool:
    """Two builds of one version may differ only in a mitigation, but two versions never do."""
    machines = [machine for mode in both.modes for machine in mode.conditions().machines]
    versions = {(machine.release or "").split("-")[0].rstrip("+") for machine in machines}
    cpus = {machine.cpu_model for machine in machines}
    backgrounds = {mode.first.manifest.background for mode in both.modes}
    return bool(changes.undecided) or any(len(seen) > 1 for seen in (versions, cpus, backgrounds))
