"""git and the user's builds. Under sudo they run as its caller, so they leave nothing of root's."""

import os
import pwd
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from kerntax.collect.privileges import caller, hand_over
from kerntax.model.errors import InputError, MeasurementError

# The user's settings that would run their programs, or check out more or less than a commit.
_GIT_SETTINGS = (
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "core.sparseCheckout=false",
    "submodule.recurse=false",
    "log.showSignature=false",
    "i18n.logOutputEncoding=UTF-8",
)


def git(
    *words: str | Path, allowed: Sequence[int] = (0,), text: str = "", as_started: bool = False
) -> str:
    """What git prints, given `text` as its input.

    Only `as_started` does it heed the variables, such as GIT_DIR, that name the user's repository.
    """
    settings = [word for setting in _GIT_SETTINGS for word in ("-c", setting)]
    try:
        result: subprocess.CompletedProcess[str] = subprocess.run(
            ["git", *settings, *words],
            input=text,
            capture_output=True,
            encoding="utf-8",
            errors="surrogateescape",
            **_as_caller(as_started=as_started),
        )
    except FileNotFoundError:
        raise InputError("a bisection needs git: sudo apt-get install git") from None
    if result.returncode not in allowed:
        raise MeasurementError(f"git failed: {(result.stderr or result.stdout).strip()}")
    return result.stdout.removesuffix("\n")


def run_logged(command: Sequence[str | Path], folder: Path, log: Path) -> int:
    """Gives its exit status. All that it starts ends with it, or with us, even after `kill -9`."""
    account = _as_caller()
    watch = ["sh", "-c", "read _; kill -TERM 0"]  # its input ends when we close it or die
    with (
        log.open("ab") as output,
        subprocess.Popen(watch, stdin=subprocess.PIPE, process_group=0, **account) as watcher,
    ):
        hand_over(log)
        process = subprocess.Popen(
            command,
            cwd=folder,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            process_group=watcher.pid,
            **account,
        )
        try:
            return process.wait()
        finally:
            watcher.communicate()
            process.wait()


def home() -> Path:
    """The caller's."""
    return Path(_as_caller()["env"].get("HOME") or Path.home())


def _as_caller(*, as_started: bool = False) -> dict[str, Any]:
    """Arguments for `subprocess`."""
    dropped = () if as_started else _variables_of_a_repository()
    environment = {name: value for name, value in os.environ.items() if name not in dropped}
    uid, gid = caller()
    if uid == os.geteuid():
        return {"env": environment}
    groups = []
    with suppress(KeyError):
        account = pwd.getpwuid(uid)
        groups = os.getgrouplist(account.pw_name, gid)
        environment |= {"HOME": account.pw_dir, "USER": account.pw_name, "LOGNAME": account.pw_name}
    return {"env": environment, "user": uid, "group": gid, "extra_groups": groups}


@cache
def _variables_of_a_repository() -> list[str]:
    names = git("rev-parse", "--local-env-vars", as_started=True).split()
    return [name for name in names if not name.startswith("GIT_CONFIG")]
