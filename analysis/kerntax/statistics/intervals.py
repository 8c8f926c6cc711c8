"""95% intervals for a mean, and for the ratio of two means, over independent units.

Every interval is built on the logarithm of the mean, by the delta method. It therefore stays
above zero, and swapping the two sides gives exactly the reciprocal.
"""

import math
from collections.abc import Sequence, Sized
from dataclasses import dataclass, replace
from itertools import combinations
from statistics import fmean

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy.special import stdtr, stdtrit

Floats = NDArray[np.float64]
Interval = tuple[float, float]

CHANCE = 0.05
_RUNS_TO_SEE_DRIFT = 10
# As in the recorder's session/precision.c.
_LEAST_ROUNDS_TO_BE_SURE = 10
_ROUNDS_LOST_TO_STOPPING = 4


@dataclass(frozen=True)
class Drift:
    """A sign that the machine was slower for the second side: by how much, as a logarithm."""

    shift: float
    log_width: float  # of the sign's own 95% interval

    @classmethod
    def between(cls, before: Floats, after: Floats) -> "Drift | None":
        """From how slow the machine was in each round of the two sides, in order.

        A slow spell is no error of the sign, because it hit the same rounds' runs too. So the
        error is taken from the steps between neighbouring rounds, which spells hardly touch.
        """
        if min(len(before), len(after)) < 2:
            return None
        variance = sum(
            np.mean(np.diff(side / side.mean()) ** 2) / 2 / len(side) for side in (before, after)
        )
        width = t_quantile(len(before) + len(after) - 2) * math.sqrt(variance)
        return cls(math.log(after.mean() / before.mean()), width)


@dataclass(frozen=True)
class Margin:
    """`log_width` is half the width that the runs' own spread gives, as a natural logarithm.

    `below` and `above` are added at each end for what the runs cannot show. Where
    `log_width` was widened for slow spells, `steady_width` is what it was before.
    """

    log_width: float
    freedom: float
    paired: bool = False
    steady_width: float | None = None
    below: float = 0.0
    above: float = 0.0

    @property
    def drifting(self) -> bool:
        """Whether neighbouring runs were alike, as in slow spells."""
        return self.steady_width is not None

    def after_stopping(self, rounds: int) -> "Margin":
        """For `rounds` that went on until the interval was narrow.

        They tend to end when their spread happens to look small, and a plain interval would then
        miss up to 7 times in 100.
        """
        if rounds < _LEAST_ROUNDS_TO_BE_SURE:
            return self
        factor = math.sqrt(1 + _ROUNDS_LOST_TO_STOPPING / rounds)
        steady = self.steady_width and self.steady_width * factor
        return replace(self, log_width=self.log_width * factor, steady_width=steady)

    def around(self, value: float) -> Interval:
        """The interval's two ends."""
        low, high = self.log_width + self.below, self.log_width + self.above
        return value / math.exp(low), value * math.exp(high)

    def change_pct(self, ratio: float) -> Interval:
        """The interval of a `ratio`, as a change in percent."""
        low, high = self.around(ratio)
        return (low - 1) * 100, (high - 1) * 100

    def p_value(self, ratio: float) -> float:
        """How often a `ratio` so far from 1 arises with no real change."""
        change = math.log(ratio)
        beyond = abs(change) - (self.below if change > 0 else self.above)
        return p_value(max(beyond, 0), self.log_width, self.freedom)

    def allowing_for(self, signs: Sequence[Drift]) -> "Margin":
        """Wide enough to hold the change whether or not each of the `signs` hit the workload.

        A change without the signs is also without the spells that they show, so it has the
        steady width.
        """
        own = self.log_width if self.steady_width is None else self.steady_width
        below = above = 0.0
        for chosen in (c for n in range(len(signs)) for c in combinations(signs, n + 1)):
            shift = sum(sign.shift for sign in chosen)
            wider = math.hypot(own, *(s.log_width for s in chosen)) - self.log_width
            below, above = max(below, wider + shift), max(above, wider - shift)
        return replace(self, below=below, above=above)


@dataclass(frozen=True)
class MeanChange:
    """There is no percentage of a baseline of zero, and no interval from one run."""

    baseline_mean: float
    mean: float
    mean_pct: float | None
    mean_pct_ci: Interval | None = None
    paired: bool = False
    p_value: float | None = None


def t_quantile(freedom: float) -> float:
    """How many standard errors a 95% interval reaches each way."""
    return float(stdtrit(freedom, 1 - CHANCE / 2))


def p_value(change: float, margin: float, freedom: float) -> float:
    """Two-sided, for a change whose 95% interval reaches `margin` each way."""
    if not margin:
        return float(not change)
    return float(2 * stdtr(freedom, -abs(change) / margin * t_quantile(freedom)))


def mean_of_margins(own: Sequence[Margin], shared: Sequence[Margin]) -> Margin:
    """For the geometric mean of ratios.

    The errors of those in `own` partly cancel. Those in `shared` may all lean the same way, as
    workloads in one boot do, and so may any drift.
    """
    margins = [*own, *shared]
    variances = [(m.log_width / t_quantile(m.freedom)) ** 2 for m in own]
    # Satterthwaite's degrees of freedom.
    spread = sum(variance**2 / m.freedom for variance, m in zip(variances, own, strict=True))
    freedom = sum(variances) ** 2 / spread if spread else min(m.freedom for m in margins)
    cancelling = t_quantile(freedom) * math.sqrt(sum(variances))
    width = math.hypot(cancelling, sum(m.log_width for m in shared)) / len(margins)
    below, above = fmean(m.below for m in margins), fmean(m.above for m in margins)
    return Margin(width, freedom, below=below, above=above)


