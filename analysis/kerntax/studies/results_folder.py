"""A folder of results that a later command can go on with, be it a suite's or a series of boots'.

A recording counts once its manifest says that it is complete, so the end of the program at any
moment leaves nothing to reconcile.
"""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from kerntax.collect.privileges import hand_over, make_folder
from kerntax.model.errors import InputError
from kerntax.recording.folder import RecordingFolder
from kerntax.recording.format import STREAMS
from kerntax.recording.manifest import Manifest, read_manifest

ELSEWHERE = "Give -o a new folder"
MANIFEST = "manifest.json"
SET_ASIDE = "manifest.unfinished"
DAMAGED = "manifest.damaged"  # not among the recorder's files, so its folder is never deleted

_LOCK_WAIT_S = 3  # one that was killed a moment ago may still be tearing down
_RECORDERS_FILES = {
    *(MANIFEST, "manifest.new", SET_ASIDE, "machine", "output", "checksums.jsonl"),
    *("names.jsonl", "calibration.jsonl", "runs.jsonl", *(f"{name}.bin" for name in STREAMS)),
}


@contextmanager
def locked(path: Path, by: str) -> Iterator[int]:
    """Make the folder, and give a descriptor. Others are refused while any process has it open."""
    if os.path.lexists(path) and not path.is_dir():
        raise InputError(f"{path} is not a folder. {ELSEWHERE}")
    make_folder(path)
    lock = os.open(path, os.O_RDONLY | os.O_DIRECTORY)
    try:
        _take(lock, f"another {by} is recording into {path}: wait until it has ended")
        yield lock
    finally:
        os.close(lock)


def _take(lock: int, refusal: str) -> None:
    deadline = time.monotonic() + _LOCK_WAIT_S
    while True:
        try:
            return fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            if time.monotonic() > deadline:
                raise InputError(refusal) from None
        time.sleep(0.1)


def draft_of(journal: Path) -> Path:
    return journal.with_name(f".{journal.name}.new")


def save_journal(journal: Path, text: str) -> None:
    """Whole or not at all."""
    draft = draft_of(journal)
    draft.unlink(missing_ok=True)
    with draft.open("x") as file:
        file.write(text)
        file.flush()
        os.fsync(file.fileno())
    hand_over(draft)
    draft.replace(journal)


def is_unused(journal: Path) -> bool:
    """Whether the folder in which `journal` would be is missing or empty."""
    folder = journal.parent
    return not folder.is_dir() or all(entry == draft_of(journal) for entry in folder.iterdir())


def is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def is_only_a_recording(path: Path) -> bool:
    """Whether nobody has added to it."""
    return (
        is_folder(path)
        and all(entry.name in _RECORDERS_FILES for entry in path.iterdir())
        and all(entry.suffix == ".log" for entry in path.glob("output/*"))
    )


def complete(path: Path) -> Manifest | None:
    """None only if it is surely unfinished. A manifest that we cannot read may be complete."""
    if not os.path.lexists(path / MANIFEST):
        return None
    try:
        manifest = read_manifest(RecordingFolder(path))
    except InputError as error:
        remedy = "To go on without it, move that folder out of the results"
        raise InputError(f"{str(error).rstrip('.')}. {remedy}") from None
    return manifest if manifest.complete else None
