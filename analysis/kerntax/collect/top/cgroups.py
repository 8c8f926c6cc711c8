"""Find cgroups of version 2 by path, and their paths by id."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from kerntax.model.errors import InputError

_MOUNTS = Path("/proc/self/mountinfo")
_ESCAPE = re.compile(rb"\\([0-7]{3})")


def find_mount() -> Path | None:
    """/sys/fs/cgroup on most machines, and a folder below it where version 1 is also in use."""
    for line in _MOUNTS.read_bytes().splitlines():
        fields, _, system = line.partition(b" - ")
        if system.startswith(b"cgroup2 "):
            place = _ESCAPE.sub(lambda code: bytes([int(code[1], 8)]), fields.split()[4])
            return Path(os.fsdecode(place))
    return None


def find_cgroup(name: str) -> Path:
    """The folder for a full path, or for a name as /proc/PID/cgroup and systemd give it."""
    mount = find_mount()
    if mount is None:
        raise InputError("--cgroup needs cgroup version 2, which is not mounted here. Use -p")
    for folder in mount / name.lstrip("/"), Path(name).absolute():
        if name and folder.is_dir() and folder.stat().st_dev == mount.stat().st_dev:
            return folder
    raise InputError(
        f"there is no cgroup '{name}' in {mount}. The line of /proc/PID/cgroup that starts with "
        "0:: names a process's own"
    )


class CgroupNames:
    """Paths for ids. The tree is read again only when an id is new."""

    def __init__(self) -> None:
        self._mount = find_mount()
        self._paths: dict[int, str] = {}

    def of(self, ids: Iterable[int]) -> dict[int, str]:
        wanted = set(ids)
        if not wanted <= self._paths.keys():
            # One that was just removed keeps the path that it had.
            before = {i: self._paths.get(i, f"(cgroup {i}: removed or hidden)") for i in wanted}
            self._paths = before | dict(self._walk())
        return {number: self._paths[number] for number in wanted}

    def _walk(self) -> Iterator[tuple[int, str]]:
        pending = [(str(self._mount), "")] if self._mount else []
        while pending:
            folder, path = pending.pop()
            try:
                yield Path(folder).stat().st_ino, path or "/"
                with os.scandir(folder) as entries:
                    pending += ((e.path, f"{path}/{e.name}") for e in entries if e.is_dir())
            except OSError:  # removed meanwhile, or closed to us
                continue
