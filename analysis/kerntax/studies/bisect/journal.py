"""The folder of a bisection, and its list of finished steps, from which it resumes."""

import fcntl
import json
import os
from contextlib import AbstractContextManager
from pathlib import Path

import msgspec

from kerntax.collect.privileges import hand_over, make_folder
from kerntax.explain.bisection import BisectStep, short
from kerntax.model.errors import InputError

_NAME = "bisect.json"
_PARTIAL = f"{_NAME}.partial"


class _Contents(msgspec.Struct):
    """`settings` is a digest of all else that decides what is measured."""

    good: str
    bad: str
    settings: str
    steps: list[BisectStep]


class Journal(AbstractContextManager["Journal"]):
    """Holds the folder against a second bisection until the block ends."""

    def __init__(self, folder: Path, good: str, bad: str, settings: str) -> None:
        make_folder(folder)
        self._folder, self._contents = folder, _Contents(good, bad, settings, [])
        self._lock = os.open(folder, os.O_RDONLY)
        try:
            self._open()
        except BaseException:
            os.close(self._lock)
            raise

    def __exit__(self, *_: object) -> None:
        os.close(self._lock)

    @property
    def steps(self) -> list[BisectStep]:
        return self._contents.steps

    def add(self, step: BisectStep) -> None:
        self.steps.append(step)
        self._write()

    def _open(self) -> None:
        folder, wanted = self._folder, self._contents
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(f"another bisection is running in {folder}") from None
        self.resumed = (folder / _NAME).exists()
        if not self.resumed:
            if any(path.name != _PARTIAL for path in folder.iterdir()):
                raise InputError(f"{folder} holds other files: give -o a new or empty folder")
            self._write()
        try:
            self._contents = kept = msgspec.convert(
                json.loads((folder / _NAME).read_bytes()), _Contents
            )
        except (ValueError, msgspec.ValidationError) as error:
            raise InputError(f"{folder / _NAME} is damaged ({error}): give a new -o") from None
        if (kept.good, kept.bad) != (wanted.good, wanted.bad):
            raise InputError(
                f"{folder} holds the bisection from {short(kept.good)} to {short(kept.bad)}. Name "
                "those ends to resume it, or give a new -o"
            )
        if kept.settings != wanted.settings:
            raise InputError(
                f"{folder} holds a bisection with another command or other options, of which only "
                "--budget and the timeouts may change. Repeat them to resume it, or give a new -o"
            )
        (folder / ".gitignore").write_text("*\n")  # it may lie in the user's checkout
        hand_over(folder / ".gitignore")

    def _write(self) -> None:
        partial = self._folder / _PARTIAL
        with partial.open("w") as file:
            json.dump(msgspec.to_builtins(self._contents), file, indent=2)
            file.flush()
            os.fsync(file.fileno())
        hand_over(partial)
        partial.replace(self._folder / _NAME)
