"""Decide which recorded runs are the same workload and the same mode, and what to call them."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path, PurePath
from typing import TypeVar

import pandas as pd

from kerntax.machine.mitigations.boots import name_for
from kerntax.machine.mitigations.detect import in_force, variants_in_force
from kerntax.model.errors import InputError
from kerntax.model.mitigations.tasks import ThreadGroup
from kerntax.recording.folder import find_recordings
from kerntax.recording.manifest import Manifest, ModeEntry
from kerntax.recording.reader import Recording, open_recording
from kerntax.recording.suite_members import SuiteMember, find_member, usable_journal

_Key = TypeVar("_Key", bound=Hashable)


@dataclass(frozen=True, eq=False)
class ModePart:
    """One mode of one recording. `source` is the folder that the user named."""

    recording: Recording
    entry: ModeEntry
    source: Path
    label: str | None
    member: SuiteMember | None = None  # if a suite made it

    @property
    def manifest(self) -> Manifest:
        return self.recording.manifest

    @property
    def mode_name(self) -> str:
        """As given to the recorder, or else after what was in force."""
        if self.member:
            return self.member.journal.mode_name(self.member.boot, self.entry.name)
        return self.entry.setting if self.manifest.modes_named else name_for(self.recording.machine)

    @property
    def digest(self) -> str | None:
        """Of its suite's definition of the work, which its command may not show."""
        return (self.member.workload.digest or None) if self.member else None

    @property
    def boot(self) -> str:
        return self.recording.machine.boot_id or str(self.recording.path)

    @property
    def turn(self) -> str:
        """Names the boots that took turns with its own. Empty if none did."""
        return self.manifest.turns.group if self.manifest.turns else ""

    @property
    def arguments(self) -> tuple[str, ...]:
        """Its own command."""
        return self.entry.side.command if self.entry.side else self.manifest.command

    @property
    def command(self) -> Hashable:
        """What tells its workload from others. Commands that ran as sides are one workload."""
        commands = tuple(side.command for side in self.manifest.sides.values())
        return commands or self.manifest.command, self.manifest.server, self.manifest.input

    @cached_property
    def threads(self) -> tuple[ThreadGroup, ...]:
        """What its threads had asked for when they were last seen. BCC's counter does not look."""
        runs = self.recording.runs
        traced = runs.index[(runs["mode"] == self.entry.name) & (runs["pass"] == "ledger")]
        if self.manifest.counts_only or traced.empty:
            return ()
        groups = self.recording.threads(traced).groupby(["role", "name"], observed=True)
        sums = groups.agg(count=("ssbd", "size"), ssbd=("ssbd", "sum"), ibpb=("ibpb", "sum"))
        return tuple(ThreadGroup(*row) for row in sums.reset_index().itertuples(index=False))

    def pairs(self, rounds: "pd.Series[int]") -> "pd.Series[str]":
        """A name for each of `rounds` that only the rounds made together with it have."""
        return f"{self.turn or self.recording.path.resolve()}, round " + rounds.astype(str)


def find_parts(sources: Sequence[tuple[str | None, Path]]) -> list[ModePart]:
    """Every mode with a finished run, in order."""
    parts: list[ModePart] = []
    seen = set()
    journal_in = cache(usable_journal)
    for label, source in sources:
        paths = find_recordings(source) if source.is_dir() else [source]
        if not paths:
            raise InputError(f"{source} holds no recording. Name the folder that -o named")
        recordings = [one for one in map(open_recording, paths) if len(one.runs)]
        if not recordings:
            raise InputError(f"{source} has no finished run: the recorder stopped before the first")
        several_labels = len({_own_label(one.manifest) for one in recordings}) > 1
        for recording in recordings:
            if (label, recording.path.resolve()) in seen:
                raise InputError(f"{recording.path} is given twice, so its runs would count twice")
            seen.add((label, recording.path.resolve()))
            own = _own_label(recording.manifest)
            full = f"{label}:{own}" if label and own and several_labels else label or own
            boot = recording.path.resolve().parent
            journal = journal_in(boot.parent)
            member = find_member(journal, boot.name, recording.manifest) if journal else None
            if member:
                recording = replace(recording, manifest=member.restate(recording.manifest))
            parts += (
                ModePart(recording, entry, source, full, member)
                for entry in recording.manifest.modes
                if (recording.runs["mode"] == entry.name).any()
            )
    return parts


def _own_label(manifest: Manifest) -> str | None:
    """A lone command's label stands in for --label."""
    side = manifest.modes[0].side
    return manifest.label or (side.label if side and not manifest.sides else None)


