"""Seeded benchmarks with a known effect, and how often the statistics get them wrong."""

import numpy as np
import pandas as pd

from kerntax.model.series import Series
from kerntax.statistics import measure_effect


def series_of(times, mode="a", workload="w", aligned=None, **runs):
    """A series from a list of run times, or from a list of tick times for each run."""
    rows = [np.atleast_1d(np.asarray(row, float)) for row in times]
    ticks = pd.DataFrame(
        {
            "run": np.repeat(np.arange(len(rows)), [len(row) for row in rows]),
            "tick": np.concatenate([np.arange(len(row)) for row in rows]),
            "time_ns": np.concatenate(rows),
        }
    )
    table = pd.DataFrame(runs, index=range(len(rows))) if runs else None
    return Series(mode, workload, mode, ticks, table, aligned)


def _spells(rng, count):
    slow = (np.cumsum(rng.random(count) < 0.1) + rng.integers(2)) % 2
    return np.where(slow, 1.4, 1) * rng.lognormal(0, 0.03, count)


def _outliers(rng, count):
    return rng.lognormal(0, 0.02, count) * np.where(rng.random(count) < 0.1, 1.5, 1)


# Each gives the slowness of consecutive runs.
NOISE = {
    "normal": lambda rng, count: rng.normal(1, 0.05, count),
    "skewed": lambda rng, count: rng.lognormal(0, 0.4, count),
    "outliers": _outliers,
    "spells": _spells,
}


def draw(rng, noise, runs, other_runs, paired):
    """The run times of two identical modes: in shuffled rounds, or one mode after the other."""
    if paired:
        rounds = rng.permuted(NOISE[noise](rng, 2 * runs).reshape(runs, 2), axis=1) * 1e6
        return rounds[:, 0], rounds[:other_runs, 1]
    times = NOISE[noise](rng, runs + other_runs) * 1e6
    return times[:runs], times[runs:]


def effect_of(before, after, paired):
    def side(times, mode):
        rounds = {"pair": [str(number) for number in range(len(times))]} if paired else {}
        return series_of(times, mode, aligned=False, **rounds)

    return measure_effect(side(before, "a"), side(after, "b"))
