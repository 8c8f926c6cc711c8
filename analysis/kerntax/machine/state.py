"""What is known of a machine in one boot."""

from collections.abc import Mapping
from dataclasses import dataclass, field

EMULATOR_SIGNATURE = "TCGTCGTCGTCG"


@dataclass(frozen=True)
class Machine:
    """Whatever the source did not give is None, or an empty mapping."""

    # The files of /sys/devices/system/cpu/vulnerabilities, by name.
    vulnerabilities: Mapping[str, str] = field(default_factory=dict, hash=False)
    pasted: bool = False  # from a dump, where an absent file may just have been left out

    release: str | None = None
    version: str | None = None
    build_id: str | None = None
    boot_id: str | None = None
    cmdline: str | None = None
    # On arm64, the first line of the kernel's log and those on CPU features, if it still has them.
    boot_log: str | None = field(default=None, repr=False)
    config: Mapping[str, str] = field(default_factory=dict, hash=False, repr=False)
    config_unset: frozenset[str] = field(default=frozenset(), repr=False)  # "is not set"

    arch: str | None = None  # x86, arm64, or as the source names another
    cpu_model: str | None = None
    cpu_signature: str | None = None  # vendor, family, model and stepping
    microcode: str | None = None
    flags: frozenset[str] | None = field(default=None, repr=False)
    # What CPUID offers of the features that /proc/cpuinfo hides: invlpgb and sbpb.
    cpuid_features: frozenset[str] | None = None
    online: str | None = None  # a CPU list, such as 0-3
    smt_control: str | None = None
    smt_active: bool | None = None
    governors: Mapping[int, str] = field(default_factory=dict, hash=False)
    hypervisor: str | None = None  # the signature in CPUID leaf 0x40000000

    clocksource: str | None = None
    lockdown: str | None = None
    transparent_hugepages: str | None = None
    memory_kib: int | None = None
    product: str | None = None
    bios_version: str | None = None

    @property
    def emulated(self) -> bool:
        return self.hypervisor == EMULATOR_SIGNATURE

    @property
    def virtual(self) -> bool | None:
        return True if self.hypervisor else self.has_flag("hypervisor")

    def has_flag(self, flag: str) -> bool | None:
        """Whether /proc/cpuinfo has this x86 flag; None if we have not seen the flags."""
        return None if self.flags is None else flag in self.flags
