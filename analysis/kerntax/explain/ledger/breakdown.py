"""Where the time goes in one mode."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from kerntax.explain.ledger.corrections import STATE, StateTotals
from kerntax.explain.ledger.cpu_time import bare_cpu_times
from kerntax.explain.ledger.groups import GROUPINGS, group_table
from kerntax.explain.ledger.totals import totals_of
from kerntax.explain.ledger.vm_exits import VmExits, exits_in
from kerntax.explain.system.readings import kworker_times, lock_waits
from kerntax.explain.system.results import KworkerTime, LockWait
from kerntax.machine.mitigations.cpu_features import uses_invlpgb
from kerntax.model.states import OFF_CPU_KINDS, WAIT_KINDS, Kind
from kerntax.recording import RecordedMode
from kerntax.recording.format import PASSES

_FIGURES = ["count", "time_ns", "corrected_ns", "pages", "full_flushes"]


@dataclass(frozen=True, eq=False)
class Breakdown:
    """Means per run. What the recording cannot give is None, or NaN in a table.

    `states` has a row for each `kind` and `name`, largest first, and `by_role` also tells the
    `role`s apart. `time_ns` is as recorded, so it adds up to the threads' lifetimes.
    `corrected_ns` is without the probes; `share` is of the corrected time on the CPU. Rows of kind
    `entry` have only a corrected time.

    `waits` has the `kind`, `name` and `other` of each wait: what woke it, or why it queued.
    `groups` has a `group_table` by process, by cgroup and by CPU. An attached recording has its
    `tasks`, each with the speculation state that it was last seen in.
    """

    workload: str
    mode: str
    runs: dict[str, int]
    lost: int
    threads: float | None
    wall_ns: float | None
    cpu_ns: float | None
    server_cpu_ns: float | None
    traced_cpu_ns: float | None
    probe_cost_ns: float | None
    states: pd.DataFrame
    by_role: pd.DataFrame
    waits: pd.DataFrame
    groups: dict[str, pd.DataFrame]
    attached: bool
    tasks: pd.DataFrame | None
    kworkers: tuple[KworkerTime, ...] | None  # like `locks`, no part of any sum here
    locks: tuple[LockWait, ...] | None
    exits: tuple[VmExits, ...] = ()
    counts_only: bool = False  # then every time in the tables is NaN, and they rank by count
    unseen_flushes: bool = False  # the kernel may broadcast TLB flushes, which no probe sees
    sees_flushes: bool = True  # if not, none at all could be counted


def break_down(mode: RecordedMode, *, grouped: bool = True) -> Breakdown:
    """The means over a mode's runs. `groups` take most of the time, and need `grouped`."""
    totals = totals_of(mode)
    bare = bare_cpu_times(mode).join(mode.runs["time_ns"])
    traced_runs = len(mode.runs_of("ledger"))
    by_role = pd.DataFrame(columns=[*STATE, *_FIGURES])
    waits = pd.DataFrame(columns=["kind", "name", "other", "count", "time_ns"])
    if totals:
        by_role = _by_role(totals, timed=not mode.counts_only)
        waiting = totals.rows[totals.rows["kind"].isin(WAIT_KINDS) & (not mode.counts_only)]
        waits = waiting.groupby(["kind", "name", "other"])[["count", "time_ns"]].sum() / traced_runs
        waits = waits.reset_index().sort_values("time_ns", ascending=False, ignore_index=True)
    states = by_role.groupby(["kind", "name"], as_index=False)[_FIGURES].sum(min_count=1)
    on_cpu = states[~states["kind"].isin(OFF_CPU_KINDS)]
    calibrated = totals is not None and totals.prices.known
    probes_ns = on_cpu["time_ns"] - on_cpu["corrected_ns"]

    def bare_mean(column: str) -> float | None:
        return float(bare[column].mean()) if len(bare) else None

    return Breakdown(
        workload=mode.workload,
        mode=mode.name,
        runs={name: len(mode.runs_of(name)) for name in (*PASSES, *mode.runs["pass"].unique())},
        lost=int(mode.runs["lost"].sum()),
        threads=len(mode.threads()) / traced_runs if totals else None,
        wall_ns=bare_mean("time_ns"),
        cpu_ns=bare_mean("cpu_ns"),
        server_cpu_ns=bare_mean("server_cpu_ns") if mode.first.manifest.server else None,
        traced_cpu_ns=float(on_cpu["time_ns"].sum()) if totals and not mode.counts_only else None,
        probe_cost_ns=float(probes_ns.sum()) if calibrated else None,
        states=_ranked(states),
        by_role=_ranked(by_role),
        waits=waits,
        groups={
            by: group_table(mode, totals, by)
            for by in GROUPINGS
            if grouped and totals and not mode.counts_only
        },
        tasks=_tasks(mode) if totals and mode.first.manifest.attached else None,
        attached=mode.first.manifest.attached,
        kworkers=kworker_times(mode),
        locks=lock_waits(mode),
        exits=exits_in(totals.rows, traced_runs) if totals else (),
        counts_only=mode.counts_only,
        sees_flushes=mode.observes("tlb_flushes"),
        unseen_flushes=any(
            uses_invlpgb(part.recording.machine)
            or any(notice.code == "unseen-flushes" for notice in part.recording.manifest.warnings)
            for part in mode.parts
        ),
    )


def _tasks(mode: RecordedMode) -> pd.DataFrame:
    columns = ["pid", "tid", "name", "process", "cgroup", "ssbd", "ibpb"]
    tasks = mode.threads().drop_duplicates(["pid", "tid", "name"], keep="last")
    return tasks[columns].sort_values(["pid", "tid"], ignore_index=True)


def _by_role(totals: StateTotals, *, timed: bool) -> pd.DataFrame:
    flushes = totals.rows.assign(full_flushes=totals.rows["count"] * totals.rows["full_flush"])
    flushed = flushes.groupby(STATE)[["pages", "full_flushes"]].sum() / len(totals.runs)
    table = totals.means().join(flushed, on=STATE).fillna({"pages": 0, "full_flushes": 0})
    if not totals.prices.known:
        table["corrected_ns"] = np.nan
    if not timed:
        return table[table["count"] > 0].assign(time_ns=np.nan)
    return table[(table["kind"] != Kind.ENTRY) | (totals.prices.known & (table["count"] > 0))]


def _ranked(table: pd.DataFrame) -> pd.DataFrame:
    best = table["corrected_ns"].astype(float).fillna(table["time_ns"].astype(float))
    on_cpu = best.where(~table["kind"].isin(OFF_CPU_KINDS))
    ranked = table.assign(share=on_cpu / on_cpu.sum())
    if best.isna().all():
        best = table["count"]
    return ranked.loc[best.sort_values(ascending=False, kind="stable").index].reset_index(drop=True)
