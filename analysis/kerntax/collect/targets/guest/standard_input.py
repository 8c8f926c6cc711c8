"""Give the recorder in a guest a standard input that is like ours."""

import os
import stat
from pathlib import Path

from kerntax.collect.children import holds_data
from kerntax.model.errors import InputError

_COMMON_DEVICES = ("/dev/null", "/dev/zero", "/dev/random", "/dev/urandom")
_CHUNK_BYTES = 1 << 20


def opening_command(descriptor: int | None, folder: Path) -> str:
    """The shell command with which init.sh opens it. `folder` is the one that it has as $home."""
    if descriptor is None:
        return "exec </dev/null"
    status = os.fstat(descriptor)
    if stat.S_ISFIFO(status.st_mode) or stat.S_ISSOCK(status.st_mode):
        # The recorder never reads a pipe. It only asks whether there is anything in it.
        fill = "; echo >&0" if holds_data(descriptor) else ""
        return f"pipe=$home/guest/input; [ -p $pipe ] || mkfifo $pipe; exec <>$pipe{fill}"
    name = os.readlink(f"/proc/self/fd/{descriptor}")  # noqa: PTH115
    if name in _COMMON_DEVICES or _is_shared_whole(descriptor, name):
        (folder / "input").symlink_to(name)
    elif stat.S_ISREG(status.st_mode):
        _copy_rest(descriptor, folder / "input")
    else:
        raise InputError(f"a guest cannot read {name}: give standard input a file, or /dev/null")
    return "exec <$home/input"


def is_shared(path: str) -> bool:
    """Whether a guest sees the host's file at `path`, and not one of its own."""
    return not path.startswith(("/dev/", "/proc/", "/sys/"))


def _is_shared_whole(descriptor: int, name: str) -> bool:
    return (
        is_shared(name)
        and os.access(name, os.R_OK)
        and Path(name).is_file()
        and os.path.samestat(Path(name).stat(), os.fstat(descriptor))
        and not os.lseek(descriptor, 0, os.SEEK_CUR)
    )


def _copy_rest(descriptor: int, copy: Path) -> None:
    """The position stays as it is, for the next boot."""
    start = os.lseek(descriptor, 0, os.SEEK_CUR)
    with copy.open("wb") as file:
        while chunk := os.pread(descriptor, _CHUNK_BYTES, start + file.tell()):
            file.write(chunk)
