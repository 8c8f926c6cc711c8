"""The JSON of `status`."""

from msgspec import Struct

from kerntax.explain.status import Entry, Status
from kerntax.machine.mitigations.switches import WayOff
from kerntax.model.mitigations.terms import Usage


class MitigationJson(Struct):
    name: str
    state: Usage
    evidence: str
    title: str
    variant: str | None
    paths: tuple[str, ...]
    refill: tuple[str, ...]
    switch: WayOff | None
    runtime_mode: str | None


class UnknownText(Struct):
    file: str
    text: str


class MachineJson(Struct):
    arch: str | None
    cpu: str | None
    microcode: str | None
    kernel: str | None
    build_id: str | None
    boot_mode: str | None
    pcid: bool | None
    invpcid: bool | None
    smt: bool | None
    virtual: bool | None


class FeatureJson(Struct):
    works: bool
    detail: str


class StatusJson(Struct):
    active: list[str]
    mitigations: list[MitigationJson]
    inherited: tuple[str, ...]
    unknown: list[UnknownText]
    vulnerabilities: dict[str, str]
    machine: MachineJson
    tracing: dict[str, FeatureJson] | None
    tracing_not_checked: str | None
    notes: tuple[str, ...]


def status_json(status: Status) -> StatusJson:
    machine, tracing = status.machine, status.tracing
    features = tracing.features if tracing else ()
    return StatusJson(
        active=[e.assessment.name for e in status.entries if e.assessment.state is Usage.ACTIVE],
        mitigations=[_mitigation(entry) for entry in status.entries],
        inherited=status.inherited,
        unknown=[UnknownText(file, t) for file, texts in status.unknown.items() for t in texts],
        vulnerabilities=dict(machine.vulnerabilities),
        machine=MachineJson(
            arch=machine.arch,
            cpu=machine.cpu_model,
            microcode=machine.microcode,
            kernel=machine.release,
            build_id=machine.build_id,
            boot_mode=status.boot_mode,
            pcid=machine.has_flag("pcid"),
            invpcid=machine.has_flag("invpcid"),
            smt=machine.smt_active,
            virtual=machine.virtual,
        ),
        tracing={one.name: FeatureJson(one.works, one.detail) for one in features} or None,
        tracing_not_checked=tracing.not_checked if tracing else None,
        notes=status.notes,
    )


def _mitigation(entry: Entry) -> MitigationJson:
    return MitigationJson(
        name=entry.assessment.name,
        state=entry.assessment.state,
        evidence="; ".join(entry.assessment.evidence),
        title=entry.mitigation.title,
        variant=entry.assessment.variant or None,
        paths=entry.paths,
        refill=entry.mitigation.refill,
        switch=entry.way_off,
        runtime_mode=entry.runtime_mode,
    )
