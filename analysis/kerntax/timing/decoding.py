"""Turn a file in any common encoding and line ending into UTF-8 with plain newlines."""

import codecs
import re
from dataclasses import dataclass
from pathlib import Path

from kerntax.errors import InputError

MAX_BYTES = 1 << 30
MAX_LINES = 20_000_000
MAX_LINE_BYTES = 1 << 20

_SNIFFED_BYTES = 4096
_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_CONTAINERS = (
    ((b"\x1f\x8b", b"\x28\xb5\x2f\xfd", b"\xfd7zXZ", b"BZh91AY"), "compressed. Unpack it first"),
    ((b"PK\x03\x04", b"\xd0\xcf\x11\xe0"), "a spreadsheet or an archive. Save the table as CSV"),
    ((b"PERFILE2",), "a perf profile, with no tick times. Use `kerntax flame`"),
)


@dataclass(frozen=True)
class Text:
    """A file's content, and the name that messages call it by."""

    name: str
    data: bytes

    def error(self, problem: str, line: int | None = None) -> InputError:
        """A failure at a line, counted from 1, or in the file as a whole."""
        return InputError(f"{self.name}{'' if line is None else f', line {line}'}: {problem}")

    def line_at(self, offset: int) -> int:
        """The number of the line that holds a byte."""
        return self.data.count(b"\n", 0, offset) + 1


def read_text(path: Path) -> Text:
    """Read a file or a pipe, and stop early if it cannot be a timing file."""
    try:
        with path.open("rb") as file:
            head = file.read(_SNIFFED_BYTES)
            _encoding(Text(str(path), head))
            if path.stat().st_size > MAX_BYTES:
                raise _too_large(str(path))
            return decode(head + file.read(MAX_BYTES), str(path))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}") from error


def decode(data: bytes, name: str) -> Text:
    """Normalise `data`. Text that is neither Unicode nor marked as such is read as Windows-1252."""
    if len(data) > MAX_BYTES:
        raise _too_large(name)
    if encoding := _encoding(Text(name, data[:_SNIFFED_BYTES])):
        # An incremental decoder holds back a character that was cut in half.
        data = codecs.getincrementaldecoder(encoding)("replace").decode(data).encode()
    elif not data.isascii():
        data = data.replace(codecs.BOM_UTF8, b"")  # joined files have one each
        try:
            data = codecs.getincrementaldecoder("utf-8")().decode(data).encode()
        except UnicodeDecodeError:
            data = data.decode("cp1252", "replace").encode()
    if b"\r" in data:
        data = data.replace(b"\r\r\n", b"\n").replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    # A crash can leave a file padded with zeros, and DOS tools end one with Ctrl-Z.
    text = Text(name, data.rstrip(b"\0\x1a"))
    if not re.search(rb"\S", text.data):
        raise text.error("it is empty. Check that the benchmark wrote its results.")
    if (zero := text.data.find(b"\0")) >= 0:
        raise text.error("it has a zero byte, so it is damaged or not text.", text.line_at(zero))
    if text.data.count(b"\n") > MAX_LINES:
        raise text.error(f"it has more than {MAX_LINES:,} lines. Split it by workload or run.")
    return text


def _encoding(head: Text) -> str | None:
    """The wide encoding that a file starts in, if any."""
    data = head.data
    for signatures, what in _CONTAINERS:
        if data.startswith(signatures):
            raise head.error(f"it is {what}.")
    for mark, encoding in _BYTE_ORDER_MARKS:
        if data.startswith(mark):
            return encoding
    used = data.rstrip(b"\0")
    even, odd = used[0::2].count(0), used[1::2].count(0)
    if max(even, odd) > len(used) / 4 and min(even, odd) <= len(used) / 100:
        return "utf-16-be" if even > odd else "utf-16-le"
    if even + odd > len(used) / 100 or (data and not used):
        raise head.error("it is not text, so it is not a timing file.")
    return None


def _too_large(name: str) -> InputError:
    return InputError(f"{name}: it is over {MAX_BYTES >> 30} GiB. Split it by workload or run.")
