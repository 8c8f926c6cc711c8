"""suite.json: what a folder of results is of, and which boot each of its subfolders holds."""

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from kerntax.model.errors import InputError
from kerntax.model.modes import DEFAULT, RUNTIME_MODES
from kerntax.model.notices import Notice
from kerntax.recording.folder import Fields, RecordingFolder

NAME = "suite.json"
FORMAT = "kerntax-suite"
VERSION = 1
_MAX_BYTES = 64 << 20
_NAMES_LISTED = 4


@dataclass(frozen=True)
class WorkloadEntry:
    """`command` and `server` keep their built-in placeholders, which differ from boot to boot."""

    name: str
    group: str
    parameters: dict[str, Any]
    command: tuple[str, ...]
    server: str | None
    skip_ticks: int
    digest: str
    uses_disk: bool
    scripts: Mapping[str, str] = field(default_factory=dict)  # a digest of each, by its name


@dataclass(frozen=True)
class BootEntry:
    """A subfolder. `turn` counts the repeats of --boots, and `machine` is a digest.

    `modes` are the names that the user gave to the modes of this boot. `scratch_in` is where the
    workloads' files were: `disk`, `memory`, or `guest` for a guest's memory.
    """

    folder: str
    label: str | None
    boot_mode: str
    turn: int
    machine: str
    options: dict[str, str]
    modes: list[str]
    scratch_in: str = "disk"


@dataclass(frozen=True)
class Skip:
    """A workload that lacked something it needs."""

    name: str
    reason: str


@dataclass(frozen=True)
class Failure:
    """A workload that failed in the boot whose subfolder is `folder`."""

    name: str
    folder: str
    reason: str


@dataclass
class Journal:
    """`cpus` is the value of `{cpus}`, kept from the first boot so that the work stays the same."""

    suite: str
    description: str
    quick: bool
    cpus: int
    workloads: list[WorkloadEntry] = field(default_factory=list)
    boots: list[BootEntry] = field(default_factory=list)
    skipped: list[Skip] = field(default_factory=list)
    failed: list[Failure] = field(default_factory=list)

    def text(self) -> str:
        return json.dumps({"format": FORMAT, "version": VERSION, **asdict(self)}, indent=2) + "\n"

    def mode_name(self, boot: BootEntry, recorded: str) -> str:
        """What to call a mode. Once boots differ, `ibpb` in a `nopti` boot is `nopti+ibpb`."""
        name = next((n for n in boot.modes if runtime_of(n) == runtime_of(recorded)), recorded)
        parts = [part for part in name.split("+") if part != DEFAULT]
        several = any(other.boot_mode != boot.boot_mode for other in self.boots)
        if several and boot.boot_mode != DEFAULT and set(parts) <= set(RUNTIME_MODES):
            return "+".join([boot.boot_mode, *parts])
        return name

    def mode_names(self, *added: BootEntry) -> list[str]:
        """The names that the modes have, or may have with their labels, once boots are `added`."""
        future = replace(self, boots=[*self.boots, *added])
        names = []
        for boot in future.boots:
            own = [future.mode_name(boot, name) for name in boot.modes]
            names += own
            if boot.label:
                names += boot.label, *(f"{boot.label}:{name}" for name in own)
        return list(dict.fromkeys(names))

    def notices(self) -> Iterator[Notice]:
        """The warnings that every result from this folder carries."""
        for one in self.failed:
            reason = " ".join(one.reason.split())
            yield Notice("workload-failed", f"{one.name} failed in {one.folder}: {reason}")
        yield from skip_notices(self.skipped)


def skip_notices(skips: Iterable[Skip]) -> Iterator[Notice]:
    """One warning for each reason."""
    names: dict[str, list[str]] = {}
    for one in skips:
        names.setdefault(one.reason, []).append(one.name)
    for reason, alike in names.items():
        yield Notice("workload-skipped", f"skipped {listed(alike)}: {reason}.")


def listed(names: list[str]) -> str:
    """The first few names, and how many more there are."""
    more = f" and {len(names) - _NAMES_LISTED} more" if len(names) > _NAMES_LISTED else ""
    return ", ".join(names[:_NAMES_LISTED]) + more


def runtime_of(mode_name: str) -> frozenset[str]:
    """The parts that tell apart the modes of one boot."""
    return frozenset(mode_name.split("+")).intersection(RUNTIME_MODES)


def read_journal(path: Path) -> Journal | None:
    """None unless the folder `path` holds a suite's results."""
    folder = RecordingFolder(path)
    data = folder.read(NAME, _MAX_BYTES)
    value = None if data is None else folder.parse(data, NAME)
    if not isinstance(value, dict) or value.get("format") != FORMAT:
        return None
    fields = Fields(folder, NAME, value)
    if (version := fields.need("version", int)) > VERSION:
        raise InputError(
            f"{path / NAME} has version {version}, and this kerntax reads up to {VERSION}: "
            "upgrade kerntax"
        )

    def entries(key: str) -> list[Fields]:
        return [Fields(folder, NAME, item) for item in fields.maybe(key, list) or ()]

    return Journal(
        fields.need("suite", str),
        fields.maybe("description", str) or "",
        bool(fields.maybe("quick", bool)),
        fields.maybe("cpus", int) or 1,
        [_workload(one) for one in entries("workloads")],
        [_boot(one) for one in entries("boots")],
        [Skip(one.need("name", str), one.need("reason", str)) for one in entries("skipped")],
        [
            Failure(one.need("name", str), one.need("folder", str), one.need("reason", str))
            for one in entries("failed")
        ],
    )


def _workload(fields: Fields) -> WorkloadEntry:
    return WorkloadEntry(
        fields.need("name", str),
        fields.need("group", str),
        fields.maybe("parameters", dict) or {},
        fields.list_of("command", str) if "command" in fields.value else (),
        fields.maybe("server", str),
        max(0, fields.maybe("skip_ticks", int) or 0),
        fields.maybe("digest", str) or "",
        bool(fields.maybe("uses_disk", bool)),
        fields.mapping("scripts", str) if "scripts" in fields.value else {},
    )


def _boot(fields: Fields) -> BootEntry:
    name = fields.need("folder", str)
    if not name[:1].isdecimal() or "/" in name or not name.isprintable():
        raise fields.wrong("folder")
    return BootEntry(
        name,
        fields.maybe("label", str),
        fields.need("boot_mode", str),
        fields.need("turn", int),
        fields.need("machine", str),
        fields.mapping("options", str),
        list(fields.list_of("modes", str)),
        fields.maybe("scratch_in", str) or "disk",
    )
