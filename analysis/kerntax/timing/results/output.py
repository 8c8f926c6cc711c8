"""What a benchmark tool printed, and the results that its reader finds there."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

import msgspec

from kerntax.model.series import EnergyReading
from kerntax.timing.table import MAX_TIME_NS
from kerntax.timing.text import Text

MOST_FAILED = 0.01
"""The share of a run's operations that may fail before its figure is no longer one of speed."""

LATENCY = "latency"
NUMBER = r"\d{1,30}(?:[.,]\d{1,30})?(?:[eE][-+]?\d{1,3})?"
"""Without separators of thousands, so either mark is the decimal one."""

_LEAST_TIME_NS = 1e-9
_LONGEST_LINE = 4096
_COLOUR = re.compile(r"\x1b\[[\d;]*[mK]")
_OBJECT = re.compile(r'\{\s*"')

_Shape = TypeVar("_Shape")


@dataclass(frozen=True)
class Result:
    """One repetition of one benchmark. `time_ns` is for one `measure`, or else for the whole run.

    `ops` is how many of those the run did, if the tool says. A `tuned` benchmark chooses that
    number itself, after trials that it does not count. `setting` is whatever else the tool says
    that makes this other work than a benchmark of the same name. `rounding` is how far the
    printed figure may be off, as a share of it.
    """

    workload: str
    time_ns: float
    measure: str = ""
    ops: float | None = None
    tuned: bool = False
    setting: str = ""
    mode: str = ""
    rounding: float = 0.0
    energy: EnergyReading | None = None
    fixed_duration: bool = False


@dataclass(frozen=True)
class Output:
    """A reader adds each repetition to `results`, or says why it cannot.

    `remarks` holds, for each warning's code and words, the benchmarks that it is about.
    """

    text: Text
    column: str | None = None
    results: list[Result] = field(default_factory=list)
    remarks: dict[tuple[str, str], dict[str, None]] = field(default_factory=dict)

    @cached_property
    def lines(self) -> list[str]:
        """With single spaces, and without colours, indentation or a message's quotation marks."""
        lines = _COLOUR.sub("", self.text.content).split("\n")
        return [" ".join(line[:_LONGEST_LINE].split()).lstrip("> ") for line in lines]

    def has(self, *signs: str) -> bool:
        """A quick look for any of these words, which spares other files a reading line by line."""
        return any(sign in self.text.content for sign in signs)

    def reports(self, start: str) -> Iterator[str]:
        """The text from each line that matches `start` to the next, and any before the first."""
        opens, report = re.compile(start).match, list[str]()
        for line in self.lines:
            if opens(line) and report:
                yield "\n".join(report)
                report = []
            report.append(line)
        yield "\n".join(report)

    def add(self, result: Result) -> None:
        """Keep a result, unless its time cannot be one."""
        if _LEAST_TIME_NS <= result.time_ns <= MAX_TIME_NS:
            self.results.append(result)
        else:
            self.fail(result.workload, "no work was done, or too little to be timed")

    def remark(self, code: str, workload: str, words: str) -> None:
        """Warn once of all the benchmarks that `words` are about."""
        self.remarks.setdefault((code, words), {})[workload] = None

    def fail(self, workload: str, reason: str) -> None:
        """Say why a run is left out."""
        self.remark("failed-runs", workload, f"{reason.rstrip('.')}. Such runs are left out.")

    def cut(self, workload: str) -> None:
        """For a report that begins and has no end."""
        self.remark("incomplete", workload, "a run stops before its result, and is left out.")

    def only_mean(self, workload: str, remedy: str) -> None:
        """For a benchmark whose repetitions the tool did not keep."""
        words = f"only the mean of the runs is given, which counts as one value. {remedy}."
        self.remark("summarised", workload, words)

    def paced(self, workload: str) -> None:
        """For a tool that was told how fast to go."""
        words = "the rate was set, and says nothing about speed. The time is the mean latency."
        self.remark("fixed-rate", workload, words)

    def mostly_worked(self, workload: str, failed: float, tried: float, what: str) -> bool:
        """Whether a run counts. A failure may take far less time than a success, or far more."""
        if failed > MOST_FAILED * tried:
            self.fail(workload, f"over {MOST_FAILED:.0%} of the {what}")
        elif failed:
            words = f"up to {MOST_FAILED:.0%} of the {what}. Such runs count."
            self.remark("failed-runs", workload, words)
        return failed <= MOST_FAILED * tried

    def documents(self, content: str | None = None) -> Iterator[dict[str, Any]]:
        """Each JSON object in the text. Tools print messages around them, and files get joined."""
        content = self.text.content if content is None else content
        # Unlike msgspec, this takes the NaN and Infinity that Google Benchmark writes.
        decoder, end = json.JSONDecoder(), 0
        while start := _OBJECT.search(content, end):
            try:
                document, end = decoder.raw_decode(content, start.start())
            except (ValueError, RecursionError) as error:
                line = content.count("\n", 0, getattr(error, "pos", start.start())) + 1
                problem = "the JSON is cut or damaged. Have the tool write it to a file of its own."
                raise self.text.error(problem, line) from error
            yield document

    def shaped(self, document: object, shape: type[_Shape], tool: str) -> _Shape:
        """A JSON document with its types checked."""
        try:
            return msgspec.convert(document, shape, strict=False)
        except msgspec.ValidationError as error:
            raise self.text.error(f"this is not what {tool} writes: {error}.") from error


def find(pattern: str, report: str) -> str | None:
    """The first group of the first line that starts with `pattern`."""
    found = re.search(f"^{pattern}", report, re.MULTILINE)
    return found[1] if found else None


def number(printed: str | None) -> float:
    """The value of a `NUMBER`, and 0 for one that was not printed."""
    return float(printed.replace(",", ".")) if printed else 0.0


def rounding(printed: str) -> float:
    """Half a step of a `NUMBER`'s last digit, as a share of it."""
    digits = re.sub(r"[eE].*|\D", "", printed)
    return 0.5 / max(float(digits), 1)


def each_ns(per_second: float) -> float:
    """A rate as the time for one. Nothing in a second gives a time that `add` refuses."""
    return 1e9 / per_second if per_second else 0.0
