"""The change in the energy that another tool metered, as `perf stat` does."""

from collections.abc import Sequence

import pandas as pd

from kerntax.explain.energy.change import EnergyChange, energy_verdict
from kerntax.model.notices import Notice
from kerntax.model.series import EnergyReading, Series
from kerntax.statistics import Effect
from kerntax.statistics.intervals import mean_change

PERF_STAT = "perf stat"


def compare_reported_energy(
    effect: Effect, baseline: Series, other: Series
) -> tuple[EnergyChange | None, tuple[Notice, ...]]:
    """None unless both sides have readings, all of the same domains."""
    sides = baseline, other
    if effect.mean_pct is None or not any(side.energy for side in sides):
        return None, ()
    domains = [{one.domains for one in side.energy} for side in sides]
    if domains[0] != domains[1] or len(domains[0]) > 1:
        before, after = (" or ".join(sorted(map("+".join, own))) or "nothing" for own in domains)
        message = (
            f"energy is from {before} in {baseline.name} and from {after} in {other.name}, so it "
            "is not compared. Count the same events in every run."
        )
        return None, (Notice("energy-differs", message),)
    change = mean_change(_joules(baseline), _joules(other))
    assert change.mean_pct is not None  # a reading is above zero
    interval, per_pct = change.mean_pct_ci, change.baseline_mean / 100
    found = EnergyChange(
        source=PERF_STAT,
        domains=other.energy[0].domains,
        verdict=energy_verdict(interval),
        mean_pct=change.mean_pct,
        mean_pct_ci=interval,
        delta_j=change.mean - change.baseline_mean,
        delta_j_ci=(interval[0] * per_pct, interval[1] * per_pct) if interval else None,
        unit=effect.unit,
        baseline_mean_j=change.baseline_mean,
        mean_j=change.mean,
        baseline_watts=_watts(baseline.energy),
        watts=_watts(other.energy),
        baseline_runs=len(baseline.energy),
        runs=len(other.energy),
        independent="run",
        paired=False,
        p_value=change.p_value,
    )
    return found, ()


def _joules(series: Series) -> "pd.Series[float]":
    """Labelled so that no run pairs with one of another mode."""
    return pd.Series({f"{series.mode} {n}": one.joules for n, one in enumerate(series.energy)})


def _watts(readings: Sequence[EnergyReading]) -> float | None:
    times_ns = [one.time_ns for one in readings if one.time_ns]
    if len(times_ns) < len(readings):
        return None
    return sum(one.joules for one in readings) / sum(times_ns) * 1e9
