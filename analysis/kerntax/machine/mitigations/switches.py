"""How to turn a mitigation off on one particular machine, and what else that does."""

from collections.abc import Mapping
from dataclasses import dataclass

from kerntax.machine import Machine
from kerntax.machine.mitigations.boots import boot_modes_on, mitigation_arguments
from kerntax.machine.mitigations.detect import Assessment
from kerntax.model.mitigations.table import MITIGATIONS, turned_off_by
from kerntax.model.mitigations.terms import X86, Usage

_TASKS_GET = (Usage.ACTIVE, Usage.OPT_IN)


@dataclass(frozen=True)
class WayOff:
    """Kernel arguments that are needed together."""

    arguments: tuple[str, ...]
    mode: str | None  # the built-in mode that has them
    drops: tuple[str, ...]  # other mitigations of this machine that go too
    brings: tuple[str, ...]  # those that take its place
    caveats: tuple[str, ...]


def way_off(name: str, assessments: Mapping[str, Assessment], machine: Machine) -> WayOff:
    """The switch for a mitigation that `assessments` shows to be in use."""
    switches = [
        switch
        for switch in MITIGATIONS[name].switches
        if switch.arch == (machine.arch or X86) and switch.file in ("", *assessments[name].files)
    ]
    arguments = tuple(switch.argument for switch in switches)
    present = {other for other in assessments if assessments[other].state in _TASKS_GET}
    dropped = {other for switch in switches for other in switch.drops} - {name}
    brought = {other for switch in switches for other in switch.brings}
    caveats = [switch.caveat for switch in switches if switch.caveat]
    if name == "pti" and "pti=on" in mitigation_arguments(machine):
        caveats.append("remove pti=on, which wins in some kernels")
    if name == "retpoline" and "rethunk" in present:
        caveats.append("the return thunks stay")
    modes = (
        mode
        for mode, own in boot_modes_on(machine).items()
        if arguments == own
        or (name in turned_off_by(mode) and arguments and {*arguments} <= {*own})
    )
    return WayOff(
        arguments,
        next(modes, None),
        tuple(other for other in MITIGATIONS if other in dropped & present),
        tuple(other for other in MITIGATIONS if other in brought - present),
        tuple(caveats),
    )
