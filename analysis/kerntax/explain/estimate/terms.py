"""The parts of an estimate, and the move between two modes that they are worked out from."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from kerntax.explain.prices.costs import Bracket
from kerntax.explain.prices.demand import Demand
from kerntax.explain.prices.loops import LoopTimes
from kerntax.explain.prices.refill_bound import own_ns
from kerntax.machine.mitigations.changes import MitigationChanges
from kerntax.model.states import Kind, State
from kerntax.statistics.intervals import Floats, Interval

Basis = Literal["direct", "modelled", "sampled", "bound"]


@dataclass(frozen=True)
class Term:
    """One part of an estimate, per run. `range_ns` includes the calibrations' noise.

    A `direct` term is `count` events at the change in cost that a calibration loop showed. A
    `modelled` one is refill, and a `sampled` one is thunks: `extra_ns` is their best figure. For a
    `bound`, it is the most that something could add which the ledger cannot count.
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


def term_of(
    name: str, basis: Basis, mitigations: tuple[str, ...], count: float | None, extra: Bracket
) -> tuple[Term, Bracket]:
    """The term, and with it the replicates that sums are made from."""
    furthest_ns = max(extra.least[0], extra.most[0], key=abs)
    total_ns = float(furthest_ns if basis == "bound" else extra.best[0])
    each_ns = total_ns / count if count else None
    return Term(name, basis, mitigations, count, each_ns, total_ns, extra.cost().range_ns), extra


@dataclass(frozen=True, eq=False)
class Move:
    """A workload's `demand`, moved from the mode `before` to the mode `after`.

    A loop's change counts only if a mitigation that differs acts on its path: else it is noise.
    `thunks` has what the kernel's thunks cost the workload now, where samples have priced them.
    """

    demand: Demand
    before: LoopTimes
    after: LoopTimes
    changes: MitigationChanges
    thunks: Mapping[str, Bracket] = field(default_factory=dict)

    @property
    def everyday(self) -> bool:
        return self.before.everyday and self.after.everyday

    def own_ns(self) -> Floats:
        return own_ns(self.demand, self.before)

    def acting(self, *paths: State) -> tuple[str, ...]:
        """The differing mitigations that act on any of these states."""
        return tuple(dict.fromkeys(name for path in paths for name in self.changes.suspects(*path)))

    def acting_on_kernel_code(self) -> tuple[str, ...]:
        return self.acting(Kind.SYSCALL.state("read"))

    def directions(self, mitigations: tuple[str, ...]) -> set[int]:
        """+1 if they come on and -1 if they go; both where the change does not say."""
        changes = [change for change in self.changes.changes if change.name in mitigations]
        signs = {1 for one in changes if not one.baseline}
        signs |= {-1 for one in changes if not one.other}
        return signs or {1, -1}
