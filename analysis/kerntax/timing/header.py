"""Find a table's header among title rows, and with it the delimiter."""

import csv
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from kerntax.timing.text import MAX_LINE_BYTES, Text

MAX_TITLE_LINES = 200
MAX_COLUMNS = 2_000

DELIMITERS = "\t;,|"
SPACES = " "  # as a delimiter: any run of blanks
_NUMBER = re.compile(r"[-+]?[.,]?\d[\d.,' \xa0\u202f]*([eE][-+]?\d+)?")
_NAMES_LISTED = 15


def key(name: str) -> str:
    """A column name without its case, spacing and punctuation."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", name).casefold()))


def is_number(cell: str) -> bool:
    """Whether a cell looks like a number in any locale."""
    return _NUMBER.fullmatch(cell) is not None


def is_comment(line: str) -> bool:
    """Whether a line is a comment, and not a spreadsheet's error value such as #N/A."""
    return line.startswith(("#", "//")) and not re.match(r"#(N/A|[A-Z/0]+[!?])", line)


@dataclass(frozen=True)
class Header:
    """One way to split a line into names. The table's rows start at byte `body`, on `line` + 1."""

    text: Text
    line: int
    start: int
    body: int
    delimiter: str
    names: tuple[str, ...]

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
        return self.find(key(name)) if key(name) else None

    def listed(self) -> str:
        """The names, for a message."""
        names = [repr(name[:60]) for name in self.names if name]
        return ", ".join(names[:_NAMES_LISTED]) + (", ..." if len(names) > _NAMES_LISTED else "")

    def as_first_row(self, names: Sequence[str] = ()) -> "Header":
        """The header of a table that has none and starts here. Unnamed columns are numbered."""
        full = (*names, *map(str, range(len(names) + 1, self.width + 1)))
        return Header(self.text, self.line - 1, self.start, self.start, self.delimiter, full)


def candidates(text: Text) -> list[Header]:
    """Every way to split each of the first lines, the likeliest first for each line."""
    found: list[Header] = []
    start = 0
    for line in range(1, MAX_TITLE_LINES + 2):
        if start >= len(text.data):
            break
        splits = list(split_line(text, start, line))
        found += (header for header in splits if any(header.names))
        start = splits[0].body
    return found


def split_line(text: Text, start: int, line: int) -> Iterator[Header]:
    """The ways to split the line at byte `start`. There is always at least one."""
    end = text.data.find(b"\n", start)
    end = len(text.data) if end < 0 else end
    if end - start > MAX_LINE_BYTES:
        raise text.error(f"the line is over {MAX_LINE_BYTES >> 20} MiB: this is no table.", line)
    content = text.data[start:end].decode(errors="replace")
    present = sorted((mark for mark in DELIMITERS if mark in content), key=content.count)
    if present and content.count(present[-1]) >= MAX_COLUMNS:
        raise text.error(f"there are more than {MAX_COLUMNS:,} columns. Keep those needed.", line)
    marks = [mark for mark in DELIMITERS if mark in present] or ["\t"]
    splits = [(mark, _cells(content, mark)) for mark in marks]
    # A comma may be a decimal mark, so a rarer delimiter wins unless it is plainly outnumbered.
    splits.sort(key=lambda split: -len(split[1]) * (1 if split[0] == "," else 2))
    if not present and 1 < len(content.split()) <= MAX_COLUMNS:
        splits.append((SPACES, _cells(" ".join(content.split()), SPACES)))
    for mark, names in splits:
        yield Header(text, line, start, end + 1, mark, names)


def _cells(content: str, delimiter: str) -> tuple[str, ...]:
    try:
        cells = next(csv.reader([content], delimiter=delimiter, skipinitialspace=True))
    except csv.Error:  # a cell beyond the csv module's size limit is no column name
        cells = []
    return tuple(cell.strip() for cell in cells) or ("",)
