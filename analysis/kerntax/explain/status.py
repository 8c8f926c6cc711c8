"""What `kerntax status` has to say about a machine."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from kerntax.machine import Machine
from kerntax.machine.mitigations.boots import name_for
from kerntax.machine.mitigations.detect import (
    Assessment,
    assess,
    in_force,
    unknown_text,
    vulnerable,
)
from kerntax.machine.mitigations.switches import WayOff, way_off
from kerntax.model.mitigations.table import MITIGATIONS, paths_of
from kerntax.model.mitigations.terms import ARM64, X86, Mitigation, Usage
from kerntax.model.modes import RUNTIME_MODES

_IN_USE = (Usage.ACTIVE, Usage.OPT_IN, Usage.GUESTS_ONLY)


@dataclass(frozen=True)
class Feature:
    """Something that tracing can use."""

    name: str
    works: bool
    detail: str


@dataclass(frozen=True)
class Tracing:
    """The features that the recorder tried, or the reason why it tried none."""

    features: tuple[Feature, ...] = ()
    not_checked: str | None = None


@dataclass(frozen=True)
class Entry:
    """One mitigation on this machine."""

    mitigation: Mitigation
    assessment: Assessment
    paths: tuple[str, ...]
    way_off: WayOff | None  # None unless it is in use
    runtime_mode: str | None  # the mode that turns it on for a workload


@dataclass(frozen=True)
class Status:
    """A machine's mitigations."""

    machine: Machine
    boot_mode: str | None
    entries: tuple[Entry, ...]
    inherited: tuple[str, ...]  # in force for this process, beyond what every task gets
    vulnerable: tuple[str, ...]
    unknown: Mapping[str, tuple[str, ...]]
    notes: tuple[str, ...]
    tracing: Tracing | None  # None for a dump


def describe(
    machine: Machine, task_status: Mapping[str, str] | None = None, tracing: Tracing | None = None
) -> Status:
    """Gather all that is known of each mitigation."""
    assessments = assess(machine, task_status)
    askable = {name for name, assessment in assessments.items() if assessment.state is Usage.OPT_IN}
    # STIBP has no mode of its own: the prctl of `ibpb` asks for both.
    modes = {mode: mode for mode in RUNTIME_MODES} | {"stibp": "ibpb"}
    for_all = {name for name, assessment in assessments.items() if assessment.state is Usage.ACTIVE}
    entries = tuple(
        Entry(
            MITIGATIONS[name],
            assessment,
            paths_of(name, assessment.variant, machine.arch),
            way_off(name, assessments, machine) if assessment.state in _IN_USE else None,
            modes.get(name) if name in askable else None,
        )
        for name, assessment in assessments.items()
    )
    return Status(
        machine,
        name_for(machine) if machine.cmdline else None,
        entries,
        tuple(sorted(in_force(machine, task_status) - for_all)),
        vulnerable(machine),
        unknown_text(machine),
        _notes(machine, assessments),
        tracing,
    )


def own_task_status() -> dict[str, str]:
    """This process's lines of /proc/self/status, which its children would inherit."""
    lines = Path("/proc/self/status").read_text(errors="replace").splitlines()
    pairs = (line.partition(":") for line in lines if line.startswith("Speculation"))
    return {key: value.strip() for key, _, value in pairs}


def _notes(machine: Machine, assessments: Mapping[str, Assessment]) -> tuple[str, ...]:
    notes = []
    pti = assessments["pti"].state if "pti" in assessments else None
    if machine.arch not in (X86, ARM64, None):
        notes.append(f"kerntax knows the mitigations of x86 and arm64, not of {machine.arch}.")
    elif machine.arch is None:
        notes.append("The architecture does not show; names and switches are those of x86.")
    if pti is Usage.ACTIVE and machine.has_flag("pcid") is False:
        notes.append("Without PCID, each of KPTI's page-table switches flushes the TLB.")
    elif pti is Usage.ACTIVE and machine.has_flag("invpcid") is False:
        notes.append("Without INVPCID, KPTI makes a flush of one page into one of all user pages.")
    elif pti is Usage.UNKNOWN and machine.arch == ARM64:
        notes.append("KASLR can turn KPTI on unreported: look for it in `sudo dmesg` after a boot.")
    elif pti is Usage.NOT_AFFECTED and machine.flags is None and machine.arch == X86:
        notes.append("pti=on would not show in these lines. The whole of `lscpu` would show it.")
    if machine.virtual:
        notes.append("This is a virtual machine: the host's own mitigations do not show here.")
    return tuple(notes)
