"""Unpack what a host sends back. It has no say in where that lands, and can make no link."""

import os
import shutil
import tarfile
from pathlib import Path, PurePosixPath
from typing import IO

from kerntax.collect.privileges import hand_over, make_folder
from kerntax.model.errors import MeasurementError

MAX_ENTRIES = 1_000_000
_MANIFEST, _HELD_BACK = "manifest.json", "manifest.new"


class Arrival:
    """A file or a folder on its way to `path`. It is no recording to any reader before `accept`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._folder = path.with_name(f".{path.name}.part")
        self._draft = self._folder / path.name

    def unpack(self, stream: IO[bytes]) -> None:
        """Only folders and plain files are taken. Raises TarError if the archive is damaged."""
        self.discard()
        make_folder(self._folder)
        with tarfile.open(fileobj=stream, mode="r|") as tar:
            for number, entry in enumerate(tar):
                parts = PurePosixPath(entry.name).parts
                if parts[:1] != (self.path.name,) or ".." in parts or number >= MAX_ENTRIES:
                    raise MeasurementError(
                        f"the host sent {entry.name!r}, which is no part of {self.path.name}"
                    )
                held_back = parts[1:] == (_MANIFEST,)
                place = self._draft / _HELD_BACK if held_back else self._folder.joinpath(*parts)
                if entry.isdir():
                    make_folder(place)
                elif entry.isreg() and not entry.issparse() and (data := tar.extractfile(entry)):
                    make_folder(place.parent)
                    with place.open("wb") as file:
                        shutil.copyfileobj(data, file)
                        file.flush()
                        os.fsync(file.fileno())
                    hand_over(place)

    @property
    def manifest(self) -> Path:
        """Where its manifest is until then, if it has one."""
        return self._draft / _HELD_BACK

    def accept(self) -> None:
        self._draft.replace(self.path)
        if (self.path / _HELD_BACK).is_file():
            (self.path / _HELD_BACK).replace(self.path / _MANIFEST)

    def discard(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)
