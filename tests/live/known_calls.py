"""What `kerntax top` makes of a process that counts its own syscalls."""

import mmap
import sys
import tempfile
from typing import NamedTuple

from kerntax.collect.top.counter import counting
from kerntax.explain.top.pace import Pace
from kerntax.explain.top.prices import CounterPrices
from kerntax.explain.top.rates import rates_of
from tests.live.conftest import PROGRAMS
from tests.live.watched import eventually, started

FLAT_OUT, PACED = 0, 1000  # calls in each 10 ms


class Counts(NamedTuple):
    """The process's own count, `top`'s, and what the windows give when they are merely scaled."""

    true: int
    estimated: float
    scaled: float


def watch_known_calls(burst, intervals, *options):
    with tempfile.NamedTemporaryFile() as file:
        file.truncate(8)
        shared = mmap.mmap(file.fileno(), 8)

        def calls():
            return int.from_bytes(shared[:], sys.byteorder)

        with started(PROGRAMS / "known_calls", file.name, burst) as process:
            eventually(calls)
            arguments = "-p", str(process.pid), f"--intervals={intervals}", *options
            with counting(arguments) as counter:
                before, windows = calls(), list(counter)
                true = calls() - before
    estimated = scaled = 0
    for window in map(Pace().judge, windows):
        if total := rates_of(window, CounterPrices({}, {}), "process", {}).total:
            estimated += total["syscalls_per_s"] * window.interval_ns / 1e9
            scaled += total["syscalls"] * window.interval_ns / window.window_ns
    return Counts(true, estimated, scaled)
