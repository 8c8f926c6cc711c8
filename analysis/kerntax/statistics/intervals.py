"""95% intervals for a mean, and for the ratio of two means, over independent units.

Every interval is built on the logarithm of the mean, by the delta method. It therefore stays
above zero, and swapping the two sides gives exactly the reciprocal.
"""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import stdtrit

Floats = NDArray[np.float64]

_QUANTILE = 0.975
_RUNS_TO_SEE_DRIFT = 10


@dataclass(frozen=True)
class Margin:
    """Half the width of an interval, as a natural logarithm."""

    log_width: float
    paired: bool = False
    drifting: bool = False

    def around(self, value: float) -> tuple[float, float]:
        """The interval's two ends."""
        factor = math.exp(self.log_width)
        return value / factor, value * factor


def mean_margin(values: Floats) -> Margin | None:
    """For the mean of `values`, which are in the order measured. None if they give no interval."""
    if len(values) < 2 or values.mean() <= 0:
        return None
    likeness = _likeness(values)
    count = _worth(values, likeness)
    return Margin(_t(count - 1) * math.sqrt(_variance(values) / count), drifting=likeness > 0)


def ratio_margin(baseline: "pd.Series[float]", other: "pd.Series[float]") -> Margin | None:
    """For the ratio of two means. Units that have the same index label are paired."""
    if min(len(baseline), len(other)) < 2 or min(baseline.mean(), other.mean()) <= 0:
        return None
    shared = len(baseline.index.intersection(other.index))
    if shared >= 2 and 2 * shared > max(len(baseline), len(other)):
        return _paired(baseline, other, shared)
    return _unpaired(np.asarray(baseline, float), np.asarray(other, float))


def _paired(baseline: "pd.Series[float]", other: "pd.Series[float]", shared: int) -> Margin:
    # Each round's pull on the log ratio. With complete rounds this is the paired t interval; a
    # round that lacks one side still counts, through the side that it has.
    pulls = _pull(other).sub(_pull(baseline), fill_value=0).to_numpy(float)
    variance = float(pulls @ pulls) * shared / (shared - 1)
    return Margin(_t(shared - 1) * math.sqrt(variance), paired=True)


def _pull(values: "pd.Series[float]") -> "pd.Series[float]":
    return (values / values.mean() - 1) / len(values)


def _unpaired(baseline: Floats, other: Floats) -> Margin:
    # Welch's interval is too narrow when the side with few runs happens to miss the slow tail,
    # and Student's when that side is the noisier. The wider of the two holds in both cases.
    likeness = _likeness(baseline, other)
    var_a, n_a = _variance(baseline), _worth(baseline, likeness)
    var_b, n_b = _variance(other), _worth(other, likeness)
    a, b = var_a / n_a, var_b / n_b
    if a + b == 0:
        return Margin(0.0)
    share = a / (a + b)
    welch = _t(1 / (share**2 / (n_a - 1) + (1 - share) ** 2 / (n_b - 1))) * math.sqrt(a + b)
    freedom = n_a + n_b - 2
    pooled = ((n_a - 1) * var_a + (n_b - 1) * var_b) / freedom
    student = _t(freedom) * math.sqrt(pooled * (1 / n_a + 1 / n_b))
    return Margin(max(welch, student), drifting=likeness > 0)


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


def _t(freedom: float) -> float:
    return float(stdtrit(freedom, _QUANTILE))
