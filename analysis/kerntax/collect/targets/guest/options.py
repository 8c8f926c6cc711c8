"""The virtual machine that a guest gets."""

import math
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, get_args

from kerntax.model.errors import InputError

Accelerator = Literal["auto", "kvm", "tcg"]
ACCELERATORS: tuple[Accelerator, ...] = get_args(Accelerator)

MAX_CPUS = 255
MIN_MEMORY_MB = 256


@dataclass(frozen=True)
class GuestOptions:
    """How to run QEMU. The same options suit every boot of one comparison."""

    qemu_cpu: str | None = None
    """A model for QEMU's `-cpu`. By default `host` on KVM, and else the architecture's own."""
    accel: Accelerator = "auto"
    cpus: int = 2
    memory_mb: int = 2048
    """Whatever the guest writes outside the output folder takes up this memory too."""
    boot_timeout_s: float = 180
    """How long the guest may take to start the command."""
    hang_timeout_s: float = 120
    """How long it may then give no sign of life. The command itself may take any time."""
    root: Path | None = None
    """A system whose programs the guest runs in place of this machine's."""

    def __post_init__(self) -> None:
        if self.accel not in ACCELERATORS:
            raise InputError(f"unknown accelerator '{self.accel}': use auto, kvm or tcg")
        if self.qemu_cpu is not None and not re.fullmatch(r"\w[\w.,=+ -]*", self.qemu_cpu):
            raise InputError(f"'{self.qemu_cpu}' is not a CPU model: QEMU's `-cpu help` lists them")
        if self.root and not any((self.root / name).is_dir() for name in ("bin", "usr", "lib")):
            raise InputError(
                f"{self.root} holds no system: give --guest-root a folder with bin, usr or lib"
            )
        if self.root and self.root.resolve() == Path("/"):
            raise InputError("a guest sees this machine's / anyway: leave --guest-root out")
        if not 1 <= self.cpus <= MAX_CPUS:
            raise InputError(f"a guest takes 1 to {MAX_CPUS} CPUs, not {self.cpus}")
        if self.memory_mb < MIN_MEMORY_MB:
            raise InputError(f"a guest needs at least {MIN_MEMORY_MB} MB, not {self.memory_mb}")
        if not all(0 < limit < math.inf for limit in (self.boot_timeout_s, self.hang_timeout_s)):
            raise InputError("a guest's timeout must be a positive number of seconds")
