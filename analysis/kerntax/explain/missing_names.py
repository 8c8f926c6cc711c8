"""Why some of a mode's functions have no name, and what would give them one."""

from collections.abc import Iterable

from kerntax.explain.caching import once_per_mode
from kerntax.explain.frames import fetch_notices
from kerntax.explain.samples import cpu_samples
from kerntax.model.notices import Notice
from kerntax.recording import RecordedMode
from kerntax.stacks.profile import summed
from kerntax.stacks.runtimes import missing_flags


def naming_notices(modes: Iterable[RecordedMode]) -> tuple[Notice, ...]:
    """By their sample passes. They belong wherever functions are listed."""
    return tuple(dict.fromkeys(notice for mode in modes for notice in _of_mode(mode)))


@once_per_mode
def _of_mode(mode: RecordedMode) -> tuple[Notice, ...]:
    if mode.runs_of("sample").empty:
        return ()
    weighed, stacks = cpu_samples(mode)
    sums = weighed.samples.groupby("stack")["weight"].sum()
    weights = summed(zip((stacks[row] for row in sums.index), sums.tolist(), strict=True))
    return *fetch_notices(mode), *missing_flags(weights, mode.name)
