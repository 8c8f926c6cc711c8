"""Whether anything is slower than a limit allows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from kerntax.statistics.effect import Effect
from kerntax.statistics.verdicts import stand_out

Outcome = Literal["passed", "failed", "undecided"]


@dataclass(frozen=True)
class Ruling:
    """`deciding` are the effects that gave the outcome, worst first. For a pass that is all."""

    outcome: Outcome
    deciding: tuple[Effect, ...]


def rule_on(effects: Sequence[Effect], limit_pct: float) -> Ruling:
    """One effect that is surely over the limit fails, and only all surely within it pass.

    Among many effects, chance puts one over the limit more often than 1 time in 20, so they are
    judged together. A pass needs no such care: a truly slower effect has to get through by itself.
    """
    ranked = sorted(effects, key=_upper_end, reverse=True)
    clear = stand_out([_p_value(effect, limit_pct) for effect in ranked])
    if over := [effect for effect, stands in zip(ranked, clear, strict=True) if stands]:
        return Ruling("failed", tuple(sorted(over, key=lambda effect: -(effect.mean_pct or 0))))
    unsure = [effect for effect in ranked if _upper_end(effect) > limit_pct]
    if unsure or not ranked:
        return Ruling("undecided", tuple(unsure))
    return Ruling("passed", tuple(ranked))


def _upper_end(effect: Effect) -> float:
    return effect.mean_pct_ci[1] if effect.mean_pct_ci else float("inf")


def _p_value(effect: Effect, limit_pct: float) -> float | None:
    """How often an effect that is just at the limit would seem this far over it."""
    if effect.margin is None or effect.mean_pct is None or effect.mean_pct_ci is None:
        return None
    if effect.mean_pct_ci[0] <= limit_pct:
        return 1.0
    return effect.margin.p_value((100 + effect.mean_pct) / (100 + limit_pct))
