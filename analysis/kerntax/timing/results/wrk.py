"""The reports of wrk and wrk2: `Requests/sec`."""

import re

from kerntax.timing.options import UNIT_NS
from kerntax.timing.results.output import LATENCY, NUMBER, Output, Result, each_ns, find, number

_UNITS_NS = UNIT_NS | {"m": 60e9, "h": 3600e9}
_OF_WRK2 = ("Thread calibration:", "(HdrHistogram", "Req/Sec -nan")
_SOCKETS = r"Socket errors: connect (\d+), read (\d+), write (\d+), timeout (\d+)"


def read(output: Output) -> None:
    """Each report is a run of its URL."""
    if not output.has("Requests/sec:", "Req/Sec"):
        return
    for report in _reports(output):
        name = find(r"Running \S+ test @ (.+)", report) or "wrk"
        requests = find(r"(\d{1,18}) requests in \S+, \S+ read", report)
        rate = find(r"Requests/sec: ?(\d{1,18}[.,]\d\d)$", report)
        if requests and rate:
            _add(output, report, name, float(requests), number(rate))
        elif requests or name != "wrk":
            output.cut(name)


def _reports(output: Output) -> list[str]:
    """People leave out the first line, so the last one ends a report too."""
    started = output.reports(r"Running \S+ test @ ")
    return [part for report in started for part in re.split(r"(?m)^Transfer/sec:", report)]


def _add(output: Output, report: str, name: str, requests: float, rate: float) -> None:
    sockets = re.search(_SOCKETS, report)
    *broken, late = map(float, sockets.groups()) if sockets else [0.0]
    refused = number(find(r"Non-2xx or 3xx responses: (\d+)", report))
    if not output.mostly_worked(name, refused + sum(broken), requests, "requests failed"):
        return
    if late:  # they were answered, and to leave out such runs would leave out the slow ones
        output.remark(
            "failed-runs", name, "some requests took longer than the timeout. They count."
        )
    setting = find(r"(\d+ threads and \d+ connections)", report) or ""
    time_ns, measure = each_ns(rate), "request"
    if any(sign in report for sign in _OF_WRK2):  # which keeps to its -R
        mean = re.search(rf"(?m)^Latency ({NUMBER})(us|ms|s|m|h) ", report)
        time_ns, measure = number(mean[1]) * _UNITS_NS[mean[2]] if mean else 0, LATENCY
        output.paced(name)
    output.add(Result(name, time_ns, measure, requests, setting=setting, fixed_duration=True))
