"""The difference between two modes in each state and in CPU time, with its uncertainty.

Within one boot, the difference is the median over rounds, and its error comes from resampling
both the rounds and the calibration. Between boots, each boot is one observation.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import stdtrit

Floats = NDArray[np.float64]

_RESAMPLES = 400
_SEED = 0  # the same recording always gives the same intervals


@dataclass(frozen=True, eq=False)
class Sample:
    """Figures of one mode. Each row of `values` is a run, and each column a quantity.

    `events[run, quantity] @ prices` corrects a value. `runs` has each row's `boot` and `pair`, and
    `prices` is indexed by those.
    """

    runs: pd.DataFrame
    values: Floats
    events: Floats | None = None
    prices: pd.DataFrame | None = None

    def corrected(self, prices: Floats | None) -> Floats:
        return (
            self.values
            if self.events is None or prices is None
            else self.values + self.events @ prices
        )


@dataclass(frozen=True, eq=False)
class Difference:
    """For each quantity, the baseline's value and the change, and replicates of the change.

    Any sum of quantities can be given an interval: `margin` takes the same sum of `replicates`.
    """

    baseline: Floats
    delta: Floats
    replicates: Floats
    units: int  # runs or boots on the smaller side

    def margin(self, replicates: Floats) -> Floats | None:
        """Half the width of the 95% interval; None with a single run."""
        if self.units < 2:
            return None
        return np.asarray(stdtrit(self.units - 1, 0.975) * replicates.std(axis=0, ddof=1))


def difference(
    baseline: Sample, other: Sample, *, by_boot: bool, resamples: int = _RESAMPLES
) -> Difference:
    """`other` less `baseline`."""
    random = np.random.default_rng(_SEED)
    if by_boot:
        before, after = _boot_medians(baseline), _boot_medians(other)
        if min(len(before), len(after)) > 1:
            noise = _noise_of_mean(before, random) + _noise_of_mean(after, random)
            delta = after.mean(axis=0) - before.mean(axis=0)
            return Difference(
                before.mean(axis=0), delta, delta + noise, min(len(before), len(after))
            )

    rows = _Rows(baseline.runs["pair"], other.runs["pair"])
    rounds = None
    if baseline.prices is not None and other.prices is not None:
        rounds = _Rows(
            *(side.index.get_level_values("pair") for side in (baseline.prices, other.prices))
        )

    def estimate(draw: np.random.Generator | None) -> tuple[Floats, Floats]:
        first = second = None
        if rounds and baseline.prices is not None and other.prices is not None:
            first, change = rounds.compare(
                baseline.prices.to_numpy(), other.prices.to_numpy(), draw
            )
            second = first + change
        return rows.compare(baseline.corrected(first), other.corrected(second), draw)

    replicates = np.array([estimate(random)[1] for _ in range(resamples)])
    return Difference(*estimate(None), replicates, rows.size)


class _Rows:
    """Which rows of two tables to compare: pair by pair if most have a partner, else all."""

    def __init__(
        self, first: "pd.Series[str] | pd.Index", second: "pd.Series[str] | pd.Index"
    ) -> None:
        _, ours, theirs = np.intersect1d(
            np.asarray(first, str), np.asarray(second, str), return_indices=True
        )
        self.paired = 2 * len(ours) > max(len(first), len(second))
        self.rows = (
            (ours, theirs) if self.paired else (np.arange(len(first)), np.arange(len(second)))
        )
        self.size = min(map(len, self.rows))

    def compare(
        self, before: Floats, after: Floats, draw: np.random.Generator | None
    ) -> tuple[Floats, Floats]:
        """The median of `before`, and the change; of a resample if there is a `draw`."""
        ours, theirs = self.rows
        if draw:
            picks = draw.integers(len(ours), size=len(ours))
            their_picks = picks if self.paired else draw.integers(len(theirs), size=len(theirs))
            ours, theirs = ours[picks], theirs[their_picks]
        level = np.median(before[ours], axis=0)
        if self.paired:
            return level, np.median(after[theirs] - before[ours], axis=0)
        return level, np.median(after[theirs], axis=0) - level


def _boot_medians(sample: Sample) -> Floats:
    medians = []
    for boot in sample.runs["boot"].unique():
        prices = sample.prices
        if prices is not None and boot in prices.index.get_level_values("boot"):
            prices = prices.loc[[boot]]
        values = sample.corrected(None if prices is None else prices.median().to_numpy())
        medians.append(np.median(values[(sample.runs["boot"] == boot).to_numpy()], axis=0))
    return np.array(medians)


def _noise_of_mean(values: Floats, random: np.random.Generator) -> Floats:
    """Replicates of the error of a mean, which keep the correlations between quantities."""
    count = len(values)
    weights = random.standard_normal((_RESAMPLES, count))
    return np.asarray(weights @ (values - values.mean(axis=0)) / np.sqrt(count * (count - 1)))
