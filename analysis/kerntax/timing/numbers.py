"""Read a column of numbers written with a decimal point or a decimal comma."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from kerntax.timing.cells import unquote

Floats = NDArray[np.float64]

_EXACT_DIGITS = 15  # a float holds this many
_PLAIN_BYTES = b'0123456789.,eE+- "\0'


def _style(mark: str, group: str) -> re.Pattern[str]:
    grouped = rf"[1-9]\d{{0,2}}(?:[{group} '\u2019\xa0\u202f]\d{{3}})+"
    number = rf"(?:(?:{grouped}|\d+)(?:[{mark}]\d*)?|[{mark}]\d+)"
    return re.compile(rf"[-+]?{number}(?:[eE][-+]?\d+)?", re.ASCII)


_STYLES = {".": _style(".", ","), ",": _style(",", ".")}
_TO_PLAIN = {
    ".": str.maketrans("", "", ", '\u2019\xa0\u202f"),
    ",": str.maketrans(",", ".", ". '\u2019\xa0\u202f"),
}
_EITHER = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")  # 1.234: a fraction, or over a thousand?
_SETTLED = re.compile(rb"[.,](?:\d{0,2}(?!\d)|\d{4})|(?<![\d.,])0?[.,]|\d{4}[.,]")


@dataclass(frozen=True, eq=False)
class Numbers:
    """A column's values, NaN where a cell is no number.

    If the cells fit either decimal mark, `values` takes the one mark they use as decimal,
    `grouped` takes it as a thousands separator, and `mark` is that mark.
    """

    values: Floats
    grouped: Floats | None = None
    mark: str | None = None


def parse_numbers(cells: NDArray[np.bytes_], decimal: str | None) -> Numbers:
    """Parse with the given decimal mark, or with the one that the cells themselves show."""
    if (values := _parse_plain(cells, decimal)) is not None:
        return Numbers(values)
    codes, unique = pd.factorize(cells.astype(object))
    texts = [unquote(cell) for cell in unique]
    if decimal:
        return Numbers(_parse(texts, decimal)[codes])
    point, comma = _parse(texts, ".")[codes], _parse(texts, ",")[codes]
    bad_point, bad_comma = np.isnan(point).sum(), np.isnan(comma).sum()
    if bad_point != bad_comma:
        return Numbers(point if bad_point < bad_comma else comma)
    doubtful = next(filter(_EITHER.fullmatch, texts), None)
    if doubtful is None:
        return Numbers(point)
    return Numbers(point, comma, ".") if "." in doubtful else Numbers(comma, point, ",")


def _parse_plain(cells: NDArray[np.bytes_], decimal: str | None) -> Floats | None:
    """The fast way, for columns without grouping, doubt or bad cells."""
    if cells.dtype == object:
        return None
    joined = cells.tobytes()
    if cells.itemsize <= _EXACT_DIGITS and not joined.translate(None, b"0123456789\0"):
        return _parse_digits(np.frombuffer(joined, np.uint8).reshape(-1, cells.itemsize))
    marks = [mark for mark in ".," if mark.encode() in joined]
    if joined.translate(None, _PLAIN_BYTES) or len(marks) > 1:
        return None
    if marks and marks != [decimal]:
        sample = cells[:: max(len(cells) // 1000, 1)].tolist()
        if decimal or not any(map(_SETTLED.search, sample)):
            return None
    try:
        plain = joined.translate(bytes.maketrans(b',"', b". "))
        with np.errstate(over="ignore"):
            return np.frombuffer(plain, cells.dtype).astype(float)
    except ValueError:
        return None


def _parse_digits(digits: NDArray[np.uint8]) -> Floats:
    """Several times faster than a general conversion. Short cells end in zero bytes."""
    values = np.where(digits[:, 0], 0.0, np.nan)
    for place in digits.T:
        np.multiply(values, 10, out=values, where=place != 0)
        values += place & 0x0F
    return values


def _parse(texts: list[str], mark: str) -> Floats:
    fits, table = _STYLES[mark].fullmatch, _TO_PLAIN[mark]
    return np.array([float(text.translate(table)) if fits(text) else np.nan for text in texts])
