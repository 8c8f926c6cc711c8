"""The results that a workload printed, where it is a benchmark tool that kerntax knows."""

import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from kerntax.model.errors import InputError
from kerntax.model.notices import Notice
from kerntax.recording.format import WHOLE_PASS
from kerntax.recording.naming import ModePart
from kerntax.timing.logs import parse_results
from kerntax.timing.results.output import LATENCY, Result
from kerntax.timing.results.tools import by_workload

MAX_OUTPUT_BYTES = 16 << 20

_LEAST_TIMED = 0.8  # of a run, before it is worth saying that the tool timed only a part
_LEAST_OF_THE_WORK = 0.5  # of a run, for the benchmarks to be what the workload is about
_LEAST_TUNED = 0.25  # a tuned benchmark spends much of its run in trials
_MOST_TIMED = 2.0
_TOOL = re.compile(
    r"(?:^|[ /'])(?:wrk2?|pgbench|(?:redis|valkey)-benchmark|sysbench|fio|perf bench|go test)\b"
)
_SEVERAL_COMMANDS = re.compile(r"[;\n]|&&|\|\|")
_REDIS = re.compile(r"\b(?:redis|valkey)-benchmark\b")
_REDIS_REQUESTS = 100_000  # without -n

Benchmarks = dict[str, list[Result]]


@dataclass(frozen=True, eq=False)
class Printed:
    """What each run of a mode printed. `ops` and `time_ns` have a value for each, or NaN.

    `time_ns` is the time that the tool gives for those operations, where it runs one benchmark
    and was never frozen.
    A `mixed` run did several kinds of work or chose how much, and is like another run only if
    its `measure` is. Where the runs are `unlike`, only single benchmarks can be compared.
    A `script` does the same work in each run, and may do more than its benchmarks. Where they are
    `incidental` to it, it is timed as any other program.
    """

    runs: Sequence[Benchmarks]
    ops: Sequence[float]
    time_ns: Sequence[float]
    measure: str
    mixed: bool
    unlike: bool
    notices: tuple[Notice, ...] = ()
    script: bool = False
    incidental: bool = False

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
    outputs = set[int]()
    notices: dict[str, Notice] = {}  # the first of each kind, or every run would repeat it
    for part, run in zip(runs["part"], runs["own_run"], strict=True):
        data = _output(parts[part], run)
        results, remarks = _results(parts[part], run, data)
        outputs.add(hash(data))
        # The first output shows what the workload is, and spares most recordings the others.
        if not found and not _counts_work(results, remarks):
            return None
        found.append({workload: own for (workload, _), own in by_workload(results).items()})
        notices = {notice.code: notice for notice in remarks} | notices
    command, share = shlex.join(parts[0].arguments), _share_timed(found, runs)
    is_tool = bool(_TOOL.search(command)) and not _SEVERAL_COMMANDS.search(command)
    same_figures = len(found) > 1 and bool(found[0]) and all(run == found[0] for run in found)
    misfit = not is_tool and (share < _LEAST_TUNED or share > _MOST_TIMED)
    if same_figures and (len(outputs) == 1 or misfit):  # they were measured at another time
        return None
    fixed = _is_fixed_work(found)
    if fixed and not all(one.ops for one in flat(found[0])):
        return None
    printed = _summed(found, mostly_setup=is_tool and share < _LEAST_OF_THE_WORK)
    if runs["slices"].any() and np.isfinite(printed.time_ns).any():
        # A tool's own clock goes on while it is frozen.
        measure = f"{printed.measure}, as its share of a run"
        printed = replace(printed, time_ns=[np.nan] * len(found), measure=measure)
    script, own = fixed and not is_tool, _cautions(name, printed, share)
    printed = replace(printed, script=script, incidental=script and share < _LEAST_OF_THE_WORK)
    return replace(printed, notices=(*notices.values(), *own))