def name_parts(parts: Sequence[ModePart]) -> list[tuple[str, str]]:
    """The workload and the mode's name for each part. Parts with the same two are pooled."""
    folders = _folder_names(part.source for part in parts)
    modes = _mode_names(parts, folders)
    return list(zip(_workload_names(parts, modes, folders), modes, strict=True))


def _distinct(keys: Iterable[_Key], values: Iterable[Hashable]) -> dict[_Key, int]:
    """How many different values each key has."""
    found: dict[_Key, set[Hashable]] = {}
    for key, value in zip(keys, values, strict=True):
        found.setdefault(key, set()).add(value)
    return {key: len(group) for key, group in found.items()}


def _folder_names(sources: Iterable[Path]) -> dict[Path, str]:
    names = {source: source.resolve().name for source in sources}
    return names if len(set(names.values())) == len(names) else {s: str(s) for s in names}


def _any_unlike(
    parts: Sequence[ModePart], keys: Sequence[Hashable], settings: Sequence[Hashable]
) -> bool:
    """Whether parts with one key differ in their settings, or in what one workload asked for."""
    if max(_distinct(keys, settings).values()) > 1:
        return True
    asked: dict[Hashable, list[ModePart]] = {}
    for part, key in zip(parts, keys, strict=True):
        asked.setdefault((key, part.manifest.workload or part.command), []).append(part)
    return any(len(set(map(_acting, same))) > 1 for same in asked.values() if len(same) > 1)


def _setting(part: ModePart) -> Hashable:
    machine = part.recording.machine
    return machine.build_id, machine.cpu_model, in_force(machine, part.entry.task_status)


def _acting(part: ModePart) -> Hashable:
    variants = variants_in_force(part.recording.machine, part.entry.task_status, part.threads)
    return frozenset(variants.items())


def _plain_names(parts: Sequence[ModePart]) -> list[str]:
    """Each part's mode, or its command, or both if both vary."""
    modes_vary = len({part.mode_name for part in parts}) > 1
    return [
        f"{part.entry.side.label}" + f":{part.mode_name}" * modes_vary
        if part.entry.side and part.manifest.sides
        else part.mode_name
        for part in parts
    ]


def _program(manifest: Manifest) -> str:
    """What to call a workload that was given no name."""
    sides = manifest.sides
    if any(side.command[:2] == ("sh", "-c") for side in sides.values()) or (
        len({PurePath(side.command[0]).name for side in sides.values()}) > 1
    ):
        return " vs ".join(sides)
    return PurePath(manifest.command[0]).name or "workload"


def _mode_names(parts: Sequence[ModePart], folders: dict[Path, str]) -> list[str]:
    labels = [part.label for part in parts]
    plain = _plain_names(parts)
    if not any(labels):
        # Recordings of one name pool as boots of one mode, unless they are what is to be compared.
        settings = [_setting(part) for part in parts]
        unlike = _any_unlike(parts, plain, settings)
        places = [(part.source, mode) for part, mode in zip(parts, plain, strict=True)]
        # A suite has refused unlike boots already, and its folders are workloads and not modes.
        of_suites = all(part.member for part in parts)
        if not of_suites and _any_unlike(parts, places, settings):
            own = _folder_names(part.recording.path for part in parts)
            labels = [own[part.recording.path] for part in parts]
        elif len(folders) > 1 and (unlike or len(set(plain)) == 1):
            labels = [folders[part.source] for part in parts]
    modes_under = _distinct(labels, plain)
    names = []
    for label, mode in zip(labels, plain, strict=True):
        if label is None or (modes_under[label] > 1 and len(modes_under) == 1):
            names.append(mode)
        else:
            names.append(label if modes_under[label] == 1 else f"{label}:{mode}")
    return names


def _workload_names(
    parts: Sequence[ModePart], modes: list[str], folders: dict[Path, str]
) -> list[str]:
    stated = [part.manifest.workload for part in parts]
    programs = [_program(part.manifest) for part in parts]
    names = [given or program for given, program in zip(stated, programs, strict=True)]
    identities = [given or part.command for given, part in zip(stated, parts, strict=True)]
    of_suites = all(part.member for part in parts)
    if max(_distinct(modes, identities).values()) == 1 and not of_suites:
        return [names[0]] * len(parts)  # one command a side: they are what is to be compared
    commands_named = _distinct(names, identities)
    first_folder: dict[Hashable, str] = {}
    for identity, part in zip(identities, parts, strict=True):
        several = part.recording.path != part.source
        first_folder.setdefault(
            identity, part.recording.path.name if several else folders[part.source]
        )
    return [
        name if commands_named[name] == 1 else f"{name} ({first_folder[identity]})"
        for name, identity in zip(names, identities, strict=True)
    ]
