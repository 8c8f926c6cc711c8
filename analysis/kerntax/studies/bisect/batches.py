"""Batches of bare rounds. Each is a recording, which gets its name only once it is whole."""

import math
import time
from collections.abc import Sequence
from itertools import count, takewhile
from pathlib import Path

import pandas as pd

from kerntax.collect.privileges import hand_over, make_folder
from kerntax.collect.recorder import OnProgress
from kerntax.collect.targets.faults import DownError
from kerntax.explain.bisection import short
from kerntax.explain.study import Study, load_study
from kerntax.model.errors import InputError, MeasurementError
from kerntax.model.notices import Notice
from kerntax.statistics.effect import measure_effect
from kerntax.statistics.matching import match
from kerntax.studies.bisect.search import UnusableError
from kerntax.studies.bisect.sides import Sides
from kerntax.studies.bisect.worktrees import remove
from kerntax.studies.request import Request
from kerntax.timing import TimingOptions

# Without a budget, a measurement is given up once it has had both of these.
PATIENCE_S = 15 * 60
PATIENCE_IN_BATCHES = 4

_LARGEST_BATCH = 10  # times the largest first one
# A commit hangs if a run takes this much longer than the longest of the ends.
_HUNG_TIMES, _HUNG_S = 20, 60


class Batches:
    """The `Rounds` of a search. `deadline` is by `time.monotonic()`."""

    def __init__(
        self,
        sides: Sides,
        folder: Path,
        timing: TimingOptions,
        deadline: float | None,
        on_progress: OnProgress,
    ) -> None:
        self._sides, self._folder, self._timing = sides, folder, timing
        self._deadline, self._on_progress = deadline, on_progress
        self.least, self.usual, self.most = sides.least, sides.usual, sides.most
        self._began: dict[str, float] = {}
        self._side_s = 0.0  # what one side of one round has lately taken
        self._timeout: str | None = sides.request.options["timeout"]
        self.unsettled: list[Notice] = []
        """The first such warning of any batch, since each of them steers the search."""

    def paths(self, name: str) -> list[Path]:
        """The finished batches of one measurement."""
        paths = (self._folder / name / f"{number:02}" for number in count(1))
        return list(takewhile(Path.exists, paths))

    def made(self, name: str, commits: Sequence[str]) -> list[pd.DataFrame]:
        return [self._read(path, commits) for path in self.paths(name)]

    def make(self, name: str, commits: Sequence[str], size: int) -> pd.DataFrame | None:
        made, downs = len(self.paths(name)), self._folder / name / "downs"
        # Or else a kernel that hangs the machine would be booted again at every resumption.
        if len(commits) > 2 and downs.exists() and downs.stat().st_size > 1:
            raise UnusableError(commits[-1], "has twice left the machine without an answer")
        if not self._affordable(size, len(commits)):
            return None
        self._sides.builds.have(commits)
        began = time.monotonic()
        spent_s = began - self._began.setdefault(name, began)
        if self._deadline is None and spent_s > PATIENCE_S and made >= PATIENCE_IN_BATCHES:
            return None
        if not (size := self._affordable(size, len(commits))):
            return None
        path = self._folder / name / f"{made + 1:02}"
        make_folder(path.parent)
        try:
            return self._record_or_blame(commits, size, path)
        except DownError:
            with downs.open("a") as file:
                file.write("\n")
            hand_over(downs)
            raise

    def _record_or_blame(self, commits: Sequence[str], size: int, path: Path) -> pd.DataFrame:
        for _ in range(2):
            try:
                return self._record(commits, size, path)
            except DownError:
                raise
            except MeasurementError as error:
                failure = error
                self._try_each(commits, path.parent)
        raise UnusableError(commits[-1], f"failed twice, although never alone: {failure}")

    def _affordable(self, size: int, sides: int) -> int:
        """So many of `size` rounds fit before the deadline, or 0 if they are too few."""
        size = min(size, self.most * _LARGEST_BATCH)
        if self._deadline is None:
            return size
        left_s = self._deadline - time.monotonic()
        fit = math.floor(left_s / (self._side_s * sides)) if self._side_s else size
        return min(size, fit) if left_s > 0 and fit >= self.least else 0

    def _record(self, commits: Sequence[str], size: int, path: Path) -> pd.DataFrame:
        partial = path.with_suffix(".partial")
        began = time.monotonic()
        self._sides.record(commits, self._bare(size, partial), self._on_progress)
        self._side_s = (time.monotonic() - began) / size / len(commits)
        times = self._read(partial, commits)
        partial.rename(path)
        return times

    def _try_each(self, commits: Sequence[str], folder: Path) -> None:
        """Find the one that fails. The good end is first: it fails if the machine is to blame."""
        for commit in commits[0], *reversed(commits[1:]):
            trial = folder / f"alone-{short(commit)}"
            try:
                self._sides.record([commit], self._bare(1, trial).changed(warmup="0"), _unheard)
            except DownError:
                raise
            except MeasurementError as error:
                raise UnusableError(commit, f"does not run: {error}") from None
            remove(trial)

    def _bare(self, size: int, output: Path) -> Request:
        remove(output)
        unwanted = dict.fromkeys(("precision", "budget", "counters", "powercap"))
        request = self._sides.sized(size)
        return request.changed(
            None, output=str(output), passes="bare", timeout=self._timeout, **unwanted
        )

    def _read(self, path: Path, commits: Sequence[str]) -> pd.DataFrame:
        study = load_study([(None, path)], self._timing)
        times = times_of(study, commits)
        warnings = (
            one for mode in study.recorded for part in mode.parts for one in part.manifest.warnings
        )
        self.unsettled = self.unsettled or [one for one in warnings if one.code == "unsettled"][:1]
        self._side_s = self._side_s or float(study.recorded[0].runs["time_ns"].mean()) / 1e9
        self._timeout = self._timeout or f"{_HUNG_S + _HUNG_TIMES * _longest_round_s(study):.0f}s"
        return times


def times_of(study: Study, commits: Sequence[str]) -> pd.DataFrame:
    """A column for each commit, and a row for each round or turn of boots. The mean of all is 1."""
    series = {one.mode: one for one in study.series}
    if missing := [short(commit) for commit in commits if short(commit) not in series]:
        raise MeasurementError(f"no run of {missing[0]} finished")
    first = series[short(commits[0])]
    columns: dict[str, pd.Series[float]] = {}
    for commit in commits[1:]:
        if (effect := measure_effect(first, series[short(commit)])).mean_pct is None:
            raise InputError(effect.notices[0].message)
        both = match(first, series[short(commit)])
        before, after = (side.values(both.unit, both.by_boot) for side in both.sides)
        if both.by_boot:  # they were made in turns, whether or not they were alive together
            before, after = before.reset_index(drop=True), after.reset_index(drop=True)
        # Each pair chooses its own unit, and the first side's mean converts between them.
        columns |= {commits[0]: before / before.mean(), commit: after / before.mean()}
    times = pd.DataFrame(columns).dropna()
    if len(times) < 2:
        raise MeasurementError("fewer than two rounds have a time of every commit")
    return times / float(times.to_numpy().mean())


def _longest_round_s(study: Study) -> float:
    """From start to start too, since --timeout also limits --prepare and the wait for a server."""
    runs = study.recorded[-1].runs
    gaps = runs["wall_start_ns"].dropna().sort_values().diff().dropna()
    return float(max([*runs["time_ns"], *gaps])) / 1e9


def _unheard(done: int, total: int, text: str) -> None:
    pass
