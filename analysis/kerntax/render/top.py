"""`kerntax top` as a live table, as plain lines and as JSON."""

from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd
from rich.console import Console, Group
from rich.table import Table
from rich.text import Text

from kerntax.explain.top.prices import CounterPrices
from kerntax.explain.top.rates import Rates
from kerntax.model.units import duration, printable

_RATES = {
    "syscalls_per_s": "syscall/s",
    "faults_per_s": "fault/s",
    "switches_per_s": "switch/s",
    "irqs_per_s": "irq/s",
    "tlb_flushes_per_s": "flush/s",
}
_LEAST_ROWS = 3


def plain_heading(rates: Rates, prices: CounterPrices) -> Iterator[str]:
    """What comes once, before `plain_lines`."""
    yield from (f"# {line}" for line in _legend(rates, prices))
    figures = " ".join(f"{heading:>9}" for heading in _columns(prices).values())
    yield f"# time   {'pid ':>8}"[: None if rates.by == "process" else 9] + f"{figures} {rates.by}"


def plain_lines(
    rates: Rates, prices: CounterPrices, clock: str, limit: int | None
) -> Iterator[str]:
    """Whole numbers in columns. The name comes last, since it may hold spaces."""
    for row in rates.rows[:limit].to_dict("records"):
        pid = f"{_pid(row) or '-':>7} " if rates.by == "process" else ""
        figures = (f"{row[c]:z9.{0 if c in _RATES else 2}f}" for c in _columns(prices))
        yield f"{clock} {pid}{' '.join(figures)} {row['name']}"
    yield from (f"# {clock} warning ({n.code}): {n.message}" for n in rates.notices)


def live_view(
    out: Console, rates: Rates, prices: CounterPrices, clock: str, limit: int | None
) -> Group:
    """As many rows as fit on the screen."""
    above = [Text(f"kerntax top  {clock}", "bold"), *map(Text, _legend(rates, prices))]
    for notice in (*prices.notices, *rates.notices):
        label = (f"warning ({notice.code}): ", "yellow")
        above.append(Text.assemble(label, printable(notice.message)))
    if rates.total is None:
        return Group(*above)
    # A blank line, the heading, the total, and the line about the rest.
    room = out.height - sum(len(text.wrap(out, out.width)) for text in above) - 4
    shown = rates.rows[: min(max(room, _LEAST_ROWS), limit or len(rates.rows))]
    columns = _columns(prices)
    rows = Table(box=None, pad_edge=False, padding=(0, 1, 0, 0), header_style="bold", expand=True)
    for heading in ["pid"] * (rates.by == "process") + list(columns.values()):
        rows.add_column(heading, justify="right", no_wrap=True)
    rows.add_column(rates.by, no_wrap=True, ratio=1)

    def add(row: Mapping[Any, Any], style: str = "") -> None:
        figures = (_short(row[c]) if c in _RATES else f"{row[c]:z.2f}" for c in columns)
        pid = [_pid(row)] * (rates.by == "process")
        rows.add_row(*pid, *figures, _Name(row["name"]), style=style)

    add({**rates.total, "name": f"all {len(rates.rows):,}"}, "bold")
    for row in shown.to_dict("records"):
        add(row)
    hidden = len(rates.rows) - len(shown)
    return Group(*above, Text(), rows, *([Text(f"and {hidden:,} more")] if hidden else []))


class _Name:
    """Cut at the front where it does not fit: it is the end that tells cgroups apart."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __rich_console__(self, _: Console, options: Any) -> Iterator[Text]:
        name, width = self._name, max(options.max_width, 2)
        yield Text(name if len(name) <= width else f"…{name[1 - width :]}", no_wrap=True)


def _columns(prices: CounterPrices) -> dict[str, str]:
    entry = {"entry_pct": "entry%"} if prices.entry_ns else {}
    return _RATES | entry | ({"tax_pct": "tax%"} if prices.tax_ns else {})


def _legend(rates: Rates, prices: CounterPrices) -> Iterator[str]:
    if rates.window_ns == rates.interval_ns:
        yield f"Counted throughout {duration(rates.interval_ns)}."
    else:
        window, interval = duration(rates.window_ns), duration(rates.interval_ns)
        yield f"Counted for {window} in {interval}, and estimated for the rest."
    if prices.entry_ns:
        yield printable(f"entry%: entering and leaving the kernel, priced in mode {prices.mode}.")
    if prices.tax_ns:
        yield printable(f"tax%: what entries and switches cost more than in {prices.baseline}.")
    if prices.entry_ns:
        yield "Shares are of one CPU. They are estimates and lower bounds."


def _pid(row: Mapping[Any, Any]) -> str:
    return "" if pd.isna(row.get("pid")) else f"{row['pid']:.0f}"


def _short(rate: float) -> str:
    if rate >= 999_500:
        return f"{rate / 1e6:.2f}M"
    return f"{rate / 1e3:.1f}k" if rate >= 9_999.5 else f"{rate:.0f}"
