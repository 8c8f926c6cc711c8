"""The terminal: blocks, warnings and the one JSON document of `--json`."""

import json
import textwrap
from collections.abc import Iterable, Iterator

from msgspec import Struct
from rich.cells import cell_len
from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from kerntax.model.masking import masked
from kerntax.model.notices import Notice
from kerntax.model.units import printable
from kerntax.render.bars import bar_scale
from kerntax.reports import blocks
from kerntax.reports.blocks import Block, plain, spans
from kerntax.reports.json.shapes import builtins_of

_STYLES = {
    "strong": "bold",
    "faint": "dim",
    "warning": "yellow",
    "slower": "red",
    "faster": "green",
}
_WIDEST_FACTS = 80
_BAR_WIDTH = 16
_LONGEST_HEADING = 24


def console(*, stderr: bool = False) -> Console:
    """A console that never reads users' text as markup."""
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def print_notices(out: Console, notices: Iterable[Notice]) -> None:
    """One paragraph for each warning."""
    for notice in notices:
        out.print(notice_text(notice))


def notice_text(notice: Notice) -> Text:
    return Text.assemble((f"warning ({notice.code}): ", "yellow"), printable(notice.message))


def print_json(document: Struct, *, with_secrets: bool = False, indent: int | None = 2) -> None:
    """Strict JSON in ASCII. msgspec's encoder would refuse a name that is not UTF-8."""
    values = builtins_of(document)
    text = json.dumps(values if with_secrets else masked(values), indent=indent, allow_nan=False)
    print(text, flush=True)


def print_blocks(
    out: Console, document: Iterable[Block], *, everything: bool = False, indent: int = 0
) -> None:
    """Draw a document. With `everything`, what is folded is shown too."""
    before = None
    for block in flattened(document, everything):
        if before and _stands_apart(before, block):
            out.print()
        before = block
        match block:
            case blocks.Heading():
                _print_text(out, _styled(block.text, "bold"), indent)
            case blocks.Paragraph() | blocks.Note():
                _print_text(out, _styled(block.text), indent)
            case blocks.Verbatim():
                for line in block.lines:
                    out.print(" " * indent + printable(line), soft_wrap=True)
            case blocks.Facts():
                for line in _fact_lines(block, min(out.width, _WIDEST_FACTS) - indent):
                    out.print(" " * indent + line, soft_wrap=True)
            case blocks.Warnings():
                for shown, folded in block.by_code():
                    print_notices(out, shown + folded if everything else shown)
                    if folded and not everything:
                        more = f"and {len(folded):,} more {printable(folded[0].code)} warnings"
                        out.print(f"{more} (--all lists them)")
            case blocks.Details():
                _print_text(out, _styled(block.summary), indent)
                print_blocks(out, block.blocks, everything=everything, indent=indent + 2)
            case blocks.Table():
                out.print(Padding.indent(_grid(out, block, out.width - indent, everything), indent))


def flattened(document: Iterable[Block], everything: bool) -> Iterator[Block]:
    """The blocks that text shows."""
    for block in document:
        match block:
            case blocks.Tabs():
                for label, panel in block.panels.items():
                    yield blocks.Heading(label + block.suffix)
                    yield from flattened(panel, everything)
            case blocks.Details(open=False) if not everything:
                pass
            case blocks.Table(rows=[]) | blocks.Facts(rows=[]) | blocks.Warnings(notices=[]):
                pass
            case blocks.Figure():
                pass
            case _:
                yield block


def _stands_apart(before: Block, block: Block) -> bool:
    if isinstance(block, blocks.Heading):
        return True
    if isinstance(before, blocks.Heading) or isinstance(block, blocks.Note):
        return False
    if isinstance(before, blocks.Facts) and isinstance(block, blocks.Paragraph):
        return True
    return isinstance(before, blocks.Table | blocks.Note) or isinstance(
        block, blocks.Table | blocks.Warnings
    )


def _styled(text: blocks.Text, style: str = "") -> Text:
    parts = ((printable(span.text), _STYLES.get(span.tone, "")) for span in spans(text))
    return Text.assemble(*parts, style=style)


def _print_text(out: Console, text: Text, indent: int) -> None:
    for line in text.wrap(out, out.width - indent):
        line.rstrip()
        out.print(Text(" " * indent) + line)


def _fact_lines(facts: blocks.Facts, width: int) -> Iterator[str]:
    """Lines break between words only, so that kernel arguments can be copied."""
    rows = [(printable(label), printable(plain(text))) for label, text in facts.rows]
    margin = min(max(len(label) for label, _ in rows), _WIDEST_FACTS // 3) + 2
    for label, text in rows:
        lines = textwrap.wrap(
            f"{label:{margin - 2}}  {text}".replace("--mode ", "--mode\0"),
            max(width, margin + 20),
            subsequent_indent=" " * margin,
            break_on_hyphens=False,
        )
        yield from (line.replace("\0", " ") for line in lines)


def _grid(out: Console, table: blocks.Table, width: int, everything: bool) -> Table:
    """The gaps narrow, and then spare columns go, before a name is broken over two lines."""
    rows = table.visible(everything)
    columns = {place: column for place, column in table.columns().items() if not column.page_only}
    widths = {
        place: max(cell_len(plain(cell)) for cell in (c.heading, *(r.cells[place] for r in rows)))
        for place, c in columns.items()
    }

    def fits(gap: int) -> bool:
        return sum(widths[place] + gap for place in columns) - gap <= width

    for place, column in reversed(list(columns.items())):
        if column.spare and not fits(gap=1):
            del columns[place]
    drawn = Table(
        box=None, pad_edge=False, header_style="bold", padding=(0, 2 if fits(gap=2) else 1, 0, 0)
    )
    for column in columns.values():
        if column.is_text:
            drawn.add_column(_styled(column.heading), overflow="fold")
        else:
            # Where a heading is a mode's long name, that is broken before any figure is cut.
            short = len(column.heading) <= _LONGEST_HEADING
            drawn.add_column(_styled(column.heading), justify="right", no_wrap=short)
    place_of = bar_scale(table, _BAR_WIDTH, whiskers=False)
    for row in rows:
        cells = [_styled(row.cells[place]) for place in columns]
        if row.part == "summary":
            cells[0].append(" (--all)")
        if row.bar and table.style == "ladder":
            ends = row.bar.start, row.bar.start + row.bar.length
            start, end = sorted(round(place_of(value)) for value in ends)
            mark = "?" if not row.bar.sure else "#" if out.options.ascii_only else "█"
            cells.append(Text(" " * min(start, _BAR_WIDTH - 1) + mark * max(end - start, 1)))
        drawn.add_row(*cells, style=_STYLES.get(row.tone))
    return drawn
