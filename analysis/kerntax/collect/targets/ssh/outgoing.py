"""The files that go to a host, as archives that its tar unpacks.

The workload's folder there mirrors ours, so that every relative path means the same file.
"""

import hashlib
import os
import stat
import tarfile
import tempfile
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import IO

from kerntax.collect import children
from kerntax.model.errors import InputError

INPUT = "input"
_FILES = PurePosixPath("files")
_DEVICES = ("/dev/null", "/dev/zero", "/dev/random", "/dev/urandom")


class WorkloadFiles:
    """A copy of `paths` and of standard input, so that every boot gets them as they were at first.

    `digests` has one for each file. `input` is standard input as host.sh's `run` takes it.
    """

    def __init__(self, paths: Sequence[Path], without: Collection[Path]) -> None:
        self._paths = paths
        self.digests: dict[str, str] = {}
        self.archive = tempfile.TemporaryFile(prefix="kerntax-send-")  # noqa: SIM115
        left_out = {path.resolve() for path in without}
        entries: dict[PurePosixPath, tuple[Path, bool]] = {}
        for path in sorted(paths, key=lambda path: len(self.place_of(path).parts)):
            entries |= _entries(path, self.place_of(path), left_out)
        with _archive(self.archive) as tar:
            for name, (path, follow) in _without_links_above(entries):
                if digest := _add(tar, name, path, follow):
                    self.digests[os.path.relpath(path)] = "" if _is_our_output(path) else digest
            if (here := self.place_of(Path())) not in entries:
                _add(tar, here, Path(), follow=True)
            self.input = self._add_input(tar)

    def place_of(self, path: Path) -> PurePosixPath:
        """Below the work folder. What is named by an absolute path elsewhere lands in ours."""
        whole, here = Path(os.path.abspath(path)), Path.cwd()  # noqa: PTH100 - links stay
        for named in self._paths:
            top = Path(os.path.normpath(named))
            if top.is_absolute() and whole.is_relative_to(top) and not top.is_relative_to(here):
                whole = here / top.name / whole.relative_to(top) if path.is_absolute() else whole
                break
        return _FILES.joinpath(*whole.parts[1:])

    def _add_input(self, tar: tarfile.TarFile) -> str:
        if not children.has_input():
            return os.devnull
        status, name = os.fstat(0), str(Path("/proc/self/fd/0").readlink())
        if stat.S_ISFIFO(status.st_mode) or stat.S_ISSOCK(status.st_mode):
            return "full-pipe" if children.holds_data(0) else "empty-pipe"
        if name in _DEVICES:
            return name
        if not stat.S_ISREG(status.st_mode):
            raise InputError(f"a host cannot read {name}: give standard input a file, or /dev/null")
        entry, start = tarfile.TarInfo(INPUT), os.lseek(0, 0, os.SEEK_CUR)
        entry.size = max(status.st_size - start, 0)
        tar.addfile(entry, _Rest(start))  # type: ignore[arg-type, unused-ignore]
        return INPUT


class _Rest:
    """Reads standard input without moving its position, which other hosts' processes share."""

    def __init__(self, start: int) -> None:
        self._position = start

    def read(self, size: int) -> bytes:
        data = os.pread(0, size, self._position)
        self._position += len(data)
        return data


def pack(path: Path, name: str, stream: IO[bytes]) -> None:
    """Write an archive that has the file or folder `path` as `name`."""
    with _archive(stream) as tar:
        for inner, (source, follow) in _entries(path, PurePosixPath(name), ()).items():
            _add(tar, inner, source, follow)


def _archive(stream: IO[bytes]) -> tarfile.TarFile:
    return tarfile.open(fileobj=stream, mode="w|", format=tarfile.GNU_FORMAT)


def _entries(
    path: Path, name: PurePosixPath, left_out: Collection[Path], follow: bool = True
) -> dict[PurePosixPath, tuple[Path, bool]]:
    """Each file's place, its source, and whether to follow it: a link is, if it was named."""
    found = {name: (path, follow)}
    if path.is_dir() and (follow or not path.is_symlink()):
        for child in sorted(path.iterdir()):
            if not child.is_dir() or child.resolve() not in left_out:
                found |= _entries(child, name / child.name, left_out, follow=False)
    return found


def _without_links_above(
    entries: dict[PurePosixPath, tuple[Path, bool]],
) -> Iterator[tuple[PurePosixPath, tuple[Path, bool]]]:
    """tar runs as root there, and would write through a link that is on another file's path."""
    above = {parent for name in entries for parent in name.parents}
    for name, (path, follow) in sorted(entries.items()):
        yield name, (path, follow or name in above)


def _add(tar: tarfile.TarFile, name: PurePosixPath, path: Path, follow: bool) -> str | None:
    """Gives a digest of a file or a link. Devices, sockets and pipes are left out."""
    status = path.stat() if follow else path.lstat()
    entry = tarfile.TarInfo(str(name))
    entry.mode, entry.mtime = status.st_mode & 0o777, int(status.st_mtime)
    if stat.S_ISDIR(status.st_mode):
        entry.type = tarfile.DIRTYPE
        tar.addfile(entry)
    elif stat.S_ISLNK(status.st_mode):
        entry.type, entry.linkname = tarfile.SYMTYPE, str(path.readlink())
        tar.addfile(entry)
        return hashlib.sha256(os.fsencode(entry.linkname)).hexdigest()
    elif stat.S_ISREG(status.st_mode):
        entry.size = status.st_size
        with path.open("rb") as file:
            tar.addfile(entry, file)
            file.seek(0)
            return hashlib.file_digest(file, "sha256").hexdigest()
    return None


def _is_our_output(path: Path) -> bool:
    """Such as nohup.out, which is never the same twice."""
    with suppress(OSError):
        return any(os.path.samestat(path.stat(), os.fstat(stream)) for stream in (1, 2))
    return False
