"""The reports of `perf bench`, whose benchmarks each have their own way to give a result."""

import re
from collections.abc import Iterator
from dataclasses import replace

from kerntax.timing.options import UNIT_NS
from kerntax.timing.results.output import (
    LATENCY,
    NUMBER,
    Output,
    Result,
    each_ns,
    find,
    number,
    rounding,
)

_TITLE = r"# Running '?(\w+/[\w-]+)'? benchmark"
_GROUPED = r"\d[\d.,'\u2019 ]{0,30}"
_MEBIBYTES = {"bytes": 2.0**-20, "KB": 2.0**-10, "MB": 1.0, "GB": 2.0**10}
_SETTINGS = (
    r"# (\d+ groups == \d+ \w+) run",
    r"# Executed \d+ pipe operations (between two \w+)",
    r"Run summary \[PID \d+\]: \D*(\d+ threads)",
    r"# Copying (\S+) bytes",
)


def read(output: Output) -> None:
    """Each report is a run, or has several."""
    if not output.has("Running") or not output.has("benchmark"):
        return
    for report in output.reports(_TITLE):
        if name := find(_TITLE, report):
            setting = next(filter(None, (find(line, report) for line in _SETTINGS)), "")
            readers = _per_operation, _per_thread, _copying, _repeated, _in_total
            found = next(filter(None, (list(one(name, report)) for one in readers)), [])
            for result in found:
                output.add(replace(result, setting=setting))
            if not found:
                output.remark("not-a-time", name, "it has no time or rate that kerntax knows.")


def _per_operation(name: str, report: str) -> Iterator[Result]:
    if time := find(rf"({_GROUPED}[.,]\d+) usecs/op\b", report):
        whole, fraction = re.split(r"[.,](?=\d+$)", time)
        time = re.sub(r"\D", "", whole) + "." + fraction
        ops = number(re.sub(r"\D", "", find(f"# Executed ({_GROUPED})", report) or ""))
        yield Result(name, number(time) * 1e3, "operation", ops or None, rounding=rounding(time))


def _per_thread(name: str, report: str) -> Iterator[Result]:
    """The futex and epoll benchmarks that run for a fixed time. Their figures are a thread's."""
    threads = number(find(r"Run summary \[PID \d+\]: \D*(\d{1,9}) threads", report))
    if added := find(r"Averaged (\d{1,18}) ADD operations", report):  # with as many MOD and DEL
        seconds = number(find(r"Run summary .* for (\d{1,9}) secs", report))
        yield Result(name, seconds * each_ns(number(added)), LATENCY, number(added) * threads)
    elif rate := find(r"Averaged (\d{1,18}) operations/sec", report):
        seconds = number(find(r"Averaged .* total secs = (\d{1,9})", report))
        yield Result(name, each_ns(number(rate)), LATENCY, number(rate) * seconds * threads or None)


def _copying(name: str, report: str) -> Iterator[Result]:
    for part in report.split("# function ")[1:]:
        function = find(r"'([^']+)'", part)
        # perf prints a stray d after a number of KB.
        if rate := re.search(rf"(?m)^({NUMBER})d? (bytes|[KMG]B)/sec", part):
            per_second = number(rate[1]) * _MEBIBYTES[rate[2]]
            yield Result(f"{name} {function}", each_ns(per_second), "MiB")


def _repeated(name: str, report: str) -> Iterator[Result]:
    """The futex benchmarks that wake threads. The line of their mean has no run's number."""
    for time in re.findall(rf"(?m)^\[Run \d+\]: .* in ({NUMBER}) ms", report):
        yield Result(name, number(time) * UNIT_NS["ms"], rounding=rounding(time))


def _in_total(name: str, report: str) -> Iterator[Result]:
    if time := find(rf"Total time: ({NUMBER}) \[sec\]", report):
        yield Result(name, number(time) * UNIT_NS["s"], rounding=2 * rounding(time))  # cut off
