"""The flame graphs that a workload's recordings can give."""

from collections.abc import Sequence
from dataclasses import dataclass

from kerntax.explain.comparison import ComparedStudy
from kerntax.explain.profiles import profiles_of
from kerntax.recording import RecordedMode
from kerntax.stacks.profile import Profile


@dataclass(frozen=True, eq=False)
class FlameSet:
    """One kind of graph for each mode, all on one `scale`. Differences have a `baseline`."""

    kind: str
    profiles: tuple[Profile, ...]
    scale: float
    baseline: Profile | None = None


def flame_sets(modes: Sequence[RecordedMode], compared: ComparedStudy) -> tuple[FlameSet, ...]:
    """In order of importance."""
    sets, baseline = [], compared.baseline
    for kind in ("cpu", "tax", "offcpu", "slowest"):
        profiles = profiles_of(modes, kind, baseline, known=compared.comparisons)
        if not profiles:
            continue
        scale = max(profile.total for profile in profiles.values())
        sets.append(FlameSet(kind, tuple(profiles.values()), scale))
        if kind == "cpu" and len(profiles) > 1 and (first := profiles.pop(baseline, None)):
            sets.append(FlameSet("difference", tuple(profiles.values()), scale, first))
    return tuple(sets)
