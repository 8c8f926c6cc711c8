"""Bounded reads below one folder, which may have come from someone else."""

import errno
import os
import stat
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO

from kerntax.model.errors import InputError

MAX_SETTING_BYTES = 64 << 10
MAX_ENTRIES = 16384  # twice the most CPUs that Linux supports


class Folder:
    """The files below `/`, or their copies in a recording, where no link is followed."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.live = root == Path("/")

    def read(self, path: str, limit: int = MAX_SETTING_BYTES) -> bytes | None:
        """A file's contents, or None if it is not there."""
        with self.opened_file(path) as file:
            if file is None:
                return None
            try:
                # Asking for the whole limit would reserve that much memory.
                size = 0 if self.live else os.fstat(file.fileno()).st_size
                data = b"" if size > limit else file.read((size or limit) + 1)
            except OSError:
                if self.live:  # sysfs has files that open but refuse to be read
                    return None
                raise
        if max(size, len(data)) > limit:
            raise self.damaged(path, f"is larger than {limit:,} bytes")
        return data

    def text(self, path: str, limit: int = MAX_SETTING_BYTES) -> str | None:
        """A file's text without surrounding space, or None if it is absent or empty."""
        data = self.read(path, limit) or b""
        return data.decode(errors="replace").strip(" \t\r\n\0") or None

    def names(self, path: str, limit: int = MAX_ENTRIES) -> list[str]:
        """A folder's entries, in order."""
        names: list[str] = []
        with self._opened(path, stat.S_IFDIR) as descriptor:
            if descriptor is not None:
                with os.scandir(descriptor) as entries:
                    for entry in entries:
                        if len(names) == limit:
                            raise self.damaged(path, f"has more than {limit:,} entries")
                        names.append(entry.name)
        return sorted(names)

    def damaged(self, path: str, problem: str) -> InputError:
        """The error for something that no kernel and no recorder would have written."""
        remedy = "" if self.live else ": the recording is damaged, so copy or record it again"
        return InputError(f"{self.root / path} {problem}{remedy}")

    @contextmanager
    def opened_file(self, path: str) -> Iterator[BinaryIO | None]:
        """A plain file, or None if it is not there."""
        with self._opened(path, stat.S_IFREG) as descriptor:
            if descriptor is None:
                yield None
            else:
                with open(descriptor, "rb", closefd=False) as file:
                    yield file

    @contextmanager
    def _opened(self, path: str, file_type: int) -> Iterator[int | None]:
        # O_NOFOLLOW guards only a path's last part, hence the walk. O_NONBLOCK is for FIFOs.
        flags = os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY | (0 if self.live else os.O_NOFOLLOW)
        with ExitStack() as stack:
            descriptor = None
            try:
                for part in (str(self.root), *path.split("/")):
                    descriptor = os.open(part, flags, dir_fd=descriptor)
                    stack.callback(os.close, descriptor)
            except OSError as error:
                descriptor = None
                if error.errno == errno.ELOOP:
                    raise self.damaged(path, "is reached through a symbolic link") from None
                if not self.live and error.errno != errno.ENOENT:
                    raise InputError(f"{self.root / path}: {error.strerror}") from None
            if descriptor is not None and stat.S_IFMT(os.fstat(descriptor).st_mode) != file_type:
                kind = "folder" if file_type == stat.S_IFDIR else "plain file"
                raise self.damaged(path, f"is not a {kind}")
            yield descriptor
