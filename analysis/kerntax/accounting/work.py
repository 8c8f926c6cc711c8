"""Bring runs that did unequal work to the same amount, so that their times can be subtracted."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from kerntax.accounting.differences import Floats
from kerntax.recording import RecordedMode
from kerntax.recording.tick_times import PROBE_TICKS, tick_times, timing_pass
from kerntax.statistics.matching import Unit
from kerntax.timing import TimingOptions


@dataclass(frozen=True, eq=False)
class Work:
    """`unit` is what the headline of the two modes' comparison is per."""

    baseline: RecordedMode
    other: RecordedMode
    unit: Unit
    options: TimingOptions

    def scales(self, mode: RecordedMode, pass_name: str) -> Floats:
        """For each run of a pass, the factor that gives it as much work as a baseline run has."""
        runs = mode.runs_of(pass_name)
        if self.unit == "op":
            # Traced runs do less in a fixed time, so only the headline's runs set the amount.
            usual_ops = self.baseline.runs_of(timing_pass(self.baseline))["ops"].mean()
            return np.asarray(usual_ops / runs["ops"], float)
        usual, others = (self._ticks(one, timing_pass(one)) for one in (self.baseline, self.other))
        # A headline per run may have left out the ticks that only one mode has. The ledger has not.
        if self.unit == "run" and usual.median() == others.median():
            return np.ones(len(runs))
        if pass_name == "bare" and mode.first.manifest.tick_type in PROBE_TICKS:
            # It could not count its ticks. Its round's timed run stands in, with its own noise.
            timed = self._ticks(mode, timing_pass(mode))
            ticks = runs["pair"].map(timed.set_axis(mode.runs["pair"][timed.index]))
            return np.asarray(usual.mean() / ticks.fillna(timed.mean()), float)
        return np.asarray(usual.mean() / self._ticks(mode, pass_name), float)

    def _ticks(self, mode: RecordedMode, pass_name: str) -> "pd.Series[int]":
        counts = tick_times(mode, pass_name, self.options).groupby("run").size()
        return counts.reindex(mode.runs_of(pass_name).index, fill_value=1)
