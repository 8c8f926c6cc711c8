"""The mitigations that tasks have of their own: through a mode, their own prctl, or seccomp."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

EVERY_THREAD = "per task"
SOME_THREADS = "in some threads"

# For each request, its line in /proc/PID/status, and what that says of a task that has made it.
_IN_STATUS = {
    "ssbd": (
        "Speculation_Store_Bypass",
        ("thread mitigated", "thread force mitigated", "globally mitigated"),
    ),
    # What is "disabled" here is speculation.
    "ibpb": ("SpeculationIndirectBranch", ("conditional disabled", "conditional force disabled")),
}
# A pool of threads grows and shrinks, so two recordings of it never agree exactly.
_SAME_SHARE = 0.1


@dataclass(frozen=True)
class ThreadGroup:
    """The threads of one name in a recording, and how many of them ended with each request."""

    role: str  # command or server
    name: str
    count: int
    ssbd: int = 0
    ibpb: int = 0


def status_of(request: str, task_status: Mapping[str, str]) -> str:
    """What a task's /proc/PID/status says about a request."""
    return task_status.get(_IN_STATUS[request][0], "").strip()


def extent(request: str, task_status: Mapping[str, str], threads: Sequence[ThreadGroup]) -> str:
    """Which of a workload's threads have a request, or nothing if none has.

    `task_status` is how the workload began, and counts only where its threads were not seen.
    """
    if not threads:
        return EVERY_THREAD if status_of(request, task_status) in _IN_STATUS[request][1] else ""
    having = {group.role for group in threads if getattr(group, request)}
    lacking = {group.role for group in threads if getattr(group, request) < group.count}
    if not having or not lacking:
        return EVERY_THREAD if having else ""
    return SOME_THREADS if having & lacking else f"in the {having.pop()} only"


def in_another_mode(
    threads: Sequence[ThreadGroup], before: Mapping[str, str], after: Mapping[str, str]
) -> list[ThreadGroup]:
    """The threads of a workload that began with the status `before`, had it begun with `after`."""

    def having(request: str, group: ThreadGroup) -> int:
        had, has = extent(request, before, ()), extent(request, after, ())
        return getattr(group, request) if had == has else group.count if has else 0

    return [replace(g, ssbd=having("ssbd", g), ibpb=having("ibpb", g)) for g in threads]


def unlike_threads(
    request: str, before: Sequence[ThreadGroup], after: Sequence[ThreadGroup]
) -> list[str]:
    """The names of the threads that ran on both sides, and have a request on one more often."""
    old, new = _shares(request, before), _shares(request, after)
    shared = old.keys() & new.keys()
    return sorted({key[1] for key in shared if abs(old[key] - new[key]) > _SAME_SHARE})


def _shares(request: str, threads: Sequence[ThreadGroup]) -> dict[tuple[str, str], float]:
    pooled: dict[tuple[str, str], list[ThreadGroup]] = {}
    for group in threads:
        pooled.setdefault((group.role, group.name), []).append(group)
    return {
        key: sum(getattr(group, request) for group in groups) / sum(group.count for group in groups)
        for key, groups in pooled.items()
    }
