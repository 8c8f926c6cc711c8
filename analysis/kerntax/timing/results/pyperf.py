"""pyperf's JSON, as pyperformance writes it too, and the line that it prints."""

import re
from itertools import pairwise

import msgspec

from kerntax.timing.options import UNIT_NS
from kerntax.timing.results.output import NUMBER, Output, Result, number, rounding

# A line that goes on is a comparison of two files.
_PRINTED = re.compile(rf"(?:(\S.*?): )?Mean \+- std dev: ({NUMBER}) (ns|us|ms|sec) \+- \S+ \w+$")
_HEADING = re.compile(r"### (.+) ###$")


class _Metadata(msgspec.Struct):
    name: str = ""
    unit: str = ""


class _Process(msgspec.Struct):
    values: list[float] = []  # none if it only calibrated, and never its warm-ups


class _Benchmark(msgspec.Struct):
    runs: list[_Process]
    metadata: _Metadata = msgspec.field(default_factory=_Metadata)


class _Suite(msgspec.Struct):
    benchmarks: list[_Benchmark]
    metadata: _Metadata = msgspec.field(default_factory=_Metadata)  # what they have in common


def read(output: Output) -> None:
    """Each process is a run, because its values share a memory layout and a hash seed."""
    if output.has('"benchmarks"') and output.has('"runs"') and output.has('"values"'):
        for document in output.documents():
            _read_suite(output, output.shaped(document, _Suite, "pyperf"))
    elif output.has("dev:"):
        _read_printed(output)


def _read_printed(output: Output) -> None:
    """pyperformance ends with each result again, below its name. `pyperf stats` underlines that."""
    heading, not_repeated = "", set[tuple[str, float]]()
    for above, text in pairwise(["", *output.lines]):
        if title := _HEADING.match(text):
            heading = title[1]
        elif above and text == "-" * len(above):
            heading = above
        elif line := _PRINTED.match(text):
            name, heading = line[1] or heading or "timeit", ""
            time_ns = number(line[2]) * UNIT_NS.get(line[3], 1e9)
            if line[1]:
                not_repeated.add((name, time_ns))
            elif (name, time_ns) in not_repeated:
                not_repeated.remove((name, time_ns))
                continue
            output.add(Result(name, time_ns, "iteration", tuned=True, rounding=rounding(line[2])))
            output.only_mean(name, "pyperf keeps each run in the file of its -o")


def _read_suite(output: Output, suite: _Suite) -> None:
    for benchmark in suite.benchmarks:
        name = benchmark.metadata.name or suite.metadata.name or "benchmark"
        unit = benchmark.metadata.unit or suite.metadata.unit or "second"
        if unit.strip().lower() != "second":
            words = f"the unit is {unit[:40]!r}, which is no time, so it is left out."
            output.remark("not-a-time", name, words)
            continue
        for values in filter(None, (process.values for process in benchmark.runs)):
            time_ns = sum(values) / len(values) * 1e9
            output.add(Result(name, time_ns, "iteration", tuned=True))
