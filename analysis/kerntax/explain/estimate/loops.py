"""A mode's calibration loops, as replicates that carry their noise through any formula."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import ndtri, stdtrit

from kerntax.statistics.intervals import Floats

REPLICATES = 400
_SEED = 0
_ESSENTIAL = ("syscall", "fault", "pipe", "thread_ping_pong", "process_ping_pong", "store_load")


@dataclass(frozen=True, eq=False)
class Loops:
    """The untraced time of one iteration, by loop and pages of working set.

    Element 0 of each array is the median over a boot's rounds, averaged over the boots. The others
    are its replicates.
    """

    times_ns: dict[tuple[str, int], Floats]

    def __call__(self, loop: str, pages: int = 0) -> Floats:
        """Zeros for a loop that could not run, such as a shootdown on one CPU."""
        return self.times_ns.get((loop, pages), np.zeros(1 + REPLICATES))

    def has(self, loop: str) -> bool:
        return (loop, 0) in self.times_ns

    def working_sets(self, loop: str) -> set[int]:
        return {pages for name, pages in self.times_ns if name == loop and pages}

    def slowness(self, other: "Loops") -> Floats:
        """How many times as long as in `other` a loop takes that never enters the kernel."""
        pages = min(self.working_sets("work") & other.working_sets("work"), default=0)
        ours, theirs = self("work", pages), other("work", pages)
        timed = (ours > 0) & (theirs > 0) & (pages > 0)
        return np.divide(ours, theirs, out=np.ones(len(ours)), where=timed)

    def at_speed_of(self, other: "Loops") -> "Loops":
        """These loops, had the machine been as fast as it was for `other`."""
        slowness = self.slowness(other)
        return Loops({key: times / slowness for key, times in self.times_ns.items()})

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
        boots = [_resampled_medians(one) for _, one in rows.groupby("boot")["each_ns"]]
        key = str(rows["loop"].iloc[0]), int(rows["pages"].iloc[0])
        times[key] = _across_boots(np.array(boots))
    return Loops(times)


def _across_boots(boots: Floats) -> Floats:
    """One boot's rounds do not show how the next differs, so the boots' own spread is added.

    It is added as a ratio, with Student's t, so that no replicate of a time becomes negative.
    """
    mean, count = boots.mean(axis=0), len(boots)
    if count < 2 or (boots[:, 0] <= 0).any():
        return np.asarray(mean)
    deviations = np.log(boots[:, 0]) - np.log(boots[:, 0]).mean()
    weights = np.random.default_rng(_SEED).standard_normal((1 + REPLICATES, count))
    weights[0] = 0
    widening = stdtrit(count - 1, 0.975) / ndtri(0.975) / np.sqrt(count * (count - 1))
    return np.asarray(mean * np.exp(widening * weights @ deviations))


def _resampled_medians(times_ns: "pd.Series[float]") -> Floats:
    values = times_ns.to_numpy(float)
    picks = np.random.default_rng(_SEED).integers(len(values), size=(REPLICATES, len(values)))
    return np.asarray(np.median(np.vstack([values, values[picks]]), axis=1))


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
