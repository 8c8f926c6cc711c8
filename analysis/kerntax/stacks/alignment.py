"""Give the frames of two builds the same names, so that a difference graph shows what changed."""

from itertools import chain

from kerntax.stacks.function_names import plain_name
from kerntax.stacks.profile import Frame, Profile
from kerntax.stacks.renaming import with_names_of
from kerntax.stacks.unnamed import unnamed_function


def lined_up(baseline: Profile, other: Profile) -> tuple[Profile, Profile]:
    """Only names that the other side lacks are changed."""
    before, after = (set(chain.from_iterable(one.weights)) for one in (baseline, other))
    files = {one.build: one.file for frame in after if (one := unnamed_function(frame.name))}
    baseline, other = _renamed(baseline, before, after, files), _renamed(other, after, before, {})
    return with_names_of(other, baseline), other


def _renamed(
    profile: Profile, ours: set[Frame], theirs: set[Frame], files: dict[str, str]
) -> Profile:
    """`files` has the name by which to call the file of each build."""
    their_names, our_builds, their_builds = {f.name for f in theirs}, _builds(ours), _builds(theirs)
    changed = {}
    for frame in (frame for frame in ours if frame.name not in their_names):
        name, unnamed = plain_name(frame), unnamed_function(frame.name)
        # An address in one build says nothing about the next.
        if unnamed and unnamed.build not in their_builds and their_builds - our_builds:
            name = f"[{unnamed.file}]"
        elif unnamed and unnamed.build in files:
            name = name.replace(unnamed.file, files[unnamed.build], 1)
        if name != frame.name:
            changed[frame] = frame._replace(name=name)
    if not changed:
        return profile
    return profile.restacked(lambda stack: tuple(map(changed.get, stack, stack)))


def _builds(frames: set[Frame]) -> set[str]:
    return {unnamed.build for frame in frames if (unnamed := unnamed_function(frame.name))}
