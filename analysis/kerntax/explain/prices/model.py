"""The price model: all that the analysis knows of what one event costs in one mode."""

from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from kerntax.explain.caching import once_per_mode
from kerntax.explain.prices.calibration import EVENT_PRICES, round_prices
from kerntax.explain.prices.loops import LoopTimes, loop_times
from kerntax.model.states import State
from kerntax.recording import RecordedMode
from kerntax.statistics.deltas import Delta, price_deltas


@dataclass(frozen=True, eq=False)
class Prices:
    """What follows from the `timings` of a mode's calibration loops."""

    timings: pd.DataFrame
    times_mm_switches: bool = True  # if the ledger does not, they are priced as other switches are

    @cached_property
    def rounds(self) -> pd.DataFrame:
        """Each calibration round's own `PRICES`, whose spread is their error."""
        return round_prices(self.timings)

    @property
    def known(self) -> bool:
        """Whether the mode was calibrated."""
        return not self.rounds.empty

    @cached_property
    def each_ns(self) -> "pd.Series[float]":
        """The median of each of `PRICES`, or zero if they are not known."""
        return self.rounds.median().fillna(0.0)

    def of(self, event: State) -> float:
        """What one event costs, for a state among `EVENT_PRICES`."""
        return float(self.each_ns[EVENT_PRICES[event]])

    def rises_from(self, baseline: "Prices") -> dict[State, Delta]:
        """How much more each of `EVENT_PRICES` costs than in `baseline`."""
        sides = (side.rounds[list(EVENT_PRICES.values())] for side in (baseline, self))
        return dict(zip(EVENT_PRICES, price_deltas(*sides), strict=True))

    @cached_property
    def loops(self) -> LoopTimes:
        """The loops' whole times, for costs that the probes cannot set apart, such as refill."""
        return loop_times(self.timings)


@once_per_mode
def prices_of(mode: RecordedMode) -> Prices:
    return Prices(mode.calibration(), mode.observes("mm_switch_time"))
