"""Draw `kerntax top` as a live table, or as plain lines."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from rich.console import Console, ConsoleOptions, Group
from rich.table import Table
from rich.text import Text

from kerntax.explain.top.prices import CounterPrices
from kerntax.explain.top.rates import Rates
from kerntax.model.units import printable
from kerntax.render.terminal import notice_text
from kerntax.reports.blocks import plain
from kerntax.reports.top import top_legend, top_table

_LEAST_ROWS = 3


def plain_lines(
    rates: Rates, prices: CounterPrices, clock: str, limit: int | None, *, first: bool
) -> Iterator[str]:
    """Columns of a fixed width, so that only the `first` interval needs a heading."""
    table = top_table(rates, prices, limit, live=False)

    def line(start: str, cells: Sequence[str]) -> str:
        return " ".join([start, *(f"{cell or '-':>9}" for cell in cells[:-1]), cells[-1]])

    if first:
        yield from (f"# {printable(text)}" for text in top_legend(rates, prices))
        yield line("# time  ", [*map(str, table.headings)])
    yield from (line(clock, [*map(plain, row.cells)]) for row in table.rows)
    yield from (f"# {clock} {notice_text(notice)}" for notice in rates.notices)


def live_view(
    out: Console, rates: Rates, prices: CounterPrices, clock: str, limit: int | None
) -> Group:
    """As many rows as fit on the screen."""
    above = [
        Text(f"kerntax top  {clock}", "bold"),
        *(Text(printable(text)) for text in top_legend(rates, prices)),
        *map(notice_text, (*prices.notices, *rates.notices)),
    ]
    if rates.total is None:
        return Group(*above)
    # A blank line, the heading, the total, and the line about the rest.
    room = out.height - sum(len(text.wrap(out, out.width)) for text in above) - 4
    shown = min(max(room, _LEAST_ROWS), limit or len(rates.rows))
    table = top_table(rates, prices, shown, live=True)
    drawn = Table(box=None, pad_edge=False, padding=(0, 1, 0, 0), header_style="bold", expand=True)
    for heading in table.headings[:-1]:
        drawn.add_column(str(heading), justify="right", no_wrap=True)
    drawn.add_column(rates.by, no_wrap=True, ratio=1)
    for row in table.rows:
        *figures, name = map(plain, row.cells)
        drawn.add_row(*figures, _Name(name), style="bold" if row.tone else "")
    hidden = len(rates.rows) - shown
    return Group(*above, Text(), drawn, *([Text(f"and {hidden:,} more")] if hidden > 0 else []))


@dataclass(frozen=True)
class _Name:
    """Cut at the front where it does not fit: it is the end that tells cgroups apart."""

    name: str

    def __rich_console__(self, _: Console, options: ConsoleOptions) -> Iterator[Text]:
        name, width = self.name, max(options.max_width, 2)
        yield Text(name if len(name) <= width else f"…{name[1 - width :]}", no_wrap=True)
