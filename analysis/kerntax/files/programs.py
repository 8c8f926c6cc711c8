"""What it takes to start a program: a CPU of one architecture, and perhaps an interpreter."""

import os
import struct
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from kerntax.model.architectures import ARCHITECTURES, Architecture

_HEAD_BYTES = 64 << 10
_PT_INTERP = 3


@dataclass(frozen=True)
class Program:
    """A script has no `architecture`. Its `interpreter` has the words of its first line."""

    architecture: Architecture | None = None
    interpreter: tuple[str, ...] = ()


def read_program(path: Path) -> Program:
    """Nothing is known of a file that cannot be read, or that is no 64-bit ELF file or script."""
    with suppress(OSError, struct.error, OverflowError), path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
        if head.startswith(b"#!"):
            return Program(None, tuple(os.fsdecode(head[2:256].partition(b"\n")[0]).split()))
        if head.startswith(b"\x7fELF\2\1"):
            (machine,) = struct.unpack_from("<H", head, 18)
            found = (one for one in ARCHITECTURES if one.elf_machine == machine)
            return Program(next(found, None), _loader(head))
    return Program()


def _loader(head: bytes) -> tuple[str, ...]:
    table, size, count = struct.unpack_from("<Q14xHH", head, 32)
    for number in range(count):
        kind, start, length = struct.unpack_from("<I4xQ16xQ", head, table + number * size)
        if kind == _PT_INTERP and (name := head[start : start + length].partition(b"\0")[0]):
            return (os.fsdecode(name),)
    return ()
