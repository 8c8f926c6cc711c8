"""One boot of a guest, from preparing it to its command's exit status."""

import os
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from kerntax.collect.guest import initramfs, job, pinning, qemu
from kerntax.collect.guest.kernel import Kernel, modules_remedy
from kerntax.collect.guest.options import GuestOptions
from kerntax.model.errors import InputError, MeasurementError

KVM_DEVICE = Path("/dev/kvm")
# On a working KVM a kernel boots in a few seconds. Some nested ones start and then crawl or hang.
KVM_TRIAL_S = 30
MAX_HEARTBEAT_S = 10
MAX_LINE_BYTES = 64 << 10
MAX_STDOUT_BYTES = 1 << 20
POLL_S = 0.1


@dataclass(frozen=True)
class BootResult:
    """How a command ended in a guest, and on what."""

    status: int
    """The exit status as a shell gives it: 128 + N after signal N, 127 if it was not found."""
    stdout: str
    """The last MAX_STDOUT_BYTES of its standard output."""
    accel: Literal["kvm", "tcg"]
    """What ran the guest. Pin it for the other boots of a comparison, so that all are alike."""
    qemu_cpu: str
    kvm_failure: str | None
    """Why `auto` emulated."""


class _Unfinished(Exception):
    """The guest hung, panicked or never ran."""


def boot(
    kernel: Kernel,
    kernel_arguments: Sequence[str],
    command: Sequence[str],
    output_dir: Path,
    options: GuestOptions,
    on_line: Callable[[str], None],
    *,
    console_log: Path | None = None,
    input_fd: int | None = None,
) -> BootResult:
    """Boot `kernel` and run `command` in it as root, with our working directory and environment.

    The guest sees the host's files at their own paths. What it writes in `output_dir`, which is
    created, reaches the host; every other write is gone with the guest. Its only network is
    loopback. `on_line` gets each line of the command's standard error as it comes. Its standard
    input is the file behind `input_fd`. Of a pipe it learns only whether there is data in it.

    The console goes to `console_log`, or else to a temporary file that is kept only on failure.
    A guest that hangs or panics raises MeasurementError; a command that fails does not.
    """
    if not command:
        raise InputError("there is no command to run in the guest")
    qemu.executable()
    output_dir.mkdir(parents=True, exist_ok=True)
    output_dir = output_dir.resolve()
    if options.accel == "kvm" and (obstacle := _kvm_obstacle()):
        raise MeasurementError(f"KVM cannot be used: {obstacle}. Use --accel tcg to emulate")

    with tempfile.TemporaryDirectory(prefix="kerntax-guest-") as name:
        scratch = Path(name).resolve()
        job.write(
            scratch / "start",
            command,
            output_dir=output_dir,
            release=kernel.release,
            modules=initramfs.build(kernel, scratch / "initramfs"),
            heartbeat_s=max(1, min(MAX_HEARTBEAT_S, int(options.hang_timeout_s / 5))),
            config=kernel.config,
            input_fd=input_fd,
        )
        log = console_log or scratch / "console.log"
        guest = _Guest(kernel, kernel_arguments, output_dir, options, on_line, scratch, log)
        try:
            return guest.run()
        except _Unfinished as reason:
            what = f"{' '.join([kernel.label, *kernel_arguments])}: {reason}"
            if not (guest.started or kernel.config or kernel.modules):
                what += f". It may need its modules. {modules_remedy(kernel)}"
            raise qemu.failure(what, console_log or _keep(log)) from None


def _kvm_obstacle() -> str | None:
    try:
        os.close(os.open(KVM_DEVICE, os.O_RDWR))
    except OSError as error:
        return f"{KVM_DEVICE}: {error.strerror}"
    return None


def _keep(log: Path) -> Path:
    descriptor, name = tempfile.mkstemp(prefix="kerntax-console-", suffix=".log")
    os.close(descriptor)
    return log.replace(name)


