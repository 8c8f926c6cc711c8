"""A study of several workloads as Markdown tables, for a web page or a forge."""

import re
from collections.abc import Iterator, Sequence

from kerntax.model.units import printable
from kerntax.reports import suite_words as said
from kerntax.reports.suite import Suite

MARKUP = re.compile(r"[\\`*<>\[\]|~$]|&(?=#?\w+;)|(?<![^\W_])_|_(?![^\W_])")


def suite_blocks(suite: Suite) -> Iterator[str]:
    """Paragraphs and tables. The tables are padded, so that they also read as plain text."""
    tag = " (emulated)" * suite.emulated
    if suite.rankings:
        yield _table(said.index_columns(suite))
    else:
        yield f"Times{tag}:"
        yield _table(said.timed_columns(suite.timed))
    for ranking in suite.rankings:
        yield escaped(f"Workloads in {ranking.index.mode} against {suite.baseline}{tag}:")
        yield _table(said.ranking_columns(ranking, ranking.rows))
    if notes := list(said.notes(suite)):
        yield "\n".join(notes)
    for reason, names in said.by_reason(suite.results.skipped).items():
        yield escaped(f"Skipped {', '.join(names)}: {reason}")


def escaped(text: str) -> str:
    """Text that stays text within a line."""
    return MARKUP.sub(r"\\\g<0>", printable(text))


def _table(columns: Sequence[said.Column]) -> str:
    padded = []
    for column in columns:
        cells = [escaped(cell) for cell in (column.heading, *column.cells)]
        width = max(3, *map(len, cells))
        cells = [cell.ljust(width) if column.is_text else cell.rjust(width) for cell in cells]
        padded.append([cells[0], "-" * (width - 1) + ("-" if column.is_text else ":"), *cells[1:]])
    return "\n".join(f"| {' | '.join(row)} |" for row in zip(*padded, strict=True))
