"""manifest.json: what a recording is of."""

import json
import os
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from kerntax.model.errors import InputError
from kerntax.model.notices import Notice
from kerntax.recording.folder import Fields, RecordingFolder
from kerntax.recording.format import VERSION

_NAME = "manifest.json"
_MAX_BYTES = 16 << 20

FEWEST_OPS = 1e-9
"""Times are divided by operations, and must stay finite."""


@dataclass(frozen=True)
class ModeEntry:
    """A mode as the recorder set it. `task_status` is what it read back from the task."""

    name: str
    text: str
    kernel_arguments: str
    task_status: Mapping[str, str]


@dataclass(frozen=True)
class Manifest:
    """`arguments` are the recorder's. `modes_named` is false if it was given no --mode.

    If it `attached` to something running, `command` only names that, and each run is a window.
    """

    complete: bool
    created: str
    arguments: tuple[str, ...]
    label: str | None
    workload: str | None
    command: tuple[str, ...]
    attached: bool
    server: str | None
    cpus: str | None
    tick: str | None
    ops: float | None
    resolution_ns: int
    modes_named: bool
    modes: tuple[ModeEntry, ...]
    warnings: tuple[Notice, ...]
    counts_only: bool = False  # the ledger's times were not measured, and are stored as 0
    ops_pattern: str | None = None
    server_cpus: str | None = None
    background: str | None = None
    background_cpus: str | None = None
    cooldown_ns: int = 0
    energy_source: str | None = None
    input: str | None = None  # the file on the command's standard input

    @property
    def tick_type(self) -> str | None:
        """`marker`, `syscall`, `uprobe`, `usdt` or `log`."""
        return self.tick.partition(":")[0] if self.tick else None


def read_manifest(folder: RecordingFolder) -> Manifest:
    """Refuses other programs' manifests, and versions newer than this release."""
    data = folder.read(_NAME, _MAX_BYTES)
    if data is None:
        raise InputError(f"{folder.root} is not a recording: it has no {_NAME}")
    fields = Fields(folder, _NAME, folder.parse(data, _NAME))
    if fields.value.get("format") != "kerntax":
        raise InputError(f"{folder.root} is not a recording: its {_NAME} is another program's")
    version = fields.need("version", int)
    if version > VERSION:
        raise InputError(
            f"{folder.root} has format version {version}, and this kerntax reads up to {VERSION}: "
            "upgrade kerntax"
        )
    modes = tuple(_mode(Fields(folder, _NAME, mode)) for mode in fields.list_of("modes", dict))
    command, ops = fields.list_of("command", str), fields.maybe("ops", float)
    cooldown_ns = fields.maybe("cooldown_ns", int) or 0
    checks = {
        "version": version >= 1,
        "modes": 0 < len(modes) == len({mode.name for mode in modes}),
        "command": bool(command),
        "ops": ops is None or ops >= FEWEST_OPS,
        "cooldown_ns": cooldown_ns >= 0,
    }
    for key, usable in checks.items():
        if not usable:
            raise fields.wrong(key)
    return Manifest(
        complete=fields.need("complete", bool),
        created=fields.need("created", str),
        arguments=fields.list_of("arguments", str),
        label=fields.maybe("label", str),
        workload=fields.maybe("workload", str),
        command=command,
        attached=bool(fields.maybe("attached", bool)),
        server=fields.maybe("server", str),
        cpus=fields.maybe("cpus", str),
        tick=fields.maybe("tick", str),
        ops=ops,
        resolution_ns=fields.need("resolution_ns", int),
        modes_named=fields.need("modes_named", bool),
        modes=modes,
        warnings=tuple(Notice(*item) for item in fields.mapping("warnings", str).items()),
        counts_only=bool(fields.maybe("counts_only", bool)),
        ops_pattern=fields.maybe("ops_pattern", str),
        server_cpus=fields.maybe("server_cpus", str),
        background=fields.maybe("background", str) or None,
        background_cpus=fields.maybe("background_cpus", str),
        cooldown_ns=cooldown_ns,
        energy_source=fields.maybe("energy_source", str),
        input=fields.maybe("input", str),
    )


def add_warning(recording: Path, notice: Notice) -> None:
    """Store a warning that the recorder could not know of."""
    folder = RecordingFolder(recording)
    content = Fields(folder, _NAME, folder.parse(folder.read(_NAME, _MAX_BYTES) or b"", _NAME))
    warnings = {**content.mapping("warnings", str), notice.code: notice.message}
    before = (recording / _NAME).lstat()
    descriptor, draft = tempfile.mkstemp(prefix=_NAME, dir=recording)
    with os.fdopen(descriptor, "w") as file:
        json.dump({**content.value, "warnings": warnings}, file, indent=2)
        os.fchmod(descriptor, before.st_mode & 0o666)
        with suppress(PermissionError):  # some file systems have no owners to set
            os.fchown(descriptor, before.st_uid, before.st_gid)
    Path(draft).replace(recording / _NAME)


def _mode(fields: Fields) -> ModeEntry:
    return ModeEntry(
        name=fields.need("name", str),
        text=fields.need("text", str),
        kernel_arguments=fields.need("kernel_arguments", str),
        task_status=fields.mapping("task_status", str),
    )
