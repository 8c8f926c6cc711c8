"""Under sudo, stop being root before reading a recording."""

import ctypes
import os
import pwd
from collections.abc import Iterable
from pathlib import Path

_PR_SET_KEEPCAPS = 8
_CAPABILITY_VERSION_3 = 0x20080522
_CAP_DAC_READ_SEARCH = 2


def drop_to_caller(paths: Iterable[Path] = ()) -> None:
    """Become the user who called sudo, for good. Does nothing without sudo.

    If that user cannot reach kerntax's own installation or one of `paths`, the process keeps the
    right to read, and no other.
    """
    try:
        uid = int(os.environ["SUDO_UID"])
        gid = int(os.environ.get("SUDO_GID", uid))
    except (KeyError, ValueError):
        return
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
