"""The ledger by process, cgroup and CPU, in the terminal."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any

import pandas as pd
from rich.table import Table

from kerntax.explain.causes.results import GroupChange
from kerntax.model.units import count, duration, printable
from kerntax.render.terminal import table
from kerntax.reports import sentences as words

_SHOWN = 8
_TITLES = {"process": "by process", "cgroup": "by cgroup", "cpu": "by CPU"}


def group_tables(groups: Mapping[str, pd.DataFrame], everything: bool) -> Iterator[Table]:
    """One table for each grouping that has something to tell apart."""
    for by, rows in groups.items():
        if len(rows) < 2 and by != "process":
            continue
        last = "idle" if by == "cpu" else "asked for"
        headings = "busy", "user", "syscalls", "faults", "switches", "irqs", last
        shown = table(_TITLES[by], *headings)
        for row in rows.head(len(rows) if everything or by == "cpu" else _SHOWN).to_dict("records"):
            shown.add_row(
                printable(row["name"]),
                duration(row["busy_ns"]),
                words.share(row["user_ns"] / row["busy_ns"] if row["busy_ns"] > 0 else None),
                *(count(row[f"{kind}_count"]) for kind in ("syscall", "fault", "switch", "irq")),
                _idle(row) if by == "cpu" else words.asked_for(row),
            )
        if shown.row_count < len(rows):
            shown.add_row(f"{len(rows) - shown.row_count} more (--all)")
        yield shown


def _idle(row: Mapping[Hashable, Any]) -> str:
    return duration(row["idle_ns"]) if row["idle_ns"] else ""


def change_tables(changes: Sequence[GroupChange], everything: bool) -> Iterator[Table]:
    """Where a mode's extra time fell."""
    for by, title in _TITLES.items():
        own = [change for change in changes if change.by == by]
        if len(own) < 2:
            continue
        shown = table(title, "before", "extra", "±", "mostly in", left=(0, 4))
        for change in own[: None if everything else _SHOWN]:
            shown.add_row(
                printable(change.name),
                duration(change.baseline_ns),
                duration(change.delta_ns, signed=True),
                words.plus_minus(change.delta_ns_ci),
                change.leading_kind,
            )
        yield shown
