"""Which boots a comparison needs, and in what order."""

import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from kerntax.model.errors import InputError
from kerntax.model.modes import Mode

MAX_BOOTS = 999  # so that folders with three digits sort in the order of their boots
_MAX_FOLDER_NAME = 120


@dataclass(frozen=True)
class Boot:
    """One boot. Its `modes` differ only in their run-time parts. `kernel` is a label."""

    number: int
    kernel: str | None
    modes: tuple[Mode, ...]
    turn: int = 0
    """How many earlier boots have its name."""

    @property
    def kernel_arguments(self) -> tuple[str, ...]:
        return self.modes[0].kernel_arguments

    @property
    def name(self) -> str:
        return " ".join(filter(None, (self.kernel, self.modes[0].boot_name)))

    @property
    def folder(self) -> str:
        """The name of its recording."""
        return re.sub(r"[^\w.+-]", "-", f"{self.number:03}-{self.name}")[:_MAX_FOLDER_NAME]


def schedule(kernels: Sequence[str | None], modes: Sequence[Mode], repeats: int) -> list[Boot]:
    """Every kernel in every mode, `repeats` times. The first boot has the first of each.

    Every second pass runs backwards, so that a steady drift falls on all alike.
    """
    for name, uses in Counter(mode.name for mode in modes).items():
        if uses > 1:
            raise InputError(f"mode {name} is given twice: name each mode once")
    shared: dict[tuple[str, ...], list[Mode]] = {}
    for mode in modes:
        shared.setdefault(mode.kernel_arguments, []).append(mode)
    once = [(kernel, tuple(group)) for group in shared.values() for kernel in kernels]
    if (count := len(once) * repeats) > MAX_BOOTS:
        raise InputError(f"that takes {count:,} boots, and the limit is {MAX_BOOTS}: lower --boots")
    order = (one for turn in range(repeats) for one in (once[::-1] if turn % 2 else once))
    boots = [Boot(number, *one) for number, one in enumerate(order, start=1)]
    turns: defaultdict[str, Iterator[int]] = defaultdict(itertools.count)
    return [replace(boot, turn=next(turns[boot.name])) for boot in boots]
