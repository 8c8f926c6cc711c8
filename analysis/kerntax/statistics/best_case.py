"""The change in the best case, which is the sum of each tick's fastest instance."""

from itertools import combinations

import numpy as np

from kerntax.statistics.alignment import fastest_of, tick_matrix
from kerntax.statistics.intervals import Floats, Margin, change_pct
from kerntax.statistics.matching import Match, Side, Unit

_FEWEST_ROUNDS = 5
_MOST_BLOCKS = 10
# A minimum rests on a few runs, so the spread of its halves says little. In simulations with
# normal, skewed and spiky noise, 95% of the errors were within 1.5 to 2.9 times that spread.
_REACH = 3.0
_FREEDOM = 3  # at which Student's t reaches about as far


def best_case_change(both: Match) -> float | None:
    if not both.aligned:
        return None
    runs = min(side.runs for side in both.sides)
    return change_pct(*(_best_case(side, runs, both.unit) for side in both.sides))


def best_case_margin(both: Match) -> Margin | None:
    """From how the ratio varies between all halves of the rounds. Only for paired runs of ticks."""
    first, second = (side.table for side in both.sides)
    if not both.aligned or both.by_boot or first is None or second is None:
        return None
    rounds = first["pair"][first["pair"].isin(second["pair"]) & (first["pair"] != "")]
    if len(rounds) < max(_FEWEST_ROUNDS, len(first) - 1, len(second) - 1) or not rounds.is_unique:
        return None
    blocks, sums = min(len(rounds), _MOST_BLOCKS), []
    for side, table in (both.baseline, first), (both.other, second):
        times = _per_unit(side, both.unit)
        if times is None or times.shape[1] < 2:
            return None
        times = times[table["pair"].isin(rounds)][
            table["pair"][table["pair"].isin(rounds)].argsort()
        ]
        least = np.array([times[block::blocks].min(axis=0) for block in range(blocks)])
        halves = combinations(range(blocks), blocks // 2)
        sums.append(np.array([least[list(half)].min(axis=0).sum() for half in halves]))
    if min(one.min() for one in sums) <= 0:
        return None
    return Margin(_REACH * float(np.log(sums[1] / sums[0]).std()), _FREEDOM, paired=True)


def _per_unit(side: Side, unit: Unit) -> Floats | None:
    """Times by run and tick, unless some run lacks ticks."""
    times = tick_matrix(side.series)
    if len(times) < side.runs:
        return None
    return np.asarray(times.to_numpy(float) / side.amounts(unit).to_numpy()[:, None])


def _best_case(side: Side, runs: int, unit: Unit) -> float | None:
    """The sum of each tick's fastest instance in `runs` runs, per `unit`."""
    if side.table is None:
        ticks = side.series.ticks
        if (ticks["runs"] != runs).any():
            return None  # a minimum over more runs cannot be taken back
        return float(ticks["min_ns"].sum() / side.amounts(unit).iloc[0])
    times = _per_unit(side, unit)
    return None if times is None else float(fastest_of(times, runs).sum())
