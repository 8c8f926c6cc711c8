"""CPU features that a mitigation's switch changes on the side, and /proc/cpuinfo does not show."""

import re
from collections.abc import Sequence

from kerntax.machine import Machine
from kerntax.machine.mitigations.detect import kernel_arguments
from kerntax.model.mitigations.phrases import NOT_AFFECTED

_FIRST_WITH_INVLPGB = (6, 15)
_ZEN_3_FAMILY = 0x19
# What srso_select_mitigation() reports only once it has found the microcode that brings SBPB.
_WITH_SRSO_MICROCODE = (
    *("mitigation: safe ret", "mitigation: ibpb", "mitigation: microcode"),
    *("mitigation: reduced speculation", "vulnerable: microcode, no safe ret"),
)


def uses_invlpgb(machine: Machine) -> bool | None:
    """Whether TLB flushes are broadcast, and not sent as interrupts. KPTI rules that out."""
    if machine.cpuid_features is None:
        return None
    version = tuple(map(int, re.findall(r"[0-9]{1,4}", machine.release or "")[:2]))
    return (
        "invlpgb" in machine.cpuid_features
        and ("CONFIG_BROADCAST_TLB_FLUSH" in machine.config or version >= _FIRST_WITH_INVLPGB)
        and not machine.has_flag("pti")
        and machine.has_flag("pcid") is not False
        and "tlbi=ipi" not in kernel_arguments(machine)
    )


def uses_sbpb(machine: Machine, boots: Sequence[Machine]) -> bool:
    """Whether the kernel issues the cheaper SBPB for IBPB, as it does if it ignores SRSO.

    A kernel with that mitigation off does not say if the CPU has SBPB. Its other `boots` may.
    """
    if machine.vulnerabilities.get("spec_rstack_overflow") not in ("Vulnerable", NOT_AFFECTED):
        return False
    if "sbpb" in (machine.cpuid_features or ()):
        return True
    if machine.virtual and machine.cpuid_features is not None:
        return False  # only on bare metal does the kernel try the command that CPUID leaves out
    family = re.match(r"AuthenticAMD family ([0-9]{1,4})\b", machine.cpu_signature or "")
    return (
        family is not None
        and int(family[1]) >= _ZEN_3_FAMILY
        and any(
            _has_srso_microcode(boot)
            for boot in boots
            if (boot.cpu_signature, boot.microcode) == (machine.cpu_signature, machine.microcode)
        )
    )


def _has_srso_microcode(machine: Machine) -> bool:
    report = machine.vulnerabilities.get("spec_rstack_overflow", "").lower()
    return report.startswith(_WITH_SRSO_MICROCODE) and "no microcode" not in report
