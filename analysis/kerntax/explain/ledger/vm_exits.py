"""A mode's VM exits by reason, and their handlers' part in what user code pays."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from kerntax.explain.ledger.rows import Ints, Mask, group_ratio
from kerntax.model.states import EXIT_HANDLER, Kind
from kerntax.statistics.intervals import Floats

_UNDECIDED = "undecided"


@dataclass(frozen=True)
class VmExits:
    """Means per run, as traced, for one reason's exits that did or did not go on to user space.

    `to_entry_ns` runs from each exit to the next entry, whatever the thread did meanwhile. Of that,
    `kernel_ns` is in KVM, and `handler_ns` in the user code that handles the exit.
    """

    name: str
    to_user: bool
    count: float
    to_entry_ns: float
    kernel_ns: float
    handler_ns: float


def exits_in(rows: pd.DataFrame, runs: int) -> tuple[VmExits, ...]:
    """From `reduce_ledger`'s result. Those that kept the guest waiting longest come first."""
    rows = rows[rows["kind"] == Kind.VMEXIT]
    if rows.empty:
        return ()
    handling, decided = rows["other"] == EXIT_HANDLER, rows["other"] != _UNDECIDED
    kernel_ns = rows["time_ns"] * ~handling
    # The little that a block's end cut off from its exit goes with the rest of its reason.
    whole_ns, known_ns = (
        part.groupby(rows["name"]).transform("sum") for part in (kernel_ns, kernel_ns * decided)
    )
    rows = rows.assign(
        to_user=rows["other"] != "",
        kernel_ns=kernel_ns * whole_ns / known_ns.clip(lower=1),
        handler_ns=rows["time_ns"] * handling,
    )
    figures = ["count", "to_entry_ns", "kernel_ns", "handler_ns"]
    sums = rows[decided].groupby(["name", "to_user"])[figures].sum() / runs
    ranked = sums.sort_values(["to_entry_ns", "count"], ascending=False).reset_index()
    return tuple(VmExits(*row) for row in ranked.itertuples(index=False))


def handlers_shares(groups: Ints, probes: Floats, handlers: Mask, user: Mask) -> Floats:
    """For each row of `handlers`, its part of its group's ways into the kernel from user mode.

    Each of those leaves one probe in the row that it ends.
    """
    each = group_ratio(groups, 1 / np.bincount(groups)[groups], probes * (handlers | user))
    return np.asarray(probes * handlers * each)
