"""The results that a workload printed, where it is a benchmark tool that kerntax knows."""

import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from kerntax.model.errors import InputError
from kerntax.model.notices import Notice
from kerntax.recording.naming import ModePart
from kerntax.timing.logs import parse_results
from kerntax.timing.results.output import Result
from kerntax.timing.results.tools import by_workload

MAX_OUTPUT_BYTES = 16 << 20

_LEAST_TIMED = 0.8  # of a run, before it is worth saying that the tool timed only a part
_REDIS = re.compile(r"\b(?:redis|valkey)-benchmark\b")
_REDIS_REQUESTS = 100_000  # without -n

Benchmarks = dict[str, list[Result]]


@dataclass(frozen=True, eq=False)
class Printed:
    """What each run of a mode printed. `ops` and `time_ns` have a value for each, or NaN.

    `time_ns` is the time that the tool gives for those operations, where it runs one benchmark.
    A `mixed` run did several kinds of work or chose how much, and is like another run only if
    its `measure` is. Where the runs are `unlike`, only single benchmarks can be compared.
    """

    runs: Sequence[Benchmarks]
    ops: Sequence[float]
    time_ns: Sequence[float]
    measure: str
    mixed: bool
    unlike: bool
    notices: tuple[Notice, ...]

    @property
    def fixed_duration(self) -> bool:
        """Whether the length of a run fails to show its speed."""
        return len({ops for ops in self.ops if ops > 0}) != 1


def read_printed(name: str, parts: Sequence[ModePart], runs: pd.DataFrame) -> Printed | None:
    """None if the user said how to count the work, or the output does not count it."""
    stated = (part.manifest for part in parts)
    if runs.empty or any(one.tick or one.ops or one.ops_pattern or one.attached for one in stated):
        return None
    found: list[Benchmarks] = []
    notices: dict[str, Notice] = {}  # the first of each kind, or every run would repeat it
    for part, run in zip(runs["part"], runs["own_run"], strict=True):
        results, remarks = _results(parts[part], run)
        # The first output shows what the workload is, and spares most recordings the others.
        if not found and not _counts_work(results, remarks):
            return None
        found.append({workload: own for (workload, _), own in by_workload(results).items()})
        notices = {notice.code: notice for notice in remarks} | notices
    printed = _summed(found)
    own = _cautions(name, printed, runs)
    return replace(printed, notices=(*notices.values(), *own))


def _results(part: ModePart, run: int) -> tuple[list[Result], list[Notice]]:
    recording = part.recording
    try:
        data = recording.output(run, MAX_OUTPUT_BYTES)
    except InputError:  # too long for a report of results, or removed
        return [], []
    name = str(recording.path / str(recording.runs.at[run, "output"]))
    results, notices = parse_results(data, name)
    if requests := _redis_requests(shlex.join(part.arguments)):
        quiet = (one.measure == "request" and not one.ops for one in results)
        results = [
            replace(r, ops=requests) if q else r for r, q in zip(results, quiet, strict=True)
        ]
    return results, notices


def _redis_requests(command: str) -> float | None:
    """With -q or --csv, only the command line says how many requests there were."""
    _, *calls = _REDIS.split(command)
    if len(calls) != 1 or "$" in calls[0]:
        return None
    given = re.search(r"\s-n\s+(\d{1,18})\b", calls[0])
    return float(given[1]) if given else _REDIS_REQUESTS


def _counts_work(results: Sequence[Result], notices: Sequence[Notice]) -> bool:
    if results:
        return any(result.ops or result.tuned for result in results)
    return any(notice.code == "failed-runs" for notice in notices)


def _summed(runs: Sequence[Benchmarks]) -> Printed:
    results = [one for run in runs for own in run.values() for one in own]
    counts = [{name: sum(one.ops or 0 for one in own) for name, own in run.items()} for run in runs]
    mixed = len({name for run in runs for name in run}) > 1 or any(one.tuned for one in results)
    mixes = {tuple(own.items()) for own in counts if own}
    unlike = mixed and (len(mixes) > 1 or not all(one.ops for one in results))
    ops = [np.nan if unlike else sum(own.values()) or np.nan for own in counts]
    # Several benchmarks may run side by side, as fio's jobs do, so their times do not add up.
    time_ns = [
        sum(one.time_ns * (one.ops or np.nan) for own in run.values() for one in own)
        if len(run) == 1 and not unlike
        else np.nan
        for run in runs
    ]
    measure = results[0].measure if results and not unlike else ""
    if mixed and not unlike:
        measure = " + ".join(f"{count:,.0f} {name}" for name, count in mixes.pop())
    return Printed(runs, ops, time_ns, measure, mixed, unlike, ())


def _cautions(name: str, printed: Printed, runs: pd.DataFrame) -> Iterator[Notice]:
    if silent := sum(not run for run in printed.runs):
        yield Notice(
            "no-ops",
            f"{silent:,} of the {len(runs):,} runs of {name} printed no usable result, and do not "
            "count. The recording's output folder has what they printed.",
        )
    bare = (runs["pass"] == "bare") & (runs["slices"] == 0)
    shares = (pd.Series(printed.time_ns, runs.index) / runs["time_ns"].astype(float))[bare].dropna()
    if len(shares) and shares.median() < _LEAST_TIMED:
        yield Notice(
            "partly-timed",
            f"The times of {name} are those that the workload printed, which cover "
            f"{shares.median():.0%} of a run. CPU time and causes are for all of it. To time whole "
            "runs, record with --ops 1.",
        )
