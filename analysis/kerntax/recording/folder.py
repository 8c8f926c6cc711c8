"""A recording's files, and the checks on the JSON in them. They may come from anyone."""

import io
import json
import math
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

import numpy as np
from numpy.typing import NDArray

from kerntax.files.folder import Folder
from kerntax.model.errors import InputError
from kerntax.recording.format import STREAMS

MAX_JSON_BYTES = 512 << 20
MAX_JSON_LINES = 10_000_000
MAX_JSON_LINE_BYTES = 1 << 20
MAX_STREAM_BYTES = 64 << 30
MAX_LOG_BYTES = 1 << 30
_LARGEST_NUMBER = 2**62

_SURROGATE = re.compile("[\ud800-\udfff]")

_T = TypeVar("_T")


class RecordingFolder(Folder):
    """Reads below a recording's folder, where no link is followed."""

    def json_lines(self, name: str) -> Iterator[object]:
        """The values in a stream. A last line that a dying recorder left unfinished is dropped."""
        data = self.read(name, MAX_JSON_BYTES)
        if data is None:
            raise self.damaged(name, "is missing")
        if data.count(b"\n") > MAX_JSON_LINES:
            raise self.damaged(name, f"has more than {MAX_JSON_LINES:,} lines")
        for number, line in enumerate(io.BytesIO(data), start=1):
            if not line.endswith(b"\n"):
                return
            if len(line) > MAX_JSON_LINE_BYTES:
                problem = f"is longer than {MAX_JSON_LINE_BYTES:,} bytes"
                raise self.damaged(f"{name}, line {number},", problem)
            yield self.parse(line, f"{name}, line {number},")

    def records(self, name: str) -> Iterator["Fields"]:
        """The objects in a stream."""
        for number, value in enumerate(self.json_lines(name), start=1):
            yield Fields(self, f"{name}, line {number},", value)

    def parse(self, data: bytes, place: str) -> object:
        try:
            return json.loads(data)
        except (ValueError, RecursionError):
            raise self.damaged(place, "is not JSON") from None

    def rows(self, stream: str) -> NDArray[np.void]:
        """A binary stream's whole rows, mapped and not read."""
        name, row = f"{stream}.bin", STREAMS[stream]
        with self.opened_file(name) as file:
            if file is None:
                raise self.damaged(name, "is missing")
            if os.fstat(file.fileno()).st_size > MAX_STREAM_BYTES:
                raise self.damaged(name, f"is larger than {MAX_STREAM_BYTES:,} bytes")
            count = written_bytes(file) // row.itemsize
            return np.memmap(file, row, "r", shape=count) if count else np.empty(0, row)

    def log(self, name: str) -> bytes:
        """Something that a workload wrote. `name` comes from the recording, so it is checked."""
        folder, _, leaf = name.partition("/")
        if folder != "output" or "/" in leaf or "\0" in leaf or not leaf.endswith(".log"):
            raise self.damaged("runs.jsonl", f"names the file {name!r}, which is not a log")
        data = self.read(name, MAX_LOG_BYTES)
        if data is None:
            raise self.damaged(name, "is missing")
        return data


@dataclass(frozen=True)
class Fields:
    """A JSON object whose values are checked as they are taken."""

    folder: RecordingFolder
    place: str
    value: Any

    def __post_init__(self) -> None:
        if not isinstance(self.value, dict):
            raise self.folder.damaged(self.place, "does not hold a JSON object")

    def wrong(self, key: str) -> InputError:
        return self.folder.damaged(self.place, f"has no usable {key!r}")

    def need(self, key: str, kind: type[_T]) -> _T:
        value = self.value.get(key)
        if kind is float and type(value) is int and abs(value) < _LARGEST_NUMBER:
            value = float(value)
        if type(value) is not kind or not _usable(value):
            raise self.wrong(key)
        return value

    def maybe(self, key: str, kind: type[_T]) -> _T | None:
        return None if self.value.get(key) is None else self.need(key, kind)

    def list_of(self, key: str, kind: type[_T]) -> tuple[_T, ...]:
        values = self.need(key, list)
        if not all(type(value) is kind and _usable(value) for value in values):
            raise self.wrong(key)
        return tuple(values)

    def inner(self, key: str) -> "Fields":
        return Fields(self.folder, self.place, self.need(key, dict))

    def mapping(self, key: str, kind: type[_T]) -> dict[str, _T]:
        inner = self.inner(key)
        return {name: inner.need(name, kind) for name in inner.value}


def written_bytes(file: BinaryIO) -> int:
    """A stream's size up to its first hole, where a crash or a sparse file left nothing."""
    size = os.fstat(file.fileno()).st_size
    try:
        hole = os.lseek(file.fileno(), 0, os.SEEK_HOLE)
    except OSError:  # it is empty, or its file system cannot tell
        return size
    os.lseek(file.fileno(), 0, os.SEEK_SET)
    # No stream has two rows of zeros, and file systems have reported holes that were not there.
    return size if any(os.pread(file.fileno(), 256, hole)) else hole


def is_text(value: object) -> bool:
    """JSON can spell half of a surrogate pair, which no output could encode."""
    return isinstance(value, str) and (value.isascii() or not _SURROGATE.search(value))


def _usable(value: object) -> bool:
    if isinstance(value, str):
        return is_text(value)
    if isinstance(value, int | float):
        return abs(value) < _LARGEST_NUMBER and not math.isnan(value)
    return True


def find_recordings(path: Path, depth: int = 4) -> list[Path]:
    """`path` if it is a recording, else those below it, as a run with several boots leaves them."""
    if (path / "manifest.json").exists():
        return [path]
    below = sorted(child for child in path.iterdir() if child.is_dir() and not child.is_symlink())
    return [found for child in below if depth for found in find_recordings(child, depth - 1)]
