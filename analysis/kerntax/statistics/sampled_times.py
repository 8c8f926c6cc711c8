"""The changes in many sampled times at once, such as those of every function.

A time is its share of a run, which only the samples know, times the run's CPU time. The two have
separate errors. Shares hardly follow the machine's speed, but are counts, with a count's noise. The
CPU time does follow it, alike for every column, and is best known from the bare runs.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import stdtrit

from kerntax.statistics.intervals import (
    CHANCE,
    Floats,
    independent,
    partners,
    ratio_margin,
    t_quantile,
)

_ERRORS_FOR_NINE_IN_TEN = 1.28
_LARGEST_COLUMNS = 20  # they show how much shares vary beyond the noise of counting
_SAMPLES_TO_SHOW_SPREAD = 30
_ENOUGH_FREEDOM = 12


@dataclass(frozen=True, eq=False)
class SampledRuns:
    """One mode's sample runs, a row for each, all brought to the same work.

    `values` are sums of the samples' weights, and `squares` of their squares. `runs` has `pair`,
    `boot`, `turn` and `cpu_ns`. So has `bare`, if those runs' CPU time is that of the same work,
    and also `stopped_when_sure`.
    """

    runs: pd.DataFrame
    values: Floats
    squares: Floats
    bare: pd.DataFrame | None = None


@dataclass(frozen=True, eq=False)
class TimeChanges:
    """Each column's time in the baseline, its change, and what that is uncertain by.

    The errors are standard errors. `bias` is how much drift may have made. `level_width` is the
    relative 95% margin of any time, as the machine's speed in these rounds was not its usual one.
    `noise_per_ns` is what one more nanosecond in a column adds to its variance.
    """

    baseline: Floats
    change: Floats
    share_error: Floats
    share_freedom: Floats
    speed_error: Floats
    speed_freedom: float
    bias: Floats
    level_width: float
    noise_per_ns: float

    @property
    def smaller(self) -> Floats:
        """Each column's time on the side that has less."""
        return np.asarray(self.baseline + self.change.clip(max=0))

    def drifting(self, shift: float, error: float = 0.0) -> "TimeChanges":
        """Allowing for a machine whose speed differed by the logarithm `shift`, either way."""
        return replace(
            self,
            speed_error=np.hypot(self.speed_error, self.smaller * error),
            bias=self.smaller * math.expm1(abs(shift)),
        )

    def margins(
        self, chances: Floats | float = CHANCE, at: NDArray[np.intp] | slice = slice(None)
    ) -> Floats:
        """How far noise alone moves the columns `at`, except with these chances.

        Each error has its own quantile, as Banerjee showed to be safe however few the runs are.
        """
        shares = self.share_error[at] * stdtrit(self.share_freedom[at], np.divide(chances, 2))
        speed = self.speed_error[at] * stdtrit(self.speed_freedom, np.divide(chances, 2))
        return np.asarray(np.hypot(shares, speed) + self.bias[at])

    def discoveries(self) -> dict[int, float]:
        """The columns that surely changed, each with the chance for which its interval is made.

        This is Benjamini and Hochberg's rule, with the 5% shared out in proportion to the columns'
        times. So a thousand tiny functions cost the large ones no power. The chances are those of
        Benjamini and Yekutieli, with which 95% of the chosen columns' intervals hold.
        """
        weights, size = self._weights(), np.abs(self.change)
        at = np.flatnonzero(size > np.hypot(self.share_error, self.speed_error) + self.bias)
        while True:
            chances = CHANCE * (len(at) * weights[at]).clip(max=1)
            stands = size[at] > self.margins(chances, at)
            if stands.all():
                return dict(zip(at.tolist(), chances.tolist(), strict=True))
            at = at[stands]

    def interval(self, column: int, chance: float = CHANCE) -> tuple[float, float]:
        """The ends are stretched for the level, which cannot carry one across zero."""
        change, margin = float(self.change[column]), self.margins(chance, np.array([column]))[0]
        low, high = (math.hypot(margin, (change + s * margin) * self.level_width) for s in (-1, 1))
        return change - low, change + high

    def detectable(self) -> float:
        """The rise in any one column that would be discovered nine times in ten."""
        at = np.argsort(-self.baseline)[:_LARGEST_COLUMNS]
        sizes, rise = 2 * self.baseline + self.change, np.zeros(len(self.baseline))
        for _ in range(8):  # a rise adds samples, and with them noise and weight
            error = np.sqrt(self.share_error**2 + rise * self.noise_per_ns)
            chances = CHANCE * ((sizes + rise) / (sizes.sum() + rise))[at].clip(min=1e-6)
            margins = replace(self, share_error=error).margins(chances, at)
            rise[at] = margins + _ERRORS_FOR_NINE_IN_TEN * np.hypot(error, self.speed_error)[at]
        return float(rise.max())

    def _weights(self) -> Floats:
        """The sum of the two sides says nothing of their difference, so it may choose weights."""
        sizes = 2 * self.baseline + self.change
        return np.asarray(sizes / (sizes.sum() or 1))


@dataclass(frozen=True, eq=False)
class _Side:
    """By round or boot. `values` are the sum of `by_share` and a part that follows `cpu_ns`."""

    labels: "pd.Index[str]"
    values: Floats
    by_share: Floats
    counting: Floats  # the variance that counting alone gives each column's mean
    free: Floats  # each column's mean, less the part that is tied to the whole
    cpu_ns: "pd.Series[float]"
    noise_per_ns: float
    anchored: bool  # `cpu_ns` is of other runs than `values`


def mean_times(side: SampledRuns) -> Floats:
    """Each column's time per run."""
    return np.asarray(_side(side, by_boot=False).values.mean(axis=0))


