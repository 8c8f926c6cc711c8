"""The folder of a bisection, and its list of finished steps, from which it resumes."""

import json
from contextlib import AbstractContextManager, ExitStack
from pathlib import Path

import msgspec

from kerntax.collect.privileges import hand_over
from kerntax.explain.bisection import BisectStep, short
from kerntax.model.errors import InputError
from kerntax.studies.results_folder import is_unused, locked, save_journal

_NAME = "bisect.json"


class _Contents(msgspec.Struct):
    """`settings` is a digest of all else that decides what is measured."""

    good: str
    bad: str
    settings: str
    steps: list[BisectStep]


class Journal(AbstractContextManager["Journal"]):
    """Holds the folder against a second bisection until the block ends."""

    def __init__(self, folder: Path, good: str, bad: str, settings: str) -> None:
        self._folder, self._contents = folder, _Contents(good, bad, settings, [])
        with ExitStack() as holding:
            holding.enter_context(locked(folder, "bisection"))
            self._open()
            self._holding = holding.pop_all()

    def __exit__(self, *_: object) -> None:
        self._holding.close()

    @property
    def steps(self) -> list[BisectStep]:
        return self._contents.steps

    def add(self, step: BisectStep) -> None:
        self.steps.append(step)
        self._write()

    def _open(self) -> None:
        folder, wanted = self._folder, self._contents
        self.resumed = (folder / _NAME).exists()
        if not self.resumed:
            if not is_unused(folder / _NAME):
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
        text = json.dumps(msgspec.to_builtins(self._contents), indent=2)
        save_journal(self._folder / _NAME, text)