def flat(run: Benchmarks) -> list[Result]:
    """Every repetition of every benchmark."""
    return [one for own in run.values() for one in own]


def _output(part: ModePart, run: int) -> bytes:
    try:
        return part.recording.output(run, MAX_OUTPUT_BYTES)
    except InputError:  # too long for a report of results, or removed
        return b""


def _results(part: ModePart, run: int, data: bytes) -> tuple[list[Result], list[Notice]]:
    recording = part.recording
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


def _timed_ns(run: Benchmarks) -> float:
    """NaN if the tool does not say how much it did, or printed nothing."""
    return sum(one.time_ns * (one.ops or np.nan) for one in flat(run)) or np.nan


def _share_timed(found: Sequence[Benchmarks], runs: pd.DataFrame) -> float:
    """How much of a run its benchmarks claim, in the runs that were disturbed least. May be NaN."""
    shares = pd.Series(list(map(_timed_ns, found)), runs.index) / runs["time_ns"].astype(float)
    shares = shares[runs["slices"] == 0].dropna()
    bare = shares[runs["pass"].isin(("bare", WHOLE_PASS))]
    if shares.empty or any(one.measure == LATENCY for run in found for one in flat(run)):
        return np.nan
    return float((bare if len(bare) else shares).median())


def _counts(run: Benchmarks) -> tuple[tuple[str, float], ...]:
    return tuple((name, sum(one.ops or 0 for one in own)) for name, own in run.items())


def _is_fixed_work(runs: Sequence[Benchmarks]) -> bool:
    """Whether the length of a run shows its speed, so that the results are not needed."""
    if len(runs) < 2 or len(set(map(_counts, runs))) > 1 or not runs[0]:
        return False
    return not any(one.tuned or _goes_by_clock(one) for one in flat(runs[0]))


def _goes_by_clock(result: Result) -> bool:
    return result.fixed_duration or result.measure == LATENCY


def _summed(runs: Sequence[Benchmarks], *, mostly_setup: bool) -> Printed:
    results = [one for run in runs for one in flat(run)]
    several, tuned = len({name for run in runs for name in run}) > 1, any(r.tuned for r in results)
    mixes = set(filter(None, map(_counts, runs)))
    # The length of such a run is set by a clock or a rate, or is that of a build.
    hidden = several and (any(map(_goes_by_clock, results)) or (tuned and mostly_setup))
    mixed = several or tuned
    unlike = hidden or (mixed and (len(mixes) > 1 or not all(one.ops for one in results)))
    ops = [np.nan if unlike else sum(n for _, n in _counts(run)) or np.nan for run in runs]
    # Several benchmarks may run side by side, as fio's jobs do, so their times do not add up.
    time_ns = [np.nan if several or unlike else _timed_ns(run) for run in runs]
    measure = results[0].measure if results and not unlike else ""
    if mixed and not unlike:
        measure = " + ".join(f"{count:,.0f} {name}" for name, count in mixes.pop())
    return Printed(runs, ops, time_ns, measure, mixed, unlike)


def _cautions(name: str, printed: Printed, share: float) -> Iterator[Notice]:
    if silent := sum(not run for run in printed.runs):
        yield Notice(
            "no-ops",
            f"{silent:,} of the {len(printed.runs):,} runs of {name} printed no usable result, and "
            "do not count. The recording's output folder has what they printed.",
        )
    if not share < (_LEAST_TUNED if printed.unlike else _LEAST_TIMED):
        return
    if printed.unlike or np.isfinite(printed.time_ns).any():
        words = (
            f"that the workload printed, which cover {share:.0%} of a run. CPU time and causes are "
            "for all of it. To time whole runs, record with --ops 1."
        )
    else:
        words = (
            f"of whole runs, of which the workload's benchmarks take {share:.0%}. So an operation "
            "takes longer here than they say."
        )
    yield Notice("partly-timed", f"The times of {name} are those {words}")
