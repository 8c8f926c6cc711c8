"""What a bill is made of. Times are CPU time per run."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from kerntax.explain.prices.events import Basis, Occasion
from kerntax.explain.prices.thunks import Space
from kerntax.model.notices import Notice
from kerntax.statistics.intervals import Interval

BOTH_WAYS = "run both ways"
"""The name of the one part of a line that the workload itself has measured."""


@dataclass(frozen=True)
class Part:
    """One way in which a mitigation costs. Without a price it may still have a range.

    It is paid on its `occasions`, or else by the sampled `stacks`, or else by all code. `weights`
    say in what proportion the processes pay it.
    """

    name: str
    basis: Basis
    count: float | None = None
    each_ns: float | None = None
    cost_ns: float | None = None
    cost_ns_ci: Interval | None = None
    note: str = ""
    weights: Mapping[str, float] = field(default_factory=dict, repr=False)
    occasions: tuple[Occasion, ...] = ()
    stacks: Mapping[int, float] = field(default_factory=dict, repr=False)  # their shares of it


@dataclass(frozen=True)
class FunctionCost:
    name: str
    cost_ns: float


@dataclass(frozen=True)
class Line:
    """One mitigation, in the kernel or in programs that were built with it: the sum of its `parts`.

    It has the `basis` and the `count` of its first part, and is unpriced if any part is. `share`
    is of the CPU time. `turn_off` is None if nothing does, and it `drops` other mitigations too.
    """

    mitigation: str
    space: Space
    basis: Basis
    count: float | None
    each_ns: float | None
    cost_ns: float | None
    cost_ns_ci: Interval | None
    share: float | None
    turn_off: str | None
    drops: tuple[str, ...]
    note: str
    parts: tuple[Part, ...]
    functions: tuple[FunctionCost, ...]


@dataclass(frozen=True)
class ProcessBill:
    """All processes of one name. `costs_ns` has a figure for each of the bill's lines."""

    name: str
    cpu_ns: float
    total_ns: float
    total_ns_ci: Interval
    costs_ns: tuple[float | None, ...]


@dataclass(frozen=True)
class NextBoot:
    """The boot that would narrow a bill most. If `kept`, its calibration serves later bills."""

    mitigation: str
    arguments: str
    mode: str | None
    kept: bool


@dataclass(frozen=True)
class Bill:
    """One workload in one mode. The total leaves out the mitigations that are `unpriced`.

    `entry_ns` is all the time for entering and leaving the kernel, and `entry_mitigations_ns`
    the priced sequences' part of that. The run-time modes that are `available` did not apply.
    """

    workload: str
    mode: str
    cpu_ns: float
    total_ns: float
    total_ns_ci: Interval
    lines: tuple[Line, ...]
    unpriced: tuple[str, ...]
    available: tuple[str, ...]
    entry_ns: float | None
    entry_mitigations_ns: float
    processes: tuple[ProcessBill, ...]
    next_boot: NextBoot | None
    attached: bool
    emulated: bool
    virtual: bool
    notices: tuple[Notice, ...]
    subject: str  # the workload, or that one of its --commands which the mode ran
