"""Callers whose total changed through many callees, each too small to be listed."""

from collections.abc import Iterator

import numpy as np

from kerntax.explain.functions.columns import Columns
from kerntax.explain.functions.results import (
    FunctionChange,
)
from kerntax.explain.functions.table import FunctionTable
from kerntax.explain.ledger.rows import Mask
from kerntax.statistics.intervals import Floats

_MOST_CALLERS = 10
_LEAST_PART_LEFT = 0.5


def changed_callers(table: FunctionTable) -> Iterator[FunctionChange]:
    """The innermost functions whose totals changed through callees of which none is listed."""
    listed = list(table.listed)
    left: list[Mask] = [
        np.asarray(~np.isin(list(side.owners.values()), listed).any(axis=0)) for side in table.sides
    ]

    pairs = list(zip(table.sides, left, strict=True))

    def remaining() -> Floats:
        before, after = ((side.mean_by_path * among) @ side.within for side, among in pairs)
        return np.asarray(after - before)

    first = table.yardstick.between(*(side.totals(among) for side, among in pairs))
    chances, depths, now = first.discoveries(), _depths(table.sides[1]), remaining()
    found, sizes = 0, first.smaller.round().tolist()
    for number in sorted(chances, key=lambda n: (sizes[n], -depths[n])):
        in_both = all(side.present[number] for side in table.sides)
        if number in table.listed or not in_both or not table.has_total(number):
            continue
        if now[number] / first.change[number] < _LEAST_PART_LEFT:
            continue
        row = table.row(number, chances[number])
        if any(end * first.change[number] <= 0 for end in row.total_delta_ns_ci or (0,)):
            continue
        yield row
        if (found := found + 1) == _MOST_CALLERS:
            return
        for side, among in pairs:
            among[side.sampled.paths.path_at[side.functions == number]] = False
        now = remaining()


def _depths(side: Columns) -> list[float]:
    """How far from the root each function is, on average."""
    paths = side.sampled.paths
    depth = np.arange(len(paths.flat)) - paths.starts[paths.path_at]
    sums, counts = (np.bincount(side.functions, one, side.count) for one in (depth, None))
    return list(sums / counts.clip(min=1))
