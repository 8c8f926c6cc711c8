"""A recording's files, which may come from anyone. JSON is read only into declared types."""

import codecs
import io
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, BinaryIO, TypeVar

import msgspec
import numpy as np
from msgspec import Meta
from numpy.typing import NDArray

from kerntax.files.folder import Folder
from kerntax.model.errors import InputError
from kerntax.recording.format import STREAMS

HOSTS = "hosts.json"
MAX_JSON_BYTES = 512 << 20
MAX_JSON_LINES = 10_000_000
MAX_JSON_LINE_BYTES = 1 << 20
MAX_STREAM_BYTES = 64 << 30
MAX_LOG_BYTES = 1 << 30
LARGEST = 2**62  # the sum of two such numbers still fits in 64 bits

Integer = Annotated[int, Meta(gt=-LARGEST, lt=LARGEST)]
Count = Annotated[int, Meta(ge=0, lt=LARGEST)]
Positive = Annotated[int, Meta(gt=0, lt=LARGEST)]

# Python's json writes a byte that is not UTF-8 as half of a surrogate pair, which is not JSON. The
# first two choices only step over a backslash and a whole pair.
_ESCAPED_BYTE = re.compile(rb"\\\\|\\ud[89ab]..\\ud...|\\udc([89a-f][0-9a-f])")

_T = TypeVar("_T")


class _Versioned(msgspec.Struct):
    version: Positive


class RecordingFolder(Folder):
    """The folder of a recording, or of a suite's recordings."""

    def document(self, name: str, limit: int, form: str, newest: int) -> dict[str, Any] | None:
        """A JSON file of the format `form`, or None if it is absent or another program's."""
        if (data := self.read(name, limit)) is None:
            return None
        spelled = _ESCAPED_BYTE.sub(lambda one: rb"\\x" + one[1] if one[1] else one[0], data)
        content = self._parse(spelled, name)
        if not isinstance(content, dict) or content.get("format") != form:
            return None
        if (version := self.convert(content, _Versioned, name).version) > newest:
            raise InputError(
                f"{self.root / name} has format version {version}, and this kerntax reads up to "
                f"{newest}: upgrade kerntax"
            )
        return content

    def lines(self, name: str, kind: type[_T]) -> Iterator[_T]:
        """The values in a stream. A last line that a dying recorder left unfinished is dropped."""
        data = self._required(name, MAX_JSON_BYTES)
        if data.count(b"\n") > MAX_JSON_LINES:
            raise self.damaged(name, f"has more than {MAX_JSON_LINES:,} lines")
        for number, line in enumerate(io.BytesIO(data), start=1):
            if not line.endswith(b"\n"):
                return
            place = f"{name}, line {number},"
            if len(line) > MAX_JSON_LINE_BYTES:
                raise self.damaged(place, f"is longer than {MAX_JSON_LINE_BYTES:,} bytes")
            yield self.convert(self._parse(line, place), kind, place)

    def convert(self, value: object, kind: type[_T], place: str) -> _T:
        """Parsed JSON as a declared type. Keys that the type does not have are passed over."""
        try:
            return msgspec.convert(value, kind)
        except msgspec.ValidationError as error:
            raise self.damaged(place, f"cannot be used ({error})") from None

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

    def log(self, name: str, limit: int = MAX_LOG_BYTES) -> bytes:
        """Something that a workload wrote. `name` comes from the recording, so it is checked."""
        folder, _, leaf = name.partition("/")
        if folder != "output" or "/" in leaf or "\0" in leaf or not leaf.endswith(".log"):
            raise self.damaged("runs.jsonl", f"names the file {name!r}, which is not a log")
        return self._required(name, limit)

    def _required(self, name: str, limit: int) -> bytes:
        if (data := self.read(name, limit)) is None:
            raise self.damaged(name, "is missing")
        return data

    def _parse(self, data: bytes, place: str) -> object:
        try:
            return msgspec.json.decode(data.removeprefix(codecs.BOM_UTF8))
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            raise self.damaged(place, "is not JSON") from None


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


def find_recordings(path: Path, depth: int = 4) -> list[Path]:
    """`path` if it is a recording, else those below it, as a run with several boots leaves them."""
    if (path / "manifest.json").exists():
        return [path]
    if (path / HOSTS).is_file():
        raise InputError(
            f"{path} holds the results of several hosts, which are never pooled. Name one host's "
            f"folder in it, or give it alone to `kerntax compare`, `report` or `bill`"
        )
    below = sorted(child for child in path.iterdir() if child.is_dir() and not child.is_symlink())
    return [found for child in below if depth for found in find_recordings(child, depth - 1)]
