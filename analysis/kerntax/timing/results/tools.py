"""Find the results of any tool that kerntax knows in a text, and make series of them."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from kerntax.model.notices import Notice
from kerntax.model.series import Series
from kerntax.timing.header import key
from kerntax.timing.options import TimingOptions
from kerntax.timing.reading import TimingFile, check_series_count, whole_runs
from kerntax.timing.results import (
    fio,
    go,
    google_benchmark,
    perf_bench,
    perf_stat,
    pgbench,
    phoronix,
    pyperf,
    redis,
    sysbench,
    wrk,
)
from kerntax.timing.results.output import Output, Result
from kerntax.timing.text import Text

MAX_BYTES = 128 << 20

_NAMES_LISTED = 3
_COLUMNS = {"Google Benchmark": google_benchmark.COLUMNS, "perf stat": perf_stat.COLUMNS}
# These name a workload by its address, script or command, which two sides may spell differently.
_LOOSELY_NAMED = {"wrk", "pgbench", "perf stat"}


def find_results(text: Text, options: TimingOptions) -> tuple[list[str], Output]:
    """The tools that printed into the text, and what they found. A script may run several."""
    readers: dict[str, Callable[[Output], None]] = {
        "Google Benchmark": partial(google_benchmark.read, options=options),
        "pyperf": pyperf.read,
        "Go": go.read,
        "Phoronix": phoronix.read,
        "fio's JSON": fio.read,
        "wrk": wrk.read,
        "pgbench": pgbench.read,
        "redis-benchmark": partial(redis.read, options=options),
        "sysbench": sysbench.read,
        "perf bench": perf_bench.read,
        "perf stat": perf_stat.read,
    }
    output, tools = Output(text, options.column), list[str]()
    for tool, read in readers.items() if len(text.content) <= MAX_BYTES else ():
        # Around another tool, perf's time is of a run that may have lasted a fixed time.
        if tool == "perf stat" and tools and key(options.column or "") not in _COLUMNS[tool]:
            perf_stat.add_energy(output)
            break
        before = _findings(output)
        read(output)
        tools += [tool] * (_findings(output) > before)
    return tools, output


def _findings(output: Output) -> int:
    return len(output.results) + sum(map(len, output.remarks.values()))


def takes_column(tools: Sequence[str], column: str) -> bool:
    """Whether `column` is a figure that the tools give besides their usual one."""
    return all(key(column) in _COLUMNS.get(tool, ()) for tool in tools)


def notices_of(output: Output) -> Iterator[Notice]:
    """One for each remark, however many benchmarks it is about."""
    for (code, words), about in output.remarks.items():
        names = ", ".join(repr(name[:80]) for name in list(about)[:_NAMES_LISTED])
        more = f" and {len(about) - _NAMES_LISTED:,} more" * (len(about) > _NAMES_LISTED)
        yield Notice(code, f"{output.text.name}: in {names}{more}, {words}")


def by_workload(results: Sequence[Result]) -> dict[tuple[str, str], list[Result]]:
    """By workload and mode. Benchmarks of one name are told apart by their settings."""
    settings = defaultdict(set)
    for result in results:
        settings[result.workload].add((result.setting, result.measure))
    grouped = defaultdict(list)
    for result in results:
        name, others = result.workload, settings[result.workload]
        if len({setting for setting, _ in others}) > 1:
            name += f" ({result.setting})" * bool(result.setting)
        if len({measure for _, measure in others}) > 1:
            name += f" ({result.measure})" * bool(result.measure)
        grouped[name, result.mode].append(result)
    return grouped


def unseen_rounding(results: Sequence[Result]) -> float:
    """Runs that scatter over several steps of the last digit show the rounding in their spread."""
    times = np.array([result.time_ns for result in results])
    rounding = min(result.rounding for result in results)
    return rounding if times.std() < rounding * times.mean() else 0.0


def series_of_results(workload: str, mode: str, results: Sequence[Result]) -> Series:
    """Each result is a run. Where it is the time of one operation, the run did just that one."""
    first, times = results[0], np.array([result.time_ns for result in results])
    per_op = first.measure not in ("", perf_stat.COUNTER_TIME)
    runs = pd.DataFrame(
        {"ops": 1.0 if per_op else np.nan, "fixed_duration": first.fixed_duration and not per_op},
        pd.RangeIndex(len(results), name="run"),
    )
    return replace(
        whole_runs(workload, times),
        mode=mode,
        runs=runs,
        measure=first.measure,
        rounding=unseen_rounding(results),
        energy=tuple(result.energy for result in results if result.energy),
    )


def as_timing_file(tools: Sequence[str], output: Output, options: TimingOptions) -> TimingFile:
    """Fails if no run is left."""
    text, notices = output.text, list(notices_of(output))
    if not output.results:
        reasons = " ".join(one.message.removeprefix(f"{text.name}: ") for one in notices[:3])
        raise text.error(f"it has no time to compare: {reasons}")
    grouped = by_workload(output.results)
    check_series_count(text, len(grouped))
    text.notices.extend(notices)
    if options.unit is not None:
        text.warn("unit-ignored", f"{tools[0]} states its units, so --unit does not apply.")
    return TimingFile(
        tools[0],
        tuple(series_of_results(*names, results) for names, results in grouped.items()),
        named=not _LOOSELY_NAMED.issuperset(tools),
        settings={name: results[0].setting for (name, _), results in grouped.items()},
    )
