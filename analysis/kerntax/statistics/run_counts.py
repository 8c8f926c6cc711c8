"""Check a summarised table's run counts: no sum can be below runs x minimum."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from kerntax.model.notices import Notice
from kerntax.model.series import Series


@dataclass(frozen=True)
class ImpossibleCount:
    """A run count that `rows` of the `checked` rows contradict. `fits` is the most they allow."""

    stated: int
    fits: int
    rows: int
    checked: int

    def notice(self, subject: str, consequence: str = "") -> Notice:
        """The warning, with what the smaller count would change."""
        return Notice(
            "impossible-sum",
            f"In {self.rows:,} of {self.checked:,} rows of {subject}, the sum is below runs x "
            f"minimum, so the stated {self.stated:,} runs cannot be right. The most runs that fit "
            f"all rows is {self.fits:,}{consequence}. Check the run count at the source.",
        )


def impossible_counts(series: Sequence[Series]) -> list[ImpossibleCount]:
    """The contradicted counts. Rows that state the same count are taken to share the mistake."""
    tables = [one.ticks for one in series if one.summarised]
    if not tables:
        return []
    rows = pd.concat(tables, ignore_index=True)
    # Half a nanosecond allows for rounding. A minimum of zero fits any count.
    least = (rows["min_ns"] - 0.5).clip(lower=0)
    rows["fits"] = np.floor((rows["sum_ns"] + 0.5) / least)
    found = []
    for _, group in rows.groupby("runs"):
        stated = int(group["runs"].iloc[0])
        if wrong := int((group["fits"] < stated).sum()):
            found.append(ImpossibleCount(stated, int(group["fits"].min()), wrong, len(group)))
    return found


def with_fitting_counts(series: Series, counts: Sequence[ImpossibleCount]) -> Series:
    """The series as it would be with the largest counts that fit."""
    if not series.summarised or not counts:
        return series
    fitting = {count.stated: max(count.fits, 1) for count in counts}
    runs = series.ticks["runs"].map(fitting).fillna(series.ticks["runs"]).astype(int)
    return replace(series, ticks=series.ticks.assign(runs=runs))
