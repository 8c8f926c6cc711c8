"""Child processes: the variables that they start with, and their end when we end."""

import ctypes
import os
from collections.abc import Callable, Mapping, Sequence

_PR_SET_PDEATHSIG = 1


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
