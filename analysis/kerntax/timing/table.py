"""The data rows of a table, checked for shape, with typed access to its columns."""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from kerntax.errors import InputError
from kerntax.notices import Notice
from kerntax.timing.cells import Ints, Mask, Rows, locate, unquote
from kerntax.timing.header import Header, is_number, key
from kerntax.timing.numbers import Floats, parse_numbers
from kerntax.timing.options import UNIT_NS, TimingOptions

MAX_TIME_NS = 1e18

_ROWS_LOOKED_BACK = 20
_FILLER = b' \t"|;,\xc2\xa0'
_RULE = re.compile(rb"[-=+:| \t]*(---|===)[-=+:| \t]*")


class Table:
    """Reads rows once, then hands out columns. `notices` grows as it finds things to report.

    `used` are the columns that will be read. In a log, `row_start` matches the rows, and other
    lines of a different shape are passed over.
    """

    def __init__(
        self,
        header: Header,
        options: TimingOptions,
        used: Collection[int | None],
        row_start: re.Pattern[bytes] | None = None,
    ) -> None:
        self.header = header
        self.notices: list[Notice] = []
        self._decimal = options.decimal
        self._width = max(place for place, name in enumerate(header.names) if name) + 1
        rows = self._without_filler(locate(header, multiline=row_start is None), row_start)
        repeats = self._repeated_headers(rows, min(place for place in used if place is not None))
        self._header_lines = rows.lines[repeats]
        self._rows = self._without_cut_line(rows.where(~repeats), used)
        if not len(self._rows):
            raise header.text.error("there are no complete rows below the header.", header.line)
        self._check_shape()

    def __len__(self) -> int:
        return len(self._rows)

    @property
    def lines(self) -> Ints:
        """The line of each row."""
        return self._rows.lines

    @property
    def sections(self) -> Ints:
        """For each row, how many times the header has been repeated above it."""
        return np.searchsorted(self._header_lines, self.lines)

    def keep(self, rows: Mask) -> None:
        """Forget the other rows."""
        self._rows = self._rows.where(rows)

    def warn(self, code: str, message: str) -> None:
        """Add a notice about this file."""
        self.notices.append(Notice(code, f"{self.header.text.name}: {message}"))

    def refuse(self, bad: Mask, column: int, problem: str) -> None:
        """Fail at the first of the `bad` rows, if there is one."""
        if bad.any():
            raise self._bad_cell(int(bad.argmax()), column, problem)

    def labels(self, column: int) -> tuple[Ints, list[str]]:
        """A text column, as a number for each row and the distinct texts in order of appearance."""
        cells = self._rows.column(column)
        changes = np.r_[True, cells[1:] != cells[:-1]]  # labels come in long stretches
        codes, written = pd.factorize(cells[changes].astype(object))
        merged, texts = pd.factorize(np.array([unquote(cell) for cell in written], dtype=object))
        return merged[codes][np.cumsum(changes) - 1], list(texts)

    def numbers(self, column: int, *, fractions: bool = True) -> Floats:
        """A column of numbers that are not negative. `fractions` says if any are expected."""
        return self._numbers(self._rows.column(column), column, fractions)

    def whole_numbers(self, column: int, *, prefix: bytes = b"") -> Ints:
        """A column of counts. Each may start with one of the letters in `prefix`."""
        cells = self._rows.column(column)
        if prefix:
            cells = np.char.strip(cells.astype("S64"), prefix + b' "')
        values = self._numbers(cells, column, fractions=False, whole=True)
        self.refuse((values % 1 != 0) | (values > 2**53), column, "is not a whole number")
        return values.astype(np.int64)

    def times(self, column: int, unit: str) -> Floats:
        """A column of times in `unit`, as nanoseconds."""
        return self.to_ns(self.numbers(column, fractions=unit != "ns"), column, unit)

    def to_ns(self, values: Floats, column: int, unit: str) -> Floats:
        """Convert a column that was read before its unit was known."""
        self.refuse(values > MAX_TIME_NS / UNIT_NS[unit], column, f"{unit} is over 30 years")
        return values * UNIT_NS[unit]

    def _numbers(
        self, cells: NDArray[np.bytes_], column: int, fractions: bool, whole: bool = False
    ) -> Floats:
        parsed = parse_numbers(cells, self._decimal)
        values = parsed.values
        self.refuse(~np.isfinite(values), column, "is not a number")
        self.refuse(values < 0, column, "is negative")
        if parsed.grouped is None:
            return values
        if whole and (values % 1 != 0).any():
            return parsed.grouped
        # Semicolons go with decimal commas, and every other delimiter with decimal points.
        usual = "," if self.header.delimiter == ";" else "."
        row = int((values != parsed.grouped).argmax())
        if parsed.mark == usual and (fractions or self.header.delimiter == ","):
            return values
        if parsed.mark == "." and fractions:
            self.warn(
                "decimal-assumed",
                f"{unquote(cells[row])} on line {self.lines[row]} is read with a decimal point. "
                "If the point separates thousands, pass --decimal comma.",
            )
            return values
        raise self._bad_cell(
            row,
            column,
            f"could mean {values[row]:g} or {parsed.grouped[row]:g}",
            "Pass --decimal point or --decimal comma.",
        )

    def _bad_cell(
        self, row: int, column: int, problem: str, remedy: str = "Correct or remove that line."
    ) -> InputError:
        cell = unquote(self._rows.where(slice(row, row + 1)).column(column)[0])
        name = self.header.names[column]
        what = f"{cell[:40]!r} in column {name!r} {problem}" if cell else f"{name!r} is empty"
        return self.header.text.error(f"{what}. {remedy}", int(self.lines[row]))

    def _without_filler(self, rows: Rows, row_start: re.Pattern[bytes] | None) -> Rows:
        """Drop empty rows, rules, comments and log lines."""
        rows = rows.where(rows.leading_bytes() != ord("\n"))
        keep = np.ones(len(rows), bool)
        usual = rows.widths >= self._width
        doubtful = ~usual | np.isin(rows.leading_bytes(), list(_FILLER + b"-=+:#/"))
        for row in np.flatnonzero(doubtful).tolist():
            content = rows.content(row).strip(_FILLER)
            if not content or _RULE.fullmatch(content):
                keep[row] = False
            elif content.startswith((b"#", b"//")):
                # A full row is data: a workload may be called "#1".
                keep[row] = rows.widths[row] == len(self.header.names) > 1
            elif row_start and not usual[row]:
                keep[row] = row_start.match(content) is not None
        return rows.where(keep)

    def _repeated_headers(self, rows: Rows, column: int) -> Mask:
        name = self.header.names[column].encode()
        cells = rows.column(column)
        repeats = np.zeros(len(rows), bool)
        if self.header.start == self.header.body:
            return repeats
        for row in np.flatnonzero(np.isin(cells, [name, b" " + name, b'"%s"' % name])).tolist():
            repeats[row] = key(rows.content(row).decode()) == "".join(self.header.keys)
        return repeats

    def _without_cut_line(self, rows: Rows, used: Collection[int | None]) -> Rows:
        if not len(rows):
            return rows
        recent = rows.where(slice(-_ROWS_LOOKED_BACK - 1, None))
        line, width = int(rows.lines[-1]), int(rows.widths[-1])
        text = self.header.text
        open_ended = not text.data.endswith(b"\n") and line == text.line_at(len(text.data))
        cut: bool | None = width < max(self._width, recent.widths[-2:][0] * open_ended)
        if not cut and open_ended and width - 1 in used:
            *earlier, last = recent.column(width - 1).tolist()
            cut = _looks_cut(last, [unquote(cell) for cell in earlier])
        if cut:
            self.warn("incomplete", f"the last line, {line}, is cut short and was dropped.")
            return rows.where(slice(-1))
        if cut is None:
            self.warn(
                "unended-line",
                f"the last line, {line}, has no line ending. It was kept: check that its last "
                "value is whole.",
            )
        return rows

    def _check_shape(self) -> None:
        """A row with a cell too many or too few would put its values in the wrong columns."""
        rows = self._rows
        widths = rows.widths
        usual = max(int(np.bincount(widths).argmax()), self._width)
        if usual > len(self.header.names) and (widths == len(self.header.names)).any():
            usual = len(self.header.names)
        bad = widths != usual
        for column in range(self._width, min(usual, self._width + _ROWS_LOOKED_BACK)):
            bad |= ~np.isin(rows.column(column), [b"", b" ", b'""'])
        if bad.any():
            row = int(bad.argmax())
            expected = usual if widths[row] != usual else self._width
            commas = self.header.delimiter == "," and widths[row] > expected
            raise self.header.text.error(
                f"expected {expected} values and found {widths[row]}. Correct or remove that line"
                + (", and put quotes around any value that holds a comma." if commas else "."),
                int(rows.lines[row]),
            )


def _looks_cut(cell: bytes, earlier: list[str]) -> bool | None:
    """Whether the last cell of a file without a final newline is cut. None if it may be."""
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
    if len(last) >= max(map(len, earlier)):
        return False
    # A number that lost whole digits is a tenth of its size or less.
    values = parse_numbers(np.array([text.encode() for text in (*earlier, last)]), None).values
    shortest = len(last) < min(map(len, earlier))
    return True if shortest and values[-1] * 3 < values[:-1].min() else None
