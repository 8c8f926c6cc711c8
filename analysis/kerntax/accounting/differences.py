"""The difference between two modes in each state and in CPU time, with its uncertainty.

Within one boot, the difference is the median over rounds, and its error comes from resampling
both the rounds and the calibration. Between boots, each boot is one observation.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import stdtrit

Floats = NDArray[np.float64]

_Pick = tuple[NDArray[np.intp], ...]

_RESAMPLES = 400
_CELLS_AT_ONCE = 500_000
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
        """The values under each row of `prices`, indexed by that row, quantity and run."""
        values = self.values.T[None]
        if self.events is None or prices is None:
            return values
        return np.asarray(values + (prices @ self._by_price).reshape(-1, *values.shape[1:]))

    @cached_property
    def _by_price(self) -> Floats:
        assert self.events is not None
        return self.events.T.reshape(self.events.shape[-1], -1)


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

    def estimate(draws: Sequence[np.random.Generator | None]) -> tuple[Floats, Floats]:
        picks = [(rounds.pick(draw) if rounds else (), rows.pick(draw)) for draw in draws]
        first = second = None
        if rounds and baseline.prices is not None and other.prices is not None:
            prices = (side.to_numpy().T[None] for side in (baseline.prices, other.prices))
            first, change = rounds.compare(next(prices), next(prices), [one for one, _ in picks])
            second = first + change
        tables = baseline.corrected(first), other.corrected(second)
        return rows.compare(*tables, [one for _, one in picks])

    at_once = max(_CELLS_AT_ONCE // max(baseline.values.size, other.values.size, 1), 1)
    replicates = [
        estimate([random] * min(at_once, resamples - done))[1]
        for done in range(0, resamples, at_once)
    ]
    level, delta = estimate([None])
    return Difference(level[0], delta[0], np.concatenate(replicates), rows.size)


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

    def pick(self, draw: np.random.Generator | None) -> _Pick:
        """Each side's rows: a resample if there is a `draw`."""
        ours, theirs = self.rows
        if draw is None:
            return ours, theirs
        picks = draw.integers(len(ours), size=len(ours))
        their_picks = picks if self.paired else draw.integers(len(theirs), size=len(theirs))
        return ours[picks], theirs[their_picks]

    def compare(
        self, before: Floats, after: Floats, picks: Sequence[_Pick]
    ) -> tuple[Floats, Floats]:
        """For each pick, the median of `before` and the change.

        The tables are indexed by pick, quantity and row. One table may serve all picks.
        """
        before, after = (
            np.stack(
                [table[n % len(table)].take(pick[side], axis=1) for n, pick in enumerate(picks)]
            )
            for side, table in enumerate((before, after))
        )
        level = _median(before)
        return level, _median(after - before) if self.paired else _median(after) - level


def _median(values: Floats) -> Floats:
    """Along the last axis. Sorting many short rows is several times faster than `np.median`."""
    ordered, size = np.sort(values), values.shape[-1]
    return np.asarray((ordered[..., (size - 1) // 2] + ordered[..., size // 2]) / 2)


def _boot_medians(sample: Sample) -> Floats:
    medians = []
    for boot in sample.runs["boot"].unique():
        prices = sample.prices
        if prices is not None and boot in prices.index.get_level_values("boot"):
            prices = prices.loc[[boot]]
        values = sample.corrected(None if prices is None else prices.median().to_numpy()[None])[0].T
        medians.append(np.median(values[(sample.runs["boot"] == boot).to_numpy()], axis=0))
    return np.array(medians)


def _noise_of_mean(values: Floats, random: np.random.Generator) -> Floats:
    """Replicates of the error of a mean, which keep the correlations between quantities."""
    count = len(values)
    weights = random.standard_normal((_RESAMPLES, count))
    return np.asarray(weights @ (values - values.mean(axis=0)) / np.sqrt(count * (count - 1)))
