"""Whose the files and the workloads are when kerntax runs under sudo."""

import os
import pwd
from contextlib import suppress
from pathlib import Path

from kerntax.errors import InputError


def caller() -> tuple[int, int]:
    """The user and group that called sudo, or else our own."""
    uid, gid = os.environ.get("SUDO_UID", ""), os.environ.get("SUDO_GID", "")
    if os.geteuid() == 0 and uid.isdecimal():
        return int(uid), int(gid if gid.isdecimal() else uid)
    return os.geteuid(), os.getegid()


def account_of(user: str | None) -> tuple[int, int]:
    """The user and group that `--user USER` means. By default, the caller's."""
    if user is None:
        return caller()
    try:
        entry = pwd.getpwuid(int(user)) if user.isdecimal() else pwd.getpwnam(user)
    except (KeyError, OverflowError):
        if user.isdecimal():
            return int(user), int(user)
        raise InputError(f"--user {user}: there is no such user") from None
    return entry.pw_uid, entry.pw_gid


def hand_over(path: Path) -> None:
    """Give the caller something that root has just made."""
    if os.geteuid() == 0:
        with suppress(PermissionError):  # some file systems have no owners to set
            os.chown(path, *caller(), follow_symlinks=False)


def make_folder(folder: Path) -> None:
    """Make `folder` and its missing parents, for the caller."""
    for path in (*reversed(folder.parents), folder):
        if not path.is_dir():
            path.mkdir(exist_ok=True)
            hand_over(path)
