"""The difference between two modes in each state and in CPU time, with its uncertainty.

It is a difference of means, as the headline is, so a cost that only some runs pay is in both. Its
error comes from the spread between rounds, or between boots, and from that of the calibration.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from kerntax.statistics.intervals import Floats, p_value, t_quantile

_REPLICATES = 1000
_SEED = 0  # the same recording always gives the same intervals
_ROUNDS_PER_OUTLIER = 10
_MOST_OUTLIERS = 3


@dataclass(frozen=True, eq=False)
class Sample:
    """Figures of one mode. Each row of `values` is a run, and each column a quantity.

    `counts` has the number of events behind each value, or 0. A value that is its own count is
    never taken for an outlier. `events[run, quantity] @ prices` corrects a value. `runs` has each
    row's `boot` and `pair`, and `prices` is indexed by those.
    """

    runs: pd.DataFrame
    values: Floats
    counts: Floats
    events: Floats | None = None
    prices: pd.DataFrame | None = None

    def corrected(self, prices: Floats | None = None) -> Floats:
        """The values under `prices`, or else under the medians of the sample's own."""
        if self.events is None or self.prices is None:
            return self.values
        chosen = self.prices.median().to_numpy() if prices is None else prices
        return np.asarray(self.values + self.events @ chosen)


@dataclass(frozen=True, eq=False)
class Deltas:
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
        return np.asarray(t_quantile(self._freedom) * replicates.std(axis=0, ddof=1))

    def p_value(self, delta: float, replicates: Floats) -> float | None:
        """How often noise alone would give so large a `delta`."""
        margin = self.margin(replicates)
        return None if margin is None else p_value(delta, float(margin), self._freedom)

    def drifting(self, share: float, quantities: NDArray[np.bool_]) -> "Deltas":
        """With margins that also allow for `quantities` all being off by the same `share`."""
        if not share or self.units < 2:
            return self
        common = np.random.default_rng(_SEED + 1).standard_normal((len(self.replicates), 1))
        sizes = np.minimum(abs(self.baseline), abs(self.baseline + self.delta)) * quantities
        noise = common * sizes * share / t_quantile(self._freedom)
        return replace(self, replicates=self.replicates + noise)

    @property
    def _freedom(self) -> int:
        return self.units - 2 * _outliers(self.units) - 1


def deltas_between(baseline: Sample, other: Sample, *, by_boot: bool) -> Deltas:
    """`other` less `baseline`."""
    random = np.random.default_rng(_SEED)
    if by_boot and min(side.runs["boot"].nunique() for side in (baseline, other)) > 1:
        before, after = _boot_means(baseline), _boot_means(other)
        return _apart(before, before, after, after, random)

    first = second = None
    price_noise: Floats | float = 0.0
    if baseline.prices is not None and other.prices is not None:
        assert baseline.events is not None and other.events is not None
        levels, changes = _resampled_medians(baseline.prices, other.prices, random)
        first, second = levels[0], levels[0] + changes[0]
        price_noise = (levels + changes - second)[1:] @ other.events.mean(axis=0).T
        price_noise -= (levels - first)[1:] @ baseline.events.mean(axis=0).T
    before, after = baseline.corrected(first), other.corrected(second)
    ours, theirs = _partners(baseline.runs["pair"], other.runs["pair"])
    if len(ours):
        before, after = before[ours], after[theirs]
        counts = baseline.counts[ours], other.counts[theirs]
        each = _each(before + after, counts[0] + counts[1])
        delta, noise = _mean(after - before, each * (counts[1] - counts[0]), random)
        level, _ = _mean(before, _each(before, counts[0]) * counts[0], random)
        found = Deltas(level, delta, delta + noise, len(ours))
    else:
        explained = (_each(v, s.counts) * s.counts for v, s in ((before, baseline), (after, other)))
        found = _apart(before, next(explained), after, next(explained), random)
    return replace(found, replicates=found.replicates + price_noise)


