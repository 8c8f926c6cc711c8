"""What the probes and the kernel's crossings cost in a mode, from its calibration loops."""

from functools import cache

import numpy as np
import pandas as pd

from kerntax.explain.prices.loops import SWITCHES_PER_ROUND_TRIP
from kerntax.model import states
from kerntax.model.states import Kind

# What an event costs where no probe can time it.
EVENT_PRICES = {
    states.SYSCALL_ENTRY: "syscall_entry",  # the three crossings' cost outside their tracepoints
    states.FAULT_ENTRY: "fault_entry",
    states.IRQ_ENTRY: "irq_entry",
    states.THREAD_SWITCH: "thread_switch",
    states.MM_SWITCH: "mm_switch",  # what a change of address space adds to that
    states.SHOOTDOWN_SENT: "shootdown_wait",
}
PRICES = (
    "probe",  # one probe on a syscall's edge
    "span_probes",  # the part of a syscall's two probes that falls inside its span
    "fault_probes",  # what a fault's two probes cost beyond two on a syscall
    "mm_probes",  # what a switch of address space adds to the probes around it
    "thread_probes",  # the same for a switch between threads
    "shootdown_probes",  # how much longer a sender waits when the receiver is traced
    *EVENT_PRICES.values(),
)
NULL_LOOP = "null_syscall"


def round_prices(calibration: pd.DataFrame) -> pd.DataFrame:
    """`PRICES` in nanoseconds, indexed by `boot` and `pair`: a row for each calibration round.

    A price whose loop could not run, such as a shootdown on a machine with one CPU, is 0. The
    result is empty if the mode was not calibrated.
    """
    rows = calibration[(calibration["pages"] == 0) & (calibration["group"] == "")]
    rows = rows.drop_duplicates(["pair", "loop", "traced"])
    rows = rows.set_index(["boot", "pair"])
    # A round that was cut short has only some of its loops. The others are numbered from 0.
    size = rows.groupby(level=["boot", "pair"], sort=False).size()
    rounds = size.index[size == size.max()]
    rows = rows.set_axis(rounds.get_indexer(rows.index)).drop(-1, errors="ignore")
    figures = rows.select_dtypes("number").astype(float)
    names, probed = rows["loop"].to_numpy(), rows["traced"].to_numpy()

    @cache
    def loop(name: str, *, traced: bool) -> pd.DataFrame:
        own = figures.iloc[np.flatnonzero((names == name) & (probed == traced))]
        return own.reindex(range(len(rounds)))

    def bare(name: str) -> "pd.Series[float]":
        return loop(name, traced=False)["each_ns"]

    def added(name: str) -> "pd.Series[float]":
        return loop(name, traced=True)["each_ns"] - bare(name)

    def span(name: str, kind: Kind) -> "pd.Series[float]":
        totals = loop(name, traced=True)
        return totals[f"{kind}_time_ns"] / totals[f"{kind}_count"]

    # A recording of format 1 may have only the loop of getppid, which does a little more.
    null = NULL_LOOP if NULL_LOOP in names else "syscall"
    probe = added(null) / 2
    # The null syscall does nothing between its tracepoints, so its span is all probe.
    inside = span(null, Kind.SYSCALL)
    if not np.isfinite(probe + inside).any():
        return pd.DataFrame(columns=list(PRICES), index=rounds[:0], dtype=float)

    def per_switch(name: str) -> "pd.Series[float]":
        totals = loop(name, traced=True)
        probes = totals[["user_probes", "syscall_probes", "switch_probes"]].sum(axis="columns")
        return (added(name) - probe * probes / totals["iterations"]) / SWITCHES_PER_ROUND_TRIP

    fault_probes = added("fault") - 2 * probe
    irq = loop("irq", traced=True)
    irq_spans_ns = irq["irq_time_ns"] + irq["softirq_time_ns"]
    # A round in which no interrupt arrived has no time.
    irq_gaps_ns = irq["each_ns"].where(irq["each_ns"] > 0) * irq["iterations"]
    irq_outside = (irq_gaps_ns - irq_spans_ns) / irq["irq_count"]
    between_processes = bare("process_ping_pong") - bare("thread_ping_pong")
    prices = {
        "probe": probe,
        "span_probes": inside,
        "fault_probes": fault_probes,
        "mm_probes": per_switch("process_ping_pong"),
        "thread_probes": per_switch("thread_ping_pong"),
        "shootdown_probes": added("shootdown"),
        "syscall_entry": bare(null),
        "fault_entry": bare("fault") - (span("fault", Kind.FAULT) - inside - fault_probes / 2),
        "irq_entry": (irq_outside - (2 * probe - inside)).clip(lower=0),
        "thread_switch": bare("switch"),
        "mm_switch": between_processes / SWITCHES_PER_ROUND_TRIP,
        "shootdown_wait": bare("shootdown"),
    }
    table = pd.DataFrame(prices).set_axis(rounds).replace([np.inf, -np.inf], np.nan)
    return table.fillna(table.median()).fillna(0.0)
