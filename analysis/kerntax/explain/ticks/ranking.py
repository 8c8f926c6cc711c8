"""Which ticks are furthest above their usual time.

A tick's usual time is its own median over the runs where it is the same work in each, and else the
median of all ticks. That alone would hide a tick that the kernel slows in every run, so time
outside the program's own code is also held against that of all ticks.
"""

from collections.abc import Iterable
from itertools import chain

import pandas as pd

from kerntax.explain.ticks.results import SlowTick

_NOTABLE = 0.2  # of a tick: with less, a long tick would recur for the timer interrupts it collects
_OUTLIER = 2  # another instance of a recurring tick is news only at this many times its excess
_HEAVY = 1.5
_COLUMNS = ["usual_ns", "excess_ns", "recurring", "slow_runs", "runs"]


def rank(ticks: pd.DataFrame, aligned: bool, limit: int) -> pd.DataFrame:
    """The worst of `ticks`, which has `tick`, `net_ns` and the program's own part, `work_ns`.

    The result has their index and `_COLUMNS`.
    """
    net, number = ticks["net_ns"], ticks["tick"]
    runs = number.groupby(number).transform("size")
    repeated = _repeated(runs)
    typical = float(net.median())
    same = _median(net, number)
    if aligned:
        # Where the time is all that is known, it all counts as work, and nothing recurs.
        outside = net - ticks["work_ns"]
        usual = same.where(repeated, typical)
        always = _median(outside, number) - outside.median()
    else:
        usual = pd.Series(typical, ticks.index)
        always = same - typical
    # An error in the probes' price, times a storm of events, could leave less than nothing.
    without = (same - always).clip(lower=same.min())
    recurs = repeated & (same - without > _NOTABLE * without.clip(lower=typical))
    stands_for = recurs & _median_instances(net, same, number)
    single = ~recurs | (net - same > _OUTLIER * always)
    usual = usual.mask(stands_for, without)
    slow = (net - without > always / 4).groupby(number).transform("sum")
    table = pd.DataFrame(
        {
            "usual_ns": usual,
            "excess_ns": net - usual,
            "recurring": stands_for,
            "slow_runs": slow.where(stands_for, 1),
            "runs": runs,
        }
    )
    listed: pd.Series[bool] = (stands_for | single) & (table["excess_ns"] > 0)
    return table[listed].nlargest(limit, "excess_ns")


def rank_heavy(ticks: pd.DataFrame, limit: int) -> pd.DataFrame:
    """The ticks whose median over the runs is well above that of all ticks. See `rank`."""
    net, number = ticks["net_ns"], ticks["tick"]
    runs = number.groupby(number).transform("size")
    same, typical = _median(net, number), float(net.median())
    slow = (net - typical > (same - typical) / 4).groupby(number).transform("sum")
    values = [typical, net - typical, True, slow, runs]
    table = pd.DataFrame(dict(zip(_COLUMNS, values, strict=True)))
    heavy: pd.Series[bool] = (
        _repeated(runs) & (same > _HEAVY * typical) & _median_instances(net, same, number)
    )
    return table[heavy].nlargest(limit, "excess_ns")


def _repeated(runs: "pd.Series[int]") -> "pd.Series[bool]":
    return (runs > 1) & (2 * runs > int(runs.max()))


def _median(values: "pd.Series[float]", number: "pd.Series[int]") -> "pd.Series[float]":
    """The lower one, so that one slow run of two does not become usual."""
    return number.map(values.groupby(number).quantile(0.5, interpolation="lower"))


def _median_instances(
    net: "pd.Series[float]", same: "pd.Series[float]", number: "pd.Series[int]"
) -> "pd.Series[bool]":
    equal: pd.Series[bool] = net == same
    return equal & equal.groupby(number).cumsum().eq(1)


def furthest(lists: Iterable[Iterable[SlowTick]], limit: int) -> list[SlowTick]:
    """The worst of several series' worst."""
    return sorted(chain.from_iterable(lists), key=lambda tick: -tick.excess_ns)[:limit]
