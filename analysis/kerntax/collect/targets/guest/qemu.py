"""QEMU's command line, and a QEMU process that cannot outlive us."""

import os
import re
import shutil
import signal
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from kerntax.collect.children import ending_with_us
from kerntax.collect.targets.faults import BootError
from kerntax.collect.targets.guest.options import Accelerator, GuestOptions
from kerntax.model.architectures import X86_64, Architecture
from kerntax.model.errors import InputError

LOG_TAIL_LINES = 40
# Attaching a probe patches kernel code. With a thread for each CPU, the emulator can go on running
# the old code, and the guest dies of a stray int3.
_ACCELERATORS = {"kvm": "kvm", "tcg": "tcg,thread=single"}
_KVM_FAILURE = re.compile(
    r"(KVM internal error|KVM: entry failed|KVM: unknown exit|error: kvm run failed).*"
)


def program(name: str, package: str) -> str:
    """The path of a program that guests need."""
    path = shutil.which(name) or shutil.which(name, path="/usr/sbin:/sbin")
    if path is None:
        raise InputError(f"a guest needs {name}: sudo apt-get install {package}")
    return path


def executable(architecture: Architecture = X86_64) -> str:
    """The path of QEMU."""
    return program(architecture.guest.qemu, architecture.guest.debian_package)


def command(
    image: Path,
    initramfs: Path,
    kernel_arguments: Sequence[str],
    options: GuestOptions,
    architecture: Architecture = X86_64,
) -> list[str]:
    """A machine with no network or disk, whose console is standard output. It ends on a panic."""
    machine = architecture.guest
    line = command_line(kernel_arguments, options.accel, architecture)
    model = options.qemu_cpu or ("host" if options.accel == "kvm" else machine.emulated_cpu)
    return [
        executable(architecture),
        *("-nodefaults", "-no-user-config", "-no-reboot", "-display", "none", "-nic", "none"),
        *("-name", "kerntax,debug-threads=on"),
        *("-machine", machine.board, "-accel", _ACCELERATORS[options.accel]),
        *("-cpu", model, "-smp", str(options.cpus)),
        *("-m", f"{options.memory_mb}M", "-serial", "stdio"),
        *("-kernel", str(image), "-initrd", str(initramfs), "-append", line),
    ]


def command_line(
    kernel_arguments: Sequence[str], accel: Accelerator, architecture: Architecture
) -> str:
    """The kernel's whole command line."""
    ours = [*architecture.guest.console_arguments, "panic=-1", "oops=panic"]
    if accel == "tcg" and architecture is X86_64:
        ours += emulated_clock_arguments(Path("/proc/cpuinfo").read_text())
    line = " ".join([*ours, *kernel_arguments])
    if len(os.fsencode(line)) > (most := architecture.guest.max_command_line_bytes):
        raise InputError(f"the kernel takes at most {most} bytes of arguments: use fewer")
    return line


def emulated_clock_arguments(host_cpuinfo: str) -> list[str]:
    """Kernel arguments that keep the TSC as an emulated guest's clocksource, where that is sound.

    The emulator hands every guest CPU the host's TSC, so it is as steady as the host's. The guest
    cannot know that: it times the TSC against emulated timers, fails whenever the host is busy,
    and falls back to the HPET, which makes each reading of the clock a system call.
    """
    arguments = ["no_timer_check"]  # a boot-time test of the timer that fails on a busy host
    steady = all(re.search(rf"\b{flag}_tsc\b", host_cpuinfo) for flag in ("constant", "nonstop"))
    # With a steady TSC, x86 Linux sets BogoMIPS to twice its rate in MHz.
    bogomips = re.search(r"^bogomips\s*: ([\d.]+)$", host_cpuinfo, re.M)
    if steady and bogomips:
        arguments += ["tsc=reliable", f"tsc_early_khz={round(float(bogomips[1]) * 500)}"]
    return arguments


def share(folder: Path, tag: str, *, writable: bool) -> list[str]:
    """Arguments that offer a folder to the guest over 9p. QEMU itself refuses forbidden writes."""
    name = re.sub(r"\W", "", tag)
    path = str(folder).replace(",", ",,")
    access = "" if writable else ",readonly=on"
    return [
        *("-fsdev", f"local,id={name},path={path},security_model=none,multidevs=remap{access}"),
        *("-device", f"virtio-9p-pci,fsdev={name},mount_tag={tag}"),
    ]


def connections(port_fd: int, monitor_fd: int, architecture: Architecture) -> list[str]:
    """Arguments that put a second serial port, and QMP, on two sockets that QEMU inherits."""
    return [
        *("-chardev", f"socket,id=port,fd={port_fd}", *architecture.guest.port_device),
        *("-chardev", f"socket,id=qmp,fd={monitor_fd}", "-mon", "chardev=qmp,mode=control"),
    ]


@contextmanager
def running(
    arguments: Sequence[str], log: Path, inherited: Sequence[int] = ()
) -> Iterator[subprocess.Popen[bytes]]:
    """QEMU, printing to `log`. It is killed when the block ends, or when this process does."""
    log.write_bytes(b"")
    with log.open("ab") as output:  # a file server may write to it too
        process = subprocess.Popen(
            arguments,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            pass_fds=inherited,
            start_new_session=True,  # Ctrl-C is for us; QEMU's exit would pass for a crash
            preexec_fn=ending_with_us(signal.SIGKILL),
        )
    try:
        yield process
    finally:
        process.kill()
        process.wait()


def log_tail(log: Path, lines: int = LOG_TAIL_LINES) -> list[str]:
    """The last lines of a console log, without the emulator's list of features that it lacks."""
    with log.open("rb") as file:
        file.seek(max(0, log.stat().st_size - (64 << 10)))
        text = file.read().decode(errors="replace")
    kept = [line[:200] for line in text.splitlines() if line.strip() and "TCG doesn't" not in line]
    return kept[-lines:]


def failure(what: str, log: Path) -> BootError:
    """The error for a guest that did not finish."""
    tail = "".join(f"\n  {line}" for line in log_tail(log))
    shown = f"Its console log ends:{tail}" if tail else "It printed nothing."
    return BootError(f"{what}. {shown}\nThe whole log is kept in {log}")


def kvm_failure(log: Path) -> str | None:
    """Why KVM gave up on the guest, if it did. QEMU then stays alive, with the guest paused."""
    found = next(filter(None, map(_KVM_FAILURE.search, log_tail(log, 1000))), None)
    return f"KVM cannot run the guest ({found[0].strip()})" if found else None


def how_it_ended(status: int, log: Path) -> str:
    """Why QEMU exited before the guest's work was done."""
    if status < 0:
        return f"QEMU was killed by signal {-status}"
    if status > 0:
        return f"QEMU failed with status {status}"
    for line in log_tail(log, 1000):
        if panic := re.search(r"Kernel panic - not syncing: (.*)", line):
            return f"the guest's kernel panicked ({panic[1].strip()})"
    return "the guest stopped early"
