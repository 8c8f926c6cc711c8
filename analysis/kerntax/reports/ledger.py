"""Where the time goes in one mode, and what the kernel did in each."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any

import pandas as pd

from kerntax.explain.ledger.breakdown import Breakdown
from kerntax.model.states import OFF_CPU_KINDS, WAIT_KINDS, Kind
from kerntax.model.units import count, duration, share
from kerntax.reports.blocks import Bar, Block, Column, Note, Paragraph, Span, Stacks, Table
from kerntax.reports.system import beside_ledger_blocks
from kerntax.reports.vm_exits import exits_table
from kerntax.reports.wording import by_mode, folded_unless, state_name

GROUPS = "By process, cgroup and CPU"
GROUP_TITLES = {"process": "by process", "cgroup": "by cgroup", "cpu": "by CPU"}

_STATES_SHOWN = 12
_GROUPS_SHOWN = 8
_WAITS_SHOWN = 5
_ACTIVITY_SHOWN = 6
_ROLES = {"server": "server", "command": "client"}
_COLOURS: dict[str, str] = {
    Kind.USER: "user",
    Kind.GUEST: "user",
    Kind.ENTRY: "entry",
    Kind.SWITCH: "entry",
}
_SUBJECTS = {
    "Syscalls": (Kind.SYSCALL, Kind.DENIED),
    "Page faults": (Kind.FAULT,),
    "Interrupts": (Kind.IRQ, Kind.SOFTIRQ),
    "TLB flushes": (Kind.TLB,),
    "Context switches": (Kind.SWITCH,),
    "Virtual machines": (Kind.GUEST, Kind.VMEXIT),
    "Waits": WAIT_KINDS,
}

_Record = Mapping[Hashable, Any]


def _records(states: pd.DataFrame) -> list[dict[Hashable, Any]]:
    """Each with its `best_ns`: the time without the probes, where they could be taken out."""
    states = states.assign(best_ns=states["corrected_ns"].fillna(states["time_ns"]))
    figures = dict.fromkeys(("count", "time_ns", "best_ns", "share", "pages"), 0)
    return states.astype(dict.fromkeys(figures, float)).fillna(figures).to_dict("records")


def _on_cpu(states: pd.DataFrame) -> list[dict[Hashable, Any]]:
    return [state for state in _records(states) if state["kind"] not in OFF_CPU_KINDS]


def _name(state: _Record) -> str:
    return state_name(state["kind"], state["name"])


def _count(events: float) -> str:
    return count(events) if events else ""


def _time(time_ns: float) -> str:
    return duration(time_ns) if time_ns else ""


def _each(state: _Record) -> str:
    return _time(state["count"] and state["best_ns"] / state["count"])


def kernel_part(one: Breakdown) -> tuple[str, str]:
    """The kernel's share of the CPU time, and its largest state. They need a ledger."""
    if not one.traced_cpu_ns:
        return "", ""
    others = Kind.USER, Kind.GUEST
    states = [s for s in _on_cpu(one.states) if s["kind"] not in others and s["best_ns"]]
    handlers = sum(exits.handler_ns for exits in one.exits) / one.traced_cpu_ns
    part = min(max(sum(state["share"] for state in states) - handlers, 0), 1)
    return share(part), _name(states[0]) if states else ""


def ledger_tabs(breakdowns: Sequence[Breakdown]) -> list[Block]:
    """The modes that have a ledger or locks, on one scale."""
    traced = [one for one in breakdowns if len(one.states) or one.locks]
    reach_ns = max((s["best_ns"] for one in traced for s in _on_cpu(one.states)), default=0)
    return by_mode({one.mode: ledger_blocks(one, reach_ns) for one in traced}, ", per run")