@dataclass(frozen=True)
class _Guest:
    """The host's side of init.sh."""

    kernel: Kernel
    kernel_arguments: Sequence[str]
    output_dir: Path
    options: GuestOptions
    on_line: Callable[[str], None]
    scratch: Path
    log: Path

    @property
    def reply(self) -> Path:
        return self.scratch / "reply"

    @property
    def started(self) -> bool:
        return (self.reply / "alive").exists()

    def run(self) -> BootResult:
        timeout_s = self.options.boot_timeout_s
        if self.options.accel != "auto":
            return self._run_on(self.options.accel, timeout_s)
        kvm_failure = _kvm_obstacle()
        if kvm_failure is None:
            try:
                return self._run_on("kvm", min(timeout_s, KVM_TRIAL_S))
            except _Unfinished as reason:
                if self.started:  # the command may have left output, and must not run twice
                    raise
                kvm_failure = ": ".join([str(reason), *qemu.log_tail(self.log, 1)])
        return self._run_on("tcg", timeout_s, kvm_failure)

    def _run_on(
        self, accel: Literal["kvm", "tcg"], start_timeout_s: float, kvm_failure: str | None = None
    ) -> BootResult:
        self.reply.mkdir(exist_ok=True)
        for name in ("stdout", "stderr", "status"):
            (self.reply / name).touch()
        arguments = [
            *qemu.command(
                self.kernel.image,
                self.scratch / "initramfs",
                ["init=/init", *self.kernel_arguments],
                self.options,
                accel,
            ),
            *qemu.share(self.scratch / "start", initramfs.ROOT_TAG, writable=False),
            *qemu.share(Path("/"), "host", writable=False),
            *qemu.share(self.reply, "reply", writable=True),
            *qemu.share(self.output_dir, "output", writable=True),
        ]
        with (
            qemu.running(arguments, self.log) as process,
            (self.reply / "stderr").open("rb", buffering=0) as stderr,
        ):
            lines = Lines(self.on_line)
            try:
                status = self._wait(
                    process, accel, start_timeout_s, lambda: lines.feed(stderr.read())
                )
            finally:
                lines.finish()
        model = qemu.cpu_model(self.options, accel)
        return BootResult(status, self._stdout(), accel, model, kvm_failure)

    def _wait(
        self,
        process: subprocess.Popen[bytes],
        accel: Literal["kvm", "tcg"],
        start_timeout_s: float,
        relay: Callable[[], None],
    ) -> int:
        beats = 0
        to_pin = accel == "kvm"
        deadline = time.monotonic() + start_timeout_s
        while True:
            # In this order, so that whatever was written before the end is seen.
            now = time.monotonic()
            ended = process.poll()
            status = (self.reply / "status").read_text()
            relay()
            if status.endswith("\n"):
                return int(status)
            if ended is not None:
                raise _Unfinished(qemu.how_it_ended(ended, self.log))
            to_pin = to_pin and not pinning.pin(process.pid, self.options.cpus)
            if self.started and (size := (self.reply / "alive").stat().st_size) > beats:
                beats, deadline = size, time.monotonic() + self.options.hang_timeout_s
                # It holds the environment, and would stay on disk if we were killed.
                (self.scratch / "start/job").unlink(missing_ok=True)
            elif now > deadline:
                raise _Unfinished(
                    f"the guest hung, with no sign of life for {self.options.hang_timeout_s:g} s"
                    if beats
                    else f"the guest did not boot within {start_timeout_s:g} s"
                )
            time.sleep(POLL_S)

    def _stdout(self) -> str:
        path = self.reply / "stdout"
        with path.open("rb") as file:
            file.seek(max(0, path.stat().st_size - MAX_STDOUT_BYTES))
            return os.fsdecode(file.read())


class Lines:
    """Turns bytes that arrive in pieces into lines. An endless line is passed on in parts."""

    def __init__(self, on_line: Callable[[str], None]) -> None:
        self._on_line = on_line
        self._pending = b""

    def feed(self, data: bytes) -> None:
        *whole, self._pending = (self._pending + data).split(b"\n")
        for line in whole:
            self._on_line(os.fsdecode(line))
        if len(self._pending) > MAX_LINE_BYTES:
            self.finish()

    def finish(self) -> None:
        line, self._pending = self._pending, b""
        if line:
            self._on_line(os.fsdecode(line))
