"""checksums.jsonl: a changed bit in a row can look as plausible as the truth."""

import os
import zlib
from collections import deque
from typing import Annotated

from msgspec import Meta

from kerntax.model.notices import Notice
from kerntax.recording.folder import MAX_STREAM_BYTES, RecordingFolder, written_bytes
from kerntax.recording.format import STREAMS

_NAME = "checksums.jsonl"
_JSON_STREAMS = ("runs.jsonl", "calibration.jsonl", "names.jsonl")
_PIECE_BYTES = 1 << 20

# For each stream, how many bytes it had, and their CRC-32.
_Line = dict[str, tuple[Annotated[int, Meta(ge=0, le=MAX_STREAM_BYTES)], int]]


def check_streams(folder: RecordingFolder) -> list[Notice]:
    """Refuse rows that have changed since they were recorded, and warn of JSON that has.

    People edit JSON on purpose, to leave out a run or a name. What was added after the last
    checksum is not checked, and neither is a recording without any.
    """
    present = os.path.lexists(folder.root / _NAME)
    lines = deque(folder.lines(_NAME, _Line) if present else (), maxlen=1)
    if not lines:
        return []
    for name in (f"{stream}.bin" for stream in STREAMS):
        if problem := _problem(folder, lines[0], name):
            raise folder.damaged(name, problem)
    changed = [name for name in _JSON_STREAMS if _problem(folder, lines[0], name)]
    if not changed:
        return []
    message = (
        f"{' and '.join(changed)} in {folder.root} changed after it was recorded, so any figure "
        f"may be wrong. Copy it again, or remove {_NAME} if you edited it."
    )
    return [Notice("changed-recording", message)]


def _problem(folder: RecordingFolder, line: _Line, name: str) -> str | None:
    stream = name.partition(".")[0]
    if stream not in line:
        raise folder.damaged(_NAME, f"has no `{stream}`")
    size, stated = line[stream]
    checksum = 0
    with folder.opened_file(name) as file:
        if file is None or written_bytes(file) < size:
            return "is cut short"
        for start in range(0, size, _PIECE_BYTES):
            checksum = zlib.crc32(file.read(min(_PIECE_BYTES, size - start)), checksum)
    return None if checksum == stated else "does not match its checksum"
