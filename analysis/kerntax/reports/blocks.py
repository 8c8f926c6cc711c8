"""The blocks that every output is made of. `reports` builds them, and `render` only draws them.

Text in a block is plain, and may be a user's: each writer escapes it for its own medium.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from kerntax.model.notices import Notice

Tone = Literal["", "strong", "faint", "code", "warning", "slower", "faster"]


@dataclass(frozen=True)
class Span:
    """Words with a tone. On a page, a dot in a `mode`'s colour precedes them, or they `link`."""

    text: str
    tone: Tone = ""
    mode: str | None = None
    link: str = ""


Text = str | Span | tuple[str | Span, ...]


def spans(text: Text) -> list[Span]:
    parts = text if isinstance(text, tuple) else (text,)
    return [Span(part) if isinstance(part, str) else part for part in parts]


def plain(text: Text) -> str:
    return "".join(span.text for span in spans(text))


class Block:
    """Anything that a document holds."""


@dataclass(frozen=True)
class Heading(Block):
    text: Text
    level: Literal[1, 2, 3] = 2


@dataclass(frozen=True)
class Paragraph(Block):
    text: Text


@dataclass(frozen=True)
class Note(Block):
    """Small print about the block before it."""

    text: Text


@dataclass(frozen=True)
class Verbatim(Block):
    """Lines to be copied, such as commands. They are never wrapped."""

    lines: Sequence[str]


@dataclass(frozen=True)
class Facts(Block):
    """Labelled paragraphs. An empty label continues the one above."""

    rows: Sequence[tuple[str, Text]]


@dataclass(frozen=True)
class Warnings(Block):
    notices: Sequence[Notice]


@dataclass(frozen=True)
class Details(Block):
    """Blocks under a summary. Unless it is `open`, a page folds it, and text needs --all."""

    summary: Text
    blocks: Sequence[Block]
    open: bool = False


@dataclass(frozen=True)
class Tabs(Block):
    """Panels that a page shows one at a time, and text one after another, without the labels."""

    panels: Mapping[str, Sequence[Block]]
    by: str = "mode"


@dataclass(frozen=True)
class Column:
    """Where text has too little room, `spare` columns are left out, the last of them first."""

    heading: str
    is_text: bool = False
    faint: bool = False
    spare: bool = False


@dataclass(frozen=True)
class Bar:
    """What a page draws beside a row. `interval` is that of the length."""

    length: float
    colour: str
    start: float = 0
    interval: tuple[float, float] | None = None
    sure: bool = True


@dataclass
class Row:
    """A `folded` row needs a click or --all. Until then, the `summary` row stands for it."""

    cells: list[Text]
    tone: Tone = ""
    bar: Bar | None = None
    part: Literal["", "folded", "summary"] = ""


@dataclass
class Table(Block):
    """The first column names the rows. Any other that is given as a string holds figures."""

    headings: Sequence[str | Column]
    rows: list[Row] = field(default_factory=list)

    def add(self, *cells: Text, tone: Tone = "", bar: Bar | None = None) -> None:
        """Cells that are missing at the end are empty."""
        self.rows.append(Row([*cells, *[""] * (len(self.headings) - len(cells))], tone, bar))

    def fold(self, shown: int, *sums: Text, bar: Bar | None = None) -> None:
        """Fold all rows after the first `shown`. One row counts them, followed by their `sums`."""
        if rest := self.rows[shown:]:
            for row in rest:
                row.part = "folded"
            self.add(f"{len(rest):,} more", *sums, bar=bar)
            self.rows[-1].part = "summary"

    def visible(self, everything: bool) -> list[Row]:
        return [row for row in self.rows if row.part != ("summary" if everything else "folded")]

    def columns(self) -> dict[int, Column]:
        """Those in which some row has something to say, by their place in a row's cells."""
        return {
            place: Column(heading, is_text=place == 0) if isinstance(heading, str) else heading
            for place, heading in enumerate(self.headings)
            if any(plain(row.cells[place]) not in ("", "-") for row in self.rows)
        }