def price_deltas(baseline: pd.DataFrame, other: pd.DataFrame) -> Deltas:
    """Between the medians of two calibrations, whose rows are indexed by `pair`."""
    levels, changes = _resampled_medians(baseline, other, np.random.default_rng(_SEED))
    return Deltas(levels[0], changes[0], changes[1:], min(len(baseline), len(other)))


def _apart(
    before: Floats,
    explained_before: Floats,
    after: Floats,
    explained_after: Floats,
    random: np.random.Generator,
) -> Deltas:
    level, first_noise = _mean(before, explained_before, random)
    reached, second_noise = _mean(after, explained_after, random)
    delta = reached - level
    return Deltas(level, delta, delta + second_noise - first_noise, min(len(before), len(after)))


def _each(values: Floats, counts: Floats) -> Floats:
    events = counts.sum(axis=0)
    return np.asarray(values.sum(axis=0) / np.where(events == 0, np.inf, events))


def _outliers(rounds: int) -> int:
    return min(rounds // _ROUNDS_PER_OUTLIER, _MOST_OUTLIERS)


def _mean(values: Floats, explained: Floats, random: np.random.Generator) -> tuple[Floats, Floats]:
    """Each column's mean, and replicates of its error that keep the columns' correlations.

    A hypervisor or a slow spell can add time to any state of a run, but cannot add events. So the
    part that is `explained` by the number of events counts in full. Of the rest, the furthest rows
    at each end are pulled in to the next, and the error is widened for that, as Yuen's test does.
    """
    rows, cut = len(values), _outliers(len(values))
    rest = values - explained
    rest = rest.clip(*np.sort(rest, axis=0)[[cut, -1 - cut]])
    mean = (explained + rest).mean(axis=0)
    if rows < 2:
        return mean, np.zeros((_REPLICATES, len(mean)))
    spread = explained + rest * (rows - 1) / (rows - 2 * cut - 1)
    weights = random.standard_normal((_REPLICATES, rows)) / np.sqrt(rows * (rows - 1))
    return mean, weights @ (spread - spread.mean(axis=0))


def _boot_means(sample: Sample) -> Floats:
    means = []
    for boot in sample.runs["boot"].unique():
        prices, rows = sample.prices, (sample.runs["boot"] == boot).to_numpy()
        own = prices is not None and boot in prices.index.get_level_values("boot")
        medians = prices.loc[[boot]].median().to_numpy() if prices is not None and own else None
        values, counts = sample.corrected(medians)[rows], sample.counts[rows]
        means.append(_mean(values, _each(values, counts) * counts, np.random.default_rng(_SEED))[0])
    return np.array(means)


def _partners(
    first: "pd.Series[str] | pd.Index", second: "pd.Series[str] | pd.Index"
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The rows that were in the same round, or none unless most have a partner."""
    _, ours, theirs = np.intersect1d(
        np.asarray(first, str), np.asarray(second, str), return_indices=True
    )
    return (ours, theirs) if 2 * len(ours) > max(len(first), len(second)) else (ours[:0], ours[:0])


def _resampled_medians(
    baseline: pd.DataFrame, other: pd.DataFrame, random: np.random.Generator
) -> tuple[Floats, Floats]:
    """The baseline's median prices and their change: first as found, then in each resample."""

    def picks(rows: int) -> NDArray[np.intp]:
        return np.vstack([np.arange(rows), random.integers(rows, size=(_REPLICATES, rows))])

    before, after = baseline.to_numpy(float), other.to_numpy(float)
    ours, theirs = _partners(*(side.index.get_level_values("pair") for side in (baseline, other)))
    if len(ours):
        chosen = picks(len(ours))
        before, after = before[ours][chosen], after[theirs][chosen]
        return np.median(before, axis=1), np.median(after - before, axis=1)
    levels = np.median(before[picks(len(before))], axis=1)
    return levels, np.median(after[picks(len(after))], axis=1) - levels
