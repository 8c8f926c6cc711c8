"""The data rows of a table, checked for shape, with typed access to its columns."""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from kerntax.model.errors import InputError
from kerntax.model.notices import Notice
from kerntax.timing.body import read_body
from kerntax.timing.cells import Ints, Mask, unquote
from kerntax.timing.decimals import settle
from kerntax.timing.header import Header
from kerntax.timing.numbers import Floats, parse_numbers
from kerntax.timing.options import UNIT_NS, TimingOptions
from kerntax.timing.units import split_unit, unit_named

MAX_TIME_NS = 1e18


class Table:
    """Reads rows once, then hands out columns. `notices` grows as it finds things to report.

    `used` are the columns that will be read. In a log, `row_start` matches the rows, and other
    lines of a different shape are passed over. `doubt` is set when only custom has said that a
    mark is decimal.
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
        self.doubt: InputError | None = None
        self._options = options
        body = read_body(header, [place for place in used if place is not None], row_start)
        self._rows, self._header_lines, self._units = body.rows, body.header_lines, body.units
        for notice in body.notices:
            self.warn(notice.code, notice.message)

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
        cleaned = [unquote(cell).replace("\xa0", " ") for cell in written]
        merged, texts = pd.factorize(np.array(cleaned, dtype=object))
        return merged[codes][np.cumsum(changes) - 1], list(texts)

    def sample(self, column: int, rows: int) -> set[str]:
        """The distinct texts of a column in about that many rows, taken from all over the table."""
        chosen = np.zeros(len(self), bool)
        chosen[np.random.default_rng(0).choice(len(self), min(rows, len(self)), False)] = True
        return set(map(unquote, set(self._rows.where(chosen).column(column).tolist())))

    def numbers(self, column: int, *, fractions: bool = True) -> Floats:
        """A column of numbers that are not negative. `fractions` says if any are expected."""
        return self._numbers(self._rows.column(column), column, fractions)

    def hints(self, column: int) -> Floats:
        """The numbers in a column that no result depends on, without its bad cells."""
        values = parse_numbers(self._rows.column(column), self._options.decimal).values
        return values[np.isfinite(values)]

    def whole_numbers(self, column: int, *, prefix: bytes = b"") -> Ints:
        """A column of counts. Each may start with one of the letters in `prefix`."""
        cells = self._rows.column(column)
        if prefix and cells.dtype != object and cells[0].lstrip(b' "')[:1] in prefix:
            cells = np.char.strip(np.char.lstrip(cells, prefix + b' "'), b'"')
        values = self._numbers(cells, column, fractions=False, whole=True)
        self.refuse((values % 1 != 0) | (values > 2**53), column, "is not a whole number")
        return values.astype(np.int64)

    def stated_unit(self, column: int) -> str | None:
        """The unit in a column's name, or in a row of units below it."""
        return split_unit(self.header.names[column])[1] or self._units.get(column)

    def unit_column(self, column: int) -> int | None:
        """The column that gives each row's unit, for a column that states none itself."""
        if self.stated_unit(column):
            return None
        own = self.header.find(f"{self.header.keys[column]}unit", "timeunit", "timeunits")
        if own is not None or (general := self.header.find("unit", "units")) is None:
            return own
        # It may also be a unit of systemd or of a test suite.
        texts = self.labels(general)[1]
        return general if any(unit_named(text) or text.endswith("/s") for text in texts) else None

    def times_by_row(self, column: int, unit_column: int) -> Floats:
        """A column of times whose units are in another column, as nanoseconds."""
        codes, texts = self.labels(unit_column)
        units = list(map(unit_named, texts))
        scale = np.array([UNIT_NS[unit] if unit else np.nan for unit in units])[codes]
        self.refuse(np.isnan(scale), unit_column, "is not a unit of time")
        if self._options.unit and set(units) != {self._options.unit}:
            name = self.header.names[unit_column]
            self.warn("unit-ignored", f"column {name!r} gives the unit, so --unit does not apply.")
        values = self.numbers(column)
        self.refuse(values > MAX_TIME_NS / scale, column, "is over 30 years")
        return np.asarray(values * scale)

    def unit(self, column: int, of_format: str | None = None) -> str:
        """The unit that the file or its format states, or else the user's."""
        name, stated = self.header.names[column], self.stated_unit(column) or of_format
        if stated and self._options.unit not in (None, stated):
            self.warn("unit-ignored", f"{name!r} is in {stated}, so --unit does not apply to it.")
        if unit := stated or self._options.unit:
            return unit
        raise self.header.text.error(
            f"nothing says what unit column {name!r} is in. Pass --unit ns, us, ms or s."
        )

    def times(self, column: int, unit: str) -> Floats:
        """A column of times in `unit`, as nanoseconds."""
        cells = self._rows.column(column)
        if (suffix := unit.encode()) in cells[0]:  # "7.1 ms", in a column of ms
            cells = np.array([unquote(cell).encode().removesuffix(suffix) for cell in cells])
        return self.to_ns(self._numbers(cells, column, fractions=unit != "ns"), column, unit)

    def to_ns(self, values: Floats, column: int, unit: str) -> Floats:
        """Convert a column that was read before its unit was known."""
        self.refuse(values > MAX_TIME_NS / UNIT_NS[unit], column, f"{unit} is over 30 years")
        return values * UNIT_NS[unit]

    def _numbers(
        self, cells: NDArray[np.bytes_], column: int, fractions: bool, whole: bool = False
    ) -> Floats:
        parsed = parse_numbers(cells, self._options.decimal)
        values = parsed.values
        self.refuse(~np.isfinite(values), column, "is not a number")
        self.refuse(values < 0, column, "is negative")
        if parsed.grouped is None:
            return values
        if whole and (values % 1 != 0).any():
            return parsed.grouped
        row = int((values != parsed.grouped).argmax())
        doubt = self._bad_cell(
            row,
            column,
            f"could mean {values[row]:g} or {parsed.grouped[row]:g}",
            "Pass --decimal point or --decimal comma.",
        )
        settled = settle(parsed, self._rows, self.header.delimiter, fractions=fractions)
        if settled is None:
            raise doubt
        if settled.by_custom:
            self.doubt = doubt
        return settled.values

    def _bad_cell(
        self, row: int, column: int, problem: str, remedy: str = "Correct or remove that line."
    ) -> InputError:
        cell = unquote(self._rows.where(slice(row, row + 1)).column(column)[0])
        name = self.header.names[column]
        what = f"{cell[:40]!r} in column {name!r} {problem}" if cell else f"{name!r} is empty"
        return self.header.text.error(f"{what}. {remedy}", int(self.lines[row]))
