"""What is found beside the causes. None of it is part of the workload's CPU time."""

from dataclasses import dataclass
from typing import Literal

from kerntax.statistics.intervals import Interval

Source = Literal["kworker", "lock", "frequency", "vmstat", "schedstat", "pressure"]
Unit = Literal["ns", "count", "KiB", "kHz"]

OWN_SOURCES = ("kworker", "lock")
"""These are the workload's alone. The others count whatever the machine does."""


@dataclass(frozen=True)
class SystemChange:
    """A figure in both modes, for a baseline run's work.

    For a lock or a kworker's function it is a time, and the counts are the waits or the items.
    """

    name: str
    source: Source
    unit: Unit
    baseline: float
    value: float
    delta: float
    delta_ci: Interval | None
    baseline_count: float | None = None
    count: float | None = None


@dataclass(frozen=True)
class KworkerTime:
    """The CPU time that kworkers spent on the workload's items of one function. Means per run."""

    name: str
    count: float
    time_ns: float


@dataclass(frozen=True)
class LockWait:
    """How often and how long the workload's threads waited for a lock. Means per run."""

    name: str
    types: tuple[str, ...]
    count: float
    time_ns: float
