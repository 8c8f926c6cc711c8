"""What the kernel did in each mode: the largest states, and a table for each kind of event."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from kerntax.explain.ledger.breakdown import Breakdown
from kerntax.model.states import OFF_CPU_KINDS, WAIT_KINDS

_LARGEST_SHOWN = 10
_MOST_ROWS = 400  # more than a kernel has syscalls, but tasks to queue behind have no limit

_SUBJECTS = {
    "Syscalls": (("syscall", "denied"), "syscall"),
    "Page faults": (("fault",), "fault"),
    "Interrupts": (("irq", "softirq"), "irq"),
    "TLB flushes": (("tlb",), None),
    "Context switches": (("switch",), None),
    "Waits": (WAIT_KINDS, None),
}


@dataclass(frozen=True)
class State:
    """Means per run, without the probes where they could be taken out."""

    kind: str
    name: str
    count: float
    time_ns: float
    share: float
    pages: float

    @property
    def each_ns(self) -> float | None:
        return self.time_ns / self.count if self.count and self.time_ns else None


@dataclass(frozen=True, eq=False)
class Profiled:
    """One mode's largest states on the CPU. `rest` sums the `others` that are not listed."""

    breakdown: Breakdown
    states: tuple[State, ...]
    rest: State | None
    others: int
    kernel_share: float

    @property
    def largest_in_kernel(self) -> State | None:
        return next((state for state in self.states if state.kind != "user"), None)


@dataclass(frozen=True)
class ActivityRow:
    """One state in each mode, or None in a mode that never had it."""

    kind: str
    name: str
    states: tuple[State | None, ...]


@dataclass(frozen=True)
class Activity:
    """A table of one subject, largest first, with a column for each of `modes`."""

    subject: str
    modes: tuple[str, ...]
    rows: tuple[ActivityRow, ...]
    left_out: int


def _states(breakdown: Breakdown) -> list[State]:
    table = breakdown.states
    table = table.assign(time_ns=table["corrected_ns"].fillna(table["time_ns"]))
    figures = table[["count", "time_ns", "share", "pages"]].apply(pd.to_numeric).fillna(0)
    return [
        State(kind, name, *values)
        for kind, name, values in zip(
            table["kind"], table["name"], figures.to_numpy(float).tolist(), strict=True
        )
    ]


def largest_states(breakdown: Breakdown) -> Profiled:
    """For a mode with a ledger."""
    states = [s for s in _states(breakdown) if s.kind not in OFF_CPU_KINDS and s.time_ns]
    others = states[_LARGEST_SHOWN:]
    rest = State("", "", 0, sum(s.time_ns for s in others), sum(s.share for s in others), 0)
    return Profiled(
        breakdown,
        tuple(states[:_LARGEST_SHOWN]),
        rest if others else None,
        len(others),
        min(sum(state.share for state in states if state.kind != "user"), 1),
    )


def activity_of(breakdowns: Sequence[Breakdown]) -> tuple[Activity, ...]:
    """The modes side by side. Each kind of entry is listed with the events that it led to."""
    if not breakdowns:
        return ()
    modes = [{(state.kind, state.name): state for state in _states(one)} for one in breakdowns]
    rows = [
        ActivityRow(*key, tuple(mode.get(key) for mode in modes))
        for key in dict.fromkeys(key for mode in modes for key in mode)
    ]
    rows.sort(key=lambda row: max((s.time_ns, s.count) for s in row.states if s), reverse=True)
    tables = []
    for subject, (kinds, entry) in _SUBJECTS.items():
        own = [row for row in rows if row.kind in kinds or (row.kind, row.name) == ("entry", entry)]
        names = tuple(one.mode for one in breakdowns)
        tables.append(Activity(subject, names, tuple(own[:_MOST_ROWS]), len(own[_MOST_ROWS:])))
    return tuple(tables)
