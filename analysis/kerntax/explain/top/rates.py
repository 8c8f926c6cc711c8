"""From one window's counts to rates and estimated costs, by process or by cgroup."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from kerntax.explain.top.prices import CounterPrices
from kerntax.explain.top.window import COUNTERS, PID_HIDDEN, PID_IDLE, Window
from kerntax.model.notices import Notice
from kerntax.model.units import printable

# Longer than any process's name, and not a path, so that nothing can pose as one of them.
_NOT_A_PROCESS = {PID_IDLE: "(CPUs that are idle)", PID_HIDDEN: "(other PID namespaces)"}
RATES = [f"{counter}_per_s" for counter in COUNTERS]
_OF_WORK = ["syscalls", "faults", "user_faults", "tlb_flushes", "vm_exits", "vm_user_exits"]
_OF_SLEEPS = ["switches", "mm_switches"]
COSTS = ["entry_pct", "tax_pct", "bill_pct"]


@dataclass(frozen=True, eq=False)
class Rates:
    """One interval. `rows` has a `name`, a `pid` by process, `COUNTERS`, `RATES` and `COSTS`.

    The counters are as counted in the window, and the rates are those of the whole interval. Costs
    are percentages of one CPU, or NaN without a price. `total` is None if nothing matched.
    """

    by: str
    interval_ns: int
    window_ns: int
    dropped: int
    rows: pd.DataFrame
    total: Mapping[str, float] | None
    notices: tuple[Notice, ...]


def rates_of(window: Window, prices: CounterPrices, by: str, cgroups: Mapping[int, str]) -> Rates:
    """The costliest row comes first. `cgroups` has the paths for the window's ids."""
    rows = window.rows
    names = rows["name"] if by == "process" else rows["cgroup"].map(cgroups)
    special = _NOT_A_PROCESS if by == "process" else {PID_IDLE: _NOT_A_PROCESS[PID_IDLE]}
    rows = rows.assign(name=rows["pid"].map(special).fillna(names.map(printable)))
    keys = ["name", "pid"] if by == "process" else ["name"]
    rows[RATES] = _per_second(window).to_numpy()
    rows = rows.groupby(keys, as_index=False)[[*COUNTERS, *RATES]].sum(min_count=1)
    for cost, each_ns in zip(COSTS, (prices.entry_ns, prices.tax_ns, prices.bill_ns), strict=True):
        priced = rows[[f"{counter}_per_s" for counter in each_ns]].to_numpy(float)
        rows[cost] = 100 * priced @ np.array(list(each_ns.values())) / 1e9 if each_ns else np.nan
    if by == "process":
        rows["pid"] = rows["pid"].astype(float).where(rows["pid"] > 0)
    weight = rows.assign(tax=rows["tax_pct"].abs(), events=events_in(rows))
    rows = rows.loc[weight.sort_values(["tax", "entry_pct", "events"], ascending=False).index]
    sums = rows[[*COUNTERS, *RATES, *COSTS]].sum(min_count=1)
    return Rates(
        by,
        window.interval_ns,
        window.window_ns,
        window.dropped,
        rows.reset_index(drop=True),
        {str(key): float(value) for key, value in sums.items()} if len(rows) else None,
        _notices(window),
    )


def _per_second(window: Window) -> pd.DataFrame:
    """The rates over the whole interval, in most of which no probe slowed the work down."""
    rows = window.rows
    counts = rows[COUNTERS].astype(float)
    if "speedup" in rows:
        gain = (rows["speedup"] - 1) * (1 - window.attached_ns / window.interval_ns)
        # Interrupts and preemptions come with time, and not with the work that is done in it.
        after_sleep = (rows["sleeps"] / rows["switches"].clip(lower=1)).clip(upper=1)
        counts[_OF_WORK] = counts[_OF_WORK].mul(1 + gain, axis="index")
        counts[_OF_SLEEPS] = counts[_OF_SLEEPS].mul(1 + gain * after_sleep, axis="index")
    return counts * 1e9 / window.window_ns


def events_in(rows: pd.DataFrame) -> "pd.Series[int]":
    """All events of each row, without the counters that are part of another."""
    whole = ["syscalls", "faults", "switches", "irqs", "tlb_flushes", "vm_exits"]
    return rows[whole].sum(axis="columns")


def _notices(window: Window) -> tuple[Notice, ...]:
    if window.dropped:
        message = (
            f"{window.dropped:,} events were dropped, because the table was full or they "
            "interrupted their own probe. Raise --max-rows, or lower --duty."
        )
        return (Notice("lost-events", message),)
    if window.rows.empty:
        message = (
            "nothing that matches ran while the probes were attached, so its cost is not known. "
            "Check the filter, or raise --duty."
        )
        return (Notice("no-match", message),)
    return ()
