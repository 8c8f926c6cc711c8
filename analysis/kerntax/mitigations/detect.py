"""Which mitigations are really in force, and how we know."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from kerntax.machine import Machine
from kerntax.mitigations.model import ARM64, X86, Mitigation, Sign, State
from kerntax.mitigations.modes import split_arguments
from kerntax.mitigations.phrases import NOT_AFFECTED, Reading, read_report, squash
from kerntax.mitigations.table import MITIGATIONS

PER_TASK = "per task"  # the variant of a mitigation that the task asked for

_PRECEDENCE = list(State)
_RUNNING = (State.ACTIVE, State.OPT_IN, State.GUESTS_ONLY)
_SSBD_SET = ("thread mitigated", "thread force mitigated", "globally mitigated")
# What is "disabled" here is speculation.
_BRANCHES_RESTRICTED = ("conditional disabled", "conditional force disabled")


@dataclass(frozen=True)
class Finding:
    """One mitigation's state on one machine, for a task that asked for nothing."""

    name: str
    state: State
    evidence: tuple[str, ...]
    variant: str = ""
    files: tuple[str, ...] = ()  # the vulnerabilities files that call for it
    reported: bool = True  # False if the source has none of the files that would tell


def assess(machine: Machine) -> dict[str, Finding]:
    """A finding for each mitigation that exists on the machine's architecture."""
    readings = _readings(machine)
    return {
        name: _correct(_from_reports(mitigation, readings, machine), machine)
        for name, mitigation in MITIGATIONS.items()
        if (machine.arch or X86) in mitigation.arches
    }


def unknown_text(machine: Machine) -> dict[str, tuple[str, ...]]:
    """What the kernel reports that we cannot interpret, by file."""
    return {file: r.unknown for file, r in _readings(machine).items() if r.unknown}


def vulnerable(machine: Machine) -> tuple[str, ...]:
    """The files in which the kernel calls the machine vulnerable, whatever it runs meanwhile."""
    reports = sorted(machine.vulnerabilities.items())
    return tuple(file for file, text in reports if squash(text).startswith("vulnerable"))


def in_force(machine: Machine, task_status: Mapping[str, str] | None = None) -> frozenset[str]:
    """The mitigations that act on a task with these lines in /proc/PID/status.

    None stands for a task that asked for nothing.
    """
    return frozenset(variants_in_force(machine, task_status))


def variants_in_force(
    machine: Machine, task_status: Mapping[str, str] | None = None
) -> dict[str, str]:
    """As `in_force`, with each mitigation's variant, which is empty for the usual one."""
    findings = assess(machine)
    variants = {f.name: f.variant for f in findings.values() if f.state is State.ACTIVE}
    status = {key: value.strip() for key, value in (task_status or {}).items()}
    if status.get("Speculation_Store_Bypass") in _SSBD_SET:
        variants.setdefault("ssbd", PER_TASK)
    if status.get("SpeculationIndirectBranch") in _BRANCHES_RESTRICTED:
        # One prctl asks for both, and gets whichever the kernel left to the task.
        # Where the report is cut short, the prctl's success is itself the evidence for IBPB.
        granted = {"ibpb": (State.OPT_IN, State.UNKNOWN), "stibp": (State.OPT_IN,)}
        for name, states in granted.items():
            if name in findings and findings[name].state in states:
                variants[name] = PER_TASK
    return variants


def kernel_arguments(machine: Machine) -> tuple[str, ...]:
    """The words of the command line that are the kernel's and not init's."""
    words = split_arguments(machine.cmdline or "")
    return words[: words.index("--")] if "--" in words else words


def _readings(machine: Machine) -> dict[str, Reading]:
    return {file: read_report(file, text) for file, text in sorted(machine.vulnerabilities.items())}


