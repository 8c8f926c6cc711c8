"""The joules that a watt log shows for each run, where it shows enough."""

from collections.abc import Iterator
from datetime import UTC, datetime

import numpy as np
import pandas as pd

from kerntax.model.notices import Notice
from kerntax.timing.numbers import Floats
from kerntax.timing.watt_log import WattLog

FEWEST_INTERVALS = 3
"""A usual run must last this many of the meter's intervals to get a figure at all."""
AMPLE_INTERVALS = 20
"""With fewer, the readings that straddle a run's ends are over a tenth of it."""

_GAP_INTERVALS = 4
_GAP_SHARE = 0.05  # of the run: a fast logger that stalls for a moment loses nothing that matters


def integrate(
    log: WattLog, runs: pd.DataFrame, subject: str
) -> tuple["pd.Series[float]", list[Notice]]:
    """The joules of those `runs` that the log covers. The power is linear between readings."""
    dated = runs[runs["wall_start_ns"].notna()]
    notices = []
    if len(dated) < len(runs):
        message = f"runs of {subject} have no clock time to find in {log.name}. Record them again."
        notices.append(Notice("watt-log-uncovered", message))
    if dated.empty:
        return pd.Series(dtype=float), notices

    times = log.seconds - log.seconds[0]
    steps = np.diff(times)
    start = dated["wall_start_ns"].to_numpy(float) / 1e9 - log.seconds[0]
    length = dated["time_ns"].to_numpy(float) / 1e9
    end = start + length
    covered = (start >= 0) & (end <= times[-1])
    first = (np.searchsorted(times, start, "right") - 1).clip(0, len(steps) - 1)
    last = (np.searchsorted(times, end, "left") - 1).clip(first, len(steps) - 1)
    longest = np.maximum.reduceat(np.r_[steps, 0], np.c_[first, last + 1].ravel())[::2]
    interval = float(np.median(steps))
    broken = covered & (longest > np.maximum(_GAP_INTERVALS * interval, _GAP_SHARE * length))
    kept = covered & ~broken

    if not covered.all():
        notices.append(_uncovered(log, subject, start[~covered], end[~covered], len(dated)))
    if broken.any():
        notices.append(
            Notice(
                "watt-log-gap",
                f"{log.name} has no reading for up to {longest[broken].max():.3g} s during "
                f"{broken.sum():,} of the {len(dated):,} bare runs of {subject}, which get no "
                "energy. Keep the meter logging throughout.",
            )
        )
    # Judged for the mode and not for each run, or only its slow runs would count.
    usual = float(np.median(length))
    notices += _too_slow(log, subject, interval, usual) if kept.any() else ()
    kept &= usual >= FEWEST_INTERVALS * interval

    totals = np.r_[0, np.cumsum(steps * (log.watts[:-1] + log.watts[1:]) / 2)]

    def until(moments: Floats, step: np.ndarray) -> Floats:
        mean_watts = (log.watts[step] + np.interp(moments, times, log.watts)) / 2
        return np.asarray(totals[step] + (moments - times[step]) * mean_watts)

    return pd.Series(until(end, last) - until(start, first), dated.index)[kept], notices


def _uncovered(log: WattLog, subject: str, start: Floats, end: Floats, runs: int) -> Notice:
    def span(first_s: float, last_s: float) -> str:
        ends = (datetime.fromtimestamp(seconds, UTC) for seconds in (first_s, last_s))
        return " to ".join(f"{moment:%Y-%m-%d %H:%M:%S}" for moment in ends)

    origin = log.seconds[0]
    zone = " Its times name no zone and were read as local: TZ=UTC or the like sets theirs."
    return Notice(
        "watt-log-uncovered",
        f"{log.name} goes from {span(origin, log.seconds[-1])} UTC, and misses {len(start):,} of "
        f"the {runs:,} bare runs of {subject} ({span(origin + start.min(), origin + end.max())}), "
        "which get no energy. Log from before the recording until after it, with the clocks set "
        f"alike.{zone * log.local}",
    )


def _too_slow(log: WattLog, subject: str, interval: float, usual: float) -> Iterator[Notice]:
    if usual >= AMPLE_INTERVALS * interval:
        return
    refused = usual < FEWEST_INTERVALS * interval
    result = "it gets no energy" if refused else "its energy is blurred with what ran around it"
    yield Notice(
        "watt-log-slow" if refused else "watt-log-coarse",
        f"{log.name} has a reading every {interval:.3g} s, and a run of {subject} takes "
        f"{usual:.3g} s, so {result}. Make a run last {AMPLE_INTERVALS * interval:,.3g} s or "
        "more, or log faster.",
    )
