"""Tell a table's data rows from what people and programs put around them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kerntax.model.notices import Notice
from kerntax.timing.cells import Ints, Mask, Rows, locate, unquote
from kerntax.timing.header import Header, is_comment, is_number, key
from kerntax.timing.numbers import parse_numbers
from kerntax.timing.units import unit_named

_ROWS_LOOKED_BACK = 20
_SPARE_COLUMNS_CHECKED = 20
_FILLER = b' \t"|;,\xc2\xa0'
_RULE = re.compile(rb"[-=+:| \t]*(---|===)[-=+:| \t]*|```\w*")
_TOTALS = ("total", "totals", "grandtotal", "sum", "average", "avg", "mean")


@dataclass(frozen=True, eq=False)
class Body:
    """The data rows, the lines that repeat the header, and the units that a second row gives."""

    rows: Rows
    header_lines: Ints
    units: dict[int, str]
    notices: tuple[Notice, ...]


def read_body(header: Header, used: Sequence[int], row_start: re.Pattern[bytes] | None) -> Body:
    """The rows below `header`, all of one shape."""
    rows = _without_filler(header, locate(header, multiline=row_start is None), row_start)
    repeats = _repeated_headers(header, rows, min(used))
    header_lines, rows = rows.lines[repeats], rows.where(~repeats)
    if units := _units_row(rows):
        rows = rows.where(slice(1, None))
    notices = []
    if len(rows) > 1 and _ends_in_totals(header, rows):
        message = f"line {rows.lines[-1]} sums up the other rows, and is left out."
        notices.append(Notice("totals-row", message))
        rows = rows.where(slice(-1))
    elif len(rows) and (cut := _ends_cut(header, rows, used)) is not False:
        last = f"the last line, {rows.lines[-1]},"
        if cut:
            notices.append(Notice("incomplete", f"{last} is cut short and was dropped."))
            rows = rows.where(slice(-1))
        else:
            message = f"{last} has no line ending. It was kept: check that its last value is whole."
            notices.append(Notice("unended-line", message))
    if not len(rows):
        raise header.text.error("there are no complete rows below the header.", max(header.line, 1))
    _check_shape(header, rows)
    return Body(rows, header_lines, units, tuple(notices))


def _without_filler(header: Header, rows: Rows, row_start: re.Pattern[bytes] | None) -> Rows:
    """Drop empty rows, rules, comments and log lines."""
    rows = rows.where(rows.leading_bytes() != ord("\n"))
    keep = np.ones(len(rows), bool)
    short = rows.widths < header.width
    doubtful = short | ~rows.plainly_filled() | np.isin(rows.leading_bytes(), list(b"#/`"))
    for row in np.flatnonzero(doubtful).tolist():
        content = rows.content(row).strip(_FILLER)
        dashes = header.width > 1 and not content.strip(_FILLER + b"-")
        if not content or dashes or _RULE.fullmatch(content):
            keep[row] = False
        elif content[:1] in b"#/" and is_comment(content.decode(errors="replace")):
            # A full row is data: a workload may be called "#1".
            keep[row] = rows.widths[row] == len(header.names) > 1
        elif row_start and short[row]:
            keep[row] = row_start.match(content) is not None or content.lower() == b"t"
    return rows.where(keep)


def _repeated_headers(header: Header, rows: Rows, column: int) -> Mask:
    repeats = np.zeros(len(rows), bool)
    if header.start != header.body:
        name = header.names[column].encode()
        alike = np.isin(rows.column(column), [name, b" " + name, b'"%s"' % name])
        for row in np.flatnonzero(alike).tolist():
            repeats[row] = key(rows.content(row).decode(errors="replace")) == "".join(header.keys)
    return repeats


def _units_row(rows: Rows) -> dict[int, str]:
    cells = rows.cells(0) if len(rows) > 1 else []
    if any(map(is_number, cells)):
        return {}
    return {place: unit for place, cell in enumerate(cells) if (unit := unit_named(cell))}


def _ends_in_totals(header: Header, rows: Rows) -> bool:
    first, *rest = rows.cells(-1)[: header.width]
    if key(first) not in _TOTALS or not rest:
        return False
    # A workload or a mode may be called "sum". Its row would have no more gaps than the others.
    gaps = rest.count("") > rows.cells(-2)[1 : header.width].count("")
    return gaps or header.keys[0] not in ("workload", "mode")


def _ends_cut(header: Header, rows: Rows, used: Sequence[int]) -> bool | None:
    """Whether the last row is cut short. None if it may be."""
    text, recent = header.text, rows.where(slice(-_ROWS_LOOKED_BACK - 1, None))
    width = int(recent.widths[-1])
    if width < header.width:
        return True
    if text.data.endswith(b"\n") or rows.lines[-1] != text.line_at(len(text.data)):
        return False
    if width < recent.widths[-2:][0]:
        return True
    if width - 1 not in used:
        return False
    *earlier, last = recent.column(width - 1).tolist()
    return _looks_cut(last, [unquote(cell) for cell in earlier])


def _looks_cut(cell: bytes, earlier: list[str]) -> bool | None:
    """Judge the last cell of a file that has no final newline by the cells above it."""
    last = unquote(cell)
    if not last or last.startswith('"'):
        return True
    if cell.rstrip().endswith(b'"') or (earlier and last == earlier[-1]):
        return False
    if not earlier:
        return None
    if not all(map(is_number, earlier)):
        return last not in earlier and any(text.startswith(last) for text in earlier)
    if not is_number(last) or last[-1] in ".,":
        return True
    if len(last) >= max(map(len, earlier)) or _places(last) >= max(1, *map(_places, earlier)):
        return False
    # A number that lost whole digits is a tenth of its size or less.
    values = parse_numbers(np.array([text.encode() for text in (*earlier, last)]), None).values
    shortest = len(last) < min(map(len, earlier))
    return True if shortest and values[-1] * 3 < values[:-1].min() else None


def _places(number: str) -> int:
    """The digits after a decimal mark, if it is the number's only mark."""
    found = re.fullmatch(r"\d*[.,](\d+)", number)
    return len(found[1]) if found else 0


def _check_shape(header: Header, rows: Rows) -> None:
    """A row with a cell too many or too few would put its values in the wrong columns."""
    widths = rows.widths
    usual = max(int(np.bincount(widths).argmax()), header.width)
    if usual > len(header.names) and (widths == len(header.names)).any():
        usual = len(header.names)
    bad = widths != usual
    for column in range(header.width, min(usual, header.width + _SPARE_COLUMNS_CHECKED)):
        bad |= ~np.isin(rows.column(column), [b"", b" ", b'""'])
    if bad.any():
        row = int(bad.argmax())
        expected = usual if widths[row] != usual else header.width
        commas = header.delimiter == "," and widths[row] > expected
        raise header.text.error(
            f"expected {expected} values and found {widths[row]}. Correct or remove that line"
            + (", and put quotes around any value that holds a comma." if commas else "."),
            int(rows.lines[row]),
        )
