"""What `kerntax status` says."""

from collections.abc import Iterator

from kerntax.explain.status import Entry, Status, Tracing
from kerntax.machine import Machine
from kerntax.machine.mitigations.switches import WayOff
from kerntax.model.mitigations.table import guest_paths_of
from kerntax.model.mitigations.terms import ARM64, ENTRIES, GUEST_PATHS, PATHS, Usage
from kerntax.reports.blocks import Block, Details, Facts, Heading, Paragraph, Span

_DETAILED = {
    Usage.ACTIVE: "In force for every task",
    Usage.OPT_IN: "In force for tasks that ask",
    Usage.GUESTS_ONLY: "In force only while running guests",
}
_LISTED = {Usage.OFF: "Not in force", Usage.NOT_AFFECTED: "Not needed", Usage.UNKNOWN: "Unknown"}

_Row = tuple[str, str]


def status_blocks(status: Status) -> Iterator[Block]:
    """The machine, its mitigations by state, and what tracing can use."""
    yield Facts([*_machine_rows(status)])
    for state, heading in _DETAILED.items():
        entries = [entry for entry in status.entries if entry.assessment.state is state]
        if entries or state is Usage.ACTIVE:
            yield Heading(heading if entries else f"{heading}: none found")
        for entry in entries:
            variant = f" ({entry.assessment.variant})" if entry.assessment.variant else ""
            title = Span(f"{entry.assessment.name}: {entry.mitigation.title}{variant}", "strong")
            yield Details(title, [Facts([*_entry_rows(entry)])], open=True)
    unknown = [(file, "; ".join(texts)) for file, texts in status.unknown.items()]
    for heading, rows in {
        "The other mitigations": [*_listed_rows(status)],
        "Unknown text, kept as it was given": unknown,
        "Tracing": [*_tracing_rows(status.tracing)] if status.tracing else [],
    }.items():
        if rows:
            yield from (Heading(heading), Facts(rows))
    if status.notes:
        yield from (Heading("Notes"), *map(Paragraph, status.notes))


def _machine_rows(status: Status) -> Iterator[_Row]:
    machine = status.machine
    cpu = (
        machine.cpu_model,
        machine.cpu_signature or machine.arch,
        machine.emulated and "emulated",
    )
    yield "CPU", ", ".join(part for part in cpu if part) or "unknown"
    if machine.release:
        yield "Kernel", machine.release + (f", build {machine.build_id}" * bool(machine.build_id))
    if status.boot_mode:
        yield "Boot mode", status.boot_mode
    if machine.arch != ARM64:
        yield "Microcode", machine.microcode or "unknown"
    yield "SMT", _smt(machine)
    if machine.arch == "x86":
        yield "PCID", f"{_on(machine.has_flag('pcid'))}; INVPCID {_on(machine.has_flag('invpcid'))}"
    if status.inherited:
        yield "Inherited", f"{', '.join(status.inherited)}: in force for whatever this shell starts"


def _smt(machine: Machine) -> str:
    reasons = {"notsupported": " (not supported)", "forceoff": " (until the next boot)"}
    return _on(machine.smt_active) + reasons.get(machine.smt_control or "", "")


def _on(value: bool | None) -> str:
    return "unknown" if value is None else "on" if value else "off"


def _entry_rows(entry: Entry) -> Iterator[_Row]:
    mitigation, only_guests = entry.mitigation, entry.assessment.state is Usage.GUESTS_ONLY
    yield "what", (only_guests and mitigation.guest_action) or mitigation.action
    for number, line in enumerate(entry.assessment.evidence):
        yield "" if number else "evidence", line
    if not only_guests:
        refill = " and ".join(entry.mitigation.refill)
        yield "acts on", _paths(entry.paths) + (f"; leaves the {refill} cold" if refill else "")
    if only_guests and (paths := guest_paths_of(mitigation.name, entry.assessment.variant)):
        yield "acts on", ", ".join(GUEST_PATHS[path] for path in paths)
    if entry.runtime_mode:
        yield "on with", f"--mode {entry.runtime_mode}, without a reboot"
    if entry.way_off and entry.way_off.arguments:
        yield "off with", _way_off(entry.way_off)


def _paths(paths: tuple[str, ...]) -> str:
    if {*ENTRIES, "kernel"} == set(paths):
        return "all kernel code, entry and exit included"
    if set(ENTRIES) <= set(paths):
        rest = [PATHS[path] for path in paths if path not in ENTRIES]
        return ", ".join(["every system call, fault and interrupt from user mode", *rest])
    return ", ".join(PATHS[path] for path in paths)


def _way_off(way: WayOff) -> str:
    parts = [" ".join(way.arguments) + (f" (--mode {way.mode})" if way.mode else "")]
    if way.drops:
        parts.append(f"also drops {', '.join(way.drops)}")
    if way.brings:
        parts.append(f"brings in {', '.join(way.brings)}")
    return "; ".join([*parts, *way.caveats])


def _listed_rows(status: Status) -> Iterator[_Row]:
    every = [entry.assessment for entry in status.entries]
    groups = {
        label: [one.name for one in every if one.state is state and one.reported]
        for state, label in _LISTED.items()
    }
    groups["Not reported"] = [
        one.name for one in every if not one.reported and one.state in _LISTED
    ]
    groups["Vulnerable to"] = list(status.vulnerable)
    yield from ((label, ", ".join(names)) for label, names in groups.items() if names)
    if not status.machine.vulnerabilities:
        yield "", "The kernel does not report its mitigations, or /sys is not mounted."


def _tracing_rows(tracing: Tracing) -> Iterator[_Row]:
    if tracing.not_checked:
        yield "Not checked", tracing.not_checked
    for feature in tracing.features:
        detail = f": {feature.detail}" if feature.detail else ""
        yield feature.name, ("works" if feature.works else "no") + detail
