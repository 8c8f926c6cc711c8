"""Running totals of `kerntax top`'s figures, under a bounded number of names."""

import pandas as pd

from kerntax.explain.top.rates import RATES, Rates, events_in
from kerntax.explain.top.window import COUNTERS

REST = "(everything else)"  # longer than any process's name, and not a path
MAX_LABEL_CHARS = 256
_REVIEW_NS = 60 * 10**9


class Totals:
    """Running totals `by_name`. Names beyond `max_labels` add up under `REST`.

    The busiest names get the free labels. When none is free, the quietest name gives way to one
    twice as busy, once a minute at most: that bounds the series that a server stores over time.
    """

    def __init__(self, max_labels: int) -> None:
        self.by_name = pd.DataFrame(dtype=float)
        self.elapsed_ns = self.counted_ns = self.dropped = 0
        self.matched: int | None = None
        self._max_labels = max_labels
        self._activity = pd.Series(dtype=float)  # of the labelled names, since the last review
        self._reviewed_ns = self._windows = 0

    def add(self, rates: Rates) -> None:
        """Take in one interval."""
        names = rates.rows["name"].str[:MAX_LABEL_CHARS]
        activity = events_in(rates.rows).groupby(names).sum().sort_values(ascending=False)
        seconds = rates.interval_ns / 1e9
        events = (rates.rows[RATES] * seconds).set_axis(COUNTERS, axis="columns")
        amounts = events.round(6).assign(  # an exact count stays whole
            entry_seconds=rates.rows["entry_pct"] / 100 * seconds,
            bill_seconds=rates.rows["bill_pct"] / 100 * seconds,
            tax_seconds=rates.rows["tax_pct"].clip(lower=0) / 100 * seconds,
            saved_seconds=-rates.rows["tax_pct"].clip(upper=0) / 100 * seconds,
        )
        self.matched = len(rates.rows)
        self.elapsed_ns += rates.interval_ns
        self.counted_ns += rates.window_ns
        self.dropped += rates.dropped
        self._give_labels(activity)
        if rates.rows.empty:
            return
        labels = names.where(names.isin(self._activity.index), REST)
        unseen = [counter for counter in COUNTERS if rates.rows[counter].isna().any()]
        sums = amounts.drop(columns=unseen).groupby(labels).sum()
        self.by_name = self.by_name.add(sums, fill_value=0)

    def _give_labels(self, activity: "pd.Series[int]") -> None:
        known = self._activity.index
        self._windows += 1
        self._activity = self._activity + activity.reindex(known, fill_value=0)
        waiting = activity[~activity.index.isin(known)]
        review = self.elapsed_ns - self._reviewed_ns >= _REVIEW_NS
        full = len(known) == self._max_labels
        usual = self._activity.min() / self._windows
        if review and full and len(waiting) and waiting.iloc[0] > 2 * usual:
            quietest = self._activity.idxmin()
            self._activity = self._activity.drop(quietest)
            self.by_name = self.by_name.drop(index=quietest)
        admitted = waiting.head(self._max_labels - len(self._activity))
        self._activity = self._activity.add(admitted, fill_value=0)
        if review:
            self._reviewed_ns, self._activity = self.elapsed_ns, self._activity * 0
            self._windows = 0
