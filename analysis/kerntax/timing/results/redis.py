"""redis-benchmark and valkey-benchmark, in full, with `-q` and with `--csv`: requests a second."""

import re
from itertools import pairwise

from kerntax.timing.header import Header, candidates
from kerntax.timing.options import TimingOptions
from kerntax.timing.results.output import Output, Result, each_ns, number
from kerntax.timing.table import Table
from kerntax.timing.text import Text

_RATE = r"(\d{1,18}[.,]\d\d|inf|-?nan)"
_TITLE = re.compile(r"====== (.+) ======$")
_COUNT = re.compile(r"(\d{1,18}) requests completed in ")
_SETTING = re.compile(r"\d+ parallel clients$|\d+ bytes payload$")
_RESULT = re.compile(rf"(?:(.+): )?{_RATE} requests per second($|, p50=)")
_TESTS = r"(?:PING|[GS]ET|MSET|INCR|[LR]P(?:USH|OP)|[SZ]ADD|HSET|SPOP|ZPOPMIN|LRANGE)"
# Any program may print so many requests per second. Before Redis 6.2, -q printed no more than that.
_OLD_NAME = re.compile(rf"{_TESTS}(?:_[A-Z\d]+)?(?: [^/].*)?")
_OLD_ROW = re.compile(rf'(?m)^"{_TESTS}[^"]*","\d+\.\d\d"$')


def read(output: Output, options: TimingOptions) -> None:
    """Each test is a workload."""
    if output.has("requests") and output.has("second"):
        _read_text(output)
    if header := _csv_header(output.text):
        test, rate = header.position("test"), header.position("rps")
        table = Table(header, options, [test, rate])
        names = table.strings(test)
        table.refuse((names == "").to_numpy(bool), test, "is not the name of a test")
        for name, per_second in zip(names, table.numbers(rate), strict=True):
            _add(output, name, per_second)


def _read_text(output: Output) -> None:
    title, ops, settings, errors = "", None, list[str](), False
    for above, line in pairwise(["", *filter(None, output.lines)]):
        if found := _TITLE.match(line):
            if title:
                output.cut(title)
            title, ops, settings = found[1], None, []
        elif found := _COUNT.match(line):
            ops = int(found[1])
        elif _SETTING.match(line):
            settings.append(line)
        elif "Error from server: " in line:
            errors = True
        elif found := _RESULT.match(line):
            progressed = re.fullmatch(_RATE, above.removeprefix(f"{found[1]}: "))
            is_ours = found[3] or errors or progressed or _OLD_NAME.fullmatch(found[1] or "")
            name = title or (found[1] if is_ours else "")
            if name and errors:
                output.fail(name, "the server answered with errors")
            elif name and name != "throughput summary":
                _add(output, name, number(found[2]), ops, ", ".join(settings))
            title, ops, settings, errors = "", None, [], False
    if title:
        output.cut(title)


def _csv_header(text: Text) -> Header | None:
    start = text.content[: 1 << 16]
    if "p50" in start.lower():
        ours = (one for one in candidates(text) if one.has("test", "rps", "p50latencyms"))
        return next((one for one in ours if not one.has("mode")), None)
    if row := _OLD_ROW.search(start):  # before Redis 6.2 there was no header
        line = start.count("\n", 0, row.start()) + 1
        if not any(one.line < line and one.delimiter == "," for one in candidates(text)):
            return Header(text, line - 1, ",", ("test", "rps"), written=False)
    return None


def _add(output: Output, name: str, rate: float, ops: int | None = None, setting: str = "") -> None:
    if not name.endswith("(needed to benchmark LRANGE)"):  # it only fills the list
        output.add(Result(name, each_ns(float(rate)), "request", ops, setting=setting))
