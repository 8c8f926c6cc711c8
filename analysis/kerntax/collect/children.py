"""Child processes: what they start with, the signals that reach them, and their end when we end."""

import ctypes
import fcntl
import os
import signal
import subprocess
import sys
import termios
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

_PR_SET_PDEATHSIG = 1
_KILLED = 128  # a shell adds the signal's number to this
ECHO_S = 1  # one Ctrl-C can arrive twice: from the terminal, and passed on by sudo

_stopped_at = [-float(ECHO_S)]

OnLine = Callable[[str], None]


def has_input() -> bool:
    """Whether our standard input is for the workload: open for reading, and no terminal."""
    return (
        sys.__stdin__ is not None  # or descriptor 0 may by now be a file of our own
        and not os.isatty(0)
        and fcntl.fcntl(0, fcntl.F_GETFL) & os.O_ACCMODE != os.O_WRONLY
    )


def input_file() -> Path | None:
    """The file on our standard input, if it has a name."""
    path = Path("/proc/self/fd/0").resolve()
    return path if has_input() and path.is_file() else None


def holds_data(pipe: int) -> bool:
    with suppress(OSError):  # a socket that only listens
        return bool(int.from_bytes(fcntl.ioctl(pipe, termios.FIONREAD, bytes(4)), sys.byteorder))
    return False


def stopping_signals() -> list[int]:
    """Those with which the user ends kerntax."""
    hung_up = signal.getsignal(signal.SIGHUP) != signal.SIG_IGN  # as it is under nohup
    return [signal.SIGINT, signal.SIGTERM, *[signal.SIGHUP] * hung_up]


@contextmanager
def when_stopped(act: Callable[[], object]) -> Iterator[None]:
    """In the block, each Ctrl-C or signal like it calls `act`, and its echo does nothing."""

    def handle(*_: object) -> None:
        if time.monotonic() - _stopped_at[0] > ECHO_S:
            _stopped_at[0] = time.monotonic()
            act()

    with ExitStack() as afterwards:
        for number in stopping_signals():
            afterwards.callback(signal.signal, number, signal.signal(number, handle))
        yield


def run(
    command: Sequence[str],
    on_line: OnLine,
    signals: Sequence[int],
    pass_on: Callable[[int], int],
    stdout: int = subprocess.DEVNULL,
) -> int:
    """Run a child with our standard input, and give `on_line` each line of its standard error.

    Meanwhile `signals` are the child's to obey: for each it is sent what `pass_on` gives. It gets
    SIGTERM if we end first.
    """
    process = subprocess.Popen(
        command,
        stdin=None if has_input() else subprocess.DEVNULL,
        stdout=stdout,
        stderr=subprocess.PIPE,
        encoding="utf-8",
        errors="surrogateescape",
        preexec_fn=ending_with_us(signal.SIGTERM),
    )
    with process, ExitStack() as afterwards:
        afterwards.callback(process.terminate)
        for number in signals:
            before = signal.signal(number, lambda got, _: process.send_signal(pass_on(got)))
            afterwards.callback(signal.signal, number, before)
        for line in process.stderr or ():
            on_line(line.removesuffix("\n"))
        return process.wait()


def status_behind_shell(status: int) -> int:
    """A shell's exit status as `subprocess` would give it: -N after signal N."""
    return _KILLED - status if 0 < status - _KILLED <= signal.SIGSYS else status


def ending_with_us(number: int) -> Callable[[], None]:
    """A `preexec_fn` for a child that gets the signal `number` when we end, even by `kill -9`."""
    prctl, parent = ctypes.CDLL(None).prctl, os.getpid()

    def arrange() -> None:
        prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(number))
        if os.getppid() != parent:
            os._exit(1)

    return arrange


def with_variables(
    command: Sequence[str], variables: Mapping[str, str], *, alone: bool = False
) -> list[str]:
    """A command line that runs `command` with `variables`, and if `alone` with no others."""
    settings = [f"{name}={value}" for name, value in variables.items()]
    # env would take such a program for one more variable.
    launcher = ["/usr/bin/nice", "-n", "0", "--"] if "=" in command[0] else []
    # By its path, because busybox's env would run its own applet in place of the user's `sort`.
    return ["/usr/bin/env", *(["-i", "--"] if alone else []), *settings, *launcher, *command]
