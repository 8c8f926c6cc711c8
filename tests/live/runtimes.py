"""The programs of the tests and the benchmark of names, and how much of a profile has names."""

from collections import Counter

from tests.conftest import ROOT

SOURCES = ROOT / "tests" / "programs" / "names"
PYTHON = ROOT / "build" / "python" / "bin" / "python3"
C_FLAGS = "-O1", "-g", "-fno-toplevel-reorder", "-fno-omit-frame-pointer"


def by_process(profile):
    """For each process, the weight of each stack's user frames, as `outer;inner`."""
    found = {}
    for stack, weight in profile.weights.items():
        names = ";".join(frame.name for frame in stack if frame.kind == "user")
        found.setdefault(stack[0].name, Counter())[names] += weight
    return found


def named_shares(profile):
    """Of the samples in user stacks: those whose innermost frame has a name, and whose all do."""
    inner = whole = total = 0
    for stack, weight in profile.weights.items():
        if named := [not frame.name.startswith("[") for frame in stack if frame.kind == "user"]:
            total += weight
            inner += weight * named[-1]
            whole += weight * all(named)
    return inner / total, whole / total
