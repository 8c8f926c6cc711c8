"""What an arm64 kernel does that its vulnerabilities files do not say.

The rules are those of arch/arm64/kernel/cpufeature.c and proton-pack.c.
"""

import re
from collections.abc import Sequence

from kerntax.machine import Machine
from kerntax.model.mitigations.terms import Usage

_KPTI_DETECTED = "detected: Kernel page table isolation (KPTI)"
_KPTI_FORCED = re.compile(r"kernel page table isolation (forced ON by .*)")
_FIRST_IN_LOG = "Booting Linux on physical CPU"
_KPTI_ARGUMENT = re.compile(r"kpti=(?:([1yt]|on)|[0nf]|of)", re.IGNORECASE)  # as kstrtobool()
_SSBD_ARGUMENT = re.compile(r"ssbd=(force-on|force-off|kernel)")

# spectre_bhb_loop_affected(): the branches in the loop, and the implementer and part of each CPU.
_ARM, _QUALCOMM, _HISILICON, _AMPERE = 0x41, 0x51, 0x48, 0xC0
_BHB_LOOPS = {
    8: ((_ARM, 0xD07), (_ARM, 0xD08)),
    11: ((_AMPERE, 0xAC3),),
    24: (
        *((_ARM, part) for part in (0xD0B, 0xD0C, 0xD0D, 0xD0E)),
        *((_QUALCOMM, 0x804), (_HISILICON, 0xD02)),
    ),
    32: (
        *((_ARM, part) for part in (0xD40, 0xD41, 0xD42, 0xD44, 0xD47, 0xD48, 0xD49, 0xD4B, 0xD4C)),
        (_HISILICON, 0xD01),
    ),
    38: ((_ARM, 0xD4D), (_ARM, 0xD81)),
    132: ((_ARM, 0xD4E), (_ARM, 0xD4F)),
}
# The kernel prefers ECBHB and CLRBHB to the loop, and tells nobody. These cores are recent enough.
_ARMV9 = {(_ARM, part) for part in (0xD47, 0xD48, 0xD49, 0xD4D, 0xD4E, 0xD4F, 0xD81)}


def unreported_kpti(machine: Machine, arguments: Sequence[str]) -> tuple[Usage, str]:
    """Its state on a CPU without Meltdown, and the evidence. KASLR turns it on without E0PD."""
    log = machine.boot_log or ""
    if _KPTI_DETECTED in log:
        forced = _KPTI_FORCED.search(log)
        return Usage.ACTIVE, f"but the kernel's log has KPTI {forced[1] if forced else 'on'}"
    if _FIRST_IN_LOG in log:
        return Usage.NOT_AFFECTED, "the kernel's log has no KPTI"
    if machine.config and "CONFIG_UNMAP_KERNEL_AT_EL0" not in machine.config:
        return Usage.NOT_AFFECTED, "the kernel is built without KPTI"
    if given := _last(_KPTI_ARGUMENT, arguments):
        if given[1]:
            return Usage.ACTIVE, "but the command line forces it on"
        return Usage.NOT_AFFECTED, "the command line forces it off"
    if "nokaslr" in arguments or (machine.config and "CONFIG_RANDOMIZE_BASE" not in machine.config):
        return Usage.NOT_AFFECTED, "there is no KASLR to turn it on"
    return Usage.UNKNOWN, "but KASLR may have turned it on, which only the kernel's log shows"


def forces_ssbd(arguments: Sequence[str]) -> bool:
    """Whether every task has SSBD. The kernel says "via prctl" all the same."""
    given = _last(_SSBD_ARGUMENT, arguments)
    return given is not None and given[1] == "force-on"


def bhb_loop(machine: Machine) -> tuple[int, bool] | None:
    """The length of the loop that clears the branch history, and whether entries surely run it.

    None for a CPU that the kernel has no loop for: it then uses an instruction or the firmware.
    """
    cpu = re.match(r"implementer ([0-9a-fx/]+) part ([0-9a-fx/]+)", machine.cpu_signature or "")
    if cpu is None:
        return None
    makers, parts = (re.findall(r"0x([0-9a-f]{1,3})", field) for field in cpu.groups())
    cores = {(int(maker, 16), int(part, 16)) for maker in makers for part in parts}
    lengths = [length for length, listed in _BHB_LOOPS.items() if cores.intersection(listed)]
    if not lengths:
        return None
    return max(lengths), len(cores) == 1 and not cores & _ARMV9


def _last(pattern: re.Pattern[str], arguments: Sequence[str]) -> re.Match[str] | None:
    return next(filter(None, map(pattern.match, reversed(arguments))), None)
