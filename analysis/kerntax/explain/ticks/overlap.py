"""Divide rows of the ledger between the ticks that they overlap."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from kerntax.explain.ledger.rows import Ints, Mask, numbered
from kerntax.model.errors import InputError
from kerntax.statistics.intervals import Floats

MAX_PIECES = 50_000_000


@dataclass(frozen=True, eq=False)
class Pieces:
    """The parts of rows that lie in ticks, by the positions of both in their tables.

    `share` is of the row's length, and `first` says that the row starts in that tick.
    """

    row: Ints
    tick: Ints
    own: Mask
    share: Floats
    first: Mask


def divide(rows: pd.DataFrame, ticks: pd.DataFrame) -> Pieces:
    """A ticking thread's rows go to its own ticks, and any other's to the oldest open tick."""
    # Each ticking thread has a lane, and each run has one more for all its other threads. With the
    # lanes laid end to end on one axis, a single search serves them all.
    lanes = pd.concat([ticks.assign(own=True), ticks.assign(thread=-1, own=False)])
    lanes = lanes.assign(at=np.tile(np.arange(len(ticks)), 2))
    lanes = lanes.sort_values(["run", "thread", "start_ns"], kind="stable", ignore_index=True)
    grouped = lanes.groupby(["run", "thread"])
    extent = grouped.agg(low=("start_ns", "min"), high=("end_ns", "max"))
    low, high = extent["low"].to_numpy() - 1, extent["high"].to_numpy() + 1
    if (high - low).sum(dtype=float) > 2**61:
        raise InputError("the recording is damaged: its ticks last longer than any run can")
    shift = np.cumsum(high - low) - high
    lane = grouped.ngroup().to_numpy()
    ends = np.maximum.accumulate(lanes["end_ns"].to_numpy() + shift[lane])
    starts = np.maximum(lanes["start_ns"].to_numpy() + shift[lane], np.r_[0, ends[:-1]])

    pair, examples = numbered(rows["run"], rows["thread"])
    run, thread = (rows[column].to_numpy()[examples] for column in ("run", "thread"))
    lane = extent.index.get_indexer(pd.MultiIndex.from_arrays([run, thread]))
    shared = extent.index.get_indexer(pd.MultiIndex.from_arrays([run, np.full(len(run), -1)]))
    lane = np.where(lane < 0, shared, lane)[pair]
    start, end = (
        rows[column].to_numpy().clip(low[lane], high[lane]) + shift[lane]
        for column in ("start_ns", "end_ns")
    )
    first = np.searchsorted(ends, start, side="right")
    last = np.searchsorted(starts, np.maximum(end, start + 1), side="left")
    sizes = np.where((lane < 0) | (start == (high + shift)[lane]), 0, (last - first).clip(0))
    if sizes.sum() > MAX_PIECES:
        raise InputError(
            f"a run has over {MAX_PIECES:,} overlaps of a thread's state and a tick: "
            "record shorter runs, or longer ticks"
        )
    row = np.repeat(np.arange(len(rows)), sizes)
    place = first[row] + np.arange(len(row)) - (np.cumsum(sizes) - sizes)[row]
    inside = np.minimum(end[row], ends[place]) - np.maximum(start[row], starts[place])
    length = (rows["end_ns"] - rows["start_ns"]).to_numpy()[row]
    return Pieces(
        row=row,
        tick=lanes["at"].to_numpy()[place],
        own=lanes["own"].to_numpy()[place],
        share=np.where(length > 0, inside / np.maximum(length, 1), 1.0),
        first=start[row] >= starts[place],
    )
