"""What a format's reader returns, and the steps that the readers share."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from kerntax.model.errors import InputError
from kerntax.model.notices import Notice
from kerntax.model.series import Series
from kerntax.timing.header import Header
from kerntax.timing.numbers import Floats, Ints
from kerntax.timing.options import TimingOptions
from kerntax.timing.text import Text

MAX_SERIES = 2_000


@dataclass(frozen=True)
class TimingFile:
    """A file's series. Their `workload` and `mode` are "" where the file does not say.

    With `rivals`, the series are things measured side by side, such as hyperfine's commands. Each
    has its name in `workload`; they become the modes when nothing else gives modes. `subject`
    names a workload that has no name. `doubt` is the error to give if other files show that the
    times are a thousand times larger than they were read. `clocks` say when each tick of each
    series was, in a file that may hold only a part of a run. The workloads are `named` if
    another name means another benchmark, and `settings` are what else the file says of each.
    """

    format: str
    series: tuple[Series, ...]
    notices: tuple[Notice, ...] = ()
    rivals: bool = False
    subject: str = "workload"
    doubt: InputError | None = None
    clocks: tuple[Ints, ...] = ()
    named: bool = False
    settings: Mapping[str, str] = field(default_factory=dict)


def one_run(workload: str, times_ns: Floats, *, timed: bool) -> Series:
    """Ticks that are different work each time. `timed` says that the clock ended the run."""
    ticks = pd.DataFrame({"run": 0, "tick": np.arange(len(times_ns)), "time_ns": times_ns})
    runs = pd.DataFrame({"fixed_duration": [timed and len(times_ns) > 1]}).rename_axis("run")
    return Series("", workload, "", ticks, runs, aligned=False)


def whole_runs(workload: str, times_ns: Floats | list[float]) -> Series:
    """Runs of which only the total is known. Each is one tick."""
    ticks = pd.DataFrame({"run": range(len(times_ns)), "tick": 0, "time_ns": times_ns})
    return Series("", workload, "", ticks, aligned=True)


def combined(*codes: Ints) -> Ints:
    """A number for each combination of codes, in order of first appearance."""
    numbers = np.zeros(len(codes[0]), np.int64)
    for code in codes:
        numbers = pd.factorize(numbers * (int(code.max()) + 1) + code)[0]
    return numbers


def groups(text: Text, *codes: Ints) -> list[Ints]:
    """The rows of each combination of codes, in order of first appearance."""
    group = combined(*codes)
    check_series_count(text, int(group.max()) + 1)
    return np.split(np.argsort(group, kind="stable"), np.cumsum(np.bincount(group))[:-1])


def check_series_count(text: Text, count: int) -> None:
    """Refuse a file with more series than anyone could read about."""
    if count > MAX_SERIES:
        raise text.error(f"it has {count:,} series, and the limit is {MAX_SERIES:,}. Split it.")


def time_column(header: Header, options: TimingOptions, *usual: str) -> int:
    """The one column that the user chose, or else the format's usual one."""
    if options.column is None:
        return header.position(*usual)
    column, *more = header.chosen(options.column)
    if more:
        raise header.text.error("this format is read one column at a time. Give --column one name.")
    return column


def distinct(names: Iterable[str]) -> Iterator[str]:
    """The names, with a number after any that came before."""
    seen: set[str] = set()
    for name in names:
        unique, number = name, 1
        while unique in seen:
            number += 1
            unique = f"{name} #{number}"
        seen.add(unique)
        yield unique
