"""The blocks that every output is made of. `reports` builds them, and `render` only draws them.

Text in a block is plain, and may be a user's: each writer escapes it for its own medium.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from kerntax.model.notices import Notice

Tone = Literal["", "strong", "faint", "code", "warning", "slower", "faster"]


@dataclass(frozen=True)
class Stacks:
    """What a figure's stacks are called, in one mode or in its `change` from the baseline."""

    workload: str
    mode: str
    name: str
    change: bool = False


@dataclass(frozen=True)
class Span:
    """Words with a tone. A page can also `link` them, or dot them in a `mode`'s colour.

    A link to `Stacks` is drawn only if one of the page's flame graphs has them.
    """

    text: str
    tone: Tone = ""
    mode: str | None = None
    link: str | Stacks = ""


Text = str | Span | tuple[str | Span, ...]


def spans(text: Text) -> list[Span]:
    parts = text if isinstance(text, tuple) else (text,)
    return [Span(part) if isinstance(part, str) else part for part in parts]


def plain(text: Text) -> str:
    return "".join(span.text for span in spans(text))


class Block:
    """Anything that a document holds."""


class Figure(Block):
    """What only a page can show. The kinds are in `figures`."""


@dataclass(frozen=True)
class Heading(Block):
    """A page lists those that have an `anchor` at its top, by that name."""

    text: Text
    level: Literal[1, 2, 3] = 2
    anchor: str = ""


@dataclass(frozen=True)
class Paragraph(Block):
    text: Text


@dataclass(frozen=True)
class Note(Block):
    """Small print about the block before it. `advice` is only of use to whoever recorded."""

    text: Text
    advice: bool = False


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
    """Among many workloads one code can come dozens of times, so they can be `folded`."""

    notices: Sequence[Notice]
    folded: bool = False

    def by_code(self) -> Iterator[tuple[list[Notice], list[Notice]]]:
        """For each code, those that always show and those that are folded."""
        for code in dict.fromkeys(notice.code for notice in self.notices):
            alike = [notice for notice in self.notices if notice.code == code]
            yield (alike[:2], alike[2:]) if self.folded and len(alike) > 3 else (alike, [])


@dataclass(frozen=True)
class Details(Block):
    """Blocks under a summary. Unless it is `open`, a page folds it, and text needs --all."""

    summary: Text
    blocks: Sequence[Block]
    open: bool = False
    style: str = "more"  # its class in the page's style sheet
    anchor: str = ""
    aside: Text = ""  # what a page adds to the summary, to show what is folded under it


@dataclass(frozen=True)
class Tabs(Block):
    """Panels that a page shows one at a time, and text one after another."""

    panels: Mapping[str, Sequence[Block]]
    by: str = "mode"
    suffix: str = ""  # what makes a panel's label its heading in text
    anchor: str = ""


@dataclass(frozen=True)
class Column:
    """Where text has too little room, `spare` columns are left out, the last of them first."""

    heading: str
    is_text: bool = False
    faint: bool = False
    spare: bool = False
    page_only: bool = False
    mode: str | None = None  # a page writes it above all of that mode's columns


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
    """A `folded` row needs a click or --all. Until then, the `summary` row stands for it.

    A row of `noise` shows nothing for sure, and text for a mailing list leaves it out.
    """

    cells: list[Text]
    tone: Tone = ""
    bar: Bar | None = None
    part: Literal["", "folded", "summary"] = ""
    noise: bool = False


@dataclass
class Table(Block):
    """The first column names the rows. Any other that is given as a string holds figures."""

    headings: Sequence[str | Column]
    rows: list[Row] = field(default_factory=list)
    style: str = ""  # its class in the page's style sheet
    waterfall: bool = False  # each bar starts where the one above ends
    reach: float = 0  # the bars' scale goes at least this far, to match another table's
    most_unfolded: int = 400  # the rows that a page holds behind a click

    def add(
        self,
        *cells: Text,
        tone: Tone = "",
        bar: Bar | None = None,
        folded: bool = False,
        noise: bool = False,
    ) -> None:
        """Cells that are missing at the end are empty."""
        missing = [""] * (len(self.headings) - len(cells))
        self.rows.append(Row([*cells, *missing], tone, bar, "folded" if folded else "", noise))

    def fold(self, shown: int, *sums: Text, bar: Bar | None = None) -> None:
        """Fold all rows after the first `shown`, and sum them up."""
        for row in self.rows[shown:]:
            row.part = "folded"
        self.sum_up(*sums, bar=bar)

    def sum_up(self, *sums: Text, bar: Bar | None = None) -> None:
        """Add a row that counts the folded ones, if there are any, and goes on with `sums`."""
        if folded := sum(row.part == "folded" for row in self.rows):
            self.add(f"{folded:,} more", *sums, bar=bar)
            self.rows[-1].part = "summary"

    def without_noise(self) -> "Table":
        """Sums that held some of the noise go with it."""
        rows = [row for row in self.rows if not row.noise]
        if not any(row.noise and row.part == "folded" for row in self.rows):
            return replace(self, rows=rows)
        table = replace(self, rows=[row for row in rows if row.part != "summary"])
        table.sum_up()
        return table

    def visible(self, everything: bool) -> list[Row]:
        return [row for row in self.rows if row.part != ("summary" if everything else "folded")]

    def columns(self) -> dict[int, Column]:
        """Those in which some row has something to say, by their place in a row's cells."""
        columns = {
            place: Column(heading, is_text=place == 0) if isinstance(heading, str) else heading
            for place, heading in enumerate(self.headings)
        }
        return {
            place: column
            for place, column in columns.items()
            if column.mode or {plain(r.cells[place]) for r in self.rows} - {"", "-"}
        }
