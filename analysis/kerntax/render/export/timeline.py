"""One traced run as tracks of slices: each thread's ticks and kernel states."""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import pandas as pd

from kerntax.explain.ticks import windows
from kerntax.model.units import printable
from kerntax.recording import RecordedMode
from kerntax.reports.sentences import state_name

_STATES_IN_A_NAME = 2
_OTHER = {"blocked": "woken_by", "runqueue": "queued_once"}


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


def typical_run(mode: RecordedMode) -> int:
    """The ledger run of median length."""
    runs = mode.runs_of("ledger").sort_values("time_ns", kind="stable")
    return int(runs.index[(len(runs) - 1) // 2])


def timeline_of(mode: RecordedMode, run: int, title: str) -> Timeline:
    """The timeline of one ledger run."""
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
    instant = exact & ((rows["kind"] == "tlb") | (rows["kind"] == "switch")) & (rows["count"] > 0)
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
