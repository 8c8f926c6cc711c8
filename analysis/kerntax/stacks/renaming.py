"""Line up two profiles of a program that has another name in each, such as `app-old` and `app`."""

from collections import defaultdict
from dataclasses import replace

from kerntax.stacks.profile import COMM_LENGTH, Frame, Profile, Stack

_OWN_FILE = "[its own file]"
_LEAST_OVERLAP = 0.5
_MOST_CANDIDATES = 100

_Functions = dict[str, float]


def with_names_of(other: Profile, baseline: Profile) -> Profile:
    """The baseline, in which each process that `other` has under a new name has that name."""
    old, new = _processes(baseline), _processes(other)
    gone = [name for name in old if name not in new][:_MOST_CANDIDATES]
    come = [name for name in new if name not in old][:_MOST_CANDIDATES]
    overlaps = {(a, b): _overlap(old[a], new[b]) for a in gone for b in come}
    heaviest = next(iter(old), ""), next(iter(new), "")
    names: dict[str, str] = {}
    for (a, b), overlap in sorted(overlaps.items(), key=lambda item: -item[1]):
        # The programs that two profiles are about may have changed a great deal.
        alike = overlap >= _LEAST_OVERLAP or ((a, b) == heaviest and _meet(baseline, a, other, b))
        if alike and a not in names and b not in names.values():
            names[a] = b
    if not names:
        return baseline

    files = {b: _file_frame(other, b) for b in names.values()}

    def renamed(stack: Stack) -> Stack:
        if (a := _process(stack)) not in names:
            return stack
        return tuple(_renamed(frame, a, names[a], files[names[a]]) for frame in stack)

    notes = (f"The baseline's process {a} is drawn as {b}, to line up." for a, b in names.items())
    return replace(baseline.restacked(renamed), notes=(*baseline.notes, *notes))


def _process(stack: Stack) -> str:
    """A `server` or `client` frame may stand below it."""
    return next((frame.name for frame in stack[1::-1] if frame.kind == "process"), "")


def _is_own_file(frame: Frame, process: str) -> bool:
    """Code without a symbol is named after its file, and a process after that name's start."""
    return frame.name.startswith("[") and frame.name[1:-1][:COMM_LENGTH] == process


def _processes(profile: Profile) -> dict[str, _Functions]:
    """Each process, heaviest first, with the weight of each innermost user function."""
    found: defaultdict[str, _Functions] = defaultdict(lambda: defaultdict(float))
    for stack, weight in profile.weights.items():
        if weight and (process := _process(stack)):
            inner = next((frame for frame in reversed(stack) if frame.kind == "user"), stack[-1])
            found[process][_OWN_FILE if _is_own_file(inner, process) else inner.name] += weight
    return dict(sorted(found.items(), key=lambda item: -sum(item[1].values())))


def _overlap(first: _Functions, second: _Functions) -> float:
    a, b = sum(first.values()), sum(second.values())
    return sum(min(first[name] / a, second[name] / b) for name in first.keys() & second.keys())


def _frames(profile: Profile, process: str) -> set[Frame]:
    stacks = (stack for stack in profile.weights if _process(stack) == process)
    return {frame for stack in stacks for frame in stack if frame.kind != "process"}


def _meet(baseline: Profile, old: str, other: Profile, new: str) -> bool:
    """Whether the two have any function in common."""
    names = {frame.name for frame in _frames(baseline, old)}
    return any(frame.name in names for frame in _frames(other, new))


def _file_frame(profile: Profile, process: str) -> str:
    names = (frame.name for frame in _frames(profile, process) if _is_own_file(frame, process))
    return min(names, default=f"[{process}]")


def _renamed(frame: Frame, old: str, new: str, new_file: str) -> Frame:
    if frame.kind == "process" and frame.name == old:
        return frame._replace(name=new)
    return frame._replace(name=new_file) if _is_own_file(frame, old) else frame
