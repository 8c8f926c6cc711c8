"""Blocks as plain text of 72 columns, which mail and a commit message carry unchanged."""

import re
from collections.abc import Iterable, Iterator, Sequence

from rich.cells import cell_len

from kerntax.model.units import printable
from kerntax.model.wrapping import wrapped
from kerntax.render.prose import worded
from kerntax.reports.blocks import Block, Column, Facts, Table, Text, Verbatim, plain

WIDTH = 72

_INDENT, _GAP = 2, 2
_LEAST_NAME, _LEAST_TEXT, _LEAST_HEADING = 22, 14, 8
_LONGEST_CELL = 200
_WIDEST_LABEL = 16
# What these act on, but only at the very start of a line: git commit (a comment), git am (the end
# of the message, and headers in it), git send-email (addresses), mbox files, and mail readers (a
# quotation, a signature).
_SPECIAL = re.compile(
    r"[#>]|---|--(?: |$)|diff -|index: |from\b|\[patch|(?:subject|date|to|cc|[\w-]+-by):",
    re.IGNORECASE,
)


def render_mail(document: Iterable[Block], *, everything: bool = False) -> str:
    parts = ("\n".join(lines) for lines in _parts(document, everything))
    return "\n\n".join(filter(None, parts)) + "\n"


def _parts(document: Iterable[Block], everything: bool) -> Iterator[Iterable[str]]:
    for block in worded(document, everything):
        match block:
            case str():
                yield _prose(block)
            case Verbatim():
                yield (part for line in block.lines for part in _verbatim(printable(line)))
            case Facts():
                yield _facts(block)
            case Table():
                yield _table(block, everything)


def _inert(line: str) -> str:
    """`from` is an ordinary word in lower case, where mbox files take no notice of it."""
    return f" {line}" if _SPECIAL.match(line) and not line.startswith("from ") else line


def _prose(text: str) -> Iterator[str]:
    return wrapped(printable(text), WIDTH, _inert)


def _verbatim(line: str) -> Iterable[str]:
    return [_inert(line).rstrip()] if cell_len(_inert(line)) <= WIDTH else _prose(line)


def _facts(facts: Facts) -> Iterator[str]:
    rows = [[printable(label), printable(plain(text))] for label, text in facts.rows]
    width = min(max(cell_len(label) for label, _ in rows), _WIDEST_LABEL)
    widths = [width, WIDTH - _INDENT - width - _GAP]
    for row in rows:
        yield from _row(row, widths, [True, True], _GAP, hang=0)


def _cell(text: Text) -> str:
    """A C++ name can fill a page, and both its ends tell more than its middle."""
    cell = printable(plain(text))
    return cell if len(cell) <= _LONGEST_CELL else f"{cell[: _LONGEST_CELL - 60]}...{cell[-57:]}"


def _table(table: Table, everything: bool) -> Iterator[str]:
    """Spare columns go before a name gets a line of its own, unless the name is very long."""
    rows = table.visible(everything)
    columns = {
        place: column
        for place, column in table.columns().items()
        if not column.page_only and {plain(row.cells[place]) for row in rows} - {"", "-"}
    }
    cells = {place: [_cell(row.cells[place]) for row in rows] for place in columns}

    def widths(place: int) -> tuple[int, int]:
        """The least that the column needs, and the most that it can use."""
        column, widest = columns[place], max(map(cell_len, cells[place]))
        most = max(widest, cell_len(_cell(column.heading)))
        if column.is_text:
            return min(most, _LEAST_TEXT if place else _LEAST_NAME), most
        return max(widest, min(most, _LEAST_HEADING)), most

    def room(gap: int) -> int:
        return WIDTH - _INDENT + gap - sum(widths(place)[0] + gap for place in columns)

    for place in reversed([place for place, column in columns.items() if column.spare]):
        if room(_GAP) < 0:
            del columns[place]
    gap = _GAP if room(_GAP) >= 0 else 1
    lines = list(zip(*(cells[place] for place in columns), strict=True))
    if room(gap) < 0:
        yield from _records(list(columns.values()), lines)
        return
    fitted = _shared_out([widths(place) for place in columns], room(gap))
    is_text = [column.is_text for column in columns.values()]
    for line in [_cell(column.heading) for column in columns.values()], *lines:
        yield from _row(line, fitted, is_text, gap, hang=_INDENT)


def _shared_out(widths: Sequence[tuple[int, int]], room: int) -> list[int]:
    """The column that lacks least is served first."""
    fitted = [least for least, _ in widths]
    for place in sorted(range(len(widths)), key=lambda place: widths[place][1] - fitted[place]):
        more = min(widths[place][1] - fitted[place], room)
        fitted[place], room = fitted[place] + more, room - more
    return fitted


def _row(
    cells: Sequence[str], widths: Sequence[int], is_text: Sequence[bool], gap: int, *, hang: int
) -> Iterator[str]:
    """A cell that is too long runs on to the margin, and the others follow on the next line."""
    line, start = "", _INDENT
    for cell, width, left in zip(cells, widths, is_text, strict=True):
        if cell and cell_len(line) > start - gap:
            yield line
            line = ""
        lacking = width - cell_len(cell)
        if cell and lacking >= 0:
            line = _padded(line, start if left else start + lacking) + cell
        elif cell:
            for number, part in enumerate(wrapped(cell, WIDTH - start, hang=hang)):
                if number:
                    yield line
                line = _padded("" if number else line, start) + part
        start += width + gap
    yield line.rstrip()


def _padded(line: str, width: int) -> str:
    return line + " " * (width - cell_len(line))


def _records(columns: Sequence[Column], lines: Iterable[Sequence[str]]) -> Iterator[str]:
    """For a table whose figures alone are too wide."""
    for line in lines:
        pairs = zip(columns, line, strict=True)
        text = "; ".join(f"{_cell(column.heading)} {cell}" for column, cell in pairs if cell)
        yield from (" " * _INDENT + part for part in wrapped(text, WIDTH - _INDENT, hang=_INDENT))