def ledger_blocks(one: Breakdown, reach_ns: float = 0) -> Iterator[Block]:
    """One mode's runs, states, groups and waits. The states' bars can reach `reach_ns`."""
    runs = ", ".join(f"{number} {name}" for name, number in one.runs.items() if number)
    yield Note(f"Runs: {runs}. All figures are means per run.")
    if one.wall_ns is not None:
        server = f", {duration(one.server_cpu_ns)} of it the server's" if one.server_cpu_ns else ""
        yield Note(
            f"Bare: {duration(one.wall_ns)}, with {duration(one.cpu_ns)} of CPU time{server}"
        )
    if one.counts_only:
        yield _counts(one.by_role)
    elif one.traced_cpu_ns is None:
        yield Note("There is no ledger pass, so no breakdown. Add it to --passes.")
        yield from beside_ledger_blocks(one)
        return
    else:
        traced = (
            f"Traced: {duration(one.traced_cpu_ns)} of CPU time in {count(one.threads)} thread(s)"
        )
        if one.probe_cost_ns is None:
            yield Note(f"{traced}. Without calibration, the probes' cost is left in.")
        else:
            yield Note(f"{traced}; the probes' {duration(one.probe_cost_ns)} is taken out")
        parts, roles = {"on the CPU": one.states}, one.by_role["role"]
        if (roles == "server").any():
            parts = {title: one.by_role[roles == role] for role, title in _ROLES.items()}
        yield from (_states(one, title, states, reach_ns) for title, states in parts.items())
        if one.exits:
            yield exits_table(one.exits)
        yield from folded_unless(one.attached, GROUPS, _groups(one.groups))
        yield _waits(one.waits)
        yield from beside_ledger_blocks(one)
    yield Paragraph(_events(one))


def _counts(by_role: pd.DataFrame) -> Table:
    states = by_role[by_role["kind"] != Kind.ENTRY]
    served = (states["role"] == "server").any()
    table = Table(["counted, not timed", "count"])
    for state in states.to_dict("records"):
        table.add(
            _name(state) + f" ({_ROLES[state['role']]})" * bool(served), count(state["count"])
        )
    table.fold(_STATES_SHOWN, count(states["count"][_STATES_SHOWN:].sum()))
    return table


def _states(one: Breakdown, title: str, states: pd.DataFrame, reach_ns: float) -> Table:
    # A page has the smaller states under the kernel's activity.
    headings = title, "time", "share", "count", "each", Column("as traced", faint=True)
    table, rest = Table(headings, reach=reach_ns, most_unfolded=0), []
    for rank, state in enumerate(_on_cpu(states)):
        time_ns = state["best_ns"]
        # A selection has the stacks of all roles.
        link = Stacks(one.workload, one.mode, _name(state)) if states is one.states else ""
        name = Span(_name(state), link=link)
        cells = name, duration(time_ns), share(state["share"]), _count(state["count"])
        bar = Bar(time_ns, _COLOURS.get(state["kind"], "kernel"))
        if folded := rank >= _STATES_SHOWN or not time_ns:
            rest.append(state)
        table.add(*cells, _each(state), _time(state["time_ns"]), bar=bar, folded=folded)
    time_ns, part, traced_ns = (
        sum(s[key] for s in rest) for key in ("best_ns", "share", "time_ns")
    )
    table.sum_up(duration(time_ns), share(part), "", "", _time(traced_ns), bar=Bar(time_ns, "rest"))
    return table


def _groups(groups: Mapping[str, pd.DataFrame]) -> Iterator[Table]:
    """One table for each grouping that has something to tell apart."""
    for by, rows in groups.items():
        last = "idle" if by == "cpu" else "asked for"
        table = Table(
            [GROUP_TITLES[by], "busy", "user", "syscalls", "faults", "switches", "irqs", last]
        )
        for row in rows.to_dict("records"):
            table.add(
                row["name"],
                duration(row["busy_ns"]),
                share(row["user_ns"] / row["busy_ns"] if row["busy_ns"] > 0 else None),
                *(count(row[f"{kind}_count"]) for kind in ("syscall", "fault", "switch", "irq")),
                _time(row["idle_ns"]) if by == "cpu" else _asked_for(row),
            )
        table.fold(len(rows) if by == "cpu" else _GROUPS_SHOWN)
        if len(rows) > 1 or by == "process":
            yield table


