"""Callers whose total changed through many callees, each too small to be listed."""

from collections.abc import Iterator

import numpy as np

from kerntax.explain.functions.columns import Columns
from kerntax.explain.functions.results import (
    FunctionChange,
)
from kerntax.explain.functions.table import FunctionTable
from kerntax.explain.ledger.rows import Mask
from kerntax.statistics.sampled_times import TimeChanges

_MOST_CALLERS = 10
_LEAST_PART_LEFT = 0.5


def changed_callers(table: FunctionTable) -> Iterator[FunctionChange]:
    """The innermost functions whose totals changed through callees of which none is listed."""
    listed = list(table.listed)
    left: list[Mask] = [
        ~(np.isin(side.owners["user"], listed) | np.isin(side.owners["kernel"], listed))
        for side in table.sides
    ]

    def remaining() -> TimeChanges:
        pairs = zip(table.sides, left, strict=True)
        return table.yardstick.between(*(side.totals(among) for side, among in pairs))

    first = now = remaining()
    chances, depths = first.discoveries(), _depths(table.sides[1])
    found = 0
    for number in sorted(chances, key=lambda n: (round(first.smaller[n]), -depths[n])):
        in_both = all(side.present[number] for side in table.sides)
        if number in listed or not in_both or not table.has_total(number):
            continue
        if now.change[number] / first.change[number] < _LEAST_PART_LEFT:
            continue
        row = table.row(number, chances[number])
        low, high = row.total_delta_ns_ci or (0, 0)
        if low * first.change[number] <= 0 or high * first.change[number] <= 0:
            continue
        yield row
        if (found := found + 1) == _MOST_CALLERS:
            return
        for side, among in zip(table.sides, left, strict=True):
            among[side.within[:, [number]].nonzero()[0]] = False
        now = remaining()


def _depths(side: Columns) -> list[float]:
    """How far from the root each function is, on average."""
    paths = side.sampled.paths
    depth = np.arange(len(paths.flat)) - paths.starts[paths.path_at]
    sums, counts = (np.bincount(side.functions, one, side.count) for one in (depth, None))
    return list(sums / counts.clip(min=1))
