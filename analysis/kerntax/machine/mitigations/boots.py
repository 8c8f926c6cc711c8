"""Name a boot after what was in force, and check that a mode did what its name says."""

import re
from collections.abc import Mapping, Sequence

from kerntax.machine import Machine
from kerntax.machine.mitigations.detect import assess, in_force, kernel_arguments
from kerntax.model.mitigations.phrases import NOT_AFFECTED
from kerntax.model.mitigations.table import IN_LADDER_ORDER, MITIGATIONS, turned_off_by
from kerntax.model.mitigations.tasks import ThreadGroup
from kerntax.model.mitigations.terms import ARM64, X86, Usage
from kerntax.model.modes import (
    BOOT_MODES,
    DEFAULT,
    FORCING_MODES,
    MODES_ON,
    PARAMETERS,
    RUNTIME_MODES,
)
from kerntax.model.notices import Notice

MAX_NAME = 64

# A name has the modes about KPTI first, and then the others as a ladder adds them. The order
# counts where the last of two arguments wins.
_LAST_IN_A_NAME = [m.boot_mode for m in IN_LADDER_ORDER if m.boot_mode and m.name != "pti"]
_CLEARED_FLAGS = {"nopcid": "pcid", "noinvpcid": "invpcid"}
_SPELLINGS = {
    "pti=off": "nopti",
    "spectre_v2=off": "nospectre_v2",
    "spectre_v2=retpoline,generic": "spectre_v2=retpoline",
    **{f"kpti={word}": "kpti=1" for word in ("on", "y", "Y", "yes", "true")},
    **{f"kpti={word}": "kpti=0" for word in ("off", "n", "N", "no", "false")},
}
_ONLY_ARM64 = {"kpti", "ssbd", "nospectre_bhb"}
_ON_ARM64 = {*_ONLY_ARM64, "mitigations", "nospectre_v2", "nosmt", "nokaslr"}
_NOT_FORCED = {
    "pti": "KPTI was off. Use a kernel built with page table isolation, and not a Xen PV guest",
    "kpti": "KPTI was off. Use a kernel built with CONFIG_UNMAP_KERNEL_AT_EL0",
    "ssbd-force-on": "SSBD was off. It needs a CPU or firmware that has it, and no mitigations=off",
}
# Values that are the default, or that concern only the guests of the machine.
_NEUTRAL = ("auto", "no_guest_host", "no_guest_guest", "kernel")


def name_for(machine: Machine) -> str:
    """A short name for a boot: `default`, `off`, `nopti+noverw`, `spectre_v2_user-on`."""
    arguments = mitigation_arguments(machine)
    modes = boot_modes_in_force(machine)
    # A mode's argument says nothing more once the mode is named, or if it was overruled.
    spent = {
        argument
        for mode, own in boot_modes_on(machine).items()
        for argument in own
        if mode in modes or len(own) == 1
    }
    others = [argument for argument in arguments if argument not in spent]
    if "off" in modes:
        others = [word for word in others if not re.search(r"=off$|^nosp|^noib", word)]
    elif "mitigations=off" in arguments:
        others.insert(0, "partly-off")
    words = (re.sub(r"[^A-Za-z0-9_.]+", "-", w.removeprefix("mitigations=")) for w in others)
    return "+".join([*modes, *words])[:MAX_NAME].rstrip("+-") or DEFAULT


def boot_modes_on(machine: Machine) -> dict[str, tuple[str, ...]]:
    """Those of its architecture, with their arguments."""
    names = MODES_ON.get(machine.arch or X86, ("off",))
    return {name: arguments for name, arguments in BOOT_MODES.items() if name in names}


def mitigation_arguments(machine: Machine) -> tuple[str, ...]:
    """The kernel arguments of a boot that bear on mitigations, in the boot modes' spelling."""
    found = []
    parameters = _ON_ARM64 if machine.arch == ARM64 else PARAMETERS - _ONLY_ARM64
    for argument in kernel_arguments(machine):
        key, equals, value = argument.replace('"', "").partition("=")
        key = key.replace("-", "_")  # the kernel takes either
        value = ",".join(word for word in value.split(",") if word not in _NEUTRAL)
        if key in parameters and (value or not equals):
            argument = f"{key}{equals}{value}"
            found.append(_SPELLINGS.get(argument, argument))
    return tuple(dict.fromkeys(found))


