"""Bring runs that did unequal work to the same amount, so that their times can be subtracted."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from kerntax.recording import RecordedMode
from kerntax.recording.tick_times import PROBE_TICKS, tick_times, timing_pass
from kerntax.statistics.intervals import Floats
from kerntax.statistics.matching import Unit
from kerntax.timing import TimingOptions


@dataclass(frozen=True, eq=False)
class MatchedModes:
    """`unit` is what the headline of the two modes' comparison is per."""

    baseline: RecordedMode
    other: RecordedMode
    unit: Unit
    options: TimingOptions
    _counted: dict[tuple[RecordedMode, str], "pd.Series[int]"] = field(default_factory=dict)

    @cached_property
    def amount(self) -> float:
        """How many of `unit` a baseline run does. Traced runs may do fewer, and do not count."""
        pass_name = timing_pass(self.baseline)
        if self.unit == "op":
            return float(self.baseline.runs_of(pass_name)["ops"].mean())
        return float(self._ticks(self.baseline, pass_name).mean()) if self.unit == "tick" else 1.0

    def scaled(
        self, mode: RecordedMode, pass_name: str, values: "pd.Series[float]"
    ) -> "pd.Series[float]":
        """A figure of some runs of a pass, each brought to a baseline run's work."""
        scales = pd.Series(self.scales(mode, pass_name), mode.runs_of(pass_name).index)
        return values * scales.loc[values.index]

    def scales(self, mode: RecordedMode, pass_name: str) -> Floats:
        """For each run of a pass, the factor that gives it as much work as a baseline run has."""
        runs = mode.runs_of(pass_name)
        if self.unit == "op":
            return np.asarray(self.amount / runs["ops"], float)
        if not any(one.first.manifest.tick for one in (self.baseline, self.other)):
            return np.ones(len(runs))
        usual, others = (self._ticks(one, timing_pass(one)) for one in (self.baseline, self.other))
        # A headline per run may have left out the ticks that only one mode has. The ledger has not.
        if self.unit == "run" and usual.median() == others.median():
            return np.ones(len(runs))
        if pass_name in ("bare", "counters") and mode.first.manifest.tick_type in PROBE_TICKS:
            # It could not count its ticks. Its round's timed run stands in, with its own noise.
            timed = self._ticks(mode, timing_pass(mode))
            ticks = runs["pair"].map(timed.set_axis(mode.runs["pair"][timed.index]))
            return np.asarray(usual.mean() / ticks.fillna(timed.mean()), float)
        return np.asarray(usual.mean() / self._ticks(mode, pass_name), float)

    def _ticks(self, mode: RecordedMode, pass_name: str) -> "pd.Series[int]":
        if (mode, pass_name) not in self._counted:
            counts = tick_times(mode, pass_name, self.options).groupby("run").size()
            runs = mode.runs_of(pass_name).index
            self._counted[mode, pass_name] = counts.reindex(runs, fill_value=1)
        return self._counted[mode, pass_name]
