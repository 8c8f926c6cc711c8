"""One mode's energy, and how it differs from the baseline's."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from kerntax.explain.energy.runs import RunEnergy
from kerntax.explain.matched_modes import MatchedModes
from kerntax.model.notices import Notice
from kerntax.recording import RecordedMode
from kerntax.recording.format import WHOLE_PASS
from kerntax.statistics import Effect
from kerntax.statistics.intervals import Drift, Interval, independent, mean_interval
from kerntax.statistics.matching import Unit
from kerntax.statistics.verdicts import Verdict, verdict

EnergyVerdict = Literal["more", "less", "no-difference", "inconclusive"]

_LEAST_IN_TICKS = 0.9  # of a run, for its joules to be divided among them
_VERDICTS: dict[Verdict, EnergyVerdict] = {
    "slower": "more",
    "faster": "less",
    "no-difference": "no-difference",
}


@dataclass(frozen=True)
class Energy:
    """The mean joules of a bare run, and the mean power during those `runs`."""

    source: str
    domains: tuple[str, ...]
    runs: int
    mean_j: float
    mean_j_ci: Interval | None
    watts: float


@dataclass(frozen=True)
class EnergyChange:
    """As an `Effect`: the means are per `unit`, and `delta_j` is for a baseline run's work."""

    source: str
    domains: tuple[str, ...]
    verdict: EnergyVerdict
    mean_pct: float
    mean_pct_ci: Interval | None
    delta_j: float
    delta_j_ci: Interval | None
    unit: Unit
    baseline_mean_j: float
    mean_j: float
    baseline_watts: float | None  # unknown for a file without the elapsed time
    watts: float | None
    baseline_runs: int
    runs: int
    independent: Literal["run", "boot"]
    paired: bool
    p_value: float | None


def energy_verdict(interval_pct: Interval | None) -> EnergyVerdict:
    return _VERDICTS.get(verdict(interval_pct), "inconclusive")


def mean_energy(mode: RecordedMode, measured: RunEnergy) -> Energy | None:
    """None if it was not measured. With several boots, the mean and its interval are over those."""
    if measured.joules.empty:
        return None
    runs = mode.runs.loc[measured.joules.index]
    labels = runs["boot" if runs["boot"].nunique() > 1 else "pair"]
    values = np.asarray(independent(measured.joules, labels), float)
    figures = len(runs), float(values.mean()), mean_interval(values), _watts(mode, measured)
    return Energy(measured.source, measured.domains, *figures)


def compare_energy(
    both: MatchedModes,
    effect: Effect,
    baseline: RunEnergy,
    other: RunEnergy,
    drift: Sequence[Drift],
) -> tuple[EnergyChange | None, tuple[Notice, ...]]:
    """None unless both modes were measured in the same way, and their work is comparable."""
    measured = [not side.joules.empty for side in (baseline, other)]
    if effect.mean_pct is None or not any(measured):
        return None, ()
    if not all(measured) and (baseline.notices or other.notices):
        return None, ()  # they say why
    if effect.unit == "tick" and all(measured):
        run_ns = both.baseline.runs["time_ns"].loc[baseline.joules.index].astype(float).mean()
        if (share := both.amount * effect.baseline_mean_ns / run_ns) < _LEAST_IN_TICKS:
            message = (
                f"the ticks are {share:.0%} of a run and its energy is the whole run's, so energy "
                "per tick is not known. Give every run the same number of ticks."
            )
            return None, (Notice("energy-not-ticks", message),)
    if (baseline.source, baseline.domains) != (other.source, other.domains):
        before, after = (side.origin or "nothing" for side in (baseline, other))
        message = (
            f"energy is from {before} in {effect.baseline} and from {after} in {effect.mode}, so "
            "it is not compared. Record both on one machine, or give --watt-log."
        )
        return None, (Notice("energy-differs", message),)

    sides = (both.baseline, baseline), (both.other, other)
    scaled = [(side.joules * _scales(both, mode)).dropna() for mode, side in sides]
    change = both.ratio(scaled, drift)
    assert change.mean_pct is not None  # a side that read zero throughout has no joules
    interval, per_pct, amount = change.mean_pct_ci, change.baseline_mean / 100, both.amount
    found = EnergyChange(
        source=other.source,
        domains=other.domains,
        verdict=energy_verdict(interval),
        mean_pct=change.mean_pct,
        mean_pct_ci=interval,
        delta_j=change.mean - change.baseline_mean,
        delta_j_ci=(interval[0] * per_pct, interval[1] * per_pct) if interval else None,
        unit=effect.unit,
        baseline_mean_j=change.baseline_mean / amount,
        mean_j=change.mean / amount,
        baseline_watts=_watts(*sides[0]),
        watts=_watts(*sides[1]),
        baseline_runs=len(baseline.joules),
        runs=len(other.joules),
        independent=effect.independent,
        paired=change.paired,
        p_value=change.p_value,
    )
    return found, ()


def _scales(both: MatchedModes, mode: RecordedMode) -> "pd.Series[float]":
    passes = [name for name in ("bare", WHOLE_PASS) if len(mode.runs_of(name))]
    return pd.concat(pd.Series(both.scales(mode, p), mode.runs_of(p).index) for p in passes)


def _watts(mode: RecordedMode, measured: RunEnergy) -> float:
    time_ns = mode.runs["time_ns"].loc[measured.joules.index].astype(float).sum()
    return float(measured.joules.sum() / time_ns * 1e9)
