"""How much of a counter's change may only follow from the runs' being longer or shorter.

A counter of the whole machine is the workload's own events plus a background rate times the run's
length. Runs of one mode do the same work in different times, so they show how high that rate can
be. Faults that make a run longer are thus told from those that a longer run merely meets.
"""

from collections.abc import Sequence

import numpy as np

from kerntax.statistics.deltas import RunFigures
from kerntax.statistics.intervals import Floats, t_quantile


def most_from_length(sides: Sequence[RunFigures], lengths_ns: Sequence[Floats]) -> Floats:
    """For each counter, the largest change that the lengths can explain. It has their sign."""
    spreads, rates = [], []
    for side, length_ns in zip(sides, lengths_ns, strict=True):
        table, boots = np.column_stack([length_ns, side.values]), side.runs["boot"].to_numpy()
        spreads += [
            table[boots == b] - table[boots == b].mean(axis=0) for b in dict.fromkeys(boots)
        ]
        rates.append(side.values.mean(axis=0) / length_ns.mean())
    spread = np.concatenate(spreads)
    x, y = spread[:, 0], spread[:, 1:]
    # No background can be more than all that a mode has.
    rate = np.min(rates, axis=0)
    if (freedom := len(x) - len(spreads) - 1) > 0 and x @ x > 0:
        slope = x @ y / (x @ x)
        error = np.sqrt(((y - np.outer(x, slope)) ** 2).sum(axis=0) / freedom / (x @ x))
        rate = np.clip(slope + t_quantile(freedom) * error, 0, rate)
    before_ns, after_ns = (length_ns.mean() for length_ns in lengths_ns)
    return np.asarray(rate * (after_ns - before_ns))
