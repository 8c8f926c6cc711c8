"""Which mitigations are really in force, and how we know."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from kerntax.machine import Machine
from kerntax.machine.mitigations.arm64 import forces_ssbd, unreported_kpti
from kerntax.model.mitigations.phrases import NOT_AFFECTED, ParsedText, read_report, squash
from kerntax.model.mitigations.table import MITIGATIONS, REQUESTS, guest_paths_of
from kerntax.model.mitigations.tasks import EVERY_THREAD, ThreadGroup, extent, status_of
from kerntax.model.mitigations.terms import ARM64, FOR_GUESTS, X86, Mitigation, Sign, Usage
from kerntax.model.modes import split_arguments

_PRECEDENCE = list(Usage)
_RUNNING = (Usage.ACTIVE, Usage.OPT_IN, Usage.GUESTS_ONLY)
_WITHOUT_SUFFIXES = "spectre_v2: Vulnerable: eIBRS"
# The kernel's choice for IBPB, by the first words of a task's SpeculationIndirectBranch.
_IBPB_BY_STATUS = {
    "conditional": Usage.OPT_IN,
    "always disabled": Usage.ACTIVE,
    "always enabled": Usage.OFF,
}
_IBPB_FOR_EVERY_TASK = {"spectre_v2_user=prctl,ibpb", "spectre_v2_user=seccomp,ibpb"}
# A task gets what the kernel left to it. Where the reports do not say, the prctl's success is
# itself the evidence for SSBD and IBPB.
_ALSO_GRANTED_IF = {"ssbd": tuple(Usage), "ibpb": (Usage.UNKNOWN,)}


@dataclass(frozen=True)
class Assessment:
    """One mitigation's state on one machine, for a task that asked for nothing."""

    name: str
    state: Usage
    evidence: tuple[str, ...]
    variant: str = ""
    files: tuple[str, ...] = ()  # the vulnerabilities files that call for it
    reported: bool = True  # False if the source has none of the files that would tell

    @property
    def removable(self) -> bool:
        """Whether every task has it, and a kernel argument could change that."""
        return self.state is Usage.ACTIVE and self.variant != "locked"


def assess(machine: Machine, task_status: Mapping[str, str] | None = None) -> dict[str, Assessment]:
    """An assessment for each mitigation that exists on the machine's architecture.

    The status of any task of that boot tells what a report that is cut short leaves out.
    """
    reports = _reports(machine)
    return {
        name: _correct(_from_reports(mitigation, reports, machine), machine, task_status or {})
        for name, mitigation in MITIGATIONS.items()
        if (machine.arch or X86) in mitigation.arches
    }


def unknown_text(machine: Machine) -> dict[str, tuple[str, ...]]:
    """What the kernel reports that we cannot interpret, by file."""
    return {file: r.unknown for file, r in _reports(machine).items() if r.unknown}


def vulnerable(machine: Machine) -> tuple[str, ...]:
    """The files in which the kernel calls the machine vulnerable, whatever it runs meanwhile."""
    reports = sorted(machine.vulnerabilities.items())
    return tuple(file for file, text in reports if squash(text).startswith("vulnerable"))


def in_force(
    machine: Machine,
    task_status: Mapping[str, str] | None = None,
    threads: Sequence[ThreadGroup] = (),
) -> frozenset[str]:
    """The mitigations that act on a task with these lines in /proc/PID/status.

    None stands for a task that asked for nothing. Where a workload's `threads` were seen, these
    are the mitigations that act on any of them.
    """
    return frozenset(variants_in_force(machine, task_status, threads))


