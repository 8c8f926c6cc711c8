"""Keep each CPU of a KVM guest on one CPU of the host, the same in every boot.

Otherwise the host moves them at will, and a workload that is pinned in the guest is not pinned.
"""

import os
import re
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from kerntax.model.cpu_lists import cpus_in

_THREAD_NAME = re.compile(r"CPU (\d+)/\w+\n")  # under QEMU's debug-threads=on
_LOOK_S = 0.2
_IDLE_SHARE = 0.5


def pin(qemu_pid: int, guest_cpus: int) -> None:
    """Pin the CPUs of a QEMU that has started them. With too few CPUs here, none is pinned."""
    host_cpus = _host_cpus()
    if guest_cpus > len(host_cpus):
        return
    for thread in Path(f"/proc/{qemu_pid}/task").iterdir():
        with suppress(FileNotFoundError, ProcessLookupError):  # it has just ended
            if named := _THREAD_NAME.fullmatch((thread / "comm").read_text("latin-1")):
                os.sched_setaffinity(int(thread.name), {host_cpus[int(named[1])]})


def pin_emulator(qemu_pid: int) -> None:
    """Emulators that take turns meet the same noise only on the same CPU."""
    for thread in Path(f"/proc/{qemu_pid}/task").iterdir():
        with suppress(FileNotFoundError, ProcessLookupError):
            if (thread / "comm").read_text("latin-1").endswith("/TCG\n"):
                os.sched_setaffinity(int(thread.name), _host_cpus()[:1])


def best_first(idle_shares: Mapping[int, float], root: Path) -> Sequence[int]:
    """Idle cores come first, with one CPU of each, and performance cores before the others.

    Among equals the last CPU wins, as the first tends to get more interrupts.
    """
    folder = root / "sys/devices/system/cpu"
    cores = {cpu: (folder / f"cpu{cpu}/topology/core_cpus_list").read_text() for cpu in idle_shares}
    busy = {cores[cpu] for cpu, share in idle_shares.items() if share < _IDLE_SHARE}
    last_of = {cores[cpu]: cpu for cpu in sorted(cores)}
    hybrid = root / "sys/devices/cpu_core/cpus"
    performance = cpus_in(hybrid.read_text()) if hybrid.exists() else []
    return sorted(
        cores,
        key=lambda cpu: (
            cores[cpu] in busy,
            cpu != last_of[cores[cpu]],
            cpu not in performance,
            -cpu,
        ),
    )


@cache
def _host_cpus() -> Sequence[int]:
    before = _idle_seconds()
    time.sleep(_LOOK_S)
    after = _idle_seconds()
    shares = {cpu: (after[cpu] - before[cpu]) / _LOOK_S for cpu in os.sched_getaffinity(0)}
    return best_first(shares, Path("/"))


def _idle_seconds() -> dict[int, float]:
    lines = re.findall(r"^cpu(\d+) \d+ \d+ \d+ (\d+)", Path("/proc/stat").read_text(), re.M)
    return {int(cpu): int(ticks) / os.sysconf("SC_CLK_TCK") for cpu, ticks in lines}
