"""The terms in which the table describes a mitigation."""

from dataclasses import dataclass
from enum import StrEnum

X86 = "x86"
ARM64 = "arm64"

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
ENTRIES = ("entry/syscall", "entry/fault", "entry/irq")


class Usage(StrEnum):
    """Where the kernel's reports disagree, the state listed first wins."""

    ACTIVE = "active"
    OPT_IN = "opt-in"  # for tasks that ask
    GUESTS_ONLY = "guests-only"  # only while this kernel runs virtual machines
    UNKNOWN = "unknown"
    OFF = "off"
    NOT_AFFECTED = "not-affected"


@dataclass(frozen=True)
class Sign:
    """Phrases of one file in /sys/devices/system/cpu/vulnerabilities, and what they prove."""

    file: str
    phrases: tuple[str, ...]
    state: Usage = Usage.ACTIVE
    variant: str = ""
    paths: tuple[str, ...] | None = None  # where this variant has fewer than the mitigation
    refill: tuple[str, ...] | None = None  # likewise


@dataclass(frozen=True)
class Switch:
    """A kernel argument that turns a mitigation off, and what else it does."""

    argument: str
    file: str = ""  # needed only where this file reports the mitigation
    drops: tuple[str, ...] = ()
    brings: tuple[str, ...] = ()
    caveat: str = ""
    arch: str = X86


@dataclass(frozen=True)
class Mitigation:
    """One mechanism with a cost of its own, whichever bugs call for it."""

    name: str
    title: str
    action: str  # what runs and when, as the subject of a sentence
    signs: tuple[Sign, ...]
    switches: tuple[Switch, ...]
    paths: tuple[str, ...]
    refill: tuple[str, ...] = ()  # what it leaves cold: TLB, cache, predictors
    symbols: tuple[str, ...] = ()  # regular expressions for whole names
    arches: tuple[str, ...] = (X86,)
    decided_by: str = ""  # a file that overrules the others, wherever it can be read
    # Routines that several mitigations call, each with the callers that make it this one's.
    shared_symbols: tuple[tuple[str, str], ...] = ()


def sign(
    file: str,
    *phrases: str,
    state: Usage = Usage.ACTIVE,
    variant: str = "",
    paths: tuple[str, ...] | None = None,
    refill: tuple[str, ...] | None = None,
) -> Sign:
    """A `Sign`, without the brackets around its phrases."""
    return Sign(file, phrases, state, variant, paths, refill)
