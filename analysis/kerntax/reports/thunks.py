"""The samples that fell in retpolines, return thunks and their like, by caller."""

from collections.abc import Iterator, Mapping

from kerntax.model.units import duration
from kerntax.reports.blocks import Block, Note, Table
from kerntax.reports.flame_captions import percent
from kerntax.stacks.profile import Profile
from kerntax.stacks.shares import thunk_shares

_CALLERS_SHOWN = 5


def thunk_blocks(profiles: Mapping[str, Profile]) -> Iterator[Block]:
    """A table for each thunk that was sampled in a mode."""
    thunks = [(mode, one) for mode, profile in profiles.items() for one in thunk_shares(profile)]
    for mode, thunk in thunks:
        table = Table([f"sampled in mitigations' code, in {mode}", "per run", "of samples"])
        name = f"{thunk.mitigation} ({thunk.basis})"
        table.add(name, duration(thunk.weight), percent(thunk.share))
        for caller in thunk.callers:
            table.add(f"  under {caller.name}", duration(caller.weight), percent(caller.share))
        table.fold(1 + _CALLERS_SHOWN)
        yield table
    if thunks:
        yield Note(
            "These are lower bounds: only samples in a mitigation's own symbols count, not inlined "
            "code or the mispredictions that follow."
        )
