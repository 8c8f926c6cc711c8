"""The counts that `perf stat` prints as text, CSV or JSON, in any locale."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import msgspec

from kerntax.timing.header import key, split_cells
from kerntax.timing.results.output import NUMBER, Output, number

_FIGURE = r"\d(?:[\d.,'\u2019\u066b\u066c ]{0,40}\d)?"
_PLACE = r"CPU\d+|[SN]\d[\w-]* \d+|\S+-\d+"
_TEXT_ROW = re.compile(
    rf"(?:(?P<at>\d+[.,]\d{{9}}) (?=\d|CPU|[SN]\d))?(?:(?P<place>{_PLACE}) )?(?P<value>{_FIGURE}) "
    r"(?:(?P<unit>msec|ns|Joules) )?(?P<event>[+A-Za-z]\S*)(?P<old_unit> \(msec\))?"
)
_UNITS = ("", "msec", "ns", "Joules", "MiB")
_USUAL_EVENTS = (
    *("task-clock", "cpu-clock", "duration_time", "power/energy-"),
    *("cycles", "instructions", "faults", "-switches", "-misses"),
)
_CSV_ROW = re.compile(r'[\d>]"?([,;\t|:]) ?"?(?:msec|ns|Joules|)"?\1 ?"?[A-Za-z].{0,200}?\1 ?"?\d')
_NEEDED = re.compile("-clock|duration_time|power/energy-")
# Where the decimal mark is a comma, `-x,` splits these numbers in two.
_SPLIT_NUMBERS = re.compile(r"(?<=\d),(?=\d\d(?:%|,msec,|,Joules,))|(?<=\d),(?=\d{9},[\d<CSN])")
_SPLIT_SHARE = re.compile(r"(,\d+,\d{1,3}),(\d\d)(?=,[^,]*,[^,]*$|$)")


@dataclass(frozen=True)
class Count:
    """One event's count, on one CPU or other `place` if perf kept those apart.

    With `-I`, it is for the interval that ended `at` so many seconds. `enabled_ns` is how long the
    counter was on, and `cpus` is the printed "CPUs utilized".
    """

    event: str
    value: float
    unit: str
    place: str = ""
    at: float | None = None
    enabled_ns: float = 0.0
    cpus: str = ""
    is_mean: bool = False


class _Line(msgspec.Struct, rename="kebab"):
    counter_value: str | float = ""
    unit: str = ""
    event: str = ""
    interval: float | None = None
    variance: float | None = None
    event_runtime: float = 0
    pcnt_running: float = 100
    metric_value: str | float | None = None
    metric_unit: str | None = None


def figure(printed: str, *, fraction: bool) -> float:
    """A number with any separators. If it has a `fraction`, its last mark is the decimal one."""
    *groups, last = re.split(r"\D+", printed)
    return float("".join(groups) + "." * (fraction and bool(groups)) + last)


def text_count(line: str) -> Count | None:
    """A line of the table that perf prints for people."""
    if not (row := _TEXT_ROW.match(line)):
        return None
    unit = row["unit"] or "msec" * bool(row["old_unit"])
    value = figure(row["value"], fraction=unit in ("msec", "Joules"))
    at = number(row["at"]) if row["at"] else None
    return Count(row["event"].lstrip("+"), value, unit, row["place"] or "", at)


def json_counts(output: Output) -> Iterator[Count]:
    """perf writes its numbers as the locale does, and its NaNs as C does. Neither is JSON."""
    content = re.sub(r'(" : \d+),(\d)', r"\1.\2", output.text.content)
    for document in output.documents(re.sub(r'" : -?(?:nan|inf)\b', '" : null', content)):
        line = output.shaped(document, _Line, "perf stat")
        if re.fullmatch(NUMBER, value := str(line.counter_value)):
            places = (
                "cpu",
                "core",
                "cache",
                "cluster",
                "die",
                "socket",
                "node",
                "thread",
                "cgroup",
            )
            yield Count(
                line.event,
                number(value),
                line.unit,
                " ".join(str(document[key]) for key in places if key in document),
                line.interval,
                _enabled_ns(line.event_runtime, line.pcnt_running),
                _cpus(str(line.metric_value), line.metric_unit or ""),
                line.variance is not None,
            )


def csv_counts(output: Output) -> Iterator[Count]:
    """The rows have no header, and each option adds columns at the start or in the middle."""
    start = output.text.content[: 1 << 16]
    if not start.startswith("# started on") and not any(name in start for name in _USUAL_EVENTS):
        return
    row = _CSV_ROW.search(start)
    if row is None or not any(_csv_count(_cells(line, row[1])) for line in start.split("\n")):
        return
    counts, damaged = [], []
    for place, line in enumerate(output.text.content.split("\n"), 1):
        cells = _cells(line, row[1])
        if count := _csv_count(cells):
            counts.append(count)
        elif len(cells) > 2 and _NEEDED.search(line) and not re.search("<not |summary", line):
            damaged.append(place)
    if counts and damaged:
        raise output.text.error("this count is cut or damaged. Correct the line.", damaged[0])
    yield from counts


def _cells(line: str, delimiter: str) -> tuple[str, ...]:
    if delimiter == "," and not re.search(r"\d\.\d", line):
        line = _SPLIT_SHARE.sub(r"\1.\2", _SPLIT_NUMBERS.sub(".", line.replace(", ", ",")))
    return split_cells(line.lstrip("> "), delimiter)


def _csv_count(cells: tuple[str, ...]) -> Count | None:
    for unit in range(1, min(len(cells) - 3, 5)):
        if cells[unit] in _UNITS and re.fullmatch(NUMBER, cells[unit - 1]):
            break
    else:
        return None
    *before, value = cells[:unit]
    at = number(before.pop(0)) if before and re.fullmatch(r"\d+[.,]\d+", before[0]) else None
    event, *after = cells[unit + 1 :]
    # A raw event's terms and a cgroup's name come before the time for which the counter ran.
    ran = next((place for place, cell in enumerate(after[:-1]) if re.fullmatch(r"\d+", cell)), None)
    if ran is None or not event[:1].isalpha() or before[:1] == ["summary"]:
        return None
    if before and not re.fullmatch(_PLACE, " ".join(before)):
        return None
    # A spreadsheet drops the zeros of 100.00. No counter runs for less than a microsecond.
    if not re.fullmatch(r"\d+ \d{1,3}[.,]\d\d|\d{4,} 100", " ".join(after[ran : ran + 2])):
        return None
    names = [cell for cell in after[:ran] if not cell.endswith("%")]
    return Count(
        event,
        number(value),
        cells[unit],
        " ".join((*before, *names)),
        at,
        _enabled_ns(number(after[ran]), number(after[ran + 1])),
        _cpus(*after[ran + 2 : ran + 4]) if len(after) > ran + 3 else "",
        any(cell.endswith("%") for cell in after[:ran]),
    )


def _enabled_ns(ran_ns: float, share_pct: float) -> float:
    return ran_ns * 100 / share_pct if share_pct else 0.0


def _cpus(value: str, unit: str) -> str:
    """With a decimal comma, the CSV has only the whole part of it."""
    is_cpus = "cpusutilized" in key(unit)
    return value if is_cpus and re.fullmatch(r"\d{1,9}[.,]\d{1,30}", value) else ""
