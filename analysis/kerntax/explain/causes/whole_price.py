"""What all the mitigations that differ between two modes cost together, if that can be said."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from kerntax.explain.causes.confounders import other_work
from kerntax.explain.causes.results import CpuChange
from kerntax.explain.matched_modes import MatchedModes
from kerntax.statistics.deltas import Delta
from kerntax.statistics.intervals import Drift, partners

_UNSEEN_DRIFT = Drift(math.log(1.1), 0.0)


@dataclass(frozen=True, eq=False)
class WholePrice:
    """Nothing but mitigations differs, so they cost all the extra CPU time, which is `whole`.

    `direct` and `negligible` are as in `CpuChange`. Modes that were recorded `apart` met other
    weather, which their margins allow for.
    """

    whole: Delta
    direct: Delta | None
    negligible: tuple[str, ...]
    amount: float  # how many ticks or operations the figures are for
    apart: bool
    same_boots: bool


def whole_price(
    both: MatchedModes, cpu: CpuChange | None, others: Sequence[str], speed: Drift | None
) -> WholePrice | str:
    """Or else why there is none. `others` is what differs besides mitigations."""
    if others:
        return f"the modes also differ in {', '.join(others)}. Record them alike in all else."
    if cpu is None:
        return "the CPU time is not known. Record both modes with `bare` in --passes."
    if work := other_work(both, cpu.whole):
        return (
            f"the runs did unequal work, with {work.baseline:,.0f} syscalls and faults in "
            f"{both.baseline.name} and {work.baseline + work.change:,.0f} in {both.other.name}. "
            "To compare per operation, record with --ops-pattern or --tick."
        )
    shared_rounds, _ = partners(*(mode.runs["pair"].unique() for mode in both.modes))
    apart = not both.by_boot and not len(shared_rounds)
    whole, direct = cpu.whole, cpu.direct
    if apart and speed is None:
        whole, direct = whole.drifting(_UNSEEN_DRIFT), direct and direct.drifting(_UNSEEN_DRIFT)
    same_boots = set(both.baseline.runs["boot"]) == set(both.other.runs["boot"])
    return WholePrice(whole, direct, cpu.negligible, cpu.amount, apart, same_boots)