def time_changes(baseline: SampledRuns, other: SampledRuns, *, by_boot: bool) -> TimeChanges | None:
    """None unless both sides have two rounds, or two boots."""
    before, after = (_side(side, by_boot=by_boot) for side in (baseline, other))
    speed = ratio_margin(before.cpu_ns, after.cpu_ns)
    if speed is None or min(len(before.labels), len(after.labels)) < 2:
        return None
    if before.anchored and baseline.bare is not None and baseline.bare["stopped_when_sure"].any():
        speed = speed.after_stopping(len(before.cpu_ns))

    variance, freedom = _variance(before, after, before.by_share, after.by_share)
    if not before.anchored:
        # A column that varies by itself moves its share and the whole together.
        whole, _ = _variance(before, after, before.values, after.values)
        tied, _ = _variance(before, after, *(s.values - s.by_share for s in (before, after)))
        variance = np.maximum(variance, whole - tied)
    counting, free = before.counting + after.counting, (before.free + after.free) / 2
    variance, freedom = _steadied(variance, freedom, counting, free)
    first, second = before.values.mean(axis=0), after.values.mean(axis=0)
    times = (side.cpu_ns.dropna().to_numpy(float) for side in (before, after))
    levels = [
        float(t_quantile(len(t) - 1) * t.std(ddof=1) / t.mean() / len(t) ** 0.5) for t in times
    ]
    return TimeChanges(
        baseline=first,
        change=second - first,
        share_error=np.sqrt(variance),
        share_freedom=freedom,
        speed_error=np.minimum(first, second) * speed.log_width / t_quantile(speed.freedom),
        speed_freedom=speed.freedom,
        bias=np.zeros(len(first)),
        level_width=min(*levels, 1.0) if speed.paired else min(max(levels), 1.0),
        noise_per_ns=after.noise_per_ns,
    )


def _side(side: SampledRuns, *, by_boot: bool) -> _Side:
    def labels_of(runs: pd.DataFrame) -> "pd.Series[str]":
        return runs["turn"].where(runs["turn"] != "", runs["boot"]) if by_boot else runs["pair"]

    unit, labels = pd.factorize(labels_of(side.runs))
    values, squares, own_ns = side.values, side.squares, side.runs["cpu_ns"].to_numpy(float)
    if len(labels) < len(unit):
        mean = (unit == np.arange(len(labels))[:, None]) / np.bincount(unit)[:, None]
        values, squares, own_ns = mean @ values, mean**2 @ squares, mean @ own_ns
    cpu_ns, factors = pd.Series(own_ns, labels), np.ones(len(labels))
    if side.bare is not None:
        bare_ns = independent(side.bare["cpu_ns"], labels_of(side.bare))
        if by_boot:
            factors = (bare_ns.reindex(labels) / cpu_ns).fillna(1).to_numpy()
            cpu_ns = cpu_ns * factors
        else:
            factors, cpu_ns = factors * bare_ns.mean() / own_ns.mean(), bare_ns
    values, own_ns = values * factors[:, None], own_ns * factors
    means = values.mean(axis=0)
    shares, counting = means / (own_ns.mean() or 1), factors**2 @ squares / len(labels) ** 2
    rest = (1 - shares).clip(min=0)
    return _Side(
        labels=labels,
        values=values,
        by_share=values - np.outer(own_ns, shares),
        counting=counting * rest,
        free=means * rest,
        cpu_ns=cpu_ns,
        noise_per_ns=float(counting.sum() / (means.sum() or 1)),
        anchored=side.bare is not None and not by_boot,
    )


def _variance(before: _Side, after: _Side, first: Floats, second: Floats) -> tuple[Floats, Floats]:
    """Of the difference of each column's means, with its degrees of freedom."""
    ours, theirs = partners(before.labels, after.labels)
    if len(ours) > 1:
        variance = (second[theirs] - first[ours]).var(axis=0, ddof=1) / len(ours)
        return variance, np.full(len(variance), len(ours) - 1.0)
    a, b = (side.var(axis=0, ddof=1) / len(side) for side in (first, second))
    part = np.divide(a, a + b, out=np.full(len(a), 0.5), where=a + b > 0)
    return a + b, 1 / (part**2 / (len(first) - 1) + (1 - part) ** 2 / (len(second) - 1))


def _steadied(
    variance: Floats, freedom: Floats, counting: Floats, sizes: Floats
) -> tuple[Floats, Floats]:
    """Never below the noise of counting, nor below what the column's own runs show.

    Those hold a workload that beats against the timer, or that varies. A few runs say little of a
    variance, so the spread of the largest columns is added as evidence, as in Smyth's moderated t.
    It counts for less in a column that is plainly noisier than they are.
    """
    samples = np.divide(4 * sizes**2, counting, out=np.zeros(len(sizes)), where=counting > 0)
    at = np.argsort(-samples)[:_LARGEST_COLUMNS]
    at = at[samples[at] >= _SAMPLES_TO_SHOW_SPREAD]
    if not len(at):
        return np.maximum(variance, counting), freedom
    typical = variance[at] / (1 - 2 / (9 * freedom[at])) ** 3  # for the median of a chi-square
    excess = max(float(np.median((typical - counting[at]) / sizes[at] ** 2)), 0)
    usual = counting + excess * sizes**2
    lent = np.minimum(2 * freedom, _ENOUGH_FREEDOM - freedom).clip(0, (len(at) - 1) / 2)
    blended = (freedom * variance + lent * usual) / (freedom + lent)
    trust = np.divide(usual, variance, out=np.ones(len(usual)), where=variance > usual)
    return np.maximum.reduce([variance, blended, counting]), freedom + lent * trust
