"""Read perf.data through the installed perf, which knows its versions, DWARF and JIT maps."""

import codecs
import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from kerntax.files.text import BLOCK_BYTES
from kerntax.model.errors import InputError
from kerntax.model.notices import Notice
from kerntax.stacks.limits import split_lines
from kerntax.stacks.perf_script import PerfSample, parse_samples

MAGICS = (b"PERFILE2", b"2ELIFREP")

# Inlined frames cost an addr2line process for each library, and perf drops their file names.
_OPTIONS = ("--fields", "+pid", "--ns", "--no-inline", "--show-lost-events")
# The user's settings could change the text, and debuginfod would reach for the network.
_ENVIRONMENT = {"PERF_CONFIG": os.devnull, "DEBUGINFOD_URLS": "", "LC_ALL": "C"}


def is_perf_folder(path: Path) -> bool:
    """Whether `path` is the folder that `perf record --threads` or `--kcore` writes."""
    if not (path / "data").is_file():
        return False
    with (path / "data").open("rb") as stream:
        return stream.read(len(MAGICS[0])) in MAGICS


def read_perf_samples(path: Path, notices: list[Notice]) -> Iterator[PerfSample]:
    """The samples of a perf.data in time order. Warnings are added to `notices` at the end."""
    perf = shutil.which("perf")
    if perf is None:
        raise InputError(
            f"{path} is perf.data, and perf is not installed. Install it (Debian: linux-perf), "
            "or give the output of `perf script` from the machine that recorded it."
        )
    with (
        tempfile.TemporaryFile() as errors,
        subprocess.Popen(
            [perf, "script", "--input", path.resolve(), *_OPTIONS],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=errors,
            env=os.environ | _ENVIRONMENT,
        ) as process,
    ):
        assert process.stdout
        # This is no saved file: perf prints each name's bytes as they are, and they stay so.
        output = iter(partial(process.stdout.read, BLOCK_BYTES), b"")
        blocks = codecs.iterdecode(output, "utf-8", "surrogateescape")
        try:
            yield from parse_samples(split_lines(blocks, path.name), path.name, notices)
            process.wait()
        finally:
            process.kill()
        errors.seek(0)
        said = " ".join(errors.read(600).decode(errors="replace").split())
    if process.returncode:
        raise InputError(
            f"perf could not read {path}: {said or f'status {process.returncode}'}\n"
            "If the file is whole, run `perf script` where it was recorded and give that text."
        )
    if said:
        notices.append(Notice("perf-warning", f"perf says of {path.name}: {said}"))