def boot_modes_in_force(machine: Machine) -> tuple[str, ...]:
    """The boot modes that the command line asks for and that took effect."""
    arguments = mitigation_arguments(machine)
    known = boot_modes_on(machine)
    ordered = [*(mode for mode in known if mode not in _LAST_IN_A_NAME), *_LAST_IN_A_NAME]
    asked = [m for m in dict.fromkeys(ordered) if m in known and _asked_for(m, arguments, machine)]
    if not arguments and machine.vulnerabilities.get("spectre_v1", "").startswith("Vulnerable"):
        asked = ["off"]  # a kernel built without mitigations
    modes = [mode for mode in asked if not _failure(mode, asked, machine)]
    if "off" in modes:
        # On arm64, `off` leaves the KPTI that KASLR asks for.
        modes = [mode for mode in modes if mode in ("off", "nokpti") or not turned_off_by(mode)]
    return tuple(modes)


def check_took_effect(
    mode_name: str,
    machine: Machine,
    task_status: Mapping[str, str] | None = None,
    threads: Sequence[ThreadGroup] = (),
) -> list[Notice]:
    """A `mode-ineffective` notice for each part of a mode that did not do its job.

    The run-time parts are checked only if `task_status` is given.
    """
    parts, on_arm64 = mode_name.split("+"), machine.arch == ARM64
    failures = {part: _failure(part, parts, machine) for part in parts if part in BOOT_MODES}
    if task_status and machine.vulnerabilities:
        at_start, at_end = (in_force(machine, task_status, seen) for seen in ((), threads))
        for part in (part for part in parts if part in RUNTIME_MODES):
            if part not in at_start:
                failures[part] = (
                    f"{MITIGATIONS[part].title} was not in force for the workload. "
                    "`kerntax status` shows whether a task can ask for it there"
                )
            elif part not in at_end:
                strict = f"strict='{MITIGATIONS[part].forced_by}'"
                failures[part] = (
                    f"the workload turned {MITIGATIONS[part].title} off again with prctl. Only a "
                    f"boot can force it on: --mode {'ssbd-force-on' if on_arm64 else strict}"
                )
    return [
        Notice("mode-ineffective", f"{part} did not take effect in mode {mode_name}: {failure}.")
        for part, failure in failures.items()
        if failure
    ]


def _asked_for(mode: str, arguments: tuple[str, ...], machine: Machine) -> bool:
    """Whether the arguments are the mode's, but for any that this CPU has no use for."""
    missing = [argument for argument in BOOT_MODES[mode] if argument not in arguments]
    return len(missing) < len(BOOT_MODES[mode]) and all(
        machine.vulnerabilities.get(argument.partition("=")[0], NOT_AFFECTED) == NOT_AFFECTED
        for argument in missing
    )


def _failure(mode: str, parts: list[str], machine: Machine) -> str | None:
    """Why a boot mode is known not to have worked, with the remedy."""
    if flag := _CLEARED_FLAGS.get(mode):
        still = machine.has_flag(flag)
        return f"the CPU flags still have {flag}. Check the boot's command line" if still else None
    assessments = assess(machine)
    if mode in FORCING_MODES:
        forced = assessments.get(FORCING_MODES[mode][0])
        if forced is None or forced.state in (Usage.ACTIVE, Usage.UNKNOWN):
            return None
        if mode == "pti" and "off" in parts:
            return "this kernel lets mitigations=off overrule pti=on. Compare pti with nopti"
        return _NOT_FORCED[mode]
    kept = {"pti"} if {"pti", "kpti"}.intersection(parts) else set()
    left = {
        name: assessment.evidence[-1 if machine.arch == ARM64 else 0].removeprefix("but ")
        for name, assessment in assessments.items()
        if name in turned_off_by(mode) and assessment.removable and name not in kept
    }
    remedy = "Look on the command line for an argument that overrules it"
    if machine.arch == ARM64 and mode == "off" and "pti" in left and "nokpti" not in parts:
        remedy = "KASLR overrules mitigations=off, so use off+nokpti"
    listed = ", ".join(f"{name} ({evidence})" for name, evidence in left.items())
    return f"still in force: {listed}. {remedy}" if left else None
