"""Two recorded modes with their runs brought to the same work, so that they can be compared."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from kerntax.explain.caching import once_per_mode
from kerntax.explain.prices.model import Prices
from kerntax.recording import RecordedMode
from kerntax.recording.tick_times import PROBE_TICKS, tick_times, timing_pass
from kerntax.statistics.deltas import Delta, RunFigures, deltas_between
from kerntax.statistics.intervals import Drift, Floats, MeanChange, independent, mean_change
from kerntax.statistics.matching import Unit
from kerntax.timing import TimingOptions


@dataclass(frozen=True, eq=False)
class MatchedModes:
    """Every figure is compared as the headline is: per `unit`, and over rounds or `by_boot`.

    Figures are of whole runs, or if `counted_only` of the ticks that the headline counts.
    """

    baseline: RecordedMode
    other: RecordedMode
    unit: Unit
    options: TimingOptions
    by_boot: bool = False
    counted_only: bool = False

    @property
    def modes(self) -> tuple[RecordedMode, RecordedMode]:
        return self.baseline, self.other

    @cached_property
    def amount(self) -> float:
        """How many of `unit` a baseline run does. Traced runs may do fewer, and do not count."""
        if self.unit == "op":
            return float(self.baseline.runs_of(timing_pass(self.baseline))["ops"].mean())
        return float(self._timed_ticks(self.baseline).mean()) if self.unit == "tick" else 1.0

    @property
    def work(self) -> float:
        """As `amount`, but a run that has ticks is as many as its figures cover."""
        ticked = self.unit == "run" and self.baseline.first.manifest.tick
        return float(self._timed_ticks(self.baseline).median()) if ticked else self.amount

    def counted(self, mode: RecordedMode) -> range:
        """The ticks that count: no warm-up, and per run only those that both modes have."""
        end = sys.maxsize
        if self.unit == "run":
            counts = (_tick_counts(one, timing_pass(one), self.options) for one in self.modes)
            end = min(int(own.quantile(0.5, interpolation="higher")) for own in counts)
        return range(mode.ticks_to_skip(self.options.skip_ticks), end)

    def ratio(
        self, figures: Sequence["pd.Series[float]"], drift: Sequence[Drift] = ()
    ) -> MeanChange:
        """The change in percent of a figure that some runs of each mode have."""
        before, after = (
            independent(values, mode.runs["boot" if self.by_boot else "pair"][values.index])
            for mode, values in zip(self.modes, figures, strict=True)
        )
        return mean_change(before, after, drift)

    def deltas(self, figures: Sequence[RunFigures]) -> list[Delta]:
        """The changes in figures that are to be added up."""
        return deltas_between(*figures, by_boot=self.by_boot)

    def traced_figures(
        self, mode: RecordedMode, values: Floats, counts: Floats, events: Floats, prices: Prices
    ) -> RunFigures:
        """Figures of the ledger runs, each brought to a baseline run's work."""
        scales = self.scales(mode, "ledger")[:, None]
        scaled = values * scales, counts * scales, events * scales[..., None]
        return RunFigures(mode.runs_of("ledger"), *scaled, prices.rounds)

    def scales(self, mode: RecordedMode, pass_name: str) -> Floats:
        """For each run of a pass, the factor that gives it as much work as a baseline run has."""
        runs = mode.runs_of(pass_name)
        if self.unit == "op":
            return np.asarray(self.amount / runs["ops"], float)
        if not any(one.first.manifest.tick for one in self.modes):
            return np.ones(len(runs))
        usual, others = map(self._timed_ticks, self.modes)
        # A headline per run may have left out ticks that only one mode has. Whole runs have not.
        if self.unit == "run" and usual.median() == others.median():
            return np.ones(len(runs))
        if pass_name in ("bare", "counters") and mode.first.manifest.tick_type in PROBE_TICKS:
            # It could not count its ticks. Its round's timed run stands in, with its own noise.
            timed = self._timed_ticks(mode)
            ticks = runs["pair"].map(timed.set_axis(mode.runs["pair"][timed.index]))
            return np.asarray(usual.mean() / ticks.fillna(timed.mean()), float)
        return np.asarray(usual.mean() / self._ticks(mode, pass_name), float)

    def _timed_ticks(self, mode: RecordedMode) -> "pd.Series[int]":
        return self._ticks(mode, timing_pass(mode))

    def _ticks(self, mode: RecordedMode, pass_name: str) -> "pd.Series[int]":
        counts = _tick_counts(mode, pass_name, self.options)
        if not self.counted_only:
            return counts
        counted = self.counted(mode)
        return (counts.clip(upper=counted.stop) - counted.start).clip(lower=1)


@once_per_mode
def _tick_counts(mode: RecordedMode, pass_name: str, options: TimingOptions) -> "pd.Series[int]":
    counts = tick_times(mode, pass_name, options).groupby("run").size()
    return counts.reindex(mode.runs_of(pass_name).index, fill_value=1)
