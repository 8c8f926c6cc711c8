"""Reasons to doubt that a comparison shows what its modes' names say."""

import shlex
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from kerntax.machine import Machine
from kerntax.machine.mitigations.boots import check_took_effect
from kerntax.machine.mitigations.changes import Conditions, MitigationChanges, find_changes
from kerntax.machine.mitigations.detect import in_force
from kerntax.machine.mitigations.kernel_config import ConfigChange
from kerntax.model.cpu_lists import cpus_in
from kerntax.model.masking import safe_cut
from kerntax.model.notices import Notice

if TYPE_CHECKING:  # the guards must load without pandas
    from kerntax.recording import RecordedMode

_MOST_OPTIONS = 3
_MOST_QUOTED = 160


@dataclass(frozen=True)
class _Guard:
    """Something that should be the same in every boot. `read` gives nothing if it is not known."""

    code: str
    subject: str
    read: Callable[[Machine, Conditions], str | None]
    remedy: str


def check_pair(
    baseline: Conditions, other: Conditions
) -> tuple[MitigationChanges, tuple[Notice, ...]]:
    """What really differed between two sides, and the warnings that their comparison carries."""
    changes = find_changes(baseline, other)
    if commands_compared(baseline, other):
        changes = replace(changes, summary=_with_commands(baseline, other, changes))
    notices = [
        *_kernels(baseline, other, changes),
        *(notice for guard in _GUARDS for notice in _compare(guard, baseline, other)),
        *_workloads(baseline, other),
        *_modes(baseline, other, changes),
        *_boots(baseline, other),
        *check_conditions(baseline),
        *check_conditions(other),
    ]
    return changes, tuple(dict.fromkeys(notices))


def commands_compared(baseline: Conditions, other: Conditions) -> bool:
    """Whether the sides are two `--command`s, and so are meant to differ in those."""
    labels = {baseline.command_label, other.command_label}
    return None not in labels and len(labels) > 1


def _with_commands(baseline: Conditions, other: Conditions, changes: MitigationChanges) -> str:
    before, after = (shlex.quote(_short(side.command_text)) for side in (baseline, other))
    besides = changes.summary if changes.changes or changes.undecided else None
    if baseline.command == other.command:
        return besides or "only the label, since both run the same command"
    return "; ".join(filter(None, (f"the command, {after} instead of {before}", besides)))


def check_mode(mode: "RecordedMode") -> tuple[Notice, ...]:
    """The warnings that every figure of a recorded mode carries."""
    return tuple(dict.fromkeys((*mode.notices(), *check_conditions(mode.conditions()))))


def check_conditions(side: Conditions) -> tuple[Notice, ...]:
    """The warnings that one mode's figures carry, compared or not."""
    setting = side.setting or side.mode
    notices = [
        notice
        for machine, threads in side.recordings()
        for notice in check_took_effect(setting, machine, side.task_status, threads)
    ]
    acting = {in_force(machine, side.task_status, seen) for machine, seen in side.recordings()}
    if len(acting) > 1:
        unsteady = ", ".join(sorted(frozenset.union(*acting) - frozenset.intersection(*acting)))
        message = f"only some boots of {side.mode} had {unsteady}. Give them different labels."
        notices.append(Notice("boots-differ", message))
    if any(machine.emulated for machine in side.machines):
        message = (
            "the CPU was emulated: counts and causes are true, but the times are the emulator's. "
            "For real sizes, use KVM or real hardware."
        )
        notices.append(Notice("emulated", message))
    return tuple(dict.fromkeys(notices))


def _cpu(machine: Machine, _: Conditions) -> str | None:
    cpu = ", ".join(filter(None, (machine.cpu_model, machine.cpu_signature)))
    return f"{cpu}, emulated" if cpu and machine.emulated else cpu


def _governor(machine: Machine, side: Conditions) -> str | None:
    if not machine.governors:
        # An absent governor is a difference, where we know that the folder was copied.
        return "none" if machine.online else None
    used = machine.governors.keys() & cpus_in(side.cpus or "") or machine.governors.keys()
    return "/".join(sorted({machine.governors[cpu] for cpu in used}))


_GUARDS = (
    _Guard("cpu-differs", "the CPU", _cpu, "Record every mode on the same machine."),
    _Guard(
        "microcode-differs",
        "the microcode",
        lambda machine, _: machine.microcode,
        "Microcode has costs of its own, even with mitigations=off. "
        "Record every mode with the same firmware and microcode package.",
    ),
    _Guard(
        "firmware-differs",
        "the firmware",
        lambda machine, _: machine.bios_version,
        "An update can change performance by itself. Record every mode with the same version.",
    ),
    _Guard(
        "smt-differs",
        "SMT",
        lambda machine, _: {True: "on", False: "off", None: None}[machine.smt_active],
        "Unless that is what you compare, set /sys/devices/system/cpu/smt/control alike.",
    ),
    _Guard(
        "governor-differs",
        "the CPU frequency governor",
        _governor,
        "Set the same one in every boot: cpupower frequency-set -g performance.",
    ),
    _Guard(
        "clocksource-differs",
        "the clocksource",
        lambda machine, _: machine.clocksource,
        "With some, every reading of the clock is a system call. "
        "Boot every mode with the same clocksource= argument.",
    ),
    _Guard(
        "hugepages-differ",
        "the use of transparent huge pages",
        lambda machine, _: machine.transparent_hugepages,
        "That changes faults and TLB misses. "
        "Set /sys/kernel/mm/transparent_hugepage/enabled alike.",
    ),
)


