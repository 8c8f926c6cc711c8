"""Calibrations that outlive their recordings, so that one boot can be set against another.

They are in the user's own state folder, by machine and kernel. They hold nothing of the workload.
"""

import hashlib
import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec
import pandas as pd

from kerntax.machine import Machine
from kerntax.machine.mitigations.boots import name_for
from kerntax.machine.mitigations.detect import kernel_arguments
from kerntax.model.errors import InputError
from kerntax.model.modes import DEFAULT, parse_mode
from kerntax.recording.folder import MAX_JSON_BYTES, RecordingFolder
from kerntax.recording.manifest import Manifest, ModeEntry
from kerntax.recording.modes import RecordedMode
from kerntax.recording.naming import ModePart
from kerntax.recording.reader import Recording

_LINES, _ABOUT = "calibration.jsonl", "about.json"
_BOOTS_KEPT = 3
# A later bill would use the calibration without these warnings.
_SPOILED_BY = {"changed-recording", "other-tracer", "unsettled", "kexec"}
_NO_RUNS = pd.DataFrame(columns=["mode", "pass"])


@dataclass(frozen=True)
class _About:
    created: str
    entry: ModeEntry
    machine: Machine


def machine_key(machine: Machine) -> str:
    """The same for all boots of one kernel on one kind of machine, whatever their arguments."""
    hardware = machine.cpu_model, machine.cpu_signature, machine.microcode, machine.online
    kernel = machine.build_id or (machine.release, machine.version)
    return _digest((*hardware, machine.hypervisor, machine.product, machine.bios_version, kernel))


def keep_calibrations(modes: Sequence[RecordedMode]) -> None:
    """Keep those of the latest boots in each mode. Where that fails, a later bill is only wider."""
    for part in (part for mode in modes for part in mode.parts):
        machine, timings = part.recording.machine, part.recording.calibration()
        spoiled = any(notice.code in _SPOILED_BY for notice in part.manifest.warnings)
        if machine.cpu_model and part.manifest.complete and len(timings) and not spoiled:
            with suppress(OSError, RuntimeError):
                _keep(part)


def kept_calibrations(mode: RecordedMode) -> list[RecordedMode]:
    """One for each mode that was kept for this one's machine. They have no runs."""
    found = []
    with suppress(OSError, RuntimeError):  # the latter is for a user without a home
        for folder in sorted(_folder_of(mode.first.machine).glob("*")):
            if parts := tuple(_parts_in(folder)):
                found.append(RecordedMode("calibration", _name(parts[0]), parts))
    return found


def _folder_of(machine: Machine) -> Path:
    state = os.environ.get("XDG_STATE_HOME") or Path("~/.local/state").expanduser()
    return Path(state, "kerntax", "calibrations", machine_key(machine))


def _digest(facts: object) -> str:
    return hashlib.sha256(repr(facts).encode(errors="replace")).hexdigest()[:16]


def _keep(part: ModePart) -> None:
    machine, entry = part.recording.machine, part.entry
    setting = kernel_arguments(machine), machine.smt_active, sorted(entry.task_status.items())
    # Boots are pooled only if they agree in all that sets a loop's speed.
    cores = sorted(set(part.recording.calibration()["cpu_kind"].dropna()))
    governors = sorted(set(machine.governors.values()))
    speed = cores, governors, machine.clocksource, machine.transparent_hugepages
    folder = _folder_of(machine) / _digest((setting, speed))
    folder.mkdir(0o700, parents=True, exist_ok=True)
    place = folder / _digest(machine.boot_id)
    # Of one boot's calibrations, a later one may lack the loops that need a sample pass.
    if any(_loops(one) > _loops(part) for one in _parts_in(folder) if one.recording.path == place):
        return
    own = ModeEntry(entry.setting, entry.text, entry.kernel_arguments, entry.task_status)
    lines = RecordingFolder(part.recording.path).read(_LINES, MAX_JSON_BYTES) or b""
    with tempfile.TemporaryDirectory(dir=folder, prefix=".") as scratch:
        draft = Path(scratch, "draft")
        draft.mkdir()
        (draft / _LINES).write_bytes(lines)
        (draft / _ABOUT).write_bytes(
            msgspec.json.encode(_About(part.manifest.created, own, machine))
        )
        shutil.rmtree(place, ignore_errors=True)
        draft.rename(place)
    for old in list(_parts_in(folder))[_BOOTS_KEPT:]:
        shutil.rmtree(old.recording.path, ignore_errors=True)


def _loops(part: ModePart) -> set[str]:
    return set(part.recording.calibration()["loop"])


def _parts_in(folder: Path) -> Iterator[ModePart]:
    """The newest first. What cannot be read is passed over, and replaced in time."""
    parts = []
    for path in folder.glob("[!.]*"):
        with suppress(OSError, InputError, msgspec.DecodeError):
            about = msgspec.json.decode((path / _ABOUT).read_bytes(), type=_About)
            manifest = Manifest(
                complete=True,
                created=about.created,
                arguments=(),
                command=("calibration",),
                resolution_ns=0,
                modes_named=True,
                modes=(about.entry,),
                warnings=(),
            )
            recording = Recording(path, manifest, about.machine, _NO_RUNS)
            recording.calibration()
            parts.append(ModePart(recording, about.entry, path, None))
    return iter(sorted(parts, key=lambda part: part.manifest.created, reverse=True))


def _name(part: ModePart) -> str:
    names = name_for(part.recording.machine), *parse_mode(part.entry.text).runtime
    return "+".join(name for name in names if name != DEFAULT) or DEFAULT