def _asked_for(row: _Record) -> str:
    """What a group's threads had turned on for themselves, by prctl or through seccomp."""
    threads = row["threads"]
    asked = [
        name if row[name] == threads else f"{name} {count(row[name])}/{count(threads)}"
        for name in ("ssbd", "ibpb")
        if row[name] > 0
    ]
    return ", ".join(asked) or "-"


def _waits(waits: pd.DataFrame) -> Table:
    headings = "waits, summed over threads", Column("", is_text=True), "count", "time"
    table = Table(headings, most_unfolded=20)
    for wait in waits.to_dict("records"):
        if wait["kind"] == Kind.BLOCKED:
            what, why = f"blocked in {wait['name']}", f"woken by {wait['other']}"
        else:
            what, why = f"queued behind {wait['name']}", f"once {wait['other']}"
        table.add(what, why, count(wait["count"]), duration(wait["time_ns"]))
    table.fold(_WAITS_SHOWN)
    return table


def _events(one: Breakdown) -> str:
    def total(kind: Kind, *left_out: str) -> str:
        states = one.states[(one.states["kind"] == kind) & ~one.states["name"].isin(left_out)]
        return count(states["count"].sum())

    unseen = " and an unknown number by INVLPGB" if one.unseen_flushes else ""
    flushes = f"{total(Kind.TLB, 'shootdown')} TLB flush events{unseen}"
    return (
        f"{total(Kind.SYSCALL)} syscalls, {total(Kind.FAULT)} faults, "
        f"{total(Kind.SWITCH, 'out')} switches, {total(Kind.IRQ)} interrupts, "
        f"{flushes if one.sees_flushes else 'an unknown number of TLB flushes'}"
    ) + f", {total(Kind.VMEXIT)} VM exits" * bool(one.exits)


def activity_blocks(breakdowns: Sequence[Breakdown]) -> Iterator[Block]:
    """The modes side by side. Each kind of entry is listed with the events that it led to."""
    modes = [one.mode for one in breakdowns if len(one.states)]
    states: dict[tuple[str, str], dict[str, _Record]] = {}
    for one in breakdowns:
        for state in _records(one.states):
            states.setdefault((state["kind"], state["name"]), {})[one.mode] = state
    if not states:
        return
    if any(one.counts_only for one in breakdowns):
        yield Note("Means per run. Some events were counted, not timed.")
    else:
        yield Note(
            "Means per run. An entry row is the calibrated cost of getting into and out of the "
            "kernel, which no tracepoint can time."
        )
    sizes = {key: max((s["best_ns"], s["count"]) for s in states[key].values()) for key in states}
    for subject, kinds in _SUBJECTS.items():
        paged = Kind.TLB in kinds
        if paged and not all(one.sees_flushes for one in breakdowns):
            yield Note(f"{subject}: unknown. They are part of the syscalls and faults here.")
            continue
        figures = "count", "pages" if paged else "each", "time"
        columns = (Column(f, faint=f == figures[1], mode=mode) for mode in modes for f in figures)
        table = Table([subject, *columns], style="activity")
        for kind, name in sorted(states, key=sizes.__getitem__, reverse=True):
            if (name if kind == Kind.ENTRY else kind) in kinds:
                cells = (_activity(states[kind, name].get(mode), paged) for mode in modes)
                table.add(state_name(kind, name), *(cell for three in cells for cell in three))
        table.fold(_ACTIVITY_SHOWN)
        if table.rows or Kind.GUEST not in kinds:
            yield table if table.rows else Note(f"{subject}: none")


def _activity(state: _Record | None, paged: bool) -> tuple[str, str, str]:
    if state is None:
        return "0", "", ""
    middle = _count(state["pages"]) if paged else _each(state)
    return _count(state["count"]), middle, _time(state["best_ns"])