def variants_in_force(
    machine: Machine,
    task_status: Mapping[str, str] | None = None,
    threads: Sequence[ThreadGroup] = (),
    *,
    guests: bool = False,
) -> dict[str, str]:
    """As `in_force`, with each mitigation's variant, which is empty for the usual one.

    The variant of one that tasks asked for says which of them did. A workload that runs `guests`
    also has those that are only for them.
    """
    assessments, status = assess(machine, task_status), task_status or {}
    # /proc has no word for PR_SPEC_DISABLE_NOEXEC. Without it, this task would be "thread ...".
    until_exec = not threads and status_of("ssbd", status) == "vulnerable"
    variants = {}
    for name, assessment in assessments.items():
        granted = assessment.state in (Usage.OPT_IN, *_ALSO_GRANTED_IF.get(name, ()))
        if assessment.state is Usage.ACTIVE:
            variants[name] = assessment.variant
        elif assessment.state is Usage.GUESTS_ONLY:
            if guests and switches_worlds(machine) and guest_paths_of(name, assessment.variant):
                variants[name] = assessment.variant or FOR_GUESTS
        elif granted and name in REQUESTS and (which := extent(REQUESTS[name], status, threads)):
            variants[name] = which
        elif name == "ssbd" and assessment.state is Usage.OPT_IN and until_exec:
            variants[name] = EVERY_THREAD
    return variants


def switches_worlds(machine: Machine) -> bool:
    """False for a KVM without VT-x or AMD-V, such as PVM, whose mitigations we do not know."""
    return machine.has_flag("vmx") is not False or machine.has_flag("svm") is not False


def kernel_arguments(machine: Machine) -> tuple[str, ...]:
    """The words of the command line that are the kernel's and not init's."""
    words = split_arguments(machine.cmdline or "")
    return words[: words.index("--")] if "--" in words else words


def _reports(machine: Machine) -> dict[str, ParsedText]:
    return {file: read_report(file, text) for file, text in sorted(machine.vulnerabilities.items())}


def _from_reports(
    mitigation: Mitigation, reports: Mapping[str, ParsedText], machine: Machine
) -> Assessment:
    name = mitigation.name
    wanted = list(dict.fromkeys(sign.file for sign in mitigation.signs))
    present = [file for file in wanted if file in reports]
    if mitigation.decided_by in present and reports[mitigation.decided_by].headed:
        present = [mitigation.decided_by]
    if not present:
        files = " or ".join(wanted)
        if machine.pasted or not reports:
            return Assessment(name, Usage.UNKNOWN, (f"nothing given for {files}",), reported=False)
        evidence = f"this kernel does not report {files}"
        return Assessment(name, Usage.OFF, (evidence,), reported=False)
    assessments = [_from_file(mitigation, file, reports[file]) for file in present]
    state = min((assessment.state for assessment in assessments), key=_PRECEDENCE.index)
    decisive = [assessment for assessment in assessments if assessment.state is state]
    return Assessment(
        name,
        state,
        tuple(line for assessment in decisive for line in assessment.evidence),
        decisive[0].variant,
        tuple(file for file, f in zip(present, assessments, strict=True) if f.state in _RUNNING),
    )


def _from_file(mitigation: Mitigation, file: str, report: ParsedText) -> Assessment:
    def found(state: Usage, text: str, variant: str = "") -> Assessment:
        return Assessment(mitigation.name, state, (f"{file}: {text}",), variant)

    signs = [sign for sign in mitigation.signs if sign.file == file]
    for sign in signs:
        for phrase in sign.phrases:
            if phrase in report.phrases:
                return found(sign.state, phrase, sign.variant)
    if not report.headed:
        return found(Usage.UNKNOWN, report.unknown[0] if report.unknown else "empty")
    for text in report.unknown:
        if squash(text).startswith(_subjects(signs)):
            return found(Usage.UNKNOWN, text)
    head = report.phrases[0]
    if head.startswith("Vulnerable: eIBRS") and _subjects(signs):
        # The kernel prints this warning in place of the whole line, suffixes and all.
        return found(Usage.UNKNOWN, head)
    return found(Usage.NOT_AFFECTED if head == NOT_AFFECTED else Usage.OFF, head)


