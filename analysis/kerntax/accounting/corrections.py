"""Take the probes' cost out of the ledger, and move calibrated costs to states of their own.

Every correction is a price times a number of events. So the ledger is reduced once to those
numbers, and can then be corrected with any prices, as the intervals need.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from kerntax.accounting.prices import PRICES

STATE = ["role", "kind", "name"]
_DETAIL = ["thread", "other", "from_user", "full_flush"]
_SUMS = ["time_ns", "count", "probes", "pages"]


@dataclass(frozen=True, eq=False)
class Accounts:
    """Totals for each unit (a run, or a tick) and state. `states` has the columns of `STATE`.

    The arrays are indexed by unit and state; `events` also by price.
    """

    units: pd.Index
    states: pd.DataFrame
    count: NDArray[np.float64]
    time_ns: NDArray[np.float64]
    events: NDArray[np.float64]

    def corrected_ns(self, prices: NDArray[np.float64]) -> NDArray[np.float64]:
        """The times without probes. Entry and exit are out of `user` and in `entry`."""
        return self.time_ns + self.events @ prices


def reduce_ledger(
    ledger: pd.DataFrame, unit: str = "run", keep: Sequence[str] = ()
) -> pd.DataFrame:
    """Sum a ledger over time, keeping what the corrections need and the columns in `keep`."""
    keys = [unit, *STATE, *_DETAIL, *keep]
    totals = ledger.groupby(keys, observed=True, sort=False)[_SUMS].sum().reset_index()
    return totals.astype(dict.fromkeys((*STATE, "other"), str))


def has_scheduler(totals: pd.DataFrame) -> bool:
    """Whether the kernel had the tracepoints that set the scheduler's time apart."""
    return bool(_is(totals, "switch", "schedule").any())


def without_scheduler(totals: pd.DataFrame) -> pd.DataFrame:
    """The ledger as a kernel without those tracepoints books it, to compare with one."""
    apart = _is(totals, "switch", "schedule")
    return pd.concat([totals[~apart], _surroundings(totals[apart])], ignore_index=True)


def accounts_of(totals: pd.DataFrame, units: Sequence[int], unit: str = "run") -> Accounts:
    """From `reduce_ledger`'s result."""
    rows = totals.rename(columns={unit: "unit"})
    recorded = rows[["unit", *STATE, "count", "time_ns"]]
    table = pd.concat([recorded, *_probe_costs(rows), *_entries(rows), *_priced(rows)])
    table = table.reindex(columns=["unit", *STATE, "count", "time_ns", *PRICES])
    sums = table.groupby(["unit", *STATE], sort=False).sum()
    state_codes, states = pd.MultiIndex.from_frame(sums.reset_index()[STATE]).factorize()
    index = pd.Index(units)
    values = np.zeros((len(index), len(states), sums.shape[1]))
    values[index.get_indexer(sums.index.get_level_values("unit")), state_codes] = sums.to_numpy()
    listed = pd.DataFrame(list(states), columns=STATE, dtype=str)
    return Accounts(index, listed, values[..., 0], values[..., 1], values[..., 2:])


def _book(
    rows: pd.DataFrame, state: tuple[str, str] | None = None, **amounts: object
) -> pd.DataFrame:
    """Amounts for each row's own state, or for `state`."""
    entries = rows[["unit", *STATE]]
    if state:
        entries = entries.assign(kind=state[0], name=state[1])
    return entries.assign(**amounts)  # type: ignore[arg-type]


def _is(rows: pd.DataFrame, kind: str, name: str | None = None) -> "pd.Series[bool]":
    return (rows["kind"] == kind) & (name is None or rows["name"] == name)


def _probe_costs(rows: pd.DataFrame) -> list[pd.DataFrame]:
    syscalls, faults = rows[_is(rows, "syscall")], rows[_is(rows, "fault")]
    user_faults = faults[faults["from_user"]]
    # After a switch all probes run cold, so its extra is spread over the thread's probes.
    thread = [rows["unit"], rows["thread"]]
    share = (rows["probes"] / rows["probes"].groupby(thread).transform("sum")).fillna(0)
    after_switches = {
        f"{name}_probes": -share
        * rows["count"].where(_is(rows, "switch", name), 0).groupby(thread).transform("sum")
        for name in ("mm", "thread")
    }
    return [
        _book(rows, None, probe=-rows["probes"], **after_switches),
        _book(syscalls, syscall_skew=-syscalls["count"]),
        _book(syscalls, ("user", "user"), syscall_skew=syscalls["count"]),
        _book(faults, syscall_skew=-faults["count"], fault_probes=-faults["count"] / 2),
        _book(
            user_faults,
            ("user", "user"),
            syscall_skew=user_faults["count"],
            fault_probes=-user_faults["count"] / 2,
        ),
    ]


def _entries(rows: pd.DataFrame) -> list[pd.DataFrame]:
    crossings = {
        "syscall": rows[_is(rows, "syscall") | _is(rows, "denied")],
        "fault": rows[_is(rows, "fault") & rows["from_user"]],
        "irq": rows[_is(rows, "irq") & rows["from_user"]],
    }
    moves = []
    for name, crossed in crossings.items():
        price, count = f"{name}_entry", crossed["count"]
        moves.append(_book(crossed, ("entry", name), count=count, **{price: count}))
        moves.append(_book(crossed, ("user", "user"), **{price: -count}))
    return moves


def _priced(rows: pd.DataFrame) -> list[pd.DataFrame]:
    """States that have no end event. Their time comes out of the state that they happened in."""
    switches, senders = rows[_is(rows, "switch", "thread")], rows[_is(rows, "tlb", "ipi_sent")]
    # The kernel reports a send even if every other CPU is idle and none is interrupted.
    # Receivers are on other CPUs, so count over the whole run even if the units are smaller.
    within = "run" if "run" in rows else "unit"
    received = rows["count"].where(_is(rows, "tlb", "shootdown"), 0).groupby(rows[within]).sum()
    sent = senders["count"].groupby(senders[within]).sum()
    waits = senders["count"] * senders[within].map((received / sent).clip(upper=1).fillna(0))
    if has_scheduler(rows):
        switches = switches.iloc[:0]  # they have an end there, and `schedule` has their time
    return [
        _book(switches, thread_switch=switches["count"]),
        _book(_surroundings(switches), thread_switch=-switches["count"]),
        _book(senders, shootdown_wait=waits),
        _book(_surroundings(senders), shootdown_wait=-waits, shootdown_probes=-waits),
    ]


def _surroundings(rows: pd.DataFrame) -> pd.DataFrame:
    parts = rows["other"].str.partition(": ").reindex(columns=[0, 2])
    return rows.assign(kind=parts[0], name=parts[2])
