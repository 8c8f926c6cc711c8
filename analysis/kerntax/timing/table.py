"""A table's columns as names, numbers and times. A bad cell is an error with its line."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from kerntax.model.errors import InputError
from kerntax.timing.header import Header
from kerntax.timing.numbers import Floats, Ints, Mask, mark_shown, parse_numbers
from kerntax.timing.options import UNIT_NS, TimingOptions
from kerntax.timing.rows import read_body
from kerntax.timing.text import Strings
from kerntax.timing.units import split_unit

MAX_TIME_NS = 1e18

_REMEDY = "Correct or remove that line."
_ROWS_SEARCHED = 200  # for cells that show the decimal mark


class Table:
    """Reads the rows once, then hands out columns.

    `used` are the columns that will be read. In a log, `row_start` matches the rows, and other
    lines of a different shape are passed over. `doubt` is set when only custom has said that a
    mark is decimal.
    """

    def __init__(
        self,
        header: Header,
        options: TimingOptions,
        used: Collection[int | None],
        row_start: str | None = None,
    ) -> None:
        self.header, self.text, self.options = header, header.text, options
        self.cells, self._header_lines, self._units = read_body(header, used, row_start)
        self.doubt: InputError | None = None

    def __len__(self) -> int:
        return len(self.cells)

    @property
    def lines(self) -> Ints:
        """The line of each row."""
        return self.cells.index.to_numpy()

    @property
    def sections(self) -> Ints:
        """For each row, how many times the header has been repeated above it."""
        return np.searchsorted(self._header_lines, self.lines)

    def keep(self, rows: Mask) -> None:
        """Forget the other rows."""
        self.cells = self.cells[rows]

    def refuse(self, bad: Mask, column: int, problem: str, remedy: str = _REMEDY) -> None:
        """Fail at the first of the `bad` rows, if there is one."""
        if bad.any():
            raise self._bad_cell(int(bad.argmax()), column, problem, remedy)

    def strings(self, column: int) -> Strings:
        """A column's cells, without the blanks around them."""
        return self.cells.iloc[:, column].str.strip()

    def labels(self, column: int | None) -> tuple[Ints, list[str]]:
        """A number for each row, and the distinct texts in order. A missing column has one text."""
        if column is None:
            return np.zeros(len(self), np.int64), [""]
        codes, written = pd.factorize(self.cells.iloc[:, column])
        merged, texts = pd.factorize(written.str.strip().str.replace("\xa0", " "))
        return merged[codes], texts.tolist()

    def numbers(self, column: int, *, fractions: bool = True) -> Floats:
        """A column of numbers that are not negative. `fractions` says if any are expected."""
        return self._checked(self.parse(self.strings(column), column, fractions=fractions), column)

    def hints(self, column: int) -> Floats:
        """The numbers in a column that no result depends on, without its bad cells."""
        values = parse_numbers(self.strings(column), self.options.decimal).values
        return values[np.isfinite(values)]

    def whole_numbers(self, column: int, *, prefix: str = "") -> Ints:
        """A column of counts. Each may start with one of the letters in `prefix`."""
        cells = self.strings(column)
        if cells.iloc[0].startswith(tuple(prefix)):
            cells = cells.str.lstrip(f"{prefix} ")
        values, grouped, _ = parse_numbers(cells, self.options.decimal)
        if grouped is not None:  # 1.234 is no count, so its mark separates thousands
            values = grouped if (values % 1).any() else self.parse(cells, column, fractions=False)
        self._checked(values, column)
        self.refuse((values % 1 != 0) | (values > 2**53), column, "is not a whole number")
        return values.astype(np.int64)

    def stated_unit(self, column: int) -> str | None:
        """The unit in a column's name, or in a row of units below it."""
        return split_unit(self.header.names[column])[1] or self._units.get(column)

    def unit(self, column: int, of_format: str | None = None) -> str:
        """The unit that the file or its format states, or else the user's."""
        name, stated = self.header.names[column], self.stated_unit(column) or of_format
        if stated and self.options.unit not in (None, stated):
            self.text.warn("unit-ignored", f"{name!r} is in {stated}, so --unit does not apply.")
        if unit := stated or self.options.unit:
            return unit
        raise self.text.error(
            f"nothing says what unit column {name!r} is in. Pass --unit ns, us, ms or s."
        )

    def times(self, column: int, unit: str) -> Floats:
        """A column of times in `unit`, as nanoseconds."""
        cells = self.strings(column)
        if cells.iloc[0].endswith(unit):  # "7.1 ms", in a column of ms
            cells = cells.str.removesuffix(unit).str.strip()
        values = self._checked(self.parse(cells, column, fractions=unit != "ns"), column)
        return self.to_ns(values, column, UNIT_NS[unit])

    def to_ns(self, values: Floats | Ints, column: int, unit_ns: Floats | float) -> Floats:
        """Convert a column that was read before its unit was known."""
        self.refuse(values > MAX_TIME_NS / unit_ns, column, "is over 30 years")
        return np.asarray(values * unit_ns, float)

    def parse(self, cells: Strings, column: int, *, fractions: bool) -> Floats:
        """NaN where a cell is no number. The rest of the file settles what `1,234` means."""
        values, grouped, mark = parse_numbers(cells, self.options.decimal)
        if grouped is None:
            return values
        delimiter = self.header.delimiter
        shown = mark_shown(self.cells.head(_ROWS_SEARCHED).to_numpy().ravel())
        # Between commas, a point is decimal unless the column's own values speak against it.
        point_between_commas = (mark, delimiter) == (".", ",")
        if shown not in (None, mark) and not point_between_commas:
            return grouped
        row = int((np.abs(grouped - values) > 0).argmax())
        problem = f"could mean {values[row]:g} or {grouped[row]:g}"
        doubt = self._bad_cell(row, column, problem, "Pass --decimal point or --decimal comma.")
        # Values such as 951 and 1,044 lie close together only if the mark separates thousands.
        if _spread(grouped) < _spread(values) / 1.01:
            raise doubt
        if shown == mark or point_between_commas:
            return values
        # Semicolons go with decimal commas, and every other delimiter with decimal points.
        if not fractions or mark != ("," if delimiter == ";" else "."):
            raise doubt
        self.doubt = doubt
        return values

    def _checked(self, values: Floats, column: int) -> Floats:
        self.refuse(~np.isfinite(values), column, "is not a number")
        self.refuse(values < 0, column, "is negative")
        return values

    def _bad_cell(self, row: int, column: int, problem: str, remedy: str) -> InputError:
        cell, name = self.strings(column).iloc[row], self.header.names[column]
        what = f"{cell[:40]!r} in column {name!r} {problem}" if cell else f"{name!r} is empty"
        return self.text.error(f"{what}. {remedy}", self.lines[row])


def _spread(values: Floats) -> float:
    """How many times the smallest value goes into the largest."""
    positive = values[values > 0]
    return float(np.max(positive) / np.min(positive)) if len(positive) else 1.0
