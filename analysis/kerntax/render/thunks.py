"""The samples that fell in retpolines, return thunks and their like, by caller."""

from collections.abc import Mapping, Sequence

from rich.console import Console, NewLine

from kerntax.model.units import duration, printable
from kerntax.render.terminal import table
from kerntax.reports.flame_captions import percent
from kerntax.stacks.shares import ThunkShare

CALLERS_SHOWN = 5
LOWER_BOUND = (
    "These are lower bounds: only samples in a mitigation's own symbols count, not inlined code "
    "or the mispredictions that follow."
)


def print_thunks(
    out: Console, modes: Mapping[str, Sequence[ThunkShare]], *, everything: bool = False
) -> None:
    """A table for each mode in which any was sampled."""
    for mode, thunks in modes.items():
        if not thunks:
            continue
        rows = table(f"sampled in mitigations' code, in {mode}", "per run", "of samples")
        for thunk in thunks:
            rows.add_row(
                f"{thunk.mitigation} ({thunk.basis})", duration(thunk.weight), percent(thunk.share)
            )
            shown = thunk.callers[: None if everything else CALLERS_SHOWN]
            for caller in shown:
                name = f"  under {printable(caller.name)}"
                rows.add_row(name, duration(caller.weight), percent(caller.share))
            if hidden := len(thunk.callers) - len(shown):
                rows.add_row(f"  {hidden:,} more (--all)")
        out.print(rows, NewLine())
    if any(modes.values()):
        out.print(LOWER_BOUND, NewLine())
