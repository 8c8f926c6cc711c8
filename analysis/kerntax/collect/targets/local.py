"""This machine. It is never rebooted, and the recorder refuses a mode that is not in force."""

import os
import signal
import subprocess
import time
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from kerntax.collect import children
from kerntax.collect.children import ECHO_S, OnLine
from kerntax.collect.targets import Target
from kerntax.machine import Machine, read_machine
from kerntax.machine.mitigations.detect import in_force
from kerntax.model.boot_schedule import Boot


class LocalTarget(Target):
    booted: Machine
    local = True

    def __init__(self) -> None:
        self.booted = read_machine(Path("/"))
        self.cpus = sorted(os.sched_getaffinity(0))
        self.uid = os.geteuid()

    def boot(self, boot: Boot, folder: Path) -> AbstractContextManager[object]:
        return nullcontext()

    def run(self, command: Sequence[str], on_line: OnLine, lock: int | None = None) -> int:
        """Ctrl-C, or our death, sends it SIGTERM so that it tidies up. A second sends SIGUSR1."""
        signalled: list[float] = []

        def pass_on(_: int) -> int:
            signalled.append(time.monotonic())
            return signal.SIGUSR1 if signalled[-1] - signalled[0] > ECHO_S else signal.SIGTERM

        stdout = subprocess.DEVNULL if lock is None else lock
        status = children.run(command, on_line, children.stopping_signals(), pass_on, stdout)
        if signalled:
            raise KeyboardInterrupt
        return status

    def fingerprint(self, boot: Boot) -> str:
        machine = self.booted
        kernel = machine.build_id or (machine.release, machine.version)
        return repr((kernel, machine.cpu_model, sorted(in_force(machine))))

    def medium(self, folder: Path) -> str:
        kind = subprocess.check_output(["stat", "-f", "-c", "%T", "--", folder], text=True)
        return "memory" if kind.strip() in ("tmpfs", "ramfs") else "disk"
