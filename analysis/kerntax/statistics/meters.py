"""Compare a figure that each run has, such as its energy, in the way that time is compared."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from kerntax.statistics.intervals import Drift, ratio_margin


@dataclass(frozen=True)
class MeanChange:
    """There is no percentage of a baseline of zero, and no interval from one run."""

    baseline_mean: float
    mean: float
    mean_pct: float | None
    mean_pct_ci: tuple[float, float] | None
    paired: bool
    p_value: float | None


def independent(
    values: "pd.Series[float]", runs: pd.DataFrame, *, by_boot: bool
) -> "pd.Series[float]":
    """A value for each round or boot, labelled so that equal labels pair.

    `values` are indexed by run, and may be of only some of `runs`.
    """
    labelled = values.set_axis(runs["boot" if by_boot else "pair"].loc[values.index])
    return labelled if labelled.index.is_unique else labelled.groupby(level=0, sort=False).mean()


def mean_change(
    baseline: "pd.Series[float]", other: "pd.Series[float]", drift: Sequence[Drift] = ()
) -> MeanChange:
    """From two results of `independent`."""
    before, after = float(baseline.mean()), float(other.mean())
    change = (after / before - 1) * 100 if before else None
    margin = ratio_margin(baseline, other)
    if margin is None:
        return MeanChange(before, after, change, None, False, None)
    margin = margin.allowing_for(drift)
    low, high = margin.around(after / before)
    interval = (low - 1) * 100, (high - 1) * 100
    p_value = margin.p_value(after / before)
    return MeanChange(before, after, change, interval, margin.paired, p_value)
