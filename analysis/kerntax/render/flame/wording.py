"""Weights, shares and names as a flame graph words them. flame.js has the same rules."""

import unicodedata

from kerntax.model.units import count, duration, printable
from kerntax.stacks.profile import NS_PER_RUN

MAX_NAME_LENGTH = 400


def amount(weight: float, unit: str, *, signed: bool = False) -> str:
    """A weight with its unit, such as `4.82 ms` or `1,200 cycles`."""
    if unit == NS_PER_RUN:
        return duration(weight, signed=signed)
    figure = f"{weight:.2g}" if 0 < abs(weight) < 1 else count(weight)
    unit = unit.removesuffix("s") if abs(weight) == 1 and unit in ("samples", "counts") else unit
    return f"{'+' if signed and weight >= 0 else ''}{figure} {name(unit)}".rstrip()


def percent(share: float) -> str:
    """A fraction as a percentage that is never rounded to nothing."""
    if 0 < share < 0.00005:
        return "<0.01%"
    return f"{100 * share:.{2 if 0 < share < 0.01 else 1}f}%"


def name(text: str) -> str:
    """Users' text as one plain line. The middle of a huge C++ or Rust symbol is left out."""
    if len(text) > MAX_NAME_LENGTH:
        text = f"{text[: MAX_NAME_LENGTH - 100]}…{text[-99:]}"
    return printable(text)


def fit(text: str, columns: int) -> str:
    """As much of `text` as fits in so many columns of a monospace font."""
    if not text.isascii():
        wide = sum(unicodedata.east_asian_width(char) in "WF" for char in text[:columns])
        columns = max(columns - wide, columns // 2)
    if len(text) <= columns:
        return text
    return f"{text[: columns - 1]}…" if columns >= 3 else ""
