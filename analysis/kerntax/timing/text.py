"""The text of a timing file or a watt log, within the limits of what may be read."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from kerntax.files.text import BLOCK_BYTES, MAX_LINE_BYTES, ZERO_BYTES, decode, refuse_compressed
from kerntax.model.errors import InputError
from kerntax.model.notices import Notice

MAX_BYTES = 1 << 30
MAX_LINES = 20_000_000
MAX_CELLS = 150_000_000

DELIMITERS = "\t;,|"
STRING = pd.ArrowDtype(pa.large_string())
Strings: TypeAlias = "pd.Series[str]"
"""Lines or cells by line number. Arrow holds them, so patterns for them are in RE2's syntax."""


@dataclass(frozen=True)
class Text:
    """A file's content, the name that messages call it by, and the warnings about it so far."""

    name: str
    content: str
    notices: list[Notice] = field(default_factory=list)

    @cached_property
    def lines(self) -> Strings:
        """Counted from 1. The last is empty if the file ends in a newline."""
        split = pc.split_pattern(pa.array([self.content], pa.large_string()), "\n").flatten()
        lines: Strings = pd.Series(split, range(1, len(split) + 1), STRING)
        if len(long := lines[lines.str.len() > MAX_LINE_BYTES]):
            problem = f"the line is over {MAX_LINE_BYTES >> 20} MiB: this is no table."
            raise self.error(problem, long.index[0])
        return lines

    def error(self, problem: str, line: int | None = None) -> InputError:
        """A failure at a line, or in the file as a whole."""
        return InputError(f"{self.name}{'' if line is None else f', line {line}'}: {problem}")

    def warn(self, code: str, message: str) -> None:
        """Add a notice about this file."""
        self.notices.append(Notice(code, f"{self.name}: {message}"))


def read_text(path: Path) -> Text:
    """Read a file or a pipe, and stop as soon as it is past a limit."""
    try:
        _check_size(str(path), path.stat().st_size, lines=0)
        with path.open("rb") as file:
            return text_of(iter(partial(file.read, BLOCK_BYTES), b""), str(path))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}") from error


def text_of(blocks: Iterable[bytes], name: str) -> Text:
    """Decode the bytes of a file, and check that they are text within the limits."""
    # A crash can leave a file padded with zeros, and DOS tools end one with Ctrl-Z.
    text = Text(name, decode(b"".join(_checked(blocks, name)), name).rstrip("\0\x1a"))
    if not text.content or text.content.isspace():
        raise text.error("it is empty. Check that the benchmark wrote its results.")
    if (zero := text.content.find("\0")) >= 0:
        raise text.error(f"{ZERO_BYTES}.", text.content.count("\n", 0, zero) + 1)
    return text


def _checked(blocks: Iterable[bytes], name: str) -> Iterator[bytes]:
    """Cells are counted by the commonest delimiter, since finding the header takes seconds."""
    size = lines = 0
    delimiters = np.zeros(len(DELIMITERS) + 1, np.int64)
    for block in blocks:
        if not size:
            _check_start(name, block)
        size += len(block)
        lines += block.count(b"\n") or block.count(b"\r")
        raw = np.frombuffer(block, np.uint8)
        ends_blanks = (raw[:-1] == ord(" ")) & (raw[1:] != ord(" "))
        marks = *(raw == ord(mark) for mark in DELIMITERS), ends_blanks
        delimiters += [np.count_nonzero(mark) for mark in marks]
        _check_size(name, size, lines)
        if delimiters.max() + lines > MAX_CELLS:
            raise InputError(f"{name}: it has over {MAX_CELLS:,} cells. Keep the columns needed.")
        yield block


def _check_start(name: str, start: bytes) -> None:
    refuse_compressed(start, name)
    if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise InputError(f"{name}: it is a spreadsheet or an archive. Save the table as CSV.")
    if start.startswith(b"PERFILE2"):
        raise InputError(f"{name}: it is a perf profile, with no tick times. Use `kerntax flame`.")
    if start == bytes(BLOCK_BYTES):
        raise InputError(f"{name}: it is not text, so it is not a timing file.")


def _check_size(name: str, size: int, lines: int) -> None:
    if size > MAX_BYTES or lines > MAX_LINES:
        large = size > MAX_BYTES
        limit = f"over {MAX_BYTES >> 30} GiB" if large else f"more than {MAX_LINES:,} lines"
        raise InputError(f"{name}: it has {limit}. Split it by workload or run.")
