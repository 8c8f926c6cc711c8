"""Prices that others have measured, for the instructions that only the kernel can run.

The cycles are from Behrens, Belay and Kaashoek, "Performance Evolution of Mitigating Transient
Execution Attacks" (EuroSys 2022). The model numbers are those of the kernel's intel-family.h and
cpu/amd.c.
"""

import re
from typing import Literal, NamedTuple

import numpy as np

from kerntax.explain.prices.costs import Bracket
from kerntax.explain.prices.loops import LoopTimes
from kerntax.machine import Machine

Instruction = Literal["crossing", "cr3_write", "verw", "ibpb", "rsb_fill", "lfence"]


class _Generation(NamedTuple):
    vendor: str
    family: int
    models: tuple[int, ...]
    crossing: int  # syscall and sysret
    cr3_write: int | None  # None where that CPU does not need the mitigation
    verw: int | None
    ibpb: int
    rsb_fill: int
    lfence: int


_INTEL, _AMD = "GenuineIntel", "AuthenticAMD"
# fmt: off
_GENERATIONS = (
    # Broadwell, and Haswell, of which it is a shrink
    _Generation(_INTEL, 6, (0x3C, 0x3F, 0x45, 0x46, 0x3D, 0x47, 0x4F, 0x56),
                89, 206, 610, 5573, 130, 28),
    # Skylake client, which Kaby, Coffee and Comet Lake repeat
    _Generation(_INTEL, 6, (0x4E, 0x5E, 0x8E, 0x9E, 0xA5, 0xA6), 84, 191, 518, 4537, 130, 20),
    _Generation(_INTEL, 6, (0x55,), 113, None, 458, 340, 120, 15),  # Cascade Lake
    _Generation(_INTEL, 6, (0x7D, 0x7E), 50, None, None, 2455, 40, 8),  # Ice Lake client
    _Generation(_INTEL, 6, (0x6A, 0x6C), 77, None, None, 836, 69, 13),  # Ice Lake server
    _Generation(_AMD, 0x17, (*range(0x30), *range(0x50, 0x60)),  # Zen
                116, None, None, 7370, 114, 48),
    _Generation(_AMD, 0x17, (*range(0x30, 0x50), *range(0x60, 0xB0)),  # Zen 2
                99, None, None, 1088, 68, 4),
    _Generation(_AMD, 0x19, (*range(0x10), *range(0x20, 0x60)),  # Zen 3
                138, None, None, 808, 94, 30),
)
# fmt: on

# Those were tight loops on one model of each generation, with the microcode of that time.
_DOUBT = 1.5
# Later microcode has changed what IBPB empties, so no generation's own figure can be trusted.
_SET_BY_MICROCODE = ("ibpb",)
# What VERW does is the vendor's choice, and the figures for it are all Intel's.
_SET_BY_VENDOR = ("verw",)
_SLOWEST_GHZ, _USUAL_GHZ, _FASTEST_GHZ = 2, 3, 5


def published_price(instruction: Instruction, machine: Machine, loops: LoopTimes) -> Bracket | None:
    """Nanoseconds on this CPU's generation, or else on any. None where no figure applies."""
    cycles = _cycles(instruction, machine)
    if machine.emulated or not cycles:
        return None
    least, best, most = min(cycles) / _DOUBT, float(np.median(cycles)), max(cycles) * _DOUBT
    cycle_ns = loops("cycle")
    if cycle_ns[0] > 0:
        return Bracket(least * cycle_ns, best * cycle_ns, most * cycle_ns)
    ends = least / _FASTEST_GHZ, best / _USUAL_GHZ, most / _SLOWEST_GHZ
    return Bracket(*(Bracket.exactly(end).best for end in ends))


def _cycles(instruction: Instruction, machine: Machine) -> list[int]:
    cpu = re.match(r"(\w+) family ([0-9]{1,4}) model ([0-9]{1,4})\b", machine.cpu_signature or "")
    if cpu is None:
        return []
    known = [one for one in _GENERATIONS if getattr(one, instruction) is not None]
    of_vendor = [one for one in known if one.vendor == cpu[1]]
    own = [one for one in of_vendor if one.family == int(cpu[2]) and int(cpu[3]) in one.models]
    if instruction in _SET_BY_MICROCODE:
        chosen = known
    else:
        chosen = own or of_vendor or ([] if instruction in _SET_BY_VENDOR else known)
    return [getattr(one, instruction) for one in chosen]
