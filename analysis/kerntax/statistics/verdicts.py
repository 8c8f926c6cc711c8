"""What an interval allows us to say, alone and in a table that has many rows.

Each row's 95% interval misses once in twenty, so a long table nearly always has a row that seems
to have changed. Benjamini and Hochberg's rule keeps the expected share of false rows, among those
called changed, at 5%. If nothing changed, 19 tables of 20 then have none.
"""

from collections.abc import Sequence
from typing import Literal, TypeVar

import numpy as np

from kerntax.statistics.intervals import CHANCE, Interval

Verdict = Literal["slower", "faster", "no-difference", "inconclusive"]
_Word = TypeVar("_Word", bound=str)

NO_DIFFERENCE_PCT = 1.0


def verdict(interval_pct: Interval | None) -> Verdict:
    """A sure change of under 1% is `no-difference`."""
    if interval_pct is None:
        return "inconclusive"
    low, high = interval_pct
    if low >= -NO_DIFFERENCE_PCT and high <= NO_DIFFERENCE_PCT:
        return "no-difference"
    return "slower" if low > 0 else "faster" if high < 0 else "inconclusive"


def stand_out(p_values: Sequence[float | None]) -> list[bool]:
    """Which rows stand out of their table. A row that has no p-value is not counted."""
    ranked = np.sort([p for p in p_values if p is not None])
    passing = ranked[ranked < CHANCE * np.arange(1, len(ranked) + 1) / max(len(ranked), 1)]
    limit = float(passing.max(initial=-1))
    return [p is not None and p <= limit for p in p_values]


def among_many(rows: Sequence[tuple[_Word, float | None]]) -> list[_Word | Literal["inconclusive"]]:
    """Each row's verdict, unless its p-value is one that chance could give to one of so many."""
    found = zip(rows, stand_out([p_value for _, p_value in rows]), strict=True)
    return [
        word if stands or word == "no-difference" else "inconclusive" for (word, _), stands in found
    ]
