"""The ladder: modes that take a machine's mitigations away one after another."""

from collections.abc import Set

from kerntax.machine import Machine
from kerntax.machine.mitigations.boots import boot_modes_in_force
from kerntax.machine.mitigations.detect import assess
from kerntax.machine.mitigations.switches import way_off
from kerntax.model.errors import InputError
from kerntax.model.mitigations.table import IN_LADDER_ORDER, MITIGATIONS, turned_off_by
from kerntax.model.mitigations.terms import ARM64, Usage
from kerntax.model.modes import (
    DEFAULT,
    FORCING_MODES,
    PARAMETERS,
    RUNTIME_MODES,
    Mode,
    own_parts,
    parse_mode,
)


def plan_ladder(machine: Machine) -> tuple[Mode, ...]:
    """Cumulative modes, from the machine as it was booted down to `off`.

    This is a forecast from the table. Label each step with `label_step`, from what was recorded.
    """
    assessments = assess(machine)
    left = {name for name, assessment in assessments.items() if assessment.removable}
    if machine.arch == ARM64 and assessments["pti"].state is Usage.UNKNOWN:
        left.add("pti")
    parts = list(boot_modes_in_force(machine))
    # Such as nopcid.
    kept = [part for part in parts if part not in FORCING_MODES and not turned_off_by(part)]
    rungs = ["+".join(parts) or DEFAULT]
    for name in (mitigation.name for mitigation in IN_LADDER_ORDER):
        if name not in left:
            continue
        way = way_off(name, assessments, machine)
        left -= {name, *way.drops, *turned_off_by(way.mode)}
        if "nospectre_v2" in way.arguments:
            left.discard("rsb-fill")  # which an earlier rung may have brought in
        left |= set(way.brings)
        if not left:
            break  # this rung would be `off` by another name
        parts = [part for part in parts if FORCING_MODES.get(part) != (name, way.mode)]
        parts.append(way.mode or f"{name}-off={' '.join(way.arguments)}")
        rungs.append("+".join(parts))
    if "off" not in parts or FORCING_MODES.keys() & parts or len(rungs) > 1:
        rungs.append("+".join([last_rung(machine.arch), *kept]))
    return tuple(parse_mode(rung) for rung in dict.fromkeys(rungs))


def last_rung(arch: str | None) -> str:
    """On arm64, mitigations=off leaves the KPTI that KASLR asks for."""
    return "off+nokpti" if arch == ARM64 else "off"


def first_rungs(start: Mode) -> tuple[Mode, ...]:
    """The modes of a ladder's first boot: `start`, and then without each of its run-time parts."""
    if "off" in start.name.split("+"):
        raise InputError(f"a ladder ends at off, so it cannot start from {start.name}")
    own = own_parts(start)
    booted = [
        _own_text(part, own[part]) if part in own else part
        for part in start.name.split("+")
        if part not in (DEFAULT, *RUNTIME_MODES)
    ]
    rest = (start.runtime[:kept] for kept in reversed(range(len(start.runtime))))
    return start, *(parse_mode("+".join([*booted, *parts]) or DEFAULT) for parts in rest)


def plan_ladder_from(start: Mode, machine: Machine) -> tuple[Mode, ...]:
    """The ladder of a `machine` that was booted in the mode `start`.

    The user's own kernel arguments stay on every rung, but `off` has none that set a mitigation.
    """
    own = own_parts(start)
    neutral = {
        name: kept
        for name, arguments in own.items()
        if (kept := tuple(a for a in arguments if a.partition("=")[0] not in PARAMETERS))
    }
    *between, last = plan_ladder(machine)

    def carrying(parts: dict[str, tuple[str, ...]], rung: Mode) -> Mode:
        return parse_mode("+".join([*(_own_text(*part) for part in parts.items()), rung.text]))

    lower = [*(carrying(own, rung) for rung in between[1:]), carrying(neutral, last)]
    return *first_rungs(start), *lower


def _own_text(name: str, arguments: tuple[str, ...]) -> str:
    return f"{name}={' '.join(arguments)}"


def label_step(before: Set[str], after: Set[str]) -> str:
    """What one step changed, such as `pti` or `ibrs (replaced by retpoline)`."""
    gone, come = _listed(before - after), _listed(after - before)
    if gone and come:
        return f"{gone} (replaced by {come})"
    return gone or (f"{come} turned on" if come else "no change")


def _listed(names: Set[str]) -> str:
    return ", ".join(name for name in MITIGATIONS if name in names)
