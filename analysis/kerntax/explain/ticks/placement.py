"""Each tick's place on the recording's clock, and its thread."""

import numpy as np
import pandas as pd

from kerntax.explain.ticks.log_placement import log_fits
from kerntax.recording import RecordedMode
from kerntax.recording.tick_times import logged_ticks

WINDOW = ["run", "tick", "start_ns", "end_ns", "thread", "own_tid"]


def windows(mode: RecordedMode, pass_name: str) -> pd.DataFrame:
    """`WINDOW` for each tick of a pass, in order. Without --tick, a run is one tick.

    `thread` is as in the ledger, or 0 if unknown, as for markers outside the ledger pass. `own_tid`
    is as in the samples, or 0. A log's ticks are there only where the ledger placed them.
    """
    source = mode.first.manifest.tick_type
    if source is None:
        return run_windows(mode, pass_name)
    if source == "log":
        return _log_windows(mode, pass_name)
    ticks = mode.ticks(pass_name)[WINDOW]
    if source == "marker" and pass_name == "ledger" and len(ticks):
        ticks = ticks.assign(thread=_marking_threads(ticks, mode.threads()))
    return ticks


def run_windows(mode: RecordedMode, pass_name: str) -> pd.DataFrame:
    """Each run as one tick of the command's first thread."""
    runs = mode.runs_of(pass_name)[["start_ns", "end_ns"]].assign(tick=0, thread=0, own_tid=0)
    if pass_name == "ledger" and len(runs):
        threads = mode.threads().sort_values("start_ns", kind="stable")
        first = threads[threads["role"] == "command"].groupby("run")[["thread", "own_tid"]].first()
        runs[["thread", "own_tid"]] = first.reindex(runs.index, fill_value=0)
    return runs.reset_index()[WINDOW]


def _marking_threads(ticks: pd.DataFrame, threads: pd.DataFrame) -> np.ndarray:
    """A marker knows only its tid. Tids are reused, and exec gives a thread its leader's."""
    found = np.zeros(len(ticks), np.int64)
    marks = ticks[["run", "own_tid", "start_ns"]].assign(at=np.arange(len(ticks)))
    marks = marks.sort_values("start_ns")
    for column in ("tid", "own_tid"):
        lives = threads[["run", column, "start_ns", "end_ns", "thread"]]
        lives = lives.rename(columns={column: "own_tid"}).sort_values("start_ns")
        met = pd.merge_asof(marks, lives, on="start_ns", by=["run", "own_tid"])
        alive = met[met["end_ns"] >= met["start_ns"]]
        found[alive["at"].to_numpy()] = alive["thread"].to_numpy(np.int64)
    return found


def _log_windows(mode: RecordedMode, pass_name: str) -> pd.DataFrame:
    fits = [fit for fit in log_fits(mode) if fit.placed] if pass_name == "ledger" else []
    if not fits:
        return pd.DataFrame(columns=WINDOW, dtype=np.int64)
    offsets = pd.DataFrame(fits)[["run", "benchmark", "thread", "offset_ns"]]
    ticks = logged_ticks(mode, pass_name).ticks.merge(offsets, on=["run", "benchmark"])
    start = ticks["offset_ns"] + ticks["timestamp_ns"].round().astype(np.int64)
    tids = mode.threads().groupby("thread")["own_tid"].first()
    return ticks.assign(
        start_ns=start,
        end_ns=start + ticks["time_ns"].round().astype(np.int64),
        own_tid=ticks["thread"].map(tids),
    )[WINDOW]
