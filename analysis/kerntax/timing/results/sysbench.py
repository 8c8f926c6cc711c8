"""sysbench's report: its events a second."""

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

# The report names no test, but most have a line of their own.
_TESTS = {
    "Prime numbers limit": "cpu",
    "Doing CPU performance": "cpu",
    "memory speed test": "memory",
    "Doing memory operations": "memory",
    "File operations:": "fileio",
    "Extra file open flags": "fileio",
    "queries performed:": "oltp",
}
_SETTINGS = (
    *(r"Number of threads: \d+", r"Prime numbers limit: \d+", r"[Bb]lock size:? \S+"),
    *(r"operation: \w+", r"Doing (?:random|sequential) .+ test"),
)
_QUERIES = ("read", "write", "other")
_RATES = (
    rf"events per second: ({NUMBER})$",
    rf"events/s \(eps\): ({NUMBER})$",
    rf"Total operations: \d+ \( ?({NUMBER}) per second",
    rf"transactions: \d+ \(({NUMBER}) per sec",
)


def read(output: Output) -> None:
    """Each report is a run of its test."""
    if not output.has("events:", "started!"):
        return
    for report in _reports(output):
        name = next((name for sign, name in _TESTS.items() if sign in report), "sysbench")
        events = find(r"total number of events: (\d{1,18})\n", report)
        seconds = find(rf"(?:total time|time elapsed): ({NUMBER})s", report)
        if events and seconds:
            _add(output, report, name, float(events), seconds)
        elif "Threads started!" in report:
            output.cut(name)


def _reports(output: Output) -> list[str]:
    started = output.reports("Running the test with following options")
    return [part for report in started for part in report.split("Threads fairness:")]


def _kind_of_events(report: str, name: str, events: float) -> str:
    """All that tells the OLTP scripts apart, and the mutex test from that of threads."""
    if name == "sysbench":
        return "one event a thread" * (number(find(r"Number of threads: (\d+)", report)) == events)
    queries = {kind: number(find(rf"{kind}: (\d+)$", report)) for kind in _QUERIES}
    usual = "+".join(kind for kind, count in queries.items() if count > events / 4)
    return usual and f"{usual} queries"


def _add(output: Output, report: str, name: str, events: float, seconds: str) -> None:
    errors = number(find(r"ignored errors: (\d+)", report))
    if not output.mostly_worked(name, errors, events + errors, "transactions failed"):
        return
    stated = (find(f"({line})", report) for line in _SETTINGS)
    setting = ", ".join(filter(None, (*stated, _kind_of_events(report, name, events))))
    # Its rates are over a slightly longer time than the total that it prints.
    rate = next(filter(None, (find(line, report) for line in _RATES)), None)
    time_ns = each_ns(number(rate)) if rate else events and number(seconds) * 1e9 / events
    measure, error = "event", rounding(rate or seconds)
    if "Target transaction rate:" in report:
        total_ms = find(rf"sum: ({NUMBER})", report) or "0"
        time_ns = events and number(total_ms) * 1e6 / events
        measure, error = LATENCY, rounding(total_ms)
        output.paced(name)
    output.add(Result(name, time_ns, measure, events, setting=setting, rounding=error))