def change_pct(before: float | None, after: float | None) -> float | None:
    return None if not before or after is None else (after / before - 1) * 100


def independent(values: "pd.Series[float]", labels: ArrayLike) -> "pd.Series[float]":
    """The mean of each round or boot that `labels` name. Equal labels of two sides pair up."""
    return values.groupby(np.asarray(labels, object), sort=False).mean()


def partners(first: ArrayLike, second: ArrayLike) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The places of the labels that both sides have, or none unless most have a partner."""
    sides = np.asarray(first, str), np.asarray(second, str)
    _, ours, theirs = np.intersect1d(*sides, return_indices=True)
    return (ours, theirs) if _most(len(ours), *sides) else (ours[:0], ours[:0])


def _most(shared: int, first: Sized, second: Sized) -> bool:
    return 2 * shared > max(len(first), len(second))


def mean_interval(values: Floats, *, stopped_when_sure: bool = False) -> Interval | None:
    """For the mean of `values`, which are in the order measured."""
    if len(values) < 2 or values.mean() <= 0:
        return None
    count = _worth(values, _likeness(values))
    width = t_quantile(count - 1) * math.sqrt(_variance(values) / count)
    margin = Margin(width, count - 1)
    if stopped_when_sure:
        margin = margin.after_stopping(len(values))
    return margin.around(float(values.mean()))


def mean_change(
    baseline: "pd.Series[float]", other: "pd.Series[float]", drift: Sequence[Drift] = ()
) -> MeanChange:
    """Between two results of `independent`."""
    before, after = float(baseline.mean()), float(other.mean())
    change = MeanChange(before, after, change_pct(before, after))
    if (margin := ratio_margin(baseline, other)) is None:
        return change
    margin, ratio = margin.allowing_for(drift), after / before
    interval = margin.change_pct(ratio)
    return replace(
        change, mean_pct_ci=interval, paired=margin.paired, p_value=margin.p_value(ratio)
    )


def ratio_margin(baseline: "pd.Series[float]", other: "pd.Series[float]") -> Margin | None:
    """For the ratio of two means. Units that have the same index label are paired."""
    if min(len(baseline), len(other)) < 2 or min(baseline.mean(), other.mean()) <= 0:
        return None
    shared = len(baseline.index.intersection(other.index))
    if _most(shared, baseline, other):
        return _paired(baseline, other, shared)
    return _unpaired(np.asarray(baseline, float), np.asarray(other, float))


def _paired(baseline: "pd.Series[float]", other: "pd.Series[float]", shared: int) -> Margin:
    # Each round's pull on the log ratio. With complete rounds this is the paired t interval; a
    # round that lacks one side still counts, through the side that it has.
    pulls = _pull(other).sub(_pull(baseline), fill_value=0).to_numpy(float)
    variance = float(pulls @ pulls) * shared / (shared - 1)
    return Margin(t_quantile(shared - 1) * math.sqrt(variance), shared - 1, paired=True)


def _pull(values: "pd.Series[float]") -> "pd.Series[float]":
    return (values / values.mean() - 1) / len(values)


def _unpaired(baseline: Floats, other: Floats) -> Margin:
    steady, likeness = _two_samples(baseline, other, 0.0), _likeness(baseline, other)
    if not likeness:
        return steady
    return replace(_two_samples(baseline, other, likeness), steady_width=steady.log_width)


def _two_samples(baseline: Floats, other: Floats, likeness: float) -> Margin:
    # Welch's interval is too narrow when the side with few runs happens to miss the slow tail,
    # and Student's when that side is the noisier. The wider of the two holds in both cases.
    var_a, n_a = _variance(baseline), _worth(baseline, likeness)
    var_b, n_b = _variance(other), _worth(other, likeness)
    a, b = var_a / n_a, var_b / n_b
    freedom = n_a + n_b - 2
    if a + b == 0:
        return Margin(0.0, freedom)
    share = a / (a + b)
    fewer = 1 / (share**2 / (n_a - 1) + (1 - share) ** 2 / (n_b - 1))
    welch = t_quantile(fewer) * math.sqrt(a + b)
    pooled = ((n_a - 1) * var_a + (n_b - 1) * var_b) / freedom
    student = t_quantile(freedom) * math.sqrt(pooled * (1 / n_a + 1 / n_b))
    return Margin(*max((welch, fewer), (student, freedom)))


def _variance(values: Floats) -> float:
    return float(np.var(values / values.mean(), ddof=1))


def _likeness(*sides: Floats) -> float:
    """How alike neighbouring values are: their autocorrelation, or 0 unless it is plain.

    Slow spells cause it. They belong to the machine, so a side with many runs speaks for one with
    few. The test is one-sided, at about 2%.
    """
    errors = [values / values.mean() - 1 for values in sides]
    count = sum(map(len, errors))
    squares = sum(float(side @ side) for side in errors)
    if count < _RUNS_TO_SEE_DRIFT or squares < 1e-24:
        return 0.0
    # Both corrections undo the estimate's bias towards zero.
    found = sum(float(side[1:] @ side[:-1]) for side in errors) / squares + len(sides) / count
    return min(found * (1 + 3 * len(sides) / count), 1.0) if found > 2 / math.sqrt(count) else 0.0


def _worth(values: Floats, likeness: float) -> float:
    """How many independent values these are worth, as for a first-order autoregression."""
    return max(min(len(values), 3.0), len(values) * (1 - likeness) / (1 + likeness))
