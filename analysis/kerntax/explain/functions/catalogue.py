"""One list of functions for the frames of one mode, or of two modes with different builds."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kerntax.explain.functions.results import Space
from kerntax.explain.functions.sampled import NOWHERE, SampledPass
from kerntax.explain.ledger.rows import Ints
from kerntax.stacks.function_names import plain_name, unversioned
from kerntax.stacks.profile import Frame
from kerntax.stacks.unnamed import unnamed_function

_KERNEL = "[kernel]"
_LEAST_OVERLAP = 0.5
_MOST_FILES = 100
_STRIPPED_RATIO = 10
_IN_EVERY_PROGRAM = {"main", "_start"}


class Function(NamedTuple):
    name: str
    binary: str
    space: Space


@dataclass(frozen=True, eq=False)
class Catalogue:
    """`numbers` has, for each side, the place in `functions` of each of its frames."""

    functions: list[Function]
    numbers: list[Ints]
    frames: list[tuple[str, ...]]


@dataclass(frozen=True, eq=False)
class _File:
    """What one side shows of a file. The kernel and its modules count as one."""

    named: set[str]
    builds: set[str]  # of its unnamed functions
    samples: Counter[bool]  # of own time, by whether they have a name


def catalogue_of(sides: Sequence[SampledPass]) -> Catalogue:
    """Names and files are as the last side has them."""
    files = [_files(side) for side in sides]
    renamed = _renamed(files[0], files[-1])
    files[0] = {renamed.get(name, name): file for name, file in files[0].items()}
    keys = []
    for side, own, other in zip(sides, files, reversed(files), strict=True):
        homes = (_home(frame) for frame in side.paths.frames)
        homes = (renamed.get(home, home) if side is sides[0] else home for home in homes)
        pairs = zip(side.paths.frames, homes, strict=True)
        keys.append([_key(frame, home, own[home], other.get(home)) for frame, home in pairs])
    moved = _moved(set(keys[0]), set(keys[-1]))
    keys[0] = [moved.get(key, key) for key in keys[0]]

    found: dict[Function, Function] = {}
    frames: defaultdict[Function, set[str]] = defaultdict(set)
    for side, own_keys in zip(sides, keys, strict=True):
        for frame, key in zip(side.paths.frames, own_keys, strict=True):
            in_module = key.space == "kernel" and frame.module and key.name != _KERNEL
            found[key] = key._replace(binary=frame.module) if in_module else key
            frames[key].add(frame.name)
    places = {key: place for place, key in enumerate(found)}
    return Catalogue(
        list(found.values()),
        [np.array([places[key] for key in own_keys], np.int64) for own_keys in keys],
        [tuple(sorted(frames[key])) for key in found],
    )


def _home(frame: Frame) -> str:
    """What is a module of one kernel may be built into the next."""
    return frame.module if frame.kind == "user" else _KERNEL


def _is_named(frame: Frame) -> bool:
    """Code without a symbol is named after its file. `[vdso]` is in brackets already."""
    return frame.name != f"[{frame.module.strip('[]')}]" and not unnamed_function(frame.name)


def _files(side: SampledPass) -> dict[str, _File]:
    """The busiest is first."""
    paths, counts = side.paths, np.zeros(len(side.paths.frames))
    for places in paths.owners.values():
        owned = places != NOWHERE
        counts += np.bincount(paths.flat[places[owned]], side.counts[owned], len(counts))
    files: defaultdict[str, _File] = defaultdict(lambda: _File(set(), set(), Counter()))
    for frame, count in zip(paths.frames, counts.tolist(), strict=True):
        file = files[_home(frame)]
        file.samples[_is_named(frame)] += int(count)
        if _is_named(frame):
            file.named.add(plain_name(frame))
        elif unnamed := unnamed_function(frame.name):
            file.builds.add(unnamed.build)
    return dict(sorted(files.items(), key=lambda item: -item[1].samples.total()))


def _renamed(old: dict[str, _File], new: dict[str, _File]) -> dict[str, str]:
    """The new name of each file that has one."""
    gone, come = (
        [name for name in ours if name not in theirs and not name.startswith("[")][:_MOST_FILES]
        for ours, theirs in ((old, new), (new, old))
    )

    def likeness(a: str, b: str) -> float:
        if unversioned(a) == unversioned(b) or old[a].builds & new[b].builds:
            return 2
        first, second = old[a].named - _IN_EVERY_PROGRAM, new[b].named - _IN_EVERY_PROGRAM
        overlap = len(first & second) / (min(len(first), len(second)) or 1)
        # The two programs that are compared may be stripped, or may have changed a great deal.
        busiest = (a, b) == (gone[0], come[0]) and _kin(old[a], new[b])
        return max(overlap, _LEAST_OVERLAP * busiest)

    names: dict[str, str] = {}
    for alike, a, b in sorted(((likeness(a, b), a, b) for a in gone for b in come), reverse=True):
        if alike >= _LEAST_OVERLAP and a not in names and b not in names.values():
            names[a] = b
    return names


def _kin(first: _File, second: _File) -> bool:
    stripped = (file.samples[False] > file.samples[True] for file in (first, second))
    return any(stripped) or bool(first.named & second.named)


def _key(frame: Frame, home: str, own: _File, other: _File | None) -> Function:
    """Code that has no name on one side is compared only as a whole, unless the builds are one."""
    space: Space = "user" if frame.kind == "user" else "kernel"
    whole = Function(home if home.startswith("[") else f"[{home}]", home, space)
    if _is_named(frame):
        name = plain_name(frame)
        stripped = other and other.samples[False] > max(
            _STRIPPED_RATIO * own.samples[False], other.samples[True] / _STRIPPED_RATIO
        )
        hidden = stripped and other and name not in other.named and frame.kind != "transition"
        return whole if hidden else Function(name, home, space)
    if unnamed := unnamed_function(frame.name):
        if other and unnamed.build not in other.builds:
            return whole
        return Function(frame.name.replace(unnamed.file, home, 1), home, space)
    return whole


def _moved(old: set[Function], new: set[Function]) -> dict[Function, Function]:
    """Functions that went from one file to another, as when a library is linked statically."""

    def by_name(keys: set[Function]) -> dict[tuple[str, Space], Function]:
        counts = Counter((key.name, key.space) for key in keys)
        return {(key.name, key.space): key for key in keys if counts[key.name, key.space] == 1}

    gone, come = by_name(old - new), by_name(new - old)
    return {gone[name]: come[name] for name in gone.keys() & come.keys()}
