"""Find a table's header among title rows, and with it the delimiter."""

import csv
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from kerntax.timing.text import DELIMITERS, Text
from kerntax.timing.units import split_unit

MAX_TITLE_LINES = 200
MAX_COLUMNS = 2_000

SPACES = " "  # as a delimiter: any run of blanks
_NAMES_LISTED = 15


def key(name: str) -> str:
    """A column name without its case, spacing and punctuation."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", name).casefold()))


def is_comment(line: str) -> bool:
    """Whether a line is a comment, and not a spreadsheet's error value such as #N/A."""
    return line.startswith(("#", "//")) and not re.match(r"#(N/A|[A-Z/0]+[!?])", line)


@dataclass(frozen=True)
class Header:
    """One way to split a line into names. The rows are below `line`.

    A header that is not `written` stands for a table that has none.
    """

    text: Text
    line: int
    delimiter: str
    names: tuple[str, ...]
    written: bool = True

    @cached_property
    def keys(self) -> tuple[str, ...]:
        """The names, as `key` spells them."""
        return tuple(map(key, self.names))

    @cached_property
    def width(self) -> int:
        """The number of columns up to the last one that has a name."""
        return max((place + 1 for place, name in enumerate(self.names) if name), default=0)

    def has(self, *keys: str) -> bool:
        """Whether all these columns are here."""
        return all(wanted in self.keys for wanted in keys)

    def find(self, *keys: str) -> int | None:
        """The position of the first of these columns that is here."""
        for wanted in keys:
            if self.keys.count(wanted) > 1:
                name = self.names[self.keys.index(wanted)]
                raise self.text.error(f"two columns are called {name!r}. Rename one.", self.line)
            if wanted in self.keys:
                return self.keys.index(wanted)
        return None

    def position(self, *keys: str) -> int:
        """Like `find`, for a column that the format requires."""
        found = self.find(*keys)
        if found is None:
            raise self.text.error(
                f"there is no column {keys[0]!r}. Pass --column with one of {self.listed()}.",
                self.line,
            )
        return found

    def lookup(self, column: str) -> list[int]:
        """The positions that a `--column` value names, or none if any is missing."""
        for parts in [column], column.split(","):
            found = [self._match(part.strip()) for part in parts]
            if None not in found:
                return list(dict.fromkeys(place for place in found if place is not None))
        return []

    def chosen(self, column: str) -> list[int]:
        """Like `lookup`, but a missing column is an error."""
        if found := self.lookup(column):
            return found
        raise self.text.error(f"--column {column!r} is not there. Choose from {self.listed()}.")

    def _match(self, name: str) -> int | None:
        if name and self.names.count(name) == 1:
            return self.names.index(name)
        if not key(name):
            return None
        if key(name) in self.keys:
            return self.find(key(name))
        stems = [split_unit(own)[0] for own in self.names]
        return stems.index(key(name)) if stems.count(key(name)) == 1 else None

    def listed(self) -> str:
        """The names, for a message."""
        names = [repr(name[:60]) for name in self.names if name]
        return ", ".join(names[:_NAMES_LISTED]) + (", ..." if len(names) > _NAMES_LISTED else "")

    def as_first_row(self, names: Sequence[str] = ()) -> "Header":
        """The header of a table that has none and starts here. Unnamed columns are numbered."""
        full = (*names, *map(str, range(len(names) + 1, self.width + 1)))
        return Header(self.text, self.line - 1, self.delimiter, full, written=False)


def candidates(text: Text) -> list[Header]:
    """Every way to split each of the first lines, the likeliest first for each line."""
    lines = text.lines.index[: MAX_TITLE_LINES + 1]
    return [header for line in lines for header in split_line(text, line) if any(header.names)]


def split_line(text: Text, line: int) -> list[Header]:
    """The ways to split a line. There is always at least one."""
    content = text.lines[line]
    present = sorted((mark for mark in DELIMITERS if mark in content), key=content.count)
    if present and content.count(present[-1]) >= MAX_COLUMNS:
        raise text.error(f"there are more than {MAX_COLUMNS:,} columns. Keep those needed.", line)
    marks = [mark for mark in DELIMITERS if mark in present] or ["\t"]
    splits = [(mark, split_cells(content, mark)) for mark in marks]
    # A comma may be a decimal mark, so a rarer delimiter wins unless it is plainly outnumbered.
    splits.sort(key=lambda split: -len(split[1]) * (1 if split[0] == "," else 2))
    if not present and 1 < len(content.split()) <= MAX_COLUMNS:
        splits.append((SPACES, split_cells(" ".join(content.split()), SPACES)))
    return [Header(text, line, mark, names) for mark, names in splits]


def split_cells(content: str, delimiter: str) -> tuple[str, ...]:
    """The cells of one row, without their quotes and the blanks around them."""
    try:
        cells = next(csv.reader([content], delimiter=delimiter, skipinitialspace=True))
    except csv.Error:  # a cell beyond the csv module's size limit is no column name
        cells = []
    return tuple(cell.strip() for cell in cells) or ("",)
