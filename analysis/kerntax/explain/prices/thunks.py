"""What retpolines, return thunks and their like cost: their samples times a calibrated factor."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from kerntax.explain.ledger.cpu_time import bare_cpu_times
from kerntax.explain.samples import cpu_samples
from kerntax.machine.mitigations.detect import in_force
from kerntax.recording import RecordedMode
from kerntax.stacks.shares import mitigation_of_frame
from kerntax.statistics.intervals import Interval

Space = Literal["kernel", "user"]
THUNK_MITIGATIONS = ("retpoline", "rethunk", "call-depth", "its")
_SPACES: tuple[Space, ...] = ("kernel", "user")


class Payer(NamedTuple):
    """A function that returns or branches through a thunk, and its part of the cost."""

    name: str
    cost_ns: float


@dataclass(frozen=True)
class ThunkCost:
    """One mitigation's thunks in the kernel or in user code, per run, on the bare runs' scale.

    `sampled_ns` is the time inside the thunks, and `factor` what a nanosecond there costs in all.
    `count` and `each_ns` are the passes through them and the price of one. `cost_ns` is None if
    they could not be priced: `note` then says why, and there are no `payers` and no `by_process`.
    """

    mitigation: str
    space: Space
    sampled_ns: float
    factor: float | None = None
    count: float | None = None
    each_ns: float | None = None
    cost_ns: float | None = None
    cost_ns_ci: Interval | None = None
    note: str = ""
    payers: tuple[Payer, ...] = ()
    by_process: Mapping[str, float] = field(default_factory=dict)


def thunk_costs(
    mode: RecordedMode, calibrations: Sequence[RecordedMode] = ()
) -> tuple[ThunkCost, ...]:
    """A cost for each thunk mitigation in force in the kernel, and each seen in user code.

    `calibrations` are others of the same machine, for a recording that has no factor of its own.
    """
    return tuple(_costs(mode))


def _costs(mode: RecordedMode) -> Iterator[ThunkCost]:
    active = in_force(mode.first.machine)
    in_kernel = [name for name in THUNK_MITIGATIONS if name in active]
    runs = mode.runs_of("sample")
    if runs.empty:
        note = "the recording has no sample pass"
        yield from (ThunkCost(name, "kernel", 0.0, note=note) for name in in_kernel)
        return
    weighed, stacks = cpu_samples(mode)
    weights = weighed.samples.groupby("stack")["weight"].sum()
    cpu_ns = (runs if mode.runs_of("bare").empty else bare_cpu_times(mode))["cpu_ns"].mean()
    for space in _SPACES:
        for name in THUNK_MITIGATIONS:
            own = [
                row
                for row, stack in stacks.items()
                if stack[-1].kind == space and mitigation_of_frame(stack[-1]) == name
            ]
            if name in in_kernel if space == "kernel" else own:
                sampled_ns = float(cpu_ns * weights[own].sum() / (weights.sum() or 1))
                yield ThunkCost(name, space, sampled_ns, note="no factor was calibrated")
