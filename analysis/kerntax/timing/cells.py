"""Locate every row and cell of delimited text, without copying any of them.

A CSV parser would do, but for three things that a bad file needs: the line of each row, the
number of cells in each row, and log lines between the rows. Offsets give all three, and only the
columns in use are ever turned into values.
"""

import re
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from kerntax.timing.header import SPACES, Header
from kerntax.timing.text import MAX_LINE_BYTES

MAX_CELLS = 150_000_000

Ints = NDArray[np.int64]
Mask = NDArray[np.bool_]

_NEWLINE, _QUOTE = b'\n"'
_ALPHANUMERIC = np.array([bytes([byte]).isalnum() for byte in range(256)])
_WIDEST_FIXED = 48  # wider cells would waste memory as fixed-width strings


@dataclass(frozen=True, eq=False)
class Rows:
    """Rows of `data`. Cell `c` of row `r` lies between `edges[first[r] + c]` and the next edge."""

    data: bytes
    edges: Ints
    first: Ints
    widths: Ints
    lines: Ints

    def __len__(self) -> int:
        return len(self.first)

    def where(self, keep: Mask | slice) -> "Rows":
        """Some of the rows."""
        return replace(
            self, first=self.first[keep], widths=self.widths[keep], lines=self.lines[keep]
        )

    def content(self, row: int) -> bytes:
        """A whole row."""
        first = self.first[row]
        return self.data[self.edges[first] + 1 : self.edges[first + self.widths[row]]]

    def cells(self, row: int) -> list[str]:
        """The texts of one row."""
        edges = self.edges[self.first[row] :][: self.widths[row] + 1].tolist()
        return [unquote(self.data[start + 1 : end]) for start, end in pairwise(edges)]

    def leading_bytes(self) -> NDArray[np.uint8]:
        """The first byte of each row."""
        return np.frombuffer(self.data, np.uint8)[self.edges[self.first] + 1]

    def plainly_filled(self) -> Mask:
        """Rows with a letter or digit near either end. The others need a closer look."""
        raw = np.frombuffer(self.data, np.uint8)
        starts, ends = self.edges[self.first] + 1, self.edges[self.first + self.widths]
        places = starts, starts + 1, ends - 2, ends - 1
        found = [_ALPHANUMERIC[raw[np.clip(place, starts, ends)]] for place in places]
        return np.asarray(np.any(found, axis=0))

    def column(self, column: int) -> NDArray[np.bytes_]:
        """The cells of a column as they are written; empty where a row is too short."""
        place = self.first + np.minimum(column, self.widths - 1)
        starts = self.edges[place] + 1
        sizes = np.where(column < self.widths, self.edges[place + 1] - starts, 0)
        widest = int(sizes.max(initial=1))
        if widest > _WIDEST_FIXED:
            spans = zip(starts.tolist(), (starts + sizes).tolist(), strict=True)
            return np.array([self.data[start:end] for start, end in spans], dtype=object)
        # Take `widest` bytes from each start, then zero those beyond the cell's end.
        kind = f"S{widest}"
        windows = np.ndarray(len(self.data) - widest + 1, kind, self.data, strides=(1,))
        masks = np.array([b"\xff" * size for size in range(widest + 1)], kind)
        return (windows[starts].view(np.uint8) & masks[sizes].view(np.uint8)).view(kind)


def locate(header: Header, *, multiline: bool) -> Rows:
    """The rows below a header. With `multiline`, a quoted cell may hold line breaks."""
    text, body = header.text, header.text.data[header.body :]
    delimiter = header.delimiter.encode()
    if header.delimiter == SPACES:
        body = re.sub(rb"(?m)^ | $", b"", re.sub(rb"[ \t]{2,}|\t", b" ", body))
    if body.count(delimiter) > MAX_CELLS:
        raise text.error(f"it has more than {MAX_CELLS:,} cells. Keep only the columns needed.")
    # A newline on each side gives every cell two edges, and the padding lets a window fit.
    data = b"".join((b"\n", body, b"" if body.endswith(b"\n") else b"\n", bytes(_WIDEST_FIXED)))
    raw = np.frombuffer(data, np.uint8)
    newlines = np.flatnonzero(raw == _NEWLINE)
    if (long := np.flatnonzero(np.diff(newlines) > MAX_LINE_BYTES)).size:
        line = header.line + 1 + int(long[0])
        raise text.error(f"the line is over {MAX_LINE_BYTES >> 20} MiB: this is no table.", line)

    edges = np.flatnonzero((raw == _NEWLINE) | (raw == delimiter[0]))
    if _QUOTE in data:
        quotes = _quotes(raw, newlines, delimiter, multiline)
        edges = edges[np.searchsorted(quotes, edges) % 2 == 0]
    breaks = np.flatnonzero(raw[edges] == _NEWLINE)
    lines = header.line + 1 + np.searchsorted(newlines, edges[breaks[:-1]])
    return Rows(data, edges, breaks[:-1], np.diff(breaks), lines)


def _quotes(raw: NDArray[np.uint8], newlines: Ints, delimiter: bytes, multiline: bool) -> Ints:
    """The quotes that enclose cells. If they do not pair up as CSV's do, all are plain text."""
    quotes = np.flatnonzero(raw == _QUOTE)
    if len(quotes) % 2 and quotes[-1] > newlines[-2]:
        quotes = quotes[:-1]  # the last line was cut inside a cell
    opening, closing = quotes[0::2], quotes[1::2]
    beside = np.frombuffer(b'\n" ' + delimiter, np.uint8)
    regular = (
        len(opening) == len(closing)
        and np.isin(raw[opening - 1], beside).all()
        and np.isin(raw[closing + 1], beside).all()
        and (multiline or not (np.searchsorted(quotes, newlines) % 2).any())
    )
    return quotes if regular else quotes[:0]


def unquote(cell: bytes) -> str:
    """A cell's text, without its quotes and the blanks around it."""
    text = cell.decode(errors="replace").strip()
    if len(text) > 1 and text[0] == text[-1] == '"':
        return text[1:-1].replace('""', '"').strip()
    return text
