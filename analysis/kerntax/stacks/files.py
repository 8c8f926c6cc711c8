"""Read a profile from a file, whose content says what it is."""

import sys
from io import BufferedReader
from itertools import chain, islice
from pathlib import Path
from typing import cast

from kerntax.files.text import ZERO_BYTES, decode_blocks, refuse_compressed
from kerntax.model.errors import InputError
from kerntax.model.notices import Notice
from kerntax.stacks import perf_data, perf_script
from kerntax.stacks.folded import is_comment, read_folded, split_line
from kerntax.stacks.limits import split_lines
from kerntax.stacks.perf_profile import profile_of_samples
from kerntax.stacks.profile import Profile

STANDARD_INPUT = Path("-")

_LINES_TO_DETECT = 200
_MAX_COMMENT_LINES = 20_000  # `perf script --header -I` prints several for each CPU


def read_profile(path: Path, *, event: str | None = None) -> Profile:
    """Read perf.data, `perf script` text or folded stacks. `-` is standard input."""
    if path == STANDARD_INPUT:
        return _read_text(cast(BufferedReader, sys.stdin.buffer), "standard input", event)
    if not perf_data.is_perf_folder(path):
        with path.open("rb") as stream:
            if not (path.is_file() and stream.peek().startswith(perf_data.MAGICS)):
                return _read_text(stream, path.name, event)
    notices: list[Notice] = []
    return profile_of_samples(perf_data.read_perf_samples(path, notices), path.name, notices, event)


def _read_text(stream: BufferedReader, name: str, event: str | None) -> Profile:
    start = stream.peek()
    if not start:
        raise InputError(f"{name} is empty. Give perf.data, `perf script` text or folded stacks.")
    if start.startswith(perf_data.MAGICS):
        raise InputError(f"{name} is perf.data in a pipe. Give its path, or pipe `perf script`.")
    refuse_compressed(start, name)

    lines = split_lines(decode_blocks(stream, name), name)
    head: list[str] = []
    telling: list[str] = []
    for line in islice(lines, _MAX_COMMENT_LINES):
        head.append(line)
        if line.strip() and (not is_comment(line) or perf_script.count_known([line])):
            telling.append(line)
        if len(telling) == _LINES_TO_DETECT:
            break
    as_perf = perf_script.count_known(telling)
    as_folded = sum(split_line(line) is not None for line in telling)
    if not telling or 2 * max(as_perf, as_folded) < len(telling):
        if any("\0" in line for line in head):
            raise InputError(f"{name}: {ZERO_BYTES}.")
        raise InputError(
            f"{name} is not perf.data, `perf script` text or folded stacks. "
            "Give one of those, or the folder of a recording."
        )
    if as_perf >= as_folded:
        notices: list[Notice] = []
        samples = perf_script.parse_samples(chain(head, lines), name, notices)
        return profile_of_samples(samples, name, notices, event)
    if event is not None:
        raise InputError(f"{name} holds folded stacks, which name no event. Leave out --event.")
    return read_folded(chain(head, lines), name)
