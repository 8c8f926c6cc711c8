"""manifest.json: what a recording is of."""

import json
import os
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import Meta

from kerntax.model.errors import InputError
from kerntax.model.notices import Notice
from kerntax.recording.folder import LARGEST, Count, Integer, RecordingFolder
from kerntax.recording.format import NEWEST_VERSION

_NAME = "manifest.json"
_MAX_BYTES = 16 << 20
_BuildId = Annotated[str, Meta(pattern=r"\A(?:[0-9a-f]{2}){1,20}\Z")]

_CounterName = Annotated[str, Meta(max_length=64, pattern=r"\A[A-Za-z0-9_.]+\Z")]

FEWEST_OPS = 1e-9
"""Times are divided by operations, and must stay finite."""


@dataclass(frozen=True)
class Side:
    """One `--command` in the mode `mode`. `text` is as it was given, and `command` as it ran."""

    mode: str
    label: str | None
    text: str
    command: Annotated[tuple[str, ...], Meta(min_length=1)]


@dataclass(frozen=True)
class ModeEntry:
    """A mode as the recorder set it. `task_status` is what it read back from the task."""

    name: str
    text: str
    kernel_arguments: str
    task_status: Mapping[str, str]
    side: Side | None = None

    @property
    def setting(self) -> str:
        """The name of the mode alone, without a command's label."""
        return self.side.mode if self.side else self.name


@dataclass(frozen=True)
class Stopping:
    """How the rounds were counted. What is `lacking` is what the precision would still take."""

    precision_pct: float
    budget_ns: Count
    spent_ns: Count
    lacking_rounds: Count
    lacking_ns: Count


@dataclass(frozen=True)
class Turns:
    """The guests of one `group` were alive together, and began each round at the same time."""

    pairing: str
    group: str


@dataclass(frozen=True)
class Pairing:
    """`reason` can follow "because". The first `void_runs` were made in slices, later given up."""

    method: Literal["slices", "rounds"] = "rounds"
    reason: str | None = None
    void_runs: Count = 0

    @property
    def sliced(self) -> bool:
        return self.method == "slices"


@dataclass(frozen=True, kw_only=True)
class Manifest:
    """`arguments` are the recorder's. `modes_named` is false if it was given no --mode.

    If it `attached` to something running, `command` only names that, and each run is a window.
    """

    complete: bool
    created: str
    arguments: tuple[str, ...]
    label: str | None = None
    workload: str | None = None
    command: Annotated[tuple[str, ...], Meta(min_length=1)]
    attached: bool = False
    server: str | None = None
    cpus: str | None = None
    tick: str | None = None
    ops: Annotated[float, Meta(ge=FEWEST_OPS, lt=LARGEST)] | None = None
    resolution_ns: Integer
    modes_named: bool
    modes: Annotated[tuple[ModeEntry, ...], Meta(min_length=1)]
    warnings: tuple[Notice, ...]  # the file has them as messages by code
    counts_only: bool = False  # the ledger's times were not measured, and are stored as 0
    guests: bool = False  # a traced thread ran a virtual machine
    ops_pattern: str | None = None
    server_cpus: str | None = None
    background: str | None = None
    background_cpus: str | None = None
    cooldown_ns: Count = 0
    energy_source: str | None = None
    system_counters: Annotated[tuple[_CounterName, ...], Meta(max_length=1024)] = ()
    stopping: Stopping | None = None  # if the spread of the times decided when to stop
    turns: Turns | None = None
    pairing: Pairing = Pairing()
    input: str | None = None  # the file on the command's standard input
    build_ids: Annotated[tuple[_BuildId, ...], Meta(max_length=1024)] = ()  # of stripped files
    unobserved: tuple[str, ...] = ()  # what that architecture cannot show, such as tlb_flushes

    def __post_init__(self) -> None:
        if len({mode.name for mode in self.modes}) < len(self.modes):
            raise ValueError("`modes` has a name twice")

    @property
    def sides(self) -> dict[str, Side]:
        """One for each of several commands, by label. Empty where there was a single command."""
        sides = {m.side.label: m.side for m in self.modes if m.side and m.side.label}
        return sides if len(sides) > 1 else {}

    @property
    def tick_type(self) -> str | None:
        """`marker`, `syscall`, `uprobe`, `usdt` or `log`."""
        return self.tick.partition(":")[0] if self.tick else None


def read_manifest(folder: RecordingFolder) -> Manifest:
    """Refuses other programs' manifests, and versions newer than this release."""
    content = _content(folder)
    manifest = folder.convert(content | {"warnings": ()}, Manifest, _NAME)
    warnings = tuple(Notice(*item) for item in content["warnings"].items())
    return replace(manifest, warnings=warnings, background=manifest.background or None)


def add_warning(recording: Path, notice: Notice) -> None:
    """Store a warning that the recorder could not know of."""
    content = _content(RecordingFolder(recording))
    content["warnings"][notice.code] = notice.message
    before = (recording / _NAME).lstat()
    descriptor, draft = tempfile.mkstemp(prefix=_NAME, dir=recording)
    with os.fdopen(descriptor, "w") as file:
        json.dump(content, file, indent=2)
        os.fchmod(descriptor, before.st_mode & 0o666)
        with suppress(PermissionError):  # some file systems have no owners to set
            os.fchown(descriptor, before.st_uid, before.st_gid)
    Path(draft).replace(recording / _NAME)


def _content(folder: RecordingFolder) -> dict[str, Any]:
    content = folder.document(_NAME, _MAX_BYTES, "kerntax", NEWEST_VERSION)
    if content is None:
        problem = "is another program's" if (folder.root / _NAME).exists() else "is missing"
        raise InputError(f"{folder.root} is not a recording: its {_NAME} {problem}")
    folder.convert(content.get("warnings"), dict[str, str], f"{_NAME}, in `warnings`,")
    return content
