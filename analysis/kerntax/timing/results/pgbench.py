"""pgbench's report: its `tps`, without the time to connect."""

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

_SETTINGS = ("scaling factor", "query mode", "number of clients", "number of threads")


def read(output: Output) -> None:
    """Each report is a run of its script."""
    if not output.has("tps", "processed:") or not output.has("type:"):
        return
    for report in output.reports("transaction type: "):
        if script := find("transaction type: (.+)", report):
            _add(output, report, script.removeprefix("<builtin: ").removesuffix(">"))


def _add(output: Output, report: str, name: str) -> None:
    done = find(r"number of transactions actually processed: (\d+)", report)
    rate = find(rf"tps = ({NUMBER}) \((?:without|excluding|including reconnection)", report)
    if not done or not rate:
        return output.cut(name)
    asked = number(find(r"number of transactions actually processed: \d+/(\d+)", report))
    lost = number(find(r"number of failed transactions: (\d+)", report))
    lost += number(find(r"number of transactions skipped: (\d+)", report))
    if "Run was aborted" in report or number(done) + lost < asked:
        return output.fail(name, "a client was aborted")
    what = "transactions failed or were skipped"
    if not output.mostly_worked(name, lost, number(done) + lost, what):
        return None
    setting = ", ".join(filter(None, (find(f"({key}: .+)", report) for key in _SETTINGS)))
    time_ns, measure, error = each_ns(number(rate)), "transaction", 0.0
    if "rate limit schedule lag" in report:
        latency = find(rf"latency average ?[=:] ({NUMBER}) ms", report) or "0"
        time_ns, measure, error = number(latency) * 1e6, LATENCY, rounding(latency)
        output.paced(name)
    return output.add(Result(name, time_ns, measure, number(done), setting=setting, rounding=error))
