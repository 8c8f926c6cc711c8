"""Write a command's files: whole or not at all, and never over its input."""

import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from kerntax.model.errors import InputError
from kerntax.model.units import printable

STANDARD_STREAM = Path("-")

# What may be replaced inside a recording. None of its own files ends so.
_MADE_FROM_RECORDINGS = (
    *(".svg", ".folded", ".pb.gz", ".pprof", ".speedscope.json"),
    *(".html", ".md", ".pftrace", ".csv", ".parquet"),
)
_LONGEST_STEM = 100


def check_output(output: Path, sources: Iterable[Path], option: str = "-o") -> None:
    """Refuse, before any work is done, a file that cannot be written or that is an input."""
    if output == STANDARD_STREAM:
        return
    if output.is_dir():
        raise InputError(f"{output} is a folder. Give {option} the name of a file.")
    if not output.parent.is_dir():
        raise InputError(
            f"{output.parent} is not a folder. Create it, or give {option} another place."
        )
    if output.is_file() and any(_is_part_of(output, source) for source in sources):
        raise InputError(f"{output} is an input, and would be lost. Give {option} another name.")


def _is_part_of(output: Path, source: Path) -> bool:
    if source == STANDARD_STREAM:
        return os.path.samestat(os.fstat(sys.stdin.fileno()), output.stat())
    if source.is_dir():
        inside = output.resolve().is_relative_to(source.resolve())
        return inside and not output.resolve().name.endswith(_MADE_FROM_RECORDINGS)
    return source.exists() and output.samefile(source)


@contextmanager
def opened_output(output: Path) -> Iterator[BinaryIO]:
    """A stream that takes the place of `output` once it is complete. `-` is standard output."""
    if output == STANDARD_STREAM:
        yield sys.stdout.buffer
    elif output.exists() and not output.is_file():  # a pipe or a device must not be replaced
        with output.open("wb") as stream:
            yield stream
    else:
        target = output.resolve()
        partial = target.with_name(f".kerntax-{os.urandom(6).hex()}.partial")
        try:
            with partial.open("xb") as stream:
                yield stream
            partial.replace(target)
        except OSError as error:
            raise InputError(f"cannot write {output}: {error.strerror}") from error
        finally:
            partial.unlink(missing_ok=True)


def write_text(output: Path, text: str) -> None:
    """Write `text` as UTF-8, with a final newline."""
    write_bytes(output, (text if text.endswith("\n") or not text else f"{text}\n").encode())


def write_bytes(output: Path, data: bytes) -> None:
    with opened_output(output) as stream:
        stream.write(data)


def check_not_terminal(output: Path, form: str) -> None:
    """For a binary format."""
    if output == STANDARD_STREAM and sys.stdout.isatty():
        raise InputError(f"{form} is binary, and would garble the terminal. Give -o a file.")


def file_stems(names: Iterable[str]) -> list[str]:
    """A harmless part of a file name for each of `names`, distinct even if case is ignored."""
    stems: dict[str, str] = {}
    for name in names:
        plain = re.sub(r"[^A-Za-z0-9+=._-]+", "_", name).strip("_")[:_LONGEST_STEM] or "mode"
        stem, number = plain, 1
        while stem.lower() in stems:
            number += 1
            stem = f"{plain}-{number}"
        stems[stem.lower()] = stem
    return list(stems.values())


def say(message: str) -> None:
    """Tell the user on standard error, since a result may be on standard output."""
    print(printable(message), file=sys.stderr)


def say_lines(text: str) -> None:
    for line in text.split("\n"):
        say(line)


def say_written(output: Path | None) -> None:
    if output not in (None, STANDARD_STREAM):
        say(f"Wrote {output}")
