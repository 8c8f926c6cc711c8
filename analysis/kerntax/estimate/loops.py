"""A mode's calibration loops, as replicates that carry their noise through any formula."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from kerntax.accounting.differences import Floats

REPLICATES = 400
_SEED = 0
_ESSENTIAL = ("syscall", "fault", "pipe", "thread_ping_pong", "process_ping_pong", "store_load")


@dataclass(frozen=True, eq=False)
class Loops:
    """The untraced time of one iteration, by loop and pages of working set.

    Element 0 of each array is the median over the rounds, and the others are medians of resamples.
    """

    times_ns: dict[tuple[str, int], Floats]

    def __call__(self, loop: str, pages: int = 0) -> Floats:
        """Zeros for a loop that could not run, such as a shootdown on one CPU."""
        return self.times_ns.get((loop, pages), np.zeros(1 + REPLICATES))

    def has(self, loop: str) -> bool:
        return (loop, 0) in self.times_ns

    def working_sets(self, loop: str) -> set[int]:
        return {pages for name, pages in self.times_ns if name == loop and pages}

    @property
    def usable(self) -> bool:
        timed = all((self(loop) > 0).all() for loop in _ESSENTIAL)
        return timed and all(map(self.working_sets, ("syscall", "process_ping_pong", "work")))


def loops_of(calibration: pd.DataFrame) -> Loops:
    """From `RecordedMode.calibration`.

    Loops with equally many rounds get the same resamples, so what shared a round stays together.
    """
    times = {}
    for _, rows in calibration[~calibration["traced"]].groupby(["loop", "pages"]):
        values = rows["each_ns"].to_numpy(float)
        picks = np.random.default_rng(_SEED).integers(len(values), size=(REPLICATES, len(values)))
        key = str(rows["loop"].iloc[0]), int(rows["pages"].iloc[0])
        times[key] = np.median(np.vstack([values, values[picks]]), axis=1)
    return Loops(times)


def most_refill(between_ns: Floats, refill_ns: Floats, available_ns: Floats) -> Floats:
    """The most refill per event that a program can have with `available_ns` between its events.

    Row N of the first two holds a loop's time between events, and its refill, at the Nth working
    set. A program may mix long and short gaps, so this is the least concave curve over those
    points and the origin. It is flat beyond them: a TLB or a predictor holds only so much.
    """
    origin = np.zeros((1, between_ns.shape[1]))
    time, cost = (np.vstack([origin, values.clip(min=0)]) for values in (between_ns, refill_ns))
    left, right = time[:, None], time[None, :]
    along = ((available_ns - left) / np.where(right > left, right - left, np.inf)).clip(0, 1)
    chords = cost[:, None] + along * (cost[None, :] - cost[:, None])
    return np.asarray(np.where(left <= available_ns, chords, 0).max(axis=(0, 1)))
