"""Differences between two modes that can be added up, each with its uncertainty.

A delta is a difference of means, as the headline is, so a cost that only some runs pay is in both.
Its error comes from the spread between rounds, or between boots, and from that of the calibration.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from kerntax.statistics.intervals import Drift, Floats, Interval, p_value, partners, t_quantile
from kerntax.statistics.resampling import SEED, errors_of_mean, resampled_medians

_REPLICATES = 1000
_ROUNDS_PER_OUTLIER = 10
_MOST_OUTLIERS = 3
# The same for every quantity, because the machine's drift moves them all together.
_DRIFT_ERRORS = np.random.default_rng(SEED + 1).standard_normal(_REPLICATES)


@dataclass(frozen=True, eq=False)
class RunFigures:
    """Figures of one mode. Each row of `values` is a run, and each column a quantity.

    `counts` has the number of events behind each value, or 0. `events[run, quantity] @ prices`
    corrects a value. `runs` has each row's `boot` and `pair`, and `prices` is indexed by those.
    """

    runs: pd.DataFrame
    values: Floats
    counts: Floats
    events: Floats
    prices: pd.DataFrame

    @classmethod
    def in_full(cls, runs: pd.DataFrame, values: Floats) -> "RunFigures":
        """Values that need no correction, and of which none is taken for an outlier."""
        values = values[:, None] if values.ndim == 1 else values
        return cls(runs, values, values, np.zeros((*values.shape, 0)), pd.DataFrame())


@dataclass(frozen=True, eq=False)
class Delta:
    """One quantity's value in the baseline, its change, and replicates of the change's error."""

    baseline: float
    change: float
    errors: Floats
    units: int  # runs or boots on the smaller side; a single one gives no interval
    bias: float = 0.0  # how much of the change the machine's drift may have made

    def less(self, other: "Delta", times: float = 1.0) -> "Delta":
        """What is left without `other`. The noise that the two share cancels."""
        change, errors = self.change - times * other.change, self.errors - times * other.errors
        baseline, bias = self.baseline - times * other.baseline, self.bias - times * other.bias
        return Delta(baseline, change, errors, min(self.units, other.units), bias)

    def including(self, part: "Delta", share: float) -> "Delta":
        """The same, with errors that follow those of a `part` made from a `share` of its rounds.

        Other figures come from only those rounds, and the noise that they share must cancel.
        """
        own, shared = float(self.errors.var()), share * part.errors
        if not own or share >= 1:
            return self
        if shared.var() >= own:
            return replace(self, errors=shared * math.sqrt(own / shared.var()))
        # Replicates in the opposite order are as good as independent.
        return replace(self, errors=shared + self.errors[::-1] * math.sqrt(1 - shared.var() / own))

    def plus(self, *others: "Delta") -> "Delta":
        """The sum, whose margin is that of the rounds' sums. What drift may have made adds up."""
        parts = self, *others
        return Delta(
            baseline=math.fsum(part.baseline for part in parts),
            change=math.fsum(part.change for part in parts),
            errors=np.sum([part.errors for part in parts], axis=0),
            units=min(part.units for part in parts),
            bias=math.fsum(abs(part.bias) for part in parts),
        )

    def scaled(self, factor: float) -> "Delta":
        baseline, change = self.baseline * factor + 0.0, self.change * factor + 0.0  # never -0.0
        return Delta(baseline, change, self.errors * factor, self.units, self.bias * factor)

    def drifting(self, speed: Drift | None) -> "Delta":
        """With a margin that also allows for a change in the machine's `speed`.

        That change is no noise, so it is added to the margin in full. Only its error is noise.
        """
        if speed is None or self.units < 2:
            return self
        size = min(abs(self.baseline), abs(self.baseline + self.change))
        factor = math.exp(abs(speed.shift))
        error = size * factor * speed.log_width / t_quantile(self._freedom)
        return replace(self, errors=self.errors + error * _DRIFT_ERRORS, bias=size * (factor - 1))

    @cached_property
    def margin(self) -> float | None:
        """Half the width of the 95% interval."""
        if self.units < 2:
            return None
        return t_quantile(self._freedom) * float(self.errors.std(ddof=1)) + abs(self.bias)

    @property
    def interval(self) -> Interval | None:
        if self.margin is None:
            return None
        return self.change - self.margin, self.change + self.margin

    @property
    def sure(self) -> bool:
        """Whether zero is outside the interval."""
        return self.margin is not None and abs(self.change) > self.margin

    @property
    def p_value(self) -> float | None:
        """How often noise alone would give so large a change."""
        if self.margin is None:
            return None
        beyond = max(abs(self.change) - abs(self.bias), 0)
        return p_value(beyond, self.margin - abs(self.bias), self._freedom)

    @property
    def _freedom(self) -> int:
        return self.units - 2 * _outliers(self.units) - 1


