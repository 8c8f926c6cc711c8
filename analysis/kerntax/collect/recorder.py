"""Find and run kerntax-record."""

import os
import re
import signal
import subprocess
from collections.abc import Callable, Sequence
from pathlib import Path

from kerntax.collect import children
from kerntax.files.bundled import bundled_recorder, cross_built
from kerntax.model.architectures import NATIVE, Architecture
from kerntax.model.errors import InputError, MeasurementError

NAME = "kerntax-record"
_PROGRESS = re.compile(r"progress (\d+) (\d+) (.*)")

OnProgress = Callable[[int, int, str], None]
"""Called with the steps done, the steps planned, and what is happening now."""


def executable(architecture: Architecture = NATIVE) -> Path:
    """The recorder that the wheel carries, or else the one built in a checkout."""
    if architecture is not NATIVE:
        return cross_built(architecture, NAME)
    path = bundled_recorder()
    if not path.is_file():
        raise MeasurementError(f"{NAME} is not built: run `make` in the checkout")
    return path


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


def labels(commands: Sequence[str]) -> list[tuple[str, str]]:
    """The label and the command that the recorder makes of each `--command`."""
    words = [f"--command={command}" for command in commands]
    result = subprocess.run([executable(), "--labels", *words], capture_output=True, check=False)
    transcript = Transcript(lambda *_: None)
    transcript.take(os.fsdecode(result.stderr))
    transcript.check(result.returncode)
    fields = os.fsdecode(result.stdout).split("\0")
    return list(zip(fields[:-1:2], fields[1::2], strict=True))


def record(arguments: Sequence[str], on_progress: OnProgress = lambda *_: None) -> None:
    """Run the recorder with its own command-line arguments, and our standard input."""
    transcript = Transcript(on_progress)
    command = [str(executable()), "--progress-lines", *arguments]
    # The recorder decides what Ctrl-C means: when attached, it is the normal way to finish.
    signals = signal.SIGINT, signal.SIGTERM
    transcript.check(children.run(command, transcript.take, signals, lambda same: same))
