"""Which mitigations a change in the cost of a state's events may be put down to."""

from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from kerntax.machine.mitigations.changes import MitigationChanges

# Far more than any cache or predictor takes to fill again, so that a rival is seldom ruled out.
_LONGEST_REFILL_NS = 200_000
_LEAST_PART = 0.1


@dataclass(frozen=True, eq=False)
class Suspects:
    """`states` has each state's `kind` and `name`, and its `count` in the mode that has more."""

    differs: MitigationChanges
    states: pd.DataFrame
    confounded: bool  # something else differs that could change any state, such as the kernel

    def of(self, kind: str, name: str, costlier_ns: float) -> tuple[str, ...]:
        """All that could be the reason, provided that one of them acts on the state itself."""
        # The scheduler's time surrounds both kinds of switch, and holds the end of each.
        names = ("mm", "thread") if (kind, name) == ("switch", "schedule") else (name,)
        acting = [m for one in names for m in self.differs.suspects(kind, one)]
        acting = [mitigation for mitigation in acting if self._could(mitigation, costlier_ns)]
        if self.confounded or not acting:
            return ()
        # An entry is priced in a loop of its own, which nothing else leaves cold.
        rivals = () if kind == "entry" else self._refilling(costlier_ns)
        return tuple(dict.fromkeys((*acting, *rivals)))

    def likely(self, kind: str, name: str, costlier_ns: float) -> tuple[str, ...]:
        """The reasons that fit code which no mitigation has to touch to slow it."""
        if kind not in ("user", "syscall", "fault", "softirq") and name != "schedule":
            return ()
        return tuple(
            f"{' and '.join(cold)} refill after {mitigation}"
            for mitigation, cold in self._refilling(costlier_ns).items()
        )

    def _could(self, mitigation: str, costlier_ns: float) -> bool:
        """Turning a mitigation on saves nothing, and turning it off costs nothing."""
        change = next((c for c in self.differs.changes if c.name == mitigation), None)
        return change is None or bool(change.other if costlier_ns > 0 else change.baseline)

    def _refilling(self, costlier_ns: float) -> dict[str, tuple[str, ...]]:
        return {
            mitigation: cold
            for mitigation, cold in self.differs.refill().items()
            if self._could(mitigation, costlier_ns)
            and self._times_run[mitigation] * _LONGEST_REFILL_NS >= _LEAST_PART * abs(costlier_ns)
        }

    @cached_property
    def _times_run(self) -> dict[str, float]:
        times = dict.fromkeys(self.differs.mitigations, 0.0)
        for kind, name, count in self.states[["kind", "name", "count"]].itertuples(index=False):
            for mitigation in self.differs.suspects(kind, name):
                times[mitigation] += count
        return times