def deltas_between(baseline: RunFigures, other: RunFigures, *, by_boot: bool) -> list[Delta]:
    """`other` less `baseline`, for each quantity."""
    random = np.random.default_rng(SEED)
    if by_boot and min(side.runs["boot"].nunique() for side in (baseline, other)) > 1:
        before, after = _boot_means(baseline), _boot_means(other)
        level, level_errors = _mean(before, before, random)
        ours, theirs = partners(_turns(baseline), _turns(other))
        if len(ours) == len(before) == len(after):
            changes = after[theirs] - before[ours]
            return _listed(level, *_mean(changes, changes, random), len(changes))
        reached, errors = _mean(after, after, random)
        return _listed(level, reached - level, errors - level_errors, min(len(before), len(after)))

    before, after = baseline.values, other.values
    price_errors: Floats | float = 0.0
    if len(baseline.prices):
        old, rise = _median_prices(baseline.prices, other.prices, random)
        new = old + rise
        before, after = before + baseline.events @ old[0], after + other.events @ new[0]
        price_errors = (new[1:] - new[0]) @ other.events.mean(axis=0).T
        price_errors -= (old[1:] - old[0]) @ baseline.events.mean(axis=0).T
    ours, theirs = partners(baseline.runs["pair"], other.runs["pair"])
    if len(ours):
        before, after = before[ours], after[theirs]
        had, has = baseline.counts[ours], other.counts[theirs]
        more_events = _each(before + after, had + has) * (has - had)
        change, errors = _mean(after - before, more_events, random)
        level, _ = _counted_mean(before, had, random)
    else:
        level, level_errors = _counted_mean(before, baseline.counts, random)
        reached, errors = _counted_mean(after, other.counts, random)
        change, errors = reached - level, errors - level_errors
    return _listed(level, change, errors + price_errors, min(len(before), len(after)))


def price_deltas(baseline: pd.DataFrame, other: pd.DataFrame) -> list[Delta]:
    """Between the medians of two calibrations, whose rows are indexed by `pair`."""
    old, rise = _median_prices(baseline, other, np.random.default_rng(SEED))
    return _listed(old[0], rise[0], rise[1:] - rise[0], min(len(baseline), len(other)))


def _listed(levels: Floats, changes: Floats, errors: Floats, units: int) -> list[Delta]:
    columns = zip(levels.tolist(), changes.tolist(), errors.T, strict=True)
    return [Delta(level, change, own, units) for level, change, own in columns]


def _each(values: Floats, counts: Floats) -> Floats:
    events = counts.sum(axis=0)
    return np.asarray(values.sum(axis=0) / np.where(events == 0, np.inf, events))


def _outliers(rounds: int) -> int:
    return min(rounds // _ROUNDS_PER_OUTLIER, _MOST_OUTLIERS)


def _counted_mean(
    values: Floats, counts: Floats, random: np.random.Generator
) -> tuple[Floats, Floats]:
    return _mean(values, _each(values, counts) * counts, random)


def _mean(values: Floats, explained: Floats, random: np.random.Generator) -> tuple[Floats, Floats]:
    """Each column's mean, and replicates of its error.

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
    widened = explained + rest * (rows - 1) / (rows - 2 * cut - 1)
    return mean, errors_of_mean(widened, _REPLICATES, random)


def _turns(side: RunFigures) -> list[str]:
    """A label for each boot, which it shares with those that it took turns with."""
    boots = side.runs.drop_duplicates("boot")
    return [
        turn or boot
        for boot, turn in zip(boots["boot"], boots.get("turn", boots["boot"]), strict=True)
    ]


def _boot_means(side: RunFigures) -> Floats:
    """Each boot is corrected with its own prices, where it was calibrated."""
    means = []
    for boot in side.runs["boot"].unique():
        rows = (side.runs["boot"] == boot).to_numpy()
        prices = side.prices.loc[[boot]] if boot in side.prices.index else side.prices
        values = side.values[rows] + side.events[rows] @ prices.median().to_numpy(float)
        means.append(_counted_mean(values, side.counts[rows], np.random.default_rng(SEED))[0])
    return np.array(means)


def _median_prices(
    baseline: pd.DataFrame, other: pd.DataFrame, random: np.random.Generator
) -> tuple[Floats, Floats]:
    """The baseline's median prices and their rise: first as found, then in each resample."""
    before, after = baseline.to_numpy(float), other.to_numpy(float)
    ours, theirs = partners(*(side.index.get_level_values("pair") for side in (baseline, other)))
    if len(ours):
        rounds = np.stack([before[ours], after[theirs] - before[ours]], axis=1)
        medians = resampled_medians(rounds, _REPLICATES, random)
        return medians[:, 0], medians[:, 1]
    old = resampled_medians(before, _REPLICATES, random)
    return old, resampled_medians(after, _REPLICATES, random) - old
