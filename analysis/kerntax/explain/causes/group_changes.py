"""Which processes, cgroups and CPUs the extra time of a mode fell on."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from kerntax.explain.causes.results import GroupChange
from kerntax.explain.ledger.corrections import StateTotals
from kerntax.explain.ledger.groups import BUSY_KINDS, GROUPINGS, GroupTotals, groups_of
from kerntax.explain.matched_modes import MatchedModes
from kerntax.statistics.intervals import Drift, Floats

_COLUMNS = len(BUSY_KINDS) + 1  # of each group: its busy kinds, then their sum


def group_changes(
    both: MatchedModes, totals: Sequence[StateTotals], speed: Drift | None
) -> Iterator[GroupChange]:
    """For each grouping in turn, the largest change first. `totals` are those of the two modes."""
    for by in GROUPINGS:
        groups = [groups_of(*side, by) for side in zip(both.modes, totals, strict=True)]
        names = groups[0].names.append(groups[1].names).unique()
        if names.empty:
            continue
        figures = [
            both.traced_figures(mode, *_columns(own, names), side.prices)
            for mode, side, own in zip(both.modes, totals, groups, strict=True)
        ]
        deltas, found = both.deltas(figures), []
        for number, name in enumerate(names):
            *parts, total = deltas[number * _COLUMNS : (number + 1) * _COLUMNS]
            leading = BUSY_KINDS[np.argmax([part.change * np.sign(total.change) for part in parts])]
            interval = total.drifting(speed).interval
            found.append(
                GroupChange(by, str(name), total.baseline, total.change, interval, leading)
            )
        yield from sorted(found, key=lambda change: -abs(change.delta_ns))


def _columns(groups: GroupTotals, names: pd.Index) -> tuple[Floats, Floats, Floats]:
    """Times, counts and events, with `_COLUMNS` for each name. A group that is absent is zero."""

    def spread(array: Floats) -> Floats:
        busy, per_column = array[:, :, : len(BUSY_KINDS)], array.shape[3:]
        full = np.zeros((len(array), len(names), _COLUMNS, *per_column))
        summed = np.concatenate([busy, busy.sum(axis=2, keepdims=True)], axis=2)
        full[:, names.get_indexer(groups.names)] = summed
        return full.reshape(len(array), -1, *per_column)

    return spread(groups.time_ns), spread(groups.count), spread(groups.events)
