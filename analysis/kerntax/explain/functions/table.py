"""The times of every function on two sides, and the row that each would have."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from kerntax.explain.functions.catalogue import Catalogue
from kerntax.explain.functions.columns import Columns
from kerntax.explain.functions.inlining import Move
from kerntax.explain.functions.results import (
    SPACES,
    FunctionChange,
    SideName,
    Space,
)
from kerntax.explain.functions.sampled import (
    MOST_CUT_SHORT,
    NOWHERE,
)
from kerntax.statistics.sampled_times import SampledRuns, TimeChanges, time_changes


@dataclass(frozen=True)
class Yardstick:
    """Measures changes between the two sides, with one allowance for drift."""

    by_boot: bool
    shift: float = 0.0
    shift_error: float = 0.0

    def between(self, baseline: SampledRuns, other: SampledRuns) -> TimeChanges:
        changes = time_changes(baseline, other, by_boot=self.by_boot)
        assert changes is not None, "the same runs have already given an interval"
        return changes.drifting(self.shift, self.shift_error)

    def own(self, sides: Sequence[Columns]) -> TimeChanges:
        return self.between(*(side.own() for side in sides))


@dataclass(frozen=True, eq=False)
class FunctionTable:
    """Every function of both sides, by its number in the `catalogue`."""

    catalogue: Catalogue
    sides: Sequence[Columns]
    yardstick: Yardstick
    moves: Sequence[Move]

    @cached_property
    def own(self) -> TimeChanges:
        return self.yardstick.own(self.sides)

    @cached_property
    def listed(self) -> dict[int, float]:
        return self.own.discoveries()

    @cached_property
    def cut_short(self) -> dict[Space, float]:
        return {s: max(side.sampled.cut_short(s) for side in self.sides) for s in SPACES}

    def row(self, number: int, chance: float) -> FunctionChange:
        function, (before, after) = self.catalogue.functions[number], self.sides
        only_in: SideName | None = None
        if before.present[number] != after.present[number]:
            only_in = "baseline" if before.present[number] else "mode"
        callees = (one for move in self.moves if move.caller == number for one in move.callees)
        row = FunctionChange(
            *function,
            baseline_ns=float(self.own.baseline[number]),
            delta_ns=float(self.own.change[number]),
            delta_ns_ci=self.own.interval(number, chance),
            kernel_delta_ns=float(self._in_kernel.change[number])
            if function.space == "user"
            else None,
            only_in=only_in,
            inlined=tuple(self.catalogue.functions[one].name for one in callees),
            frames=self.catalogue.frames[number],
        )
        if not self.has_total(number):
            return row
        # The few stacks that are cut short may have hidden as large a share of it.
        totals, cut = self._totals, self.cut_short[function.space]
        hidden = float(totals.baseline[number] + max(totals.change[number], 0)) * cut / (1 - cut)
        low, high = totals.interval(number, chance)
        return replace(
            row,
            baseline_total_ns=float(totals.baseline[number]),
            total_delta_ns=float(totals.change[number]),
            total_delta_ns_ci=(low - hidden, high + hidden),
        )

    def has_total(self, number: int) -> bool:
        """Where a function is inlined, no stack shows it."""
        whole = self.cut_short[self.catalogue.functions[number].space] <= MOST_CUT_SHORT
        return whole and not any(number in move.callees for move in self.moves)

    @cached_property
    def _totals(self) -> TimeChanges:
        return self.yardstick.between(*(side.totals() for side in self.sides))

    @cached_property
    def _in_kernel(self) -> TimeChanges:
        return self.yardstick.between(*(s.own(s.owners["kernel"] != NOWHERE) for s in self.sides))
