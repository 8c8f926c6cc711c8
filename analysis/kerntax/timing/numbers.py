"""Read a column of numbers written with a decimal point or a decimal comma."""

import re
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from kerntax.timing.text import Strings

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Mask = NDArray[np.bool_]

_GROUPING = " '\u2019\xa0\u202f"  # these separate thousands under either decimal mark
_NUMBER = re.compile(r"[-+]?[.,]?\d[\d.,' \xa0\u202f]*([eE][-+]?\d+)?")
_EITHER = r"[-+]?[1-9]\d{0,2}[.,]\d{3}"  # 1.234: a fraction, or over a thousand?
_FRACTION = re.compile(r"[-+]?(?:\d+[.,](?:\d\d?|\d{4,})|(?:0|\d{4,})[.,]\d+)")
_FEWEST_WITNESSES = 3  # one cell such as 6.1 may be a version


class Numbers(NamedTuple):
    """A column's values, NaN where a cell is no number.

    If the cells fit either decimal mark, `values` takes the one mark they use as decimal,
    `grouped` takes it as a thousands separator, and `mark` is that mark.
    """

    values: Floats
    grouped: Floats | None = None
    mark: str | None = None


def is_number(cell: str) -> bool:
    """Whether a cell looks like a number in any locale."""
    return _NUMBER.fullmatch(cell) is not None


def parse_numbers(cells: Strings, decimal: str | None) -> Numbers:
    """Parse with the given decimal mark, or with the one that the cells themselves show."""
    if np.all(pc.ascii_is_decimal(pa.array(cells))):
        return Numbers(_floats(cells))
    if decimal:
        return Numbers(_parse(cells, decimal))
    point, comma = _parse(cells, "."), _parse(cells, ",")
    bad_point, bad_comma = np.isnan(point).sum(), np.isnan(comma).sum()
    if bad_point != bad_comma:
        return Numbers(point if bad_point < bad_comma else comma)
    doubtful = cells[cells.str.fullmatch(_EITHER)]
    if doubtful.empty:
        return Numbers(point)
    return Numbers(point, comma, ".") if "." in doubtful.iloc[0] else Numbers(comma, point, ",")


def mark_shown(cells: Iterable[str]) -> str | None:
    """The decimal mark of the cells that can be read only one way, if they all agree."""
    fractions = filter(_FRACTION.fullmatch, set(map(str.strip, cells)))
    marks = ["," if "," in cell else "." for cell in fractions]
    return marks[0] if len(marks) >= _FEWEST_WITNESSES and len(set(marks)) == 1 else None


def _parse(cells: Strings, mark: str) -> Floats:
    grouping = _GROUPING + ("," if mark == "." else ".")
    whole = rf"(?:[1-9]\d{{0,2}}(?:[{grouping}]\d{{3}})+|\d+)"
    number = rf"[-+]?(?:{whole}(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][-+]?\d+)?"
    plain = cells.where(cells.str.fullmatch(number))
    for sign in f"+{grouping}":
        plain = plain.str.replace(sign, "")
    return _floats(plain.str.replace(",", "."))


def _floats(cells: Strings) -> Floats:
    return np.asarray(pa.array(cells).cast(pa.float64()))
