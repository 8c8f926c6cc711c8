"""Whether tick N is the same work in every run, and the best case that follows if it is."""

import numpy as np
import pandas as pd

from kerntax.model.series import Series, run_table
from kerntax.statistics.intervals import Floats

# Both limits apply to the mean absolute difference of log times between neighbouring runs.
_STEADY = 0.2  # ticks this close together are the same work, even if none stands out
_PATTERN = 0.7  # a tick is this much closer to itself in another run than to other ticks
_SHORT_RUNS = 0.1  # the share of runs, besides the last, that may lack ticks
_RUNS_EXAMINED = 64


def is_aligned(series: Series) -> bool | None:
    """What the series states, or else what its times show. None if one run cannot tell."""
    if series.aligned is not None:
        return series.aligned
    if series.summarised:
        return True
    runs = run_table(series)
    if runs["fixed_duration"].any():
        return False
    if (runs["ticks"] == 1).all():
        return True
    if len(runs) == 1:
        return None
    # A crash or a cut file shortens the odd run. Counts that vary more widely mean varying work,
    # and leaving out the short runs would then leave out the slow ones.
    short = (runs["ticks"] < runs["ticks"].max()).to_numpy()
    if short[:-1].mean() > _SHORT_RUNS:
        return False
    times = tick_matrix(series).to_numpy(float)
    if 2 * len(times) <= len(runs):
        return False
    return _repeats(times[:_RUNS_EXAMINED])


def _repeats(times: Floats) -> bool:
    runs, ticks = times.shape
    if ticks == 1:
        return False  # only some runs are a single tick
    logs = np.log1p(times)
    logs -= np.median(logs, axis=1, keepdims=True)  # a slow run is still the same work
    same = np.abs(logs[1:] - logs[:-1]).mean()
    # Random partners, because a fixed shift could match the period of a repeating pattern.
    shifts = np.random.default_rng(0).integers(1, ticks, size=(runs - 1, ticks))
    partners = np.take_along_axis(logs[:-1], (np.arange(ticks) + shifts) % ticks, axis=1)
    return bool(same < _STEADY or same < _PATTERN * np.abs(logs[1:] - partners).mean())


def tick_matrix(series: Series) -> pd.DataFrame:
    """Times by run (rows) and tick (columns), of the ticks that most runs have.

    Runs that lack any of those ticks are left out.
    """
    run, runs = pd.factorize(series.ticks["run"], sort=True)
    tick, ticks = pd.factorize(series.ticks["tick"], sort=True)
    usual = 2 * np.bincount(tick) >= len(runs)
    rows = usual[tick]
    times = np.full((len(runs), int(usual.sum())), np.nan)
    times[run[rows], (np.cumsum(usual) - 1)[tick[rows]]] = series.ticks["time_ns"].to_numpy()[rows]
    complete = ~np.isnan(times).any(axis=1) & usual.any()
    return pd.DataFrame(times[complete], index=runs[complete], columns=ticks[usual])


def fastest_of(times: Floats, runs: int) -> Floats:
    """Each column's minimum over `runs` rows, averaged over every way to choose those rows.

    A minimum falls as runs are added, so two modes must be given the same number. Averaging uses
    all the runs, where taking the first few would let their order decide.
    """
    have = len(times)
    if runs >= have:
        return np.asarray(times.min(axis=0))
    rank = np.arange(have - runs)
    # The chance that the k-th fastest of all the rows is the fastest of those chosen.
    chances = np.cumprod(np.r_[runs / have, (have - runs - rank) / (have - 1 - rank)])
    return np.asarray(chances @ np.sort(times, axis=0)[: len(chances)])
