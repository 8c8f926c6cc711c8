"""suite.json: what a folder of results is of, and which boot each of its subfolders holds."""

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta

from kerntax.model.modes import DEFAULT, RUNTIME_MODES
from kerntax.model.notices import Notice
from kerntax.recording.folder import Count, Integer, Positive, RecordingFolder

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
    parameters: dict[str, Any] = field(default_factory=dict)
    command: tuple[str, ...] = ()
    server: str | None = None
    skip_ticks: Count = 0
    digest: str = ""
    uses_disk: bool = False
    scripts: Mapping[str, str] = field(default_factory=dict)  # a digest of each, by its name
    same_ticks: bool = False


@dataclass(frozen=True, kw_only=True)
class BootEntry:
    """A subfolder. `turn` counts the repeats of --boots, and `machine` is a digest.

    `modes` are the names that the user gave to the modes of this boot. `scratch_in` is where the
    workloads' files were: `disk`, `memory`, or `guest` for a guest's memory.
    """

    folder: Annotated[str, Meta(pattern=r"\A\d[^/\x00-\x1f\x7f-\x9f]*\Z")]
    label: str | None = None
    boot_mode: str
    turn: Integer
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
    description: str = ""
    quick: bool = False
    cpus: Positive = 1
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
    content = folder.document(NAME, _MAX_BYTES, FORMAT, VERSION)
    return None if content is None else folder.convert(content, Journal, NAME)
