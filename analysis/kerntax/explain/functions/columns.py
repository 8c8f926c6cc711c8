"""Sum a mode's samples into a column for each function: its own time, or its total."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse

from kerntax.explain.functions.sampled import NOWHERE, Owner, SampledPass
from kerntax.explain.ledger.rows import Ints, Mask
from kerntax.statistics.intervals import Floats
from kerntax.statistics.sampled_times import SampledRuns

_LABELS = ["pair", "boot", "turn"]


@dataclass(frozen=True, eq=False)
class Columns:
    """One side. `functions` has the function at each place of its paths, of `count` in all.

    `owners` has the function whose own time each path is, or `NOWHERE`. `times` and `squares` have
    a row for each run and a column for each path. `runs` and `bare` are as in `SampledRuns`.
    """

    sampled: SampledPass
    functions: Ints
    count: int
    owners: dict[Owner, Ints]
    runs: pd.DataFrame
    bare: pd.DataFrame | None
    times: sparse.csr_array
    squares: sparse.csr_array

    @cached_property
    def present(self) -> Mask:
        """The functions that are anywhere in a stack."""
        return np.bincount(self.functions, minlength=self.count) > 0

    @cached_property
    def within(self) -> sparse.csr_array:
        """1 where a path counts towards a function's total, however often it recurs there."""
        paths = self.sampled.paths
        counts = paths.in_kernel | ~paths.interrupted[paths.path_at]
        places = paths.path_at[counts], self.functions[counts]
        marks = self._marks(*places, self.count)
        marks.data[:] = 1
        return marks

    @cached_property
    def mean_by_path(self) -> Floats:
        """Each path's time in a run, without regard to boots."""
        return np.asarray(self.times.sum(axis=0) * self.cpu_ns / (self.runs["cpu_ns"].sum() or 1))

    @property
    def cpu_ns(self) -> float:
        """Of a run."""
        return float((self.runs if self.bare is None else self.bare)["cpu_ns"].mean())

    def own(self, among: Mask | bool = True) -> SampledRuns:
        """The own times, in the paths that are `among` those chosen."""
        chosen = [np.flatnonzero(among & (one != NOWHERE)) for one in self.owners.values()]
        functions = [one[at] for one, at in zip(self.owners.values(), chosen, strict=True)]
        return self.summed(np.concatenate(chosen), np.concatenate(functions), self.count)

    def totals(self, among: Mask | None = None) -> SampledRuns:
        """Likewise the totals."""
        if among is None:
            return self._sums(self.within)
        return self._sums(sparse.csr_array(self.within * among[:, None]))

    def summed(self, paths: Ints, columns: Ints, count: int) -> SampledRuns:
        """`count` columns, with each of `paths` added to its one of `columns`."""
        return self._sums(self._marks(paths, columns, count))

    def with_owners(self, owners: dict[Owner, Ints]) -> "Columns":
        return replace(self, owners=owners)

    def _marks(self, paths: Ints, columns: Ints, count: int) -> sparse.csr_array:
        shape = self.times.shape[1], count
        return sparse.csr_array((np.ones(len(paths)), (paths, columns)), shape)

    def _sums(self, marks: sparse.csr_array) -> SampledRuns:
        values, squares = ((table @ marks).toarray() for table in (self.times, self.squares))
        return SampledRuns(self.runs, values, squares, self.bare)


def columns_of(
    sampled: SampledPass, numbers: Ints, count: int, scales: Floats, bare: pd.DataFrame | None
) -> Columns:
    """`numbers` are the functions of its frames. `scales` bring each run to the same work."""
    weights = sampled.samples["weight"] * sampled.samples["run"].map(
        pd.Series(scales, sampled.runs.index)
    )
    times, functions = sampled.summed(weights), numbers[sampled.paths.flat]
    # Beside bare runs, shares are of the kernel's own account, so unsampled time stays unassigned.
    cpu_ns = times.sum(axis=1) if bare is None else sampled.runs["cpu_ns"] * scales
    owners = {
        space: np.where(places == NOWHERE, NOWHERE, functions[places])
        for space, places in sampled.paths.owners.items()
    }
    runs = sampled.runs[_LABELS].assign(cpu_ns=cpu_ns)
    return Columns(sampled, functions, count, owners, runs, bare, times, sampled.summed(weights**2))