def _from_reports(
    mitigation: Mitigation, readings: Mapping[str, Reading], machine: Machine
) -> Finding:
    name = mitigation.name
    wanted = list(dict.fromkeys(sign.file for sign in mitigation.signs))
    present = [file for file in wanted if file in readings]
    if not present:
        files = " or ".join(wanted)
        if machine.pasted or not readings:
            return Finding(name, State.UNKNOWN, (f"nothing given for {files}",), reported=False)
        return Finding(name, State.OFF, (f"this kernel does not report {files}",), reported=False)
    findings = [_from_file(mitigation, file, readings[file]) for file in present]
    state = min((finding.state for finding in findings), key=_PRECEDENCE.index)
    decisive = [finding for finding in findings if finding.state is state]
    return Finding(
        name,
        state,
        tuple(line for finding in decisive for line in finding.evidence),
        decisive[0].variant,
        tuple(file for file, f in zip(present, findings, strict=True) if f.state in _RUNNING),
    )


def _from_file(mitigation: Mitigation, file: str, reading: Reading) -> Finding:
    def found(state: State, text: str, variant: str = "") -> Finding:
        return Finding(mitigation.name, state, (f"{file}: {text}",), variant)

    signs = [sign for sign in mitigation.signs if sign.file == file]
    for sign in signs:
        for phrase in sign.phrases:
            if phrase in reading.phrases:
                return found(sign.state, phrase, sign.variant)
    if not reading.headed:
        return found(State.UNKNOWN, reading.unknown[0] if reading.unknown else "empty")
    for text in reading.unknown:
        if squash(text).startswith(_subjects(signs)):
            return found(State.UNKNOWN, text)
    head = reading.phrases[0]
    if head.startswith("Vulnerable: eIBRS") and _subjects(signs):
        # The kernel prints this warning in place of the whole line, suffixes and all.
        return found(State.UNKNOWN, head)
    return found(State.NOT_AFFECTED if head == NOT_AFFECTED else State.OFF, head)


def _subjects(signs: list[Sign]) -> tuple[str, ...]:
    """The words, such as `BHI`, that open a mitigation's own suffix of a line."""
    words = {squash(phrase.split()[0]) for sign in signs for phrase in sign.phrases}
    return tuple(words - {"mitigation", "vulnerable"})


def _correct(finding: Finding, machine: Machine) -> Finding:
    """Allow for the cases in which the vulnerabilities files mislead."""

    def instead(state: State, reason: str) -> Finding:
        return replace(finding, state=state, evidence=(*finding.evidence, reason))

    arguments = kernel_arguments(machine)
    match finding.name:
        case "pti" if finding.state is not State.ACTIVE:
            # A CPU without Meltdown reads "Not affected" even when KPTI is forced on.
            if machine.has_flag("pti"):
                return instead(State.ACTIVE, "but the CPU flags have pti")
            if machine.arch == ARM64 and {"kpti=1", "kpti=on"} & set(arguments):
                return instead(State.ACTIVE, "but the command line forces it on")
            if finding.state is State.UNKNOWN and machine.has_flag("pti") is False:
                return instead(State.OFF, "the CPU flags lack pti")
        case "stibp" if finding.state in _RUNNING and machine.smt_active is False:
            return instead(State.OFF, "but the kernel sets STIBP only while SMT is on")
        case "verw" if finding.state is State.GUESTS_ONLY and finding.files == ("mmio_stale_data",):
            if not {"mds", "tsx_async_abort"} <= machine.vulnerabilities.keys():
                return instead(State.UNKNOWN, "for tasks, that depends on mds and tsx_async_abort")
            return instead(State.GUESTS_ONLY, "without MDS or TAA, that is done only for guests")
        case "verw" if finding.files == ("tsa",) and "attempted" in finding.evidence[0]:
            if machine.virtual is False:
                return instead(State.OFF, "but only a guest kernel makes the attempt")
        case "rethunk" | "entry-ibpb" if "non-AMD" in finding.evidence[0]:
            # One text stands for both choices of retbleed=.
            if any(argument.startswith("retbleed=ibpb") for argument in arguments):
                state = State.OFF if finding.name == "rethunk" else State.ACTIVE
                return replace(instead(state, "booted with retbleed=ibpb"), files=("retbleed",))
    return finding
