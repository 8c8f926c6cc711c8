"""This machine. It is never rebooted, and the recorder refuses a mode that is not in force."""

import os
import signal
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path

from kerntax.collect import recorder
from kerntax.collect.children import ending_with_us
from kerntax.collect.targets import OnLine, Target
from kerntax.machine import Machine, read_machine
from kerntax.machine.mitigations.detect import in_force
from kerntax.model.boot_schedule import Boot

_ECHO_S = 1  # one Ctrl-C can arrive twice: from the terminal, and passed on by sudo


class LocalTarget(Target):
    booted: Machine

    def __init__(self) -> None:
        self.booted = read_machine(Path("/"))
        self.cpus = sorted(os.sched_getaffinity(0))
        self.uid = os.geteuid()

    def boot(self, boot: Boot, folder: Path) -> AbstractContextManager[object]:
        return nullcontext()

    def run(self, command: Sequence[str], on_line: OnLine, lock: int | None = None) -> int:
        """Ctrl-C, or our death, sends it SIGTERM so that it tidies up. A second sends SIGUSR1."""
        signalled: list[float] = []

        def obey(*_: object) -> None:
            signalled.append(time.monotonic())
            again = signalled[-1] - signalled[0] > _ECHO_S
            process.send_signal(signal.SIGUSR1 if again else signal.SIGTERM)

        process = subprocess.Popen(
            command,
            stdin=None if recorder.has_input() else subprocess.DEVNULL,
            stdout=subprocess.DEVNULL if lock is None else lock,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            errors="surrogateescape",
            preexec_fn=ending_with_us(signal.SIGTERM),
        )
        with _handling_signals(obey), process:
            try:
                for line in process.stderr or ():
                    on_line(line.removesuffix("\n"))
            except BaseException:
                process.terminate()
                raise
        if signalled:
            raise KeyboardInterrupt
        return process.returncode

    def fingerprint(self, boot: Boot) -> str:
        machine = self.booted
        kernel = machine.build_id or (machine.release, machine.version)
        return repr((kernel, machine.cpu_model, sorted(in_force(machine))))

    def medium(self, folder: Path) -> str:
        kind = subprocess.check_output(["stat", "-f", "-c", "%T", "--", folder], text=True)
        return "memory" if kind.strip() in ("tmpfs", "ramfs") else "disk"


@contextmanager
def _handling_signals(handler: Callable[..., None]) -> Iterator[None]:
    numbers = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as it is under nohup
        numbers.append(signal.SIGHUP)
    before = [signal.signal(number, handler) for number in numbers]
    try:
        yield
    finally:
        for number, old in zip(numbers, before, strict=True):
            signal.signal(number, old)
