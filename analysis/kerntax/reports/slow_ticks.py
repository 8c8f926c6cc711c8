"""The findings on ticks, cut to what a page can list. What is left out is summed."""

import math
from dataclasses import dataclass

import pandas as pd

from kerntax.explain.ticks import SlowTick, TickAnalysis, TickCause

_STATES_SHOWN = 10
_GAP_CAUSES_SHOWN = 6
_RATES_SHOWN = 6
_RUNS_SHOWN = 5
_LEAST_CORRELATION = 0.3


@dataclass(frozen=True, eq=False)
class LedgerPart:
    """The largest states of the ticking thread, if `own`, or else of the other threads."""

    own: bool
    rows: pd.DataFrame
    others: int
    others_ns: float


@dataclass(frozen=True, eq=False)
class OpenTick:
    slow: SlowTick
    ledger: tuple[LedgerPart, ...]


@dataclass(frozen=True, eq=False)
class SlowTicks:
    """One mode. The lists are those of `found`, and the gap has `gap_others` further causes."""

    found: TickAnalysis
    worst: tuple[OpenTick, ...]
    worst_untraced: tuple[OpenTick, ...]
    heavy: tuple[OpenTick, ...]
    worst_runs: tuple[OpenTick, ...]
    gap_causes: tuple[TickCause, ...]
    gap_others: int
    gap_others_ns: float
    rates: pd.DataFrame


def slow_ticks_of(found: TickAnalysis) -> SlowTicks:
    """Whole runs are few, so fewer of them count as the worst."""
    whole_runs = found.summary.ticks == found.summary.runs
    causes = sorted(found.gap.causes if found.gap else (), key=lambda c: -abs(c.excess_ns))
    others = causes[_GAP_CAUSES_SHOWN:]
    return SlowTicks(
        found=found,
        worst=tuple(map(_opened, found.worst[: _RUNS_SHOWN if whole_runs else None])),
        worst_untraced=tuple(map(_opened, found.worst_untraced)),
        heavy=tuple(map(_opened, found.heavy)),
        worst_runs=tuple(map(_opened, found.worst_runs[:_RUNS_SHOWN])),
        gap_causes=tuple(causes[:_GAP_CAUSES_SHOWN]),
        gap_others=len(others),
        gap_others_ns=math.fsum(cause.excess_ns for cause in others),
        rates=found.rates[found.rates["correlation"] >= _LEAST_CORRELATION].head(_RATES_SHOWN),
    )


def _opened(slow: SlowTick) -> OpenTick:
    if slow.ledger is None:
        return OpenTick(slow, ())
    states = slow.ledger[slow.ledger["time_ns"] != 0].sort_values("time_ns", ascending=False)
    parts = []
    for own in (True, False):
        rows = states[states["own"] == own]
        rest = rows["time_ns"].iloc[_STATES_SHOWN:]
        if len(rows):
            parts.append(LedgerPart(own, rows.head(_STATES_SHOWN), len(rest), float(rest.sum())))
    return OpenTick(slow, tuple(parts))
