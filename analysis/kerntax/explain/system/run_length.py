"""How much of a counter's change may only follow from the runs' being longer or shorter.

A counter of the whole machine is the workload's own events plus a background rate times the run's
length. Runs of one mode do the same work in different times, so they show how high that rate can
be. Faults that make a run longer are thus told from those that a longer run merely meets.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from kerntax.statistics.intervals import Floats, t_quantile

Side = tuple["pd.Series[str]", Floats, Floats]
"""Each run's boot, its length, and its row of counters."""


def most_from_length(sides: Sequence[Side]) -> Floats:
    """For each counter, the largest change that the lengths can explain. It has their sign."""
    lengths, counters, groups = [], [], 0
    for boots, length_ns, values in sides:
        table = pd.DataFrame(np.column_stack([length_ns, values]))
        spread = (table - table.groupby(boots.to_numpy()).transform("mean")).to_numpy()
        lengths.append(spread[:, 0])
        counters.append(spread[:, 1:])
        groups += boots.nunique()
    x, y = np.concatenate(lengths), np.concatenate(counters)
    # No background can be more than all that a mode has.
    rate = np.min([values.mean(axis=0) / ns.mean() for _, ns, values in sides], axis=0)
    if (freedom := len(x) - groups - 1) > 0 and x @ x > 0:
        slope = x @ y / (x @ x)
        error = np.sqrt(((y - np.outer(x, slope)) ** 2).sum(axis=0) / freedom / (x @ x))
        rate = np.clip(slope + t_quantile(freedom) * error, 0, rate)
    before_ns, after_ns = (length_ns.mean() for _, length_ns, _ in sides)
    return np.asarray(rate * (after_ns - before_ns))
