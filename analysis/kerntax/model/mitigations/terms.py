"""The terms in which the table describes a mitigation."""

from dataclasses import dataclass
from enum import StrEnum

from kerntax.model import architectures

X86, ARM64 = architectures.X86_64.name, architectures.ARM64.name

PATHS = {
    "entry/syscall": "system call entry and exit",
    "entry/fault": "fault entry and exit",
    "entry/irq": "interrupt entry and exit",
    "kernel": "all kernel code",
    "switch/mm": "switches of address space",
    "switch/thread": "task switches",
    "tlb": "TLB flushes",
    "user": "user code",
}
# Where a mitigation acts on a thread that runs a virtual machine, besides its `paths`.
GUEST_PATHS = {
    "vm/switch": "every entry to a guest or exit from it",
    "vm/user": "VM exits that go on to user space",
}
FOR_GUESTS = "only for guests"
"""The variant of a mitigation that has only its `guest_paths`."""
ENTRIES = ("entry/syscall", "entry/fault", "entry/irq")


class Usage(StrEnum):
    """For whom a kernel runs a mitigation. Where its reports disagree, the first of these wins."""

    ACTIVE = "active"
    OPT_IN = "opt-in"  # for tasks that ask
    GUESTS_ONLY = "guests-only"  # only while this kernel runs virtual machines
    UNKNOWN = "unknown"
    OFF = "off"
    NOT_AFFECTED = "not-affected"


class Sign:
    """Phrases of one file in /sys/devices/system/cpu/vulnerabilities, and what they prove.

    `paths`, `guest_paths` and `refill` are given where this variant has fewer than the mitigation.
    """

    def __init__(
        self,
        file: str,
        *phrases: str,
        state: Usage = Usage.ACTIVE,
        variant: str = "",
        paths: tuple[str, ...] | None = None,
        refill: tuple[str, ...] | None = None,
        guest_paths: tuple[str, ...] | None = None,
    ) -> None:
        self.file, self.phrases, self.state = file, phrases, state
        self.variant, self.paths, self.refill = variant, paths, refill
        self.guest_paths = guest_paths


@dataclass(frozen=True)
class Switch:
    """A kernel argument that turns a mitigation off, and what else it does."""

    argument: str
    file: str = ""  # needed only where this file reports the mitigation
    drops: tuple[str, ...] = ()
    brings: tuple[str, ...] = ()
    caveat: str = ""
    arch: str = X86
    mode: str = ""  # the built-in mode that is this argument, where `boot_mode` is not


@dataclass(frozen=True)
class Mitigation:
    """One mechanism with a cost of its own, whichever bugs call for it."""

    name: str
    title: str
    action: str  # what runs and when, as the subject of a sentence
    signs: tuple[Sign, ...]
    switches: tuple[Switch, ...]
    paths: tuple[str, ...]
    paths_on_arm64: tuple[str, ...] = ()  # where they differ
    refill: tuple[str, ...] = ()  # what it leaves cold: TLB, cache, predictors
    symbols: tuple[str, ...] = ()  # regular expressions for whole names
    boot_mode: str = ""  # the built-in mode that exists to turn it off on x86
    ladder_stage: int | None = 5  # a ladder drops the lowest first; None leaves it to `off`
    request: str = ""  # the run-time mode whose prctl gives it to a task
    forced_by: str = ""  # the kernel argument that gives it to every task
    decided_by: str = ""  # a file that overrules the others, wherever it can be read
    guest_paths: tuple[str, ...] = ()
    guest_action: str = ""  # in place of `action`, where it is in force only for guests
    # Routines that several mitigations call, each with the callers that make it this one's.
    shared_symbols: tuple[tuple[str, str], ...] = ()

    @property
    def arches(self) -> set[str]:
        """The architectures that have it."""
        return {switch.arch for switch in self.switches}
