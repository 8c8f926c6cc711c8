"""Which processes, cgroups and CPUs the extra time of a mode fell on."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from kerntax.explain.causes.results import GroupChange
from kerntax.explain.ledger.groups import BUSY_KINDS, GROUPINGS, Groups, groups_of
from kerntax.explain.ledger.totals import ModeTotals
from kerntax.recording import RecordedMode
from kerntax.statistics.deltas import Sample, deltas_between
from kerntax.statistics.intervals import Floats

Side = tuple[RecordedMode, ModeTotals, Floats]
"""A mode, its totals, and the factors that bring its runs to the baseline's amount of work."""


def group_changes(sides: Sequence[Side], drift: float, *, by_boot: bool) -> Iterator[GroupChange]:
    """For each grouping in turn, the largest change first."""
    for by in GROUPINGS:
        groups = [groups_of(mode, totals, by) for mode, totals, _ in sides]
        names = groups[0].names.append(groups[1].names).unique()
        if names.empty:
            continue
        samples = [_sample(side, own, names) for side, own in zip(sides, groups, strict=True)]
        changes = deltas_between(*samples, by_boot=by_boot)
        changes = changes.drifting(drift, np.ones(len(changes.delta), bool))
        shape = len(names), len(BUSY_KINDS) + 1
        before, delta = changes.baseline.reshape(shape), changes.delta.reshape(shape)
        margins = changes.margin(changes.replicates.reshape(-1, *shape)[..., -1])
        for group in np.argsort(-np.abs(delta[:, -1]), kind="stable"):
            total = float(delta[group, -1])
            margin = None if margins is None else float(margins[group])
            yield GroupChange(
                by=by,
                name=str(names[group]),
                baseline_ns=float(before[group, -1]),
                delta_ns=total,
                delta_ns_ci=None if margin is None else (total - margin, total + margin),
                leading_kind=BUSY_KINDS[int(np.argmax(delta[group, :-1] * np.sign(total)))],
            )


def _sample(side: Side, groups: Groups, names: pd.Index) -> Sample:
    """Each group's busy kinds, then their sum. A group that this side lacks is zero."""
    mode, totals, scales = side
    places = names.get_indexer(groups.names)

    def spread(array: Floats) -> Floats:
        busy = array[:, :, : len(BUSY_KINDS)]
        full = np.zeros((len(array), len(names), len(BUSY_KINDS) + 1, *array.shape[3:]))
        full[:, places] = np.concatenate([busy, busy.sum(axis=2, keepdims=True)], axis=2)
        return np.asarray((full.reshape(len(array), -1, *array.shape[3:]).T * scales).T)

    times, counts, events = map(spread, (groups.time_ns, groups.count, groups.events))
    return Sample(mode.runs_of("ledger"), times, counts, events, totals.prices)
