"""Where the time goes, in the terminal."""

from collections.abc import Sequence

import pandas as pd
from rich.console import Console, NewLine
from rich.table import Table

from kerntax.explain.ledger.breakdown import Breakdown
from kerntax.explain.meters import MeterMeans
from kerntax.model.states import OFF_CPU_KINDS
from kerntax.model.units import count, duration, printable
from kerntax.render.groups import group_tables
from kerntax.render.readings import mode_lines, mode_tables
from kerntax.render.terminal import table
from kerntax.reports import sentences as words

_STATES_SHOWN = 12
_WAITS_SHOWN = 5
_ROLE_TITLES = {"server": "server", "command": "client"}


def print_breakdowns(
    out: Console,
    breakdowns: Sequence[Breakdown],
    readings: Sequence[MeterMeans],
    *,
    everything: bool = False,
) -> None:
    """Each mode in turn."""
    for one, read in zip(breakdowns, readings, strict=True):
        runs = ", ".join(f"{number} {name}" for name, number in one.runs.items() if number)
        out.print(printable(f"{one.workload} in mode {one.mode}"), style="bold")
        out.print(f"Runs: {runs}. All figures are means per run.")
        if one.wall_ns is not None:
            server = (
                f", {duration(one.server_cpu_ns)} of it the server's" if one.server_cpu_ns else ""
            )
            out.print(
                f"Bare: {duration(one.wall_ns)}, with {duration(one.cpu_ns)} of CPU time{server}"
            )
        for line in mode_lines(read):
            out.print(printable(line))
        _print_ledger(out, one, everything)
        for rows in mode_tables(read, everything=everything):
            out.print(rows, NewLine())


def _print_ledger(out: Console, one: Breakdown, everything: bool) -> None:
    if one.counts_only:
        out.print(NewLine(), _counts(one.by_role, everything), NewLine())
        out.print(_events(one), NewLine())
        return
    if one.traced_cpu_ns is None:
        out.print("There is no ledger pass, so no breakdown. Add it to --passes.\n")
        return
    out.print(_probes(one), NewLine())
    parts = {"on the CPU": one.states}
    if (one.by_role["role"] == "server").any():
        parts = {title: one.by_role[one.by_role["role"] == r] for r, title in _ROLE_TITLES.items()}
    for title, states in parts.items():
        out.print(_states(title, states, everything), NewLine())
    if one.attached or everything:
        for shown in group_tables(one.groups, everything):
            out.print(shown, NewLine())
    if len(one.waits):
        out.print(_waits(one.waits.head(len(one.waits) if everything else _WAITS_SHOWN)), NewLine())
    out.print(_events(one), NewLine())


def _counts(by_role: pd.DataFrame, everything: bool) -> Table:
    states = by_role[by_role["kind"] != "entry"]
    served = (states["role"] == "server").any()
    rows = table("counted, not timed", "count")
    shown = states if everything else states.head(_STATES_SHOWN)
    for state in shown.to_dict("records"):
        whose = f" ({_ROLE_TITLES[state['role']]})" if served else ""
        name = words.state_name(state["kind"], state["name"]) + whose
        rows.add_row(printable(name), count(state["count"]))
    if len(rest := states.drop(shown.index)):
        rows.add_row(f"{len(rest)} more (--all)", count(rest["count"].sum()))
    return rows


def _probes(one: Breakdown) -> str:
    traced = f"Traced: {duration(one.traced_cpu_ns)} of CPU time in {count(one.threads)} thread(s)"
    if one.probe_cost_ns is None:
        return f"{traced}. Without calibration, the probes' cost is left in."
    return f"{traced}; the probes' {duration(one.probe_cost_ns)} is taken out"


def _states(title: str, states: pd.DataFrame, everything: bool) -> Table:
    states = states[~states["kind"].isin(OFF_CPU_KINDS)]
    states = states.assign(best_ns=states["corrected_ns"].fillna(states["time_ns"]))
    shown = states if everything else states[states["best_ns"] != 0].head(_STATES_SHOWN)
    rows = table(title, "count", "each", "time", "share", "as traced")
    for state in shown.to_dict("records"):
        events, time_ns = state["count"], state["best_ns"]
        rows.add_row(
            printable(words.state_name(state["kind"], state["name"])),
            count(events) if events else "",
            duration(time_ns / events) if events and time_ns else "",
            duration(time_ns),
            words.share(state["share"]),
            duration(state["time_ns"]) if state["time_ns"] else "",
        )
    if len(rest := states.drop(shown.index)):
        total = rest[["best_ns", "share", "time_ns"]].sum()
        figures = (
            duration(total["best_ns"]),
            words.share(total["share"]),
            duration(total["time_ns"]),
        )
        rows.add_row(f"{len(rest)} more (--all)", "", "", *figures)
    return rows


def _waits(waits: pd.DataFrame) -> Table:
    rows = table("waits, summed over threads", "", "count", "time", left=(0, 1))
    for wait in waits.to_dict("records"):
        if wait["kind"] == "blocked":
            what, why = f"blocked in {wait['name']}", f"woken by {wait['other']}"
        else:
            what, why = f"queued behind {wait['name']}", f"once {wait['other']}"
        rows.add_row(
            printable(what), printable(why), count(wait["count"]), duration(wait["time_ns"])
        )
    return rows


def _events(one: Breakdown) -> str:
    states = one.states
    unseen = " and an unknown number by INVLPGB" if one.unseen_flushes else ""

    def total(kind: str, *leave_out: str) -> str:
        return count(
            states["count"][(states["kind"] == kind) & ~states["name"].isin(leave_out)].sum()
        )

    return (
        f"{total('syscall')} syscalls, {total('fault')} faults, {total('switch', 'out')} switches, "
        f"{total('irq')} interrupts, {total('tlb', 'shootdown')} TLB flush events{unseen}"
    )
