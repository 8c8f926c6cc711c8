"""What else could explain a change that would otherwise be put down to a mitigation."""

from collections.abc import Iterable, Iterator, Sequence

from kerntax.explain.ledger.totals import totals_of
from kerntax.explain.matched_modes import MatchedModes
from kerntax.machine.mitigations.changes import MitigationChanges
from kerntax.machine.mitigations.detect import kernel_arguments
from kerntax.model.modes import PARAMETERS
from kerntax.model.notices import Notice
from kerntax.model.states import Kind
from kerntax.recording import RecordedMode
from kerntax.statistics.deltas import Delta, RunFigures

_KERNEL, _COMMAND = "the kernel", "the command"
_WARNED_OF = {
    "kernel-differs": _KERNEL,
    "command-differs": _COMMAND,
    "cpu-differs": "the CPUs",
    "microcode-differs": "the microcode",
    "firmware-differs": "the firmware",
    "smt-differs": "SMT",
    "governor-differs": "the frequency governor",
    "clocksource-differs": "the clocksource",
    "hugepages-differ": "huge pages",
    "background-differs": "the background",
    "tick-differs": "the ticks",
    "boots-differ": "the mitigations of one mode's boots",
    "mitigations-unknown": "a mitigation of unknown state",
}
# These say where a boot finds its files and what it prints, and cost a workload nothing.
_IDLE_PARAMETERS = (
    *("BOOT_IMAGE", "initrd", "root", "ro", "rw", "resume", "panic", "oops"),
    *("quiet", "splash", "rhgb", "console", "earlyprintk", "loglevel", "vt.handoff"),
)
_IDLE_PREFIXES = ("rd.", "virtme", "kerntax.")
# How often a program makes these depends on its timing, and not on how much work it has.
_WAITING_CALLS = (
    *("futex", "futex_waitv", "futex_wait", "futex_wake", "sched_yield"),
    *("poll", "ppoll", "select", "pselect6", "epoll_wait", "epoll_pwait", "epoll_pwait2"),
    *("nanosleep", "clock_nanosleep", "rt_sigreturn", "restart_syscall"),
)
_FEWEST_EVENTS = 100  # a mode's own set-up makes a few calls, and so does a progress report
_LEAST_WORK = 0.005
_LEAST_PART = 0.2


def other_differences(
    modes: Sequence[RecordedMode], changes: MitigationChanges, notices: Iterable[Notice]
) -> tuple[str, ...]:
    """What differs between two modes besides mitigations, in words, given their warnings."""
    found = [_WARNED_OF[notice.code] for notice in notices if notice.code in _WARNED_OF]
    if len({tuple(mode.conditions().command or ()) for mode in modes}) > 1:
        found.append(_COMMAND)
    found += _cpu_features(modes, changes)
    before, after = map(_other_parameters, modes)
    if names := sorted({name for name, _ in before ^ after}):
        found.append(
            f"the kernel's command line ({', '.join(names[:3])}{', ...' * (len(names) > 3)})"
        )
    return tuple(dict.fromkeys(found))


def boot_differences(
    modes: Sequence[RecordedMode], changes: MitigationChanges, notices: Iterable[Notice]
) -> tuple[str, ...]:
    """Those of `other_differences` that reach the calibration, which no command does."""
    return tuple(one for one in other_differences(modes, changes, notices) if one != _COMMAND)


def changes_any_state(both: MatchedModes, others: Sequence[str]) -> bool:
    """Whether not even the cost of one event on a mitigation's own path can be put down to it.

    Two builds of one version may differ only in a mitigation there, but two versions never do.
    """
    machines = [machine for mode in both.modes for machine in mode.conditions().machines]
    versions = {(machine.release or "").split("-")[0].rstrip("+") for machine in machines}
    return len(versions) > 1 or any(other != _KERNEL for other in others)


def _cpu_features(modes: Sequence[RecordedMode], changes: MitigationChanges) -> Iterator[str]:
    """Those that differ, unless KPTI is what uses them or what rules them out."""
    with_kpti = {"pti" in mode.conditions().in_force for mode in modes}
    for change in changes.changes:
        if change.name in ("PCID", "INVPCID") and with_kpti != {True}:
            yield change.name
        if change.name in ("FRED", "INVLPGB") and with_kpti != {True, False}:
            yield change.name


def _other_parameters(mode: RecordedMode) -> set[tuple[str, str]]:
    """The names and values of the kernel arguments that are about something else."""
    words = (word for machine in mode.conditions().machines for word in kernel_arguments(machine))
    parts = (word.replace('"', "").partition("=") for word in words)
    named = ((name.replace("-", "_"), value) for name, _, value in parts)
    return {
        (name, value)
        for name, value in named
        if name not in (*PARAMETERS, *_IDLE_PARAMETERS) and not name.startswith(_IDLE_PREFIXES)
    }


def other_work(both: MatchedModes, cpu: Delta) -> Delta | None:
    """The syscalls and faults of a run, if their number changed enough to explain much of `cpu`.

    Operations and ticks are the user's own measure of work, and are taken at their word.
    """
    if both.unit != "run":
        return None
    figures = []
    for mode in both.modes:
        if (totals := totals_of(mode)) is None:
            return None
        asked = totals.states["kind"].isin((Kind.SYSCALL, Kind.FAULT))
        asked &= ~totals.states["name"].isin(_WAITING_CALLS)
        events = totals.count @ asked.to_numpy() * both.scales(mode, "ledger")
        figures.append(RunFigures.in_full(mode.runs_of("ledger"), events))
    (work,) = both.deltas(figures)
    if abs(work.change) < max(work.margin or 0, _FEWEST_EVENTS, _LEAST_WORK * work.baseline):
        return None
    explained_ns = cpu.baseline * abs(work.change) / max(work.baseline, 1)
    return work if explained_ns > _LEAST_PART * max(abs(cpu.change), cpu.margin or 0) else None
