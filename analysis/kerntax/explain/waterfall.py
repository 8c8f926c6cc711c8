"""The price of each step of a ladder."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from kerntax.explain.by_mitigation import with_prices
from kerntax.explain.ladder import acting_in
from kerntax.explain.pair import Comparer, Comparison
from kerntax.machine.mitigations.ladder import label_step
from kerntax.recording import RecordedMode
from kerntax.statistics.effect import judged_together
from kerntax.statistics.intervals import Interval


@dataclass(frozen=True)
class Step:
    """One step down a ladder. `label` says what was seen to go, such as `pti`.

    `comparison` is of the step's mode with the one before it, so a saving is negative there. Here
    it is a positive cost: `cost_ns` is what the step saved per `Ladder.unit`, and `total_ns` what
    it and all steps before it saved. Percentages are of the last mode's time, so they add up.
    """

    label: str
    comparison: Comparison
    cost_ns: float
    cost_ns_ci: Interval | None
    cost_pct: float
    total_ns: float
    total_pct: float


@dataclass(frozen=True)
class Ladder:
    """A waterfall from the mode `top`, which took `top_ns` per `unit`, down to `bottom`."""

    workload: str
    unit: str
    top: str
    top_ns: float
    bottom: str
    bottom_ns: float
    steps: tuple[Step, ...]
    emulated: bool = False
    single_boot: bool = False  # so that a small price may be one boot's luck


def waterfall(comparer: Comparer, rungs: Sequence[RecordedMode]) -> Ladder | None:
    """None without rungs, or if their times are not all of the same work."""
    effects = judged_together([comparer.measure(*pair) for pair in pairwise(rungs)])
    if len({effect.unit for effect in effects}) != 1 or any(e.mean_pct is None for e in effects):
        return None
    compared = [with_prices(comparer.explain(effect), comparer) for effect in effects]
    top, bottom = effects[0], effects[-1]
    steps, total_ns = [], 0.0
    for (upper, lower), comparison in zip(pairwise(rungs), compared, strict=True):
        effect, interval = comparison.effect, comparison.effect.mean_pct_ci
        cost_ns, per_pct = effect.baseline_mean_ns - effect.mean_ns, -effect.baseline_mean_ns / 100
        total_ns += cost_ns
        steps.append(
            Step(
                label=_label(upper, lower, comparison),
                comparison=comparison,
                cost_ns=cost_ns,
                cost_ns_ci=(interval[1] * per_pct, interval[0] * per_pct) if interval else None,
                cost_pct=100 * cost_ns / bottom.mean_ns,
                total_ns=total_ns,
                total_pct=100 * total_ns / bottom.mean_ns,
            )
        )
    ends = top.baseline, top.baseline_mean_ns, bottom.mode, bottom.mean_ns
    emulated = any(machine.emulated for mode in rungs for machine in mode.conditions().machines)
    single_boot = any(n.code == "single-boot" for one in compared for n in one.notices)
    return Ladder(top.workload, top.unit, *ends, tuple(steps), emulated, single_boot)


def _label(upper: RecordedMode, lower: RecordedMode, comparison: Comparison) -> str:
    before, after = acting_in(upper), acting_in(lower)
    seen = comparison.changes
    if before == after and seen and seen.changes:
        return seen.summary  # another variant, PCID or SMT
    return label_step(before, after)
