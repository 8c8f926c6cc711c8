"""How much a file of stacks may hold, and reading its lines within that."""

from collections.abc import Iterable, Iterator

from kerntax.files.text import MAX_LINE_BYTES
from kerntax.model.errors import InputError
from kerntax.model.notices import Notice

MAX_BYTES = 16 << 30
MAX_DEPTH = 4096
MAX_STACKS = 2_000_000
MAX_WEIGHT = 1e30
MAX_DAMAGED_LINES = 10_000


def split_lines(blocks: Iterable[str], name: str) -> Iterator[str]:
    """The lines in blocks of text, with their endings."""
    size, rest = 0, ""
    for block in blocks:
        *lines, rest = (rest + block).split("\n")
        if max(map(len, (*lines, rest))) > MAX_LINE_BYTES:
            raise InputError(
                f"{name} has a line of over {MAX_LINE_BYTES >> 20} MiB. "
                "Give perf.data, `perf script` text or folded stacks."
            )
        size += len(block)
        if size > MAX_BYTES:
            raise InputError(
                f"{name} holds over {MAX_BYTES >> 30} GiB of text. "
                "Choose a part of it with `perf script --time`."
            )
        yield from [f"{line}\n" for line in lines]
    if rest:
        yield rest


def check_depth(depth: int, name: str, line: int) -> None:
    """Refuse a stack that no real unwinder gives."""
    if depth > MAX_DEPTH:
        raise InputError(
            f"{name}, line {line}: a stack is over {MAX_DEPTH:,} frames deep. "
            "Shorten it, as `perf script --max-stack` does."
        )


def check_stacks(stacks: int, name: str) -> None:
    """Refuse a profile before it fills the memory."""
    if stacks > MAX_STACKS:
        raise InputError(
            f"{name} holds over {MAX_STACKS:,} distinct stacks. "
            "Choose a part of it, such as one process or a shorter time."
        )


class Damage:
    """The lines of a file that could not be read."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._lines: list[int] = []

    def add(self, line: int) -> None:
        """Count one, and give up on a file that is mostly something else."""
        self._lines.append(line)
        if len(self._lines) > MAX_DAMAGED_LINES:
            raise InputError(
                f"{self._name} has over {MAX_DAMAGED_LINES:,} lines that are not stacks, the first "
                f"at line {self._lines[0]}. Write it again with plain `perf script`."
            )

    def notices(self) -> list[Notice]:
        """A warning, if there was damage."""
        if not self._lines:
            return []
        lines = f"{len(self._lines):,} unreadable line{'s' * (len(self._lines) > 1)}"
        message = f"{self._name}: left out {lines}, the first at line {self._lines[0]}."
        return [Notice("damaged-lines", message)]
