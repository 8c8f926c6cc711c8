"""Weighted call stacks, whatever they were read from."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple, TypeVar

import numpy as np

from kerntax.model.notices import Notice

FrameKind = Literal["process", "user", "kernel", "transition"]
_Key = TypeVar("_Key")

NS_PER_RUN = "ns"
"""The unit of a recording's profiles. A file's own nanoseconds cover the whole file."""

UNKNOWN = "[unknown]"
COMM_LENGTH = 15  # the kernel keeps this much of a process's name

SYSCALL_ENTRY = "[syscall entry]"
SYSCALL_EXIT = "[syscall exit]"
FAULT_ENTRY = "[fault entry]"
FAULT_EXIT = "[fault exit]"
INTERRUPT_EXIT = "[interrupt exit]"
CONTEXT_SWITCH = "[context switch]"
GUEST = "[guest]"
TRANSITIONS = (SYSCALL_ENTRY, SYSCALL_EXIT, FAULT_ENTRY, FAULT_EXIT, INTERRUPT_EXIT, CONTEXT_SWITCH)


class Frame(NamedTuple):
    """One level of a stack. A tuple, because a large profile hashes millions of them.

    `module` is a file's base name, or empty where it is not known. A `transition` frame stands
    for entry or exit code that a timer cannot sample.
    """

    name: str
    module: str = ""
    kind: FrameKind = "user"


Stack = tuple[Frame, ...]
"""Frames from the root to the leaf."""

Part = tuple[str, ...]
"""Names some of a profile's weight, such as that of the state `("syscall", "read")`."""


@dataclass(frozen=True)
class ThunkPrice:
    """What one kind of thunk costs as a share of the CPU time, and who pays for it.

    `share` is None if its samples could not be priced, and `note` then says why.
    """

    name: str
    share: float | None
    share_range: tuple[float, float]
    payers: tuple[tuple[str, float], ...]
    note: str


@dataclass(frozen=True)
class Profile:
    """The stacks of one mode, or of one file.

    Weights are finite and not negative. `unit` is `ns` for time, which is per run unless
    `per_run` is false, or else a file's own unit, such as `samples` or `cycles`. `samples` counts
    what was taken in all runs, and `truncated` is the weight of the stacks that were cut short;
    either is None where the source does not say. `notes` say what the weights mean. Only a
    recording's CPU profile has `thunks`. Each of the `parts` has some of the stacks, each with
    all or some of its weight.
    """

    title: str
    mode: str
    weights: Mapping[Stack, float]
    unit: str = NS_PER_RUN
    samples: int | None = None
    truncated: float | None = None
    notices: tuple[Notice, ...] = ()
    per_run: bool = True
    notes: tuple[str, ...] = ()
    thunks: tuple[ThunkPrice, ...] = ()
    parts: Mapping[Part, Mapping[Stack, float]] = field(default_factory=dict, repr=False)

    @property
    def total(self) -> float:
        """The weight of all stacks."""
        return math.fsum(self.weights.values())

    def restacked(self, change: Callable[[Stack], Stack]) -> "Profile":
        """With each stack changed, in the parts too. Stacks that become alike are merged."""
        changed = {stack: change(stack) for stack in self.weights}

        def moved(weights: Mapping[Stack, float]) -> dict[Stack, float]:
            return summed((changed[stack], weight) for stack, weight in weights.items())

        parts = {part: moved(weights) for part, weights in self.parts.items()}
        return replace(self, weights=moved(self.weights), parts=parts)


def summed(weights: Iterable[tuple[_Key, float]]) -> dict[_Key, float]:
    """The weights of each key added up, in order of first appearance."""
    sums: defaultdict[_Key, float] = defaultdict(float)
    for key, weight in weights:
        sums[key] += weight
    return dict(sums)


def whole_weights(weights: Sequence[float]) -> np.ndarray:
    """For readers that take only whole numbers. Rounding the running sum keeps the total."""
    exact = np.array(weights, dtype=float)
    whole = np.floor(exact)
    rounded: np.ndarray = whole + np.diff(np.round(np.cumsum(exact - whole)), prepend=0)
    return rounded
