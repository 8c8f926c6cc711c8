"""`--fail-above`: which comparisons it is about, and why it passes or not."""

from collections.abc import Sequence
from dataclasses import dataclass

from kerntax.explain.study import Study
from kerntax.model.units import percent, percent_interval
from kerntax.statistics import Effect
from kerntax.statistics.gate import Outcome, rule_on

_EXIT_STATUS: dict[Outcome, int] = {"passed": 0, "failed": 3, "undecided": 4}


@dataclass(frozen=True)
class Gate:
    """`reason` is one whole sentence."""

    limit_pct: float
    outcome: Outcome
    exit_status: int
    reason: str


def gate_of(study: Study, effects: Sequence[Effect], limit_pct: float) -> Gate:
    """Where commands are compared, what a mode costs the baseline's command is no regression."""
    effects = [effect for effect in effects if _changes_command(study, effect)] or effects
    ruling, limit = rule_on(effects, limit_pct), f"{limit_pct:g}%"
    outcome, deciding = ruling.outcome, ruling.deciding
    several = len({one.workload for one in study.series}) > 1
    if not deciding:
        reason = "nothing was compared"
    elif outcome == "failed":
        reason = f"{_change(deciding[0], several)}, which is surely more than {limit}"
    elif outcome == "undecided":
        reason = _doubt(deciding[0], several, limit_pct)
    elif missing := _missing(study):
        outcome, reason, deciding = "undecided", f"{missing}, so that was not compared", ()
    else:
        reason = f"{_change(deciding[0], several)}, which is within {limit}"
    if len(deciding) > 1:
        more = len(deciding) - 1
        reason += f". The same holds for {more:,} more of the {len(effects):,} comparisons"
    return Gate(limit_pct, outcome, _EXIT_STATUS[outcome], f"Gate {outcome}: {reason}.")


def _changes_command(study: Study, effect: Effect) -> bool:
    sides = (study.find(effect.workload, name) for name in (effect.baseline, effect.mode))
    return len({side.command_label for side in sides if side} - {None}) > 1


def _missing(study: Study) -> str | None:
    """A workload that only some sides have may be the one that became too slow to finish."""
    have = {(one.workload, one.mode) for one in study.series}
    for workload in dict.fromkeys(one.workload for one in study.series):
        for mode in study.mode_names:
            if (workload, mode) not in have:
                return f"{mode} has no times for {workload}"
    return None


def _sides(effect: Effect, several: bool) -> str:
    return f"{effect.mode} against {effect.baseline}" + f" on {effect.workload}" * several


def _change(effect: Effect, several: bool) -> str:
    assert effect.mean_pct_ci
    interval = percent_interval(effect.mean_pct_ci)
    return f"{_sides(effect, several)} is {percent(effect.mean_pct)} ({interval})"


def _doubt(effect: Effect, several: bool, limit_pct: float) -> str:
    if effect.mean_pct_ci is None:
        codes = ", ".join(dict.fromkeys(notice.code for notice in effect.notices))
        return f"{_sides(effect, several)} has no interval" + f" (see {codes})" * bool(codes)
    more = "boots" if effect.independent == "boot" else "runs"
    doubt = f"may be on either side of {limit_pct:g}%"
    if effect.mean_pct_ci[0] > limit_pct:
        doubt = f"is over {limit_pct:g}% by no more than chance gives among so many comparisons"
    return f"{_change(effect, several)}, which {doubt}; more {more} may tell"
