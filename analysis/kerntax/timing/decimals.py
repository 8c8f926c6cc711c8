"""Settle whether `1,234` and `1.234` are fractions or thousands, by what else the file holds."""

import re
from dataclasses import dataclass

import numpy as np

from kerntax.timing.cells import Rows
from kerntax.timing.numbers import Floats, Numbers

_ROWS_SEARCHED = 200
_FEWEST_WITNESSES = 3  # one cell such as 6.1 may be a version
_FRACTION = re.compile(r"[-+]?(?:\d+[.,](?:\d\d?|\d{4,})|(?:0|\d{4,})[.,]\d+)")


@dataclass(frozen=True, eq=False)
class Settled:
    """A column's values. `by_custom` says that only the file's delimiter spoke for them."""

    values: Floats
    by_custom: bool = False


def settle(parsed: Numbers, rows: Rows, delimiter: str, *, fractions: bool) -> Settled | None:
    """None if the file leaves it open. `fractions` says if the column is likely to have any."""
    if parsed.grouped is None:
        return Settled(parsed.values)
    shown = _mark_shown(rows)
    if shown not in (None, parsed.mark):
        # Between commas, a point is decimal unless the column's own values speak against it.
        if delimiter != "," or parsed.mark == ",":
            return Settled(parsed.grouped)
        shown = None
    # Values such as 951 and 1,044 lie close together only if the mark separates thousands.
    if _spread(parsed.grouped) < _spread(parsed.values) / 1.01:
        return None
    if shown:
        return Settled(parsed.values)
    if delimiter == ",":
        return Settled(parsed.values) if parsed.mark == "." else None
    # Semicolons go with decimal commas, and every other delimiter with decimal points.
    usual = "," if delimiter == ";" else "."
    return Settled(parsed.values, by_custom=True) if fractions and parsed.mark == usual else None


def _mark_shown(rows: Rows) -> str | None:
    """The decimal mark of the cells that can be read only one way, if they all agree."""
    cells = {cell for row in range(min(len(rows), _ROWS_SEARCHED)) for cell in rows.cells(row)}
    marks = ["," if "," in cell else "." for cell in cells if _FRACTION.fullmatch(cell)]
    return marks[0] if len(marks) >= _FEWEST_WITNESSES and len(set(marks)) == 1 else None


def _spread(values: Floats) -> float:
    """How many times the smallest value goes into the largest."""
    positive = values[values > 0]
    return float(np.max(positive) / np.min(positive)) if len(positive) else 1.0
