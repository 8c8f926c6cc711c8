"""What `kerntax top` says of one interval."""

from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from kerntax.explain.top.prices import CounterPrices
from kerntax.explain.top.rates import Rates
from kerntax.model.units import duration
from kerntax.reports.blocks import Table

_RATES = {
    "syscalls_per_s": "syscall/s",
    "faults_per_s": "fault/s",
    "switches_per_s": "switch/s",
    "irqs_per_s": "irq/s",
    "tlb_flushes_per_s": "flush/s",
}


def top_legend(rates: Rates, prices: CounterPrices) -> Iterator[str]:
    window, interval = duration(rates.window_ns), duration(rates.interval_ns)
    if rates.window_ns == rates.interval_ns:
        yield f"Counted throughout {interval}."
    else:
        yield f"Counted for {window} in {interval}, and estimated for the rest."
    if prices.entry_ns:
        yield f"entry%: entering and leaving the kernel, priced in mode {prices.mode}."
    if prices.bill_ns:
        yield "bill%: the instructions that mitigations add to entries and switches."
    if prices.tax_ns:
        yield f"tax%: what entries and switches cost more than in {prices.baseline}."
    if prices.entry_ns and rates.total and rates.total["vm_exits"]:
        yield "VM exits are in no share but bill%."
    if prices.entry_ns:
        yield "Shares are of one CPU. For thunks and refill too, use kerntax bill -p PID."


def top_table(rates: Rates, prices: CounterPrices, limit: int | None, *, live: bool) -> Table:
    """The name comes last, since it may hold spaces.

    A `live` table has a total and short figures. The other is for scripts, in whole numbers.
    """
    columns = {"pid": "pid"} if rates.by == "process" else {}
    columns |= _RATES
    # A script's columns must not move, so it has these in --json.
    if live and rates.total and rates.total["vm_exits"]:
        columns["vm_exits_per_s"] = "vmexit/s"
    columns |= {"entry_pct": "entry%"} if prices.entry_ns else {}
    columns |= {"bill_pct": "bill%"} if prices.bill_ns else {}
    columns |= {"tax_pct": "tax%"} if prices.tax_ns else {}
    table = Table([*columns.values(), rates.by])

    def figures(row: Mapping[Any, Any]) -> list[str]:
        return [_figure(key, row.get(key), live) for key in columns]

    if live and rates.total:
        table.add(*figures(rates.total), f"all {len(rates.rows):,}", tone="strong")
    for row in rates.rows[:limit].to_dict("records"):
        table.add(*figures(row), row["name"])
    return table


def _figure(key: str, value: Any, short: bool) -> str:
    if pd.isna(value):
        return "-" if key in _RATES else ""
    if short and key.endswith("_per_s") and value >= 9_999.5:
        return f"{value / 1e6:.2f}M" if value >= 999_500 else f"{value / 1e3:.1f}k"
    return f"{value:z.2f}" if key.endswith("_pct") else f"{value:z.0f}"
