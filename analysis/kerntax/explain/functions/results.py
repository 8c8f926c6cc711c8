"""What a table of functions is made of. Times are per run, as those of causes are."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from kerntax.statistics.intervals import Interval

Space = Literal["user", "kernel"]
SPACES: tuple[Space, ...] = ("user", "kernel")
PYTHON = "py::"  # how the names of Python's functions start
SideName = Literal["baseline", "mode"]


@dataclass(frozen=True)
class FunctionChange:
    """The change in a function's own time, and in its total, which includes its callees.

    A user function's own time includes the syscalls and faults that it makes itself. Their part
    is `kernel_delta_ns`, and the kernel's functions hold it too. There are no totals where stacks
    are cut short. `inlined` are callees whose time is counted here, since one side has it here.
    `frames` are all the names that stand for the function in either side's stacks.
    """

    name: str
    binary: str
    space: Space
    baseline_ns: float
    delta_ns: float
    delta_ns_ci: Interval
    kernel_delta_ns: float | None = None
    baseline_total_ns: float | None = None
    total_delta_ns: float | None = None
    total_delta_ns_ci: Interval | None = None
    only_in: SideName | None = None
    inlined: tuple[str, ...] = ()
    frames: tuple[str, ...] = ()

    @property
    def code_delta_ns(self) -> float:
        """The change in its own instructions, which no other row holds."""
        return self.delta_ns - (self.kernel_delta_ns or 0)


@dataclass(frozen=True)
class FunctionPart:
    """How much of a cause is in one function's own instructions."""

    name: str
    binary: str
    space: Space
    delta_ns: float
    delta_ns_ci: Interval


@dataclass(frozen=True)
class Inlining:
    """Time that is in the function `name` on the side `inlined_in`, and in `callees` on the other.

    It is `sure` if the function's own time was seen to make up for theirs. Otherwise it may have,
    within its noise. `instead` are callees that only the side `inlined_in` has, as after a
    renaming.
    """

    name: str
    binary: str
    space: Space
    callees: tuple[str, ...]
    inlined_in: SideName
    moved_ns: float
    sure: bool
    instead: tuple[str, ...] = ()


@dataclass(frozen=True)
class FunctionSearch:
    """What a table of functions rests on. `withheld` says why there is none.

    A rise of `detectable_ns` in any one function would be listed nine times in ten. `cpu_ns` is the
    baseline's sampled time. Recordings that were made apart allow for a speed that differed by
    `drift_pct`. `cut_short` is the share of user stacks that were, on the side that has more.
    """

    baseline_runs: int
    runs: int
    baseline_samples: int
    samples: int
    stretch: Literal["run", "ticks"]
    cut_short: float
    cpu_ns: float | None = None
    detectable_ns: float | None = None
    drift_pct: float | None = None
    withheld: str | None = None


@dataclass(frozen=True)
class FunctionTime:
    """A function's time in one mode. `share` is of all sampled time. See `FunctionChange`."""

    name: str
    binary: str
    space: Space
    time_ns: float
    share: float
    kernel_ns: float | None
    total_ns: float | None


def leading_function(
    functions: Sequence[FunctionChange], change_ns: float
) -> FunctionChange | None:
    """The one that did most to make this change.

    A kernel function comes before the user function whose syscalls it serves, unless some user
    function's own instructions did more than it.
    """
    alike = [one for one in functions if one.delta_ns * change_ns > 0]
    lead = max(alike, key=lambda one: one.code_delta_ns * change_ns, default=None)
    if lead is None or lead.space == "kernel":
        return lead
    return max(alike, key=lambda one: one.delta_ns * change_ns)
