"""The bare times of a mode's calibration loops, with replicates that carry their noise."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from kerntax.model import states
from kerntax.statistics.intervals import Floats
from kerntax.statistics.resampling import mean_of_medians

REPLICATES = 400
EVENT_LOOPS = {
    states.SYSCALL_ENTRY: "syscall",
    states.FAULT_ENTRY: "fault",
    states.IRQ_ENTRY: "irq",
    states.MM_SWITCH: "process_ping_pong",
    states.THREAD_SWITCH: "thread_ping_pong",
    states.SHOOTDOWN: "shootdown",
}
SWITCHES_PER_ROUND_TRIP = 2
# How often one iteration enters the kernel.
ENTRIES = {
    "syscall": 1,
    "fault": 1,
    "pipe": 2,
    "thread_ping_pong": 4,
    "process_ping_pong": 4,
    "calls": 7,
}
LIBRARY_BLOCKS = 217  # the 256-byte blocks of code that the `library` loop runs
_EVERYDAY = ("calls", "calls_refill", "library", "library_refill")
_ESSENTIAL = ("syscall", "fault", "pipe", "thread_ping_pong", "process_ping_pong", "store_load")
_WITH_WORKING_SETS = ("syscall", "process_ping_pong", "work")


@dataclass(frozen=True, eq=False)
class LoopTimes:
    """The time of one iteration, by loop and pages of working set: as found, then replicates."""

    times_ns: dict[tuple[str, int], Floats]

    def __call__(self, loop: str, pages: int = 0) -> Floats:
        """Zeros for a loop that could not run, such as a shootdown on one CPU."""
        return self.times_ns.get((loop, pages), np.zeros(1 + REPLICATES))

    def has(self, event: states.State) -> bool:
        return (EVENT_LOOPS[event], 0) in self.times_ns

    def least_ns(self, event: states.State) -> Floats:
        """The least that an event takes, with the kernel's work for it."""
        loop_ns = self(EVENT_LOOPS[event])
        # Each switch of a round trip comes with the write and the read of the `pipe` loop.
        switch = event in states.SWITCHES
        return loop_ns / SWITCHES_PER_ROUND_TRIP - self("pipe") if switch else loop_ns

    def working_sets(self, loops: tuple[str, ...] = _WITH_WORKING_SETS) -> set[int]:
        """The sizes at which all of these loops were timed."""
        sizes = {pages for _, pages in self.times_ns if pages}
        return {pages for pages in sizes if all((loop, pages) in self.times_ns for loop in loops)}

    def slowness(self, other: "LoopTimes") -> Floats:
        """How many times as long as in `other` a loop takes that never enters the kernel."""
        pages = min(self.working_sets(("work",)) & other.working_sets(("work",)), default=0)
        ours, theirs = self("work", pages), other("work", pages)
        timed = (ours > 0) & (theirs > 0) & (pages > 0)
        return np.divide(ours, theirs, out=np.ones(len(ours)), where=timed)

    def at_speed_of(self, other: "LoopTimes") -> "LoopTimes":
        """These loops, had the machine been as fast as it was for `other`."""
        slowness = self.slowness(other)
        return LoopTimes({key: times / slowness for key, times in self.times_ns.items()})

    @property
    def everyday(self) -> bool:
        """Whether it has the loops of everyday code, which older calibrations lack."""
        return all((loop, 0) in self.times_ns for loop in _EVERYDAY)

    def in_kernel_ns(self, loop: str) -> Floats:
        """One iteration's time without its entries and exits, for a loop among `ENTRIES`."""
        # A recording of format 1 may have only the loop of getppid, which does a little more.
        null = self("null_syscall") if ("null_syscall", 0) in self.times_ns else self("syscall")
        return np.maximum(self(loop) - ENTRIES[loop] * null, 1)

    def switch_in_kernel_ns(self, ping_pong: str) -> Floats:
        """The same for one switch of a ping-pong, with its write and its read."""
        return self.in_kernel_ns(ping_pong) / SWITCHES_PER_ROUND_TRIP

    @property
    def complete(self) -> bool:
        timed = all((self(loop) > 0).all() for loop in _ESSENTIAL)
        return timed and all(self.working_sets((loop,)) for loop in _WITH_WORKING_SETS)


def loop_times(timings: pd.DataFrame) -> LoopTimes:
    """From `RecordedMode.calibration`."""
    times = {}
    for _, rows in timings[~timings["traced"]].groupby(["loop", "pages"]):
        boots = [each_ns.to_numpy(float) for _, each_ns in rows.groupby("boot")["each_ns"]]
        key = str(rows["loop"].iloc[0]), int(rows["pages"].iloc[0])
        times[key] = mean_of_medians(boots, REPLICATES)
    return LoopTimes(times)


def beside(timings: pd.DataFrame, other: pd.DataFrame, other_times: LoopTimes) -> LoopTimes:
    """The times of a mode whose loops took turns with another's: those, plus the differences.

    Neighbours in time met the machine at one speed, so their difference has far less noise.
    """
    keys = ["loop", "pages", "boot", "pair"]
    ours, theirs = (
        table[~table["traced"]].groupby(keys, as_index=False)["each_ns"].mean()
        for table in (timings, other)
    )
    both = ours.merge(theirs, on=keys, suffixes=("", "_other"))
    changes = loop_times(both.assign(traced=False).eval("each_ns = each_ns - each_ns_other"))
    moved = {key: other_times(*key) + change for key, change in changes.times_ns.items()}
    return LoopTimes(loop_times(timings).times_ns | moved)