def _subjects(signs: list[Sign]) -> tuple[str, ...]:
    """The words, such as `BHI`, that open a mitigation's own suffix of a line."""
    words = {squash(phrase.split()[0]) for sign in signs for phrase in sign.phrases}
    return tuple(words - {"mitigation", "vulnerable"})


def _correct(assessment: Assessment, machine: Machine, status: Mapping[str, str]) -> Assessment:
    """Allow for the cases in which the vulnerabilities files mislead."""

    def instead(state: Usage, reason: str) -> Assessment:
        return replace(assessment, state=state, evidence=(*assessment.evidence, reason))

    arguments, files = kernel_arguments(machine), assessment.files
    match assessment.name:
        case "pti" if machine.arch == ARM64:
            if assessment.state is Usage.NOT_AFFECTED:
                return instead(*unreported_kpti(machine, arguments))
        case "ssbd" if machine.arch == ARM64 and assessment.state is Usage.OPT_IN:
            if forces_ssbd(arguments):
                return instead(Usage.ACTIVE, "but the command line turns it on for every task")
        case "pti" if assessment.state is not Usage.ACTIVE:
            # A CPU without Meltdown reads "Not affected" even when KPTI is forced on.
            if machine.has_flag("pti"):
                return instead(Usage.ACTIVE, "but the CPU flags have pti")
            if assessment.state is Usage.UNKNOWN and machine.has_flag("pti") is False:
                return instead(Usage.OFF, "the CPU flags lack pti")
        case "ibpb" if assessment.evidence[0].startswith(_WITHOUT_SUFFIXES):
            text = status_of("ibpb", status)
            if state := next((s for k, s in _IBPB_BY_STATUS.items() if text.startswith(k)), None):
                # The same line speaks for STIBP, which may be all that the CPU offers a task.
                if machine.has_flag("ibpb") is False:
                    return instead(Usage.OFF, "the CPU flags lack ibpb")
                if state is Usage.OPT_IN and _IBPB_FOR_EVERY_TASK.intersection(arguments):
                    return instead(Usage.ACTIVE, "the command line turns it on for every task")
                return instead(state, f"a task's SpeculationIndirectBranch: {text}")
        case "stibp" if assessment.state in _RUNNING and machine.smt_active is False:
            return instead(Usage.OFF, "but the kernel sets STIBP only while SMT is on")
        case "stibp" if assessment.evidence[0].startswith(_WITHOUT_SUFFIXES):
            if machine.smt_active is False:
                return instead(Usage.OFF, "the kernel sets STIBP only while SMT is on")
            if (machine.cpu_signature or "").startswith("GenuineIntel"):
                return instead(Usage.OFF, "Intel's enhanced IBRS makes STIBP needless")
        case "swapgs" if assessment.state is Usage.ACTIVE and machine.has_flag("fred"):
            return instead(Usage.OFF, "but FRED enters the kernel without SWAPGS")
        case "verw" if assessment.state is Usage.GUESTS_ONLY and files == ("mmio_stale_data",):
            if not {"mds", "tsx_async_abort"} <= machine.vulnerabilities.keys():
                return instead(Usage.UNKNOWN, "for tasks, that depends on mds and tsx_async_abort")
            return instead(Usage.GUESTS_ONLY, "without MDS or TAA, that is done only for guests")
        case "verw" if files == ("tsa",) and "attempted" in assessment.evidence[0]:
            if machine.virtual is False:
                return instead(Usage.OFF, "but only a guest kernel makes the attempt")
        case "rethunk" | "entry-ibpb" if "non-AMD" in assessment.evidence[0]:
            # One text stands for both choices of retbleed=.
            if any(argument.startswith("retbleed=ibpb") for argument in arguments):
                state = Usage.OFF if assessment.name == "rethunk" else Usage.ACTIVE
                return replace(instead(state, "booted with retbleed=ibpb"), files=("retbleed",))
    return assessment
