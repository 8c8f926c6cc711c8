"""Tick times as lines of bounded length."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from kerntax.model.series import Series, tick_table
from kerntax.statistics import Summary

MOST_POINTS = 1000
_PERCENTILE_POINTS = 150


@dataclass(frozen=True, eq=False)
class Line:
    x: NDArray[np.float64]
    y: NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Curves:
    """One mode's lines. What its series cannot give is None.

    `mean` and `best` are over tick number, and the ratios are to the baseline's. `runs` has the
    time of each run, in order. `percentiles` has the time (y) that a share (x) stays within.
    """

    mode: str
    mean: Line
    best: Line | None
    mean_ratio: Line | None
    best_ratio: Line | None
    runs: Line | None
    percentiles: Line | None


def thinned(values: "pd.Series[float]", most: int = MOST_POINTS) -> Line:
    """`values` over their index. Of a long series, each stretch keeps its two extremes."""
    values = values[np.isfinite(values)]
    x, y = values.index.to_numpy(float), np.asarray(values, np.float64)
    if len(y) <= most:
        return Line(x, y)
    stretches = pd.Series(y).groupby(np.arange(len(y)) * (most // 2) // len(y))
    kept = np.union1d(stretches.idxmin(), stretches.idxmax())
    return Line(x[kept], y[kept])


def curves_of(
    series: Sequence[Series], summaries: Sequence[Summary], baseline: str | None
) -> tuple[Curves, ...]:
    """The series of one workload. Ratios need tick N to be the same work on both sides."""
    tables = [tick_table(one) for one in series]
    means = [table["sum_ns"] / table["runs"] for table in tables]
    base = next((number for number, one in enumerate(series) if one.mode == baseline), None)
    curves = []
    for number, (one, summary) in enumerate(zip(series, summaries, strict=True)):
        best = tables[number]["min_ns"] if summary.best_ns is not None else None
        mean_ratio = best_ratio = None
        if base not in (None, number):
            assert base is not None
            if False not in (summary.aligned, summaries[base].aligned):
                mean_ratio = thinned(means[number] / means[base])
            # A minimum falls as runs are added, so it compares only between equal numbers.
            if (
                best is not None
                and summaries[base].best_ns
                and summary.runs == summaries[base].runs
            ):
                best_ratio = thinned(best / tables[base]["min_ns"])
        curves.append(
            Curves(
                mode=one.mode,
                mean=thinned(means[number]),
                best=None if best is None else thinned(best),
                mean_ratio=mean_ratio,
                best_ratio=best_ratio,
                runs=None if one.summarised else _runs(one),
                percentiles=None if one.summarised else _percentiles(one),
            )
        )
    return tuple(curves)


def _runs(series: Series) -> Line:
    totals = series.ticks["time_ns"].astype(float).groupby(series.ticks["run"]).sum()
    return thinned(totals.reset_index(drop=True))


def _percentiles(series: Series) -> Line:
    """From the fastest tick to the slowest, with the points closer together in the tail."""
    times = np.sort(series.ticks["time_ns"].to_numpy(float))
    slower = np.unique(np.geomspace(1, len(times), _PERCENTILE_POINTS).round().astype(int))[::-1]
    return Line(1 - slower / len(times), times[len(times) - slower])
