"""Under sudo: whose the files and the workloads are, and how to stop being root."""

import ctypes
import os
import pwd
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from kerntax.model.errors import InputError

_PR_SET_KEEPCAPS = 8
_CAPABILITY_VERSION_3 = 0x20080522
_CAP_DAC_READ_SEARCH = 2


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


def drop_to_caller(paths: Iterable[Path] = ()) -> None:
    """Become the user who called sudo, for good. Does nothing without sudo.

    If that user cannot reach kerntax's own installation or one of `paths`, the process keeps the
    right to read, and no other.
    """
    uid, gid = caller()
    if os.geteuid() != 0 or uid == 0:
        return
    try:
        account = pwd.getpwuid(uid)
        os.initgroups(account.pw_name, gid)
        os.environ["HOME"] = account.pw_dir
    except KeyError:
        os.setgroups([])
    needed = [path.absolute() for path in (Path(__file__), Path(os.__file__), *paths)]
    needed = [path if path.exists() else path.parent for path in needed]

    os.setresgid(gid, gid, gid)
    os.setresuid(uid, 0, 0)  # access() answers for the real user
    if all(os.access(path, os.R_OK) for path in needed if path.exists()):
        os.setresuid(uid, uid, uid)
        return
    libc = ctypes.CDLL(None, use_errno=True)
    header = (ctypes.c_uint32 * 2)(_CAPABILITY_VERSION_3, 0)
    effective_and_permitted = (ctypes.c_uint32 * 6)(*[1 << _CAP_DAC_READ_SEARCH] * 2)
    libc.prctl(_PR_SET_KEEPCAPS, 1, 0, 0, 0)
    os.setresuid(uid, uid, uid)
    if libc.capset(header, effective_and_permitted):
        raise OSError(ctypes.get_errno(), "cannot give up root's capabilities")
