"""How much faster each process runs between the windows than under the probes.

A process that is limited by the CPU loses the probes' time from its work. One that is paced by a
clock, by I/O or by its clients does the same work, and uses more CPU time for it.
"""

from collections import deque
from dataclasses import replace
from statistics import median

import numpy as np
import pandas as pd

from kerntax.explain.top.window import Window

_PRICES_KEPT = 15
_MEMORY = 0.95  # the weight that a window's evidence keeps with each later one
_MOST_PROBE_SHARE = 0.8  # of a process's CPU time, whatever the clocks' granularity makes it seem
_PROBED = ["syscalls", "faults", "switches", "mm_switches", "irqs", "sleeps"]


class Pace:
    """Learns from each window what a probe costs, and which processes it holds back."""

    def __init__(self) -> None:
        self._prices_ns: deque[float] = deque(maxlen=_PRICES_KEPT)
        self._evidence = pd.DataFrame(columns=["weight", "probes", "extra", "square"], dtype=float)

    def judge(self, window: Window) -> Window:
        """`window` with a `speedup` for each row: its pace without the probes over that with."""
        rows = window.rows
        if window.probe_ns is None or rows.empty:
            return window
        self._prices_ns.append(max(window.probe_ns, 0))
        by_pid = rows[rows["pid"] > 0].groupby("pid")
        counts, busy = by_pid[_PROBED].sum(), by_pid[["inside", "outside"]].first()
        probes = counts.sum(axis="columns") * median(self._prices_ns) / window.window_ns
        held_back = self._held_back(probes, busy["inside"] - busy["outside"])
        sleeps = counts["sleeps"] > 0
        held_back = held_back.reindex(counts.index, fill_value=0).where(sleeps, 1)
        # A process that came or went in the window counts as one busy CPU, which corrects least.
        inside = busy["inside"].where(busy["inside"] > 0, 1)
        share = (probes / inside).clip(upper=_MOST_PROBE_SHARE)
        # Those that wait for each other lose no more time than their probes take together.
        share = share.mask(sleeps, share.clip(upper=(probes * held_back)[sleeps].sum()))
        speedup = 1 + held_back * share / (1 - share)
        return replace(window, rows=rows.assign(speedup=rows["pid"].map(speedup).fillna(1.0)))

    def _held_back(
        self, probes: "pd.Series[float]", extra: "pd.Series[float]"
    ) -> "pd.Series[float]":
        """From 0 if a process's `extra` CPU use in the windows pays for its `probes`, to 1 if not.

        This is for processes that sleep, but may wait only for others that are as busy. They count
        as paced until the evidence is beyond its own noise, and beyond the error of the price.
        """
        news = pd.DataFrame({"weight": 1.0, "probes": probes, "extra": extra, "square": extra**2})
        sums = (self._evidence * _MEMORY).add(news.dropna(), fill_value=0)
        self._evidence = sums = sums[sums["weight"] > 1 - _MEMORY]
        means = sums.div(sums["weight"], axis="index")
        variance = (means["square"] - means["extra"] ** 2).clip(lower=0)
        error = np.sqrt(variance / (sums["weight"] - 1).where(sums["weight"] > 2))
        paid = (means["extra"] + 2 * error) / means["probes"]
        held_back: pd.Series[float] = (1.5 - 2 * paid).clip(0, 1).fillna(0.0)
        return held_back
