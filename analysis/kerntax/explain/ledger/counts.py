"""What two modes' ledgers can say of each other when one of them has no times."""

from dataclasses import dataclass

import pandas as pd

from kerntax.explain.ledger.breakdown import break_down
from kerntax.explain.ledger.rows import in_state
from kerntax.explain.matched_modes import MatchedModes
from kerntax.model.states import OFF_CPU_KINDS, SCHEDULER, SHOOTDOWN, Kind


@dataclass(frozen=True)
class CountChange:
    """One state's events per run in both modes."""

    kind: str
    name: str
    baseline_count: float
    count: float


def compare_counts(both: MatchedModes) -> tuple[CountChange, ...]:
    """The most frequent first. Empty unless both have a ledger and one holds only counts."""
    if not any(mode.counts_only for mode in both.modes):
        return ()
    sides = [break_down(mode, grouped=False).states for mode in both.modes]
    if any(side.empty for side in sides):
        return ()
    counts = [side.set_index(["kind", "name"])["count"] for side in sides]
    if both.unit == "op":
        shares = [mode.runs_of("ledger")["ops"].mean() / both.amount for mode in both.modes]
        counts = [side / share for side, share in zip(counts, shares, strict=True)]
    table = pd.concat(counts, axis="columns", keys=["before", "after"]).fillna(0.0)
    table = table.assign(most=table.max(axis="columns")).reset_index()
    # What only the timed ledger can tell apart would look as if it never happened in the other.
    unseen = table["kind"].isin((*OFF_CPU_KINDS, Kind.ENTRY, Kind.DENIED))
    unseen |= in_state(table, SCHEDULER, SHOOTDOWN)
    table = table[~unseen & (table["most"] > 0)].sort_values("most", ascending=False, kind="stable")
    return tuple(CountChange(*row) for row in table.drop(columns="most").itertuples(index=False))