def _compare(guard: _Guard, baseline: Conditions, other: Conditions) -> Iterator[Notice]:
    before, after = (
        {value for machine in side.machines if (value := guard.read(machine, side))}
        for side in (baseline, other)
    )
    if len(before | after) > 1:
        values = _had(baseline, before, other, after)
        yield Notice(guard.code, f"{guard.subject} differs: {values}. {guard.remedy}")


def _had(baseline: Conditions, before: set[str], other: Conditions, after: set[str]) -> str:
    old, new = (" and ".join(map(_short, sorted(v))) or "an unknown one" for v in (before, after))
    return f"{baseline.mode} had {old}, and {other.mode} had {new}"


def _short(text: str) -> str:
    return text if len(text) <= _MOST_QUOTED else f"{safe_cut(text, _MOST_QUOTED)}..."


def _kernels(
    baseline: Conditions, other: Conditions, changes: MitigationChanges
) -> Iterator[Notice]:
    """Two builds can share a release, so go by the best identity that every boot has."""
    machines = (*baseline.machines, *other.machines)
    if all(machine.build_id for machine in machines):
        identities = [f"{m.release or 'Linux'} (build {(m.build_id or '')[:12]})" for m in machines]
        distinct = {machine.build_id for machine in machines}
    else:
        whole = all(machine.version for machine in machines)
        identities = [(m.version if whole else m.release) or "" for m in machines]
        distinct = set(filter(None, identities))
    if len(distinct) < 2:
        return
    count = len(baseline.machines)
    before, after = set(filter(None, identities[:count])), set(filter(None, identities[count:]))
    yield Notice(
        "kernel-differs",
        f"the kernel differs: {_had(baseline, before, other, after)}. "
        f"{_config_text(changes.config)}"
        "The result includes every change between them; to price a mitigation, use one kernel.",
    )


def _config_text(changes: tuple[ConfigChange, ...]) -> str:
    if not changes:
        return ""
    shown = [
        _short(f"{c.option} {c.baseline or 'n'} to {c.other or 'n'}")
        for c in changes[:_MOST_OPTIONS]
    ]
    more = f" and {len(changes) - len(shown):,} more" if len(changes) > len(shown) else ""
    return f"Their configs differ in {', '.join(shown)}{more}. "


def _workloads(baseline: Conditions, other: Conditions) -> Iterator[Notice]:
    ran = [tuple(side.command or ()) for side in (baseline, other)]
    if all(ran) and ran[0] != ran[1] and not commands_compared(baseline, other):
        before, after = (_short(shlex.join(command)) for command in ran)
        yield Notice(
            "command-differs",
            f"the command differs: {baseline.mode} ran `{before}`, and {other.mode} ran `{after}`. "
            "Record the same command in every mode, or compare commands with --command.",
        )
    elif baseline.digest and other.digest and baseline.digest != other.digest:
        yield Notice(
            "command-differs",
            f"the work differs: the suites of {baseline.mode} and {other.mode} have the same "
            "command, but another set-up, environment or size. Record every mode with the same "
            "suite file, --set and --quick.",
        )
    if not baseline.machines or not other.machines:
        return
    first, second = baseline.machines[0], other.machines[0]
    if first.smt_active != second.smt_active and not baseline.cpus and not other.cpus:
        return  # smt-differs says it
    ours, theirs = baseline.cpus or first.online, other.cpus or second.online
    if ours and theirs and cpus_in(ours) != cpus_in(theirs):
        yield Notice(
            "cpu-differs",
            f"the CPUs in use differ: {_had(baseline, {ours}, other, {theirs})}. "
            "Record every mode with the same --cpus.",
        )


def _modes(baseline: Conditions, other: Conditions, changes: MitigationChanges) -> Iterator[Notice]:
    if changes.undecided:
        yield Notice(
            "mitigations-unknown",
            f"cannot tell whether {baseline.mode} and {other.mode} differ in "
            f"{_short(', '.join(changes.undecided))}, so no cause names them. "
            "Run `kerntax status` in each boot to see what the kernel reports.",
        )
    elif commands_compared(baseline, other) and baseline.setting == other.setting:
        return
    elif not changes.changes and baseline.machines and other.machines:
        yield Notice(
            "modes-identical",
            f"the same mitigations were in force in {baseline.mode} and {other.mode}, so any "
            "difference is noise or has another cause. `kerntax status` shows which ones this "
            "machine can switch.",
        )


def _boots(baseline: Conditions, other: Conditions) -> Iterator[Notice]:
    before, after = (
        {machine.boot_id or (machine.cmdline, machine.version) for machine in side.machines}
        for side in (baseline, other)
    )
    if not before or not after or before == after:
        return
    once = [side.mode for side, boots in ((baseline, before), (other, after)) if len(boots) == 1]
    if once:
        yield Notice(
            "single-boot",
            f"{' and '.join(once)} had one boot{' each' if len(once) > 1 else ''}, so the "
            "interval leaves out how much one boot differs from the next. Record several boots "
            "of each mode (--boots N), and pool them under one label.",
        )
