"""The text of a timing file or a watt log, within the limits of what may be read."""

import re
from dataclasses import dataclass
from pathlib import Path

from kerntax.files import text as text_files
from kerntax.model.errors import InputError

MAX_BYTES = 1 << 30
MAX_LINES = 20_000_000
MAX_LINE_BYTES = 1 << 20

_CONTAINERS = (
    ((b"\x1f\x8b", b"\x28\xb5\x2f\xfd", b"\xfd7zXZ", b"BZh91AY"), "compressed. Unpack it first"),
    ((b"PK\x03\x04", b"\xd0\xcf\x11\xe0"), "a spreadsheet or an archive. Save the table as CSV"),
    ((b"PERFILE2",), "a perf profile, with no tick times. Use `kerntax flame`"),
)


@dataclass(frozen=True)
class Text:
    """A file's content in UTF-8, and the name that messages call it by."""

    name: str
    data: bytes

    def error(self, problem: str, line: int | None = None) -> InputError:
        """A failure at a line, counted from 1, or in the file as a whole."""
        return InputError(f"{self.name}{'' if line is None else f', line {line}'}: {problem}")

    def line_at(self, offset: int) -> int:
        """The number of the line that holds a byte."""
        return self.data.count(b"\n", 0, offset) + 1


def read_text(path: Path) -> Text:
    """Read a file or a pipe, and stop as soon as it is past a limit or cannot be a timing file."""
    name, size, newlines, returns = str(path), 0, 0, 0
    try:
        with path.open("rb") as file:
            blocks = [file.read(text_files.BLOCK_BYTES)]
            _refuse_containers(blocks[0], name)
            if len(blocks[0]) == text_files.BLOCK_BYTES and not blocks[0].strip(b"\0"):
                raise _not_text(name)
            if path.stat().st_size > MAX_BYTES:
                raise _too_large(name)
            while block := blocks[-1]:
                size += len(block)
                newlines += block.count(b"\n")
                returns += 0 if newlines else block.count(b"\r")
                if size > MAX_BYTES:
                    raise _too_large(name)
                if max(newlines, returns) > MAX_LINES:
                    raise _too_long(name)
                blocks.append(file.read(text_files.BLOCK_BYTES))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}") from error
    data = b"".join(blocks)
    del blocks
    return text_of(data, name)


def text_of(data: bytes, name: str) -> Text:
    """Decode `data`, and check that it is text within the limits."""
    if len(data) > MAX_BYTES:
        raise _too_large(name)
    _refuse_containers(data, name)
    # A crash can leave a file padded with zeros, and DOS tools end one with Ctrl-Z.
    text = Text(name, text_files.decode(data, name).encode().rstrip(b"\0\x1a"))
    if not re.search(rb"\S", text.data):
        raise text.error("it is empty. Check that the benchmark wrote its results.")
    if (zero := text.data.find(b"\0")) >= 0:
        raise text.error(f"{text_files.ZERO_BYTES}.", text.line_at(zero))
    if text.data.count(b"\n") > MAX_LINES:
        raise _too_long(name)
    return text


def _refuse_containers(data: bytes, name: str) -> None:
    for signatures, what in _CONTAINERS:
        if data.startswith(signatures):
            raise InputError(f"{name}: it is {what}.")


def _not_text(name: str) -> InputError:
    return InputError(f"{name}: it is not text, so it is not a timing file.")


def _too_long(name: str) -> InputError:
    return InputError(f"{name}: it has more than {MAX_LINES:,} lines. Split it by workload or run.")


def _too_large(name: str) -> InputError:
    return InputError(f"{name}: it is over {MAX_BYTES >> 30} GiB. Split it by workload or run.")
