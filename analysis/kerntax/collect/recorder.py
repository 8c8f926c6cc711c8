"""Find and run kerntax-record."""

import fcntl
import os
import re
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from kerntax.collect.children import ending_with_us
from kerntax.files.bundled import bundled
from kerntax.model.errors import InputError, MeasurementError

NAME = "kerntax-record"
_KILLED = 128  # a shell adds the signal's number to this
_PROGRESS = re.compile(r"progress (\d+) (\d+) (.*)")

OnProgress = Callable[[int, int, str], None]
"""Called with the steps done, the steps planned, and what is happening now."""


def executable() -> Path:
    """The recorder that the wheel carries, or else the one built in a checkout."""
    path = bundled(f"bin/{NAME}", f"build/{NAME}")
    if not path.is_file():
        raise MeasurementError(f"{NAME} is not built: run `make` in the checkout")
    return path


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


def status_behind_shell(status: int) -> int:
    """A shell's exit status as `subprocess` would give it: -N after signal N."""
    return _KILLED - status if 0 < status - _KILLED <= signal.SIGSYS else status


class Transcript:
    """Sorts the lines that the recorder prints with --progress-lines."""

    def __init__(self, on_progress: OnProgress) -> None:
        self._on_progress = on_progress
        self._message: list[str] = []

    def take(self, line: str) -> None:
        """Take one line of its standard error."""
        line = line.rstrip("\n")
        # Once it has begun to explain a failure, it may be quoting the workload.
        step = None if NAME in "".join(self._message[-20:]) else _PROGRESS.fullmatch(line)
        if step:
            self._on_progress(int(step[1]), int(step[2]), step[3])
        else:
            self._message.append(line)

    def check(self, status: int) -> None:
        """Raise what the recorder said, unless it succeeded."""
        if status == 0:
            return
        message = "\n".join(self._message).removeprefix(f"{NAME}: ").expandtabs()
        if status < 0:
            message = f"{NAME} was killed by {signal.Signals(-status).name}. Finished runs are kept"
        failure = InputError if status == InputError.exit_status else MeasurementError
        raise failure(message or f"{NAME} ended with exit status {status}")


@contextmanager
def _obeying_signals(process: "subprocess.Popen[str]") -> Iterator[None]:
    """The recorder decides what Ctrl-C means: when attached, it is the normal way to finish."""
    numbers = signal.SIGINT, signal.SIGTERM
    before = [signal.signal(n, lambda number, _: process.send_signal(number)) for n in numbers]
    try:
        yield
        process.wait()
    finally:
        process.terminate()
        for number, handler in zip(numbers, before, strict=True):
            signal.signal(number, handler)


def record(arguments: Sequence[str], on_progress: OnProgress = lambda *_: None) -> None:
    """Run the recorder with its own command-line arguments, and our standard input."""
    transcript = Transcript(on_progress)
    process = subprocess.Popen(
        [executable(), "--progress-lines", *arguments],
        stdin=None if has_input() else subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        encoding="utf-8",
        errors="surrogateescape",
        preexec_fn=ending_with_us(signal.SIGTERM),
    )
    with process, _obeying_signals(process):
        for line in process.stderr or ():
            transcript.take(line)
    transcript.check(process.returncode)
