"""A study of several workloads in the terminal."""

import shlex
from collections.abc import Mapping, Sequence

from rich.console import Console, NewLine
from rich.table import Table

from kerntax.explain.comparison import ComparedStudy
from kerntax.model.notices import Notice
from kerntax.model.units import printable
from kerntax.render.terminal import print_notices, table
from kerntax.reports import suite_words as said
from kerntax.reports.suite import Ranking, Suite, suite_of

_ROWS_IN_FULL = 40  # a longer ranking lists only its clear changes
_ALIKE_SHOWN = 2
_SPARED = ("entries/s", "best case")  # in this order, before a name is broken over two lines
_COLOURS = {"slower": "red", "faster": "green"}


def print_suite(out: Console, compared: ComparedStudy, *, everything: bool = False) -> None:
    """Each mode's ranking, then what a reader should see last: the index and the warnings."""
    suite = suite_of(compared)
    tag = " (emulated)" * suite.emulated
    for title in suite.results.titles:
        out.print(printable(said.title(title)), end="\n\n")
    for line in said.backgrounds(compared):
        out.print(printable(line), end="\n\n")
    for ranking in suite.rankings:
        out.print(printable(f"{ranking.index.mode} against {suite.baseline}{tag}"), style="bold")
        _print_ranking(out, ranking, everything)
    if suite.rankings:
        out.print(_table(said.index_columns(suite), out.width))
    else:
        out.print(printable(f"Times in {', '.join(compared.study.mode_names)}{tag}"), style="bold")
        out.print(_table(said.timed_columns(suite.timed), out.width))
    for note in said.notes(suite):
        out.print(note)
    if any(ranking.explained for ranking in suite.rankings):
        command = f"kerntax compare {_source(compared)} --workload NAME"
        out.print(printable(f"For all causes of one workload: {command}"), soft_wrap=True)
    _print_skipped(out, suite)
    _print_warnings(
        out, said.by_code((*compared.notices, *suite.results.notices), suite), everything
    )


def _source(compared: ComparedStudy) -> str:
    sources = {str(part.source) for mode in compared.study.recorded for part in mode.parts}
    return shlex.quote(*sources) if len(sources) == 1 else "DIR..."


def _table(columns: Sequence[said.Column], width: int, styles: Sequence[str | None] = ()) -> Table:
    """With a style for each row, if any are given."""
    for heading in _SPARED:
        if sum(max(map(len, (c.heading, *c.cells))) + 2 for c in columns) - 2 > width:
            columns = [column for column in columns if column.heading != heading]
    left = [number for number, column in enumerate(columns) if column.is_text]
    rows = table(*(column.heading for column in columns), left=left)
    for number, cells in enumerate(zip(*(column.cells for column in columns), strict=True)):
        rows.add_row(*map(printable, cells), style=styles[number] if styles else None)
    return rows


def _print_ranking(out: Console, ranking: Ranking, everything: bool) -> None:
    for summary in ranking.differs:
        out.print(printable(f"What differs: {summary}"))
    rows = ranking.rows
    if len(rows) > _ROWS_IN_FULL and not everything:
        clear = tuple(row for row in rows if row.comparison.effect.verdict in _COLOURS)
        rows = clear or rows[:_ROWS_IN_FULL]
    styles = [_COLOURS.get(row.comparison.effect.verdict) for row in rows]
    out.print(_table(said.ranking_columns(ranking, rows), out.width, styles))
    if hidden := len(ranking.rows) - len(rows):
        out.print(f"and {hidden:,} more with no clear change (--all lists them)")
    out.print()


def _print_skipped(out: Console, suite: Suite) -> None:
    if suite.results.skipped:
        out.print(NewLine())
    for reason, names in said.by_reason(suite.results.skipped).items():
        out.print(printable(f"Skipped {', '.join(names)}: {reason}"))


def _print_warnings(out: Console, groups: Mapping[str, list[Notice]], everything: bool) -> None:
    if groups:
        out.print()
    for code, alike in groups.items():
        shown = alike if everything or len(alike) <= _ALIKE_SHOWN + 1 else alike[:_ALIKE_SHOWN]
        print_notices(out, shown)
        if hidden := len(alike) - len(shown):
            out.print(printable(f"and {hidden:,} more {code} warnings (--all lists them)"))
