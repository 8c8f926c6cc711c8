"""Google Benchmark's JSON, CSV and console output: the real time of one iteration."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

import msgspec
import numpy as np

from kerntax.timing.header import Header, candidates, key, split_cells
from kerntax.timing.options import UNIT_NS, TimingOptions
from kerntax.timing.results.output import NUMBER, Output, Result, number, rounding
from kerntax.timing.table import Table
from kerntax.timing.text import Text

COLUMNS = ("realtime", "cputime")

_STATISTICS = ("mean", "median", "stddev", "cv")
_TIME = rf"({NUMBER}) (ns|us|ms|s)"
_CONSOLE_HEADER = re.compile(r"Benchmark Time CPU Iterations\b")
_CONSOLE_ROW = re.compile(rf"(\S.*?) {_TIME} {_TIME} (\d{{1,18}})(?: |$)")
_CONSOLE_ERROR = re.compile(r"(\S.*?) (?:ERROR OCCURRED|SKIPPED): '(.*)'")


class _Entry(msgspec.Struct):
    name: str
    run_name: str = ""
    run_type: str = ""
    aggregate_name: str = ""
    iterations: float = 0
    real_time: float = 0
    cpu_time: float = 0
    time_unit: str = "ns"
    error_occurred: bool = False
    error_message: str = ""
    skipped: bool = False
    skip_message: str = ""


class _Report(msgspec.Struct):
    benchmarks: list[_Entry]


@dataclass(frozen=True)
class _Row:
    """`of` names the benchmark that the row sums up, and is empty for a repetition."""

    name: str
    iterations: float
    time_ns: float
    rounding: float = 0.0
    of: str | None = None  # None where the form does not say
    mode: str = ""  # from a column that someone added


def read(output: Output, options: TimingOptions) -> None:
    """Each repetition. The mean stands in only for a benchmark that has none."""
    cpu = key(output.column or "") == "cputime"
    if output.has('"benchmarks"') and output.has('"real_time"'):
        rows = list(_json_rows(output, cpu))
    elif header := _csv_header(output):
        rows = list(_csv_rows(output, header, options, cpu))
    elif output.has("Iterations") and any(map(_CONSOLE_HEADER.match, output.lines)):
        rows = list(_console_rows(output, cpu))
    else:
        return
    rows = list(_with_summaries_marked(rows))
    repeated = {row.name for row in rows if not row.of}
    measure = "iteration, in CPU time" if cpu else "iteration"
    for row in rows:
        name = row.of or row.name
        result = Result(
            name, row.time_ns, measure, tuned=True, mode=row.mode, rounding=row.rounding
        )
        if not row.of:
            output.add(replace(result, ops=row.iterations))
        elif row.of not in repeated and row.name == f"{row.of}_mean":
            output.add(result)
            output.only_mean(row.of, "Have Google Benchmark report each repetition")


def _with_summaries_marked(rows: list[_Row]) -> Iterator[_Row]:
    """A benchmark's own name may end in _mean, and a program may add statistics of its own."""
    iterations = {row.name: row.iterations for row in rows}
    last = _Row("", 0, 0)
    for row in rows:
        if row.of is None:
            stem, _, ending = row.name.rpartition("_")
            alike = iterations.get(f"{stem}_mean", -1) == iterations.get(f"{stem}_stddev")
            if ending in _STATISTICS and (stem in iterations or alike):
                row = replace(row, of=stem)
            elif last.of and row.name.startswith(f"{last.of}_"):
                row = replace(row, of=last.of * (row.iterations == last.iterations))
        yield (last := row)


def _json_rows(output: Output, cpu: bool) -> Iterator[_Row]:
    for document in output.documents():
        for entry in output.shaped(document, _Report, "Google Benchmark").benchmarks:
            if entry.error_occurred or entry.skipped:
                _errored(output, entry.name, entry.error_message or entry.skip_message)
            elif entry.iterations:  # a fit of complexity has none
                time = entry.cpu_time if cpu else entry.real_time
                stem = entry.run_name or entry.name.rpartition("_")[0]
                of = {"aggregate": stem, "iteration": ""}.get(entry.run_type)
                time_ns = time * _unit_ns(output, entry.time_unit)
                yield _Row(entry.name, entry.iterations, time_ns, of=of)


def _csv_header(output: Output) -> Header | None:
    if not re.search(r"(?i)real.?time", output.text.content[: 1 << 16]):
        return None
    lines = candidates(output.text)
    return next((one for one in lines if one.has("name", "iterations", "realtime")), None)


def _csv_rows(output: Output, header: Header, options: TimingOptions, cpu: bool) -> Iterator[_Row]:
    name, count = header.position("name"), header.position("iterations")
    time, unit = header.position("cputime" if cpu else "realtime"), header.find("timeunit")
    lines = output.text.content.split("\n")
    lines[header.line :] = _timed_lines(output, header, max(name, count, time, unit or 0))
    if not any(lines[header.line :]):
        return
    rows = Text(output.text.name, "\n".join(lines), output.text.notices)
    table = Table(replace(header, text=rows), options, [name, count, time, unit])
    units = ["ns"] * len(table) if unit is None else table.strings(unit)
    times = table.numbers(time) * np.array([_unit_ns(output, one) for one in units])
    codes, modes = table.labels(header.find("mode"))
    columns = table.strings(name), table.whole_numbers(count), times, codes
    for benchmark, iterations, time_ns, code in zip(*columns, strict=True):
        yield _Row(benchmark, float(iterations), float(time_ns), mode=modes[code])


def _timed_lines(output: Output, header: Header, last_column: int) -> Iterator[str]:
    """The lines below the header, with those that are not meant to hold a time made empty."""
    *lines, last = output.text.content.split("\n")[header.line :] or [""]
    summed_up = None
    for place, line in enumerate((*lines, last)):
        cells = split_cells(line, header.delimiter)
        row = dict(zip(header.keys, cells, strict=False))
        stem, _, ending = row.get("name", "").rpartition("_")
        summed_up = stem if ending == "mean" else summed_up
        is_share = stem == summed_up and row.get("timeunit") == ""
        if errored := row.get("erroroccurred", "").lower() == "true":
            _errored(output, row["name"], row.get("errormessage", ""))
        # Short lines are those above the header of a joined file.
        if (short := len(cells) <= last_column) and line and place == len(lines):
            output.cut(row.get("name", ""))
        yield "" if errored or short or is_share or ending in ("BigO", "RMS") else line


def _console_rows(output: Output, cpu: bool) -> Iterator[_Row]:
    for line in output.lines:
        if error := _CONSOLE_ERROR.match(line):
            _errored(output, error[1], error[2])
        elif row := _CONSOLE_ROW.match(line):
            time, unit = row.group(4, 5) if cpu else row.group(2, 3)
            yield _Row(row[1], float(row[6]), number(time) * UNIT_NS[unit], rounding(time))


def _unit_ns(output: Output, unit: str) -> float:
    if (known := unit.strip().lower()) not in UNIT_NS:
        raise output.text.error(f"{unit[:40]!r} is not one of Google Benchmark's units of time.")
    return UNIT_NS[known]


def _errored(output: Output, name: str, message: str) -> None:
    output.fail(name, f"the benchmark gave up with {message[:100]!r}")
