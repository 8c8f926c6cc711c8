"""Where a time lies between a fast end and a slow one, by tests that may be made again and again.

Rounds come in batches whose sizes do not depend on what the earlier ones showed, and there is one
look after each. Each look gets a share of the chance of error, and all shares add up to 1. So
stopping at the first look that is sure errs no more often than that chance.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.special import ndtri, stdtrit

from kerntax.statistics.intervals import CHANCE, Interval, ratio_margin, t_quantile

_POWER = 0.8  # how often the first look is meant to be enough


@dataclass(frozen=True)
class Look:
    """`times` has a row for each independent round, and a column for each side."""

    times: pd.DataFrame
    number: int = 1

    def share_of(self, chance: float) -> float:
        return chance / (self.number * (self.number + 1))

    def slower(self, side: str, than: str, chance: float, by: float = 0) -> bool:
        """Whether `side` surely takes over 1 + `by` times as long."""
        return self._above(self.times[side], self.times[than] * (1 + by), chance)

    def faster(self, side: str, than: str, chance: float, by: float = 0) -> bool:
        """Whether `side` surely takes under 1 + `by` times as long."""
        return self._above(self.times[than] * (1 + by), self.times[side], chance)

    def beyond(self, rise: "Rise", share: float, chance: float) -> bool:
        """Whether the rise is surely more than `share` of the ends' difference."""
        return self._above(*self._weighed(rise, share), chance)

    def short_of(self, rise: "Rise", share: float, chance: float) -> bool:
        """Whether the rise is surely less than `share` of the ends' difference."""
        upper, lower = self._weighed(rise, share)
        return self._above(lower, upper, chance)

    def change(self, side: str, than: str) -> tuple[float, Interval | None]:
        """In percent, with a 95% interval that holds at whichever look the rounds stop."""
        before, after = self.times[than], self.times[side]
        ratio = float(after.mean() / before.mean())
        if (margin := ratio_margin(before, after)) is None:
            return (ratio - 1) * 100, None
        width = margin.log_width / t_quantile(margin.freedom) * self._reach()
        return (ratio - 1) * 100, replace(margin, log_width=width).change_pct(ratio)

    def share(self, rise: "Rise") -> tuple[float | None, Interval | None]:
        """The rise, in percent of the ends' difference, with Fieller's interval.

        There is no interval unless these rounds alone show that the ends differ.
        """
        times = self.times
        part, whole = times[rise.side] - times[rise.base], times[rise.slow] - times[rise.fast]
        top, bottom = float(part.mean()), float(whole.mean())
        if bottom <= 0:
            return None, None
        errors = np.cov(part, whole) / len(times) * self._reach() ** 2
        a, b, c = bottom**2 - errors[1, 1], top * bottom - errors[0, 1], top**2 - errors[0, 0]
        if not a > 0:
            return 100 * top / bottom, None
        root = math.sqrt(max(b * b - a * c, 0))
        return 100 * top / bottom, (float(100 * (b - root) / a), float(100 * (b + root) / a))

    def _reach(self) -> float:
        return float(stdtrit(len(self.times) - 1, 1 - self.share_of(CHANCE) / 2))

    def _weighed(self, rise: "Rise", share: float) -> "tuple[pd.Series[float], pd.Series[float]]":
        """side - base against share x (slow - fast), with each minus moved to the other side."""
        times = self.times
        return (
            times[rise.side] + share * times[rise.fast],
            times[rise.base] + share * times[rise.slow],
        )

    def _above(self, upper: "pd.Series[float]", lower: "pd.Series[float]", chance: float) -> bool:
        ratio = float(upper.mean() / lower.mean())
        margin = ratio_margin(lower, upper) if ratio > 1 else None
        return margin is not None and margin.p_value(ratio) / 2 < self.share_of(chance)


@dataclass(frozen=True)
class Rise:
    """How much longer `side` takes than `base`, to be set against `slow` less `fast`."""

    side: str
    base: str
    fast: str
    slow: str


def rounds_to_place(ends: pd.DataFrame, rise: Rise, chance: float, least: int, most: int) -> int:
    """For a first look that will probably tell a rise of none or all from one of a half.

    `ends` are earlier rounds of the two ends, and the other sides are taken to be as noisy.
    """
    gaps = ends[rise.slow] - ends[rise.fast]
    weights = dict.fromkeys((rise.side, rise.base, rise.fast, rise.slow), 0.0)
    for side, weight in (rise.side, 1), (rise.base, -1), (rise.fast, 0.5), (rise.slow, -0.5):
        weights[side] += weight
    spread = float(gaps.std()) / math.sqrt(2) * math.hypot(*weights.values())
    first = Look(ends).share_of(chance)
    for rounds in range(least, most):
        reach = stdtrit(rounds - 1, 1 - first) + ndtri(_POWER)
        if gaps.mean() / 2 * math.sqrt(rounds) >= reach * spread:
            return rounds
    return most
