"""One traced run as tracks of slices: each thread's ticks and kernel states."""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass
from itertools import starmap
from typing import Any, Literal, NamedTuple

import pandas as pd

from kerntax.explain.study import Study
from kerntax.explain.ticks.placement import windows
from kerntax.model.errors import InputError
from kerntax.model.states import Kind
from kerntax.model.units import printable
from kerntax.recording import RecordedMode
from kerntax.reports.tables import traced_modes
from kerntax.reports.wording import state_name

_STATES_IN_A_NAME = 2
_OTHER = {Kind.BLOCKED: "woken_by", Kind.RUNQUEUE: "queued_once"}


class Slice(NamedTuple):
    """Times count from the start of the run. A slice of no length is an instant."""

    start_ns: int
    end_ns: int
    name: str
    category: str
    details: Mapping[str, int | str]


@dataclass(frozen=True)
class Track:
    """Slices in order that never overlap. `pid` and `tid` are 0 for ticks of no known thread.

    Only `states` are real spans. Each of the `sums` is a stretch of time with totals for it.
    """

    content: Literal["ticks", "states", "sums"]
    pid: int
    tid: int
    process: str
    thread: str
    slices: list[Slice]


@dataclass(frozen=True)
class Timeline:
    """`exact_share` is the part of the threads' time that is drawn as real spans."""

    title: str
    tracks: tuple[Track, ...]
    exact_share: float


def timelines_of(study: Study, wanted: str | None) -> Iterator[Timeline]:
    """For each mode, ledger run number `wanted`, or `all`, or else the one of median length.

    A wrong choice is refused at once. Each timeline is made only when it is asked for.
    """
    modes = traced_modes(study)
    if any(mode.counts_only for mode in modes):
        raise InputError("a timeline needs times, and --backend bcc only counts. Export a table.")
    if not modes:
        raise InputError(
            "a timeline needs a recording with a ledger pass. Add ledger to --passes, or export "
            "the ticks as CSV."
        )
    several = len({mode.workload for mode in modes}) > 1
    chosen = []
    for mode in modes:
        runs = mode.runs_of("ledger")
        typical = runs["time_ns"].to_numpy().argsort(kind="stable")[(len(runs) - 1) // 2]
        choice = str(typical) if wanted is None else wanted
        numbers = [number for number in range(len(runs)) if choice in ("all", str(number))]
        if not numbers:
            raise InputError(f"--run takes all, or 0 to {len(runs) - 1} for {mode.name}.")
        name = f"{mode.workload} ({mode.name})" if several else mode.name
        chosen += [(mode, int(runs.index[n]), f"{name}, run {n}") for n in numbers]
    return starmap(_timeline, chosen)


def _timeline(mode: RecordedMode, run: int, title: str) -> Timeline:
    rows, threads, ticks = mode.ledger([run]), mode.threads(), windows(mode, "ledger")
    threads = threads[threads["run"] == run].drop_duplicates("thread", keep="last")
    ticks = ticks[ticks["run"] == run]
    zero = min([mode.runs["start_ns"].loc[run], *rows["start_ns"].nsmallest(1)])
    rows, ticks = (
        table.assign(start_ns=table["start_ns"] - zero, end_ns=table["end_ns"] - zero)
        for table in (rows, ticks)
    )
    owners = {
        row["thread"]: (row["pid"], row["tid"], printable(row["process"]), printable(row["name"]))
        for row in threads.to_dict("records")
    }
    unknown = (0, 0, "", "")

    tracks = [
        Track("ticks", *owners.get(thread, unknown), _apart(_ticks(group)))
        for (thread, _), group in ticks.groupby(["thread", "own_tid"])
    ]
    # A row is a real span only if its state filled all the time that it covers.
    exact = rows["time_ns"] == rows["end_ns"] - rows["start_ns"]
    timed = rows["time_ns"] > 0
    instant = exact & rows["kind"].isin((Kind.TLB, Kind.SWITCH)) & (rows["count"] > 0)
    for thread, group in rows[exact & timed | instant].groupby("thread"):
        tracks.append(Track("states", *owners.get(thread, unknown), _apart(_spans(group))))
    summed = (timed & ~exact).groupby([rows["thread"], rows["start_ns"], rows["end_ns"]])
    for thread, group in rows[summed.transform("any")].groupby("thread"):
        tracks.append(Track("sums", *owners.get(thread, unknown), _apart(_sums(group))))

    total_ns = rows["time_ns"].sum()
    emulated = any(part.recording.machine.emulated for part in mode.parts)
    return Timeline(
        printable(title) + " (emulated)" * emulated,
        tuple(tracks),
        float(rows.loc[exact, "time_ns"].sum() / total_ns) if total_ns else 1.0,
    )


def _ticks(ticks: pd.DataFrame) -> Iterator[Slice]:
    for start_ns, end_ns, tick in ticks[["start_ns", "end_ns", "tick"]].to_numpy().tolist():
        yield Slice(start_ns, end_ns, f"tick {tick}", "tick", {"tick": tick})


def _spans(rows: pd.DataFrame) -> Iterator[Slice]:
    columns = ("start_ns", "end_ns", "kind", "name", "other", "cpu", "pages")
    for start_ns, end_ns, kind, name, other, cpu, pages in zip(
        *(rows[column].tolist() for column in columns), strict=True
    ):
        details: dict[str, int | str] = {"cpu": cpu}
        if other and kind in _OTHER:
            details[_OTHER[kind]] = printable(other)
        if pages:
            details["pages"] = pages
        yield Slice(start_ns, end_ns, printable(state_name(kind, name)), kind, details)


def _sums(rows: pd.DataFrame) -> Iterator[Slice]:
    keys = ["start_ns", "end_ns", "kind", "name"]
    totals = rows.groupby(keys, observed=True)[["time_ns", "count"]].sum().reset_index()
    blocks: dict[tuple[int, int], list[dict[Hashable, Any]]] = {}
    for row in totals.sort_values("time_ns", ascending=False).to_dict("records"):
        row["state"] = printable(state_name(row["kind"], row["name"]))
        blocks.setdefault((row["start_ns"], row["end_ns"]), []).append(row)
    for (start_ns, end_ns), states in blocks.items():
        largest = ", ".join(
            f"{row['state']} {row['time_ns'] / (end_ns - start_ns):.0%}"
            for row in states[:_STATES_IN_A_NAME]
        )
        details = {
            f"{row['state']} {figure}": row[figure]
            for row in states
            for figure in ("time_ns", "count")
            if row[figure]
        }
        yield Slice(start_ns, end_ns, f"sum: {largest}", "sum", details)


def _apart(slices: Iterator[Slice]) -> list[Slice]:
    """Viewers drop slices that overlap without nesting, so each starts after the last has ended."""
    result: list[Slice] = []
    free_ns = 0
    for one in sorted(slices, key=lambda one: one[:2]):
        if one.start_ns < one.end_ns:
            if one.end_ns <= free_ns:
                continue
            one, free_ns = one._replace(start_ns=max(one.start_ns, free_ns)), one.end_ns
        result.append(one)
    return result
