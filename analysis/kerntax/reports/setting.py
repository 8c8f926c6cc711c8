"""Where a study was recorded, and how to record it again."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from kerntax.explain.comparison import ComparedStudy
from kerntax.explain.ladder import acting_in
from kerntax.machine import Machine
from kerntax.recording import RecordedMode
from kerntax.recording.naming import ModePart

_FOLDER = "again"
_JOINED_OUTPUT = re.compile(r"-o.+|--output=.*", re.DOTALL)


@dataclass(frozen=True)
class ModeSetting:
    """A mode's first machine, and the mitigations that acted on the workload in it."""

    mode: str
    machine: Machine
    boots: int
    cpus: str | None
    in_force: tuple[str, ...]


@dataclass(frozen=True)
class Command:
    """A command line. `boot` is the kernel's command line, where that differs between them."""

    words: tuple[str, ...]
    boot: str | None = None
    input: str | None = None  # the file for its standard input


def settings_of(modes: Sequence[RecordedMode]) -> tuple[ModeSetting, ...]:
    """One for each mode's name, whatever the number of workloads."""
    settings: dict[str, ModeSetting] = {}
    for mode in modes:
        boots, acting = len({part.boot for part in mode.parts}), tuple(sorted(acting_in(mode)))
        setting = ModeSetting(
            mode.name, mode.first.machine, boots, mode.first.manifest.cpus, acting
        )
        settings.setdefault(mode.name, setting)
    return tuple(settings.values())


def commands_of(compared: ComparedStudy, invocation: Sequence[str]) -> tuple[Command, ...]:
    """The commands that would make the same recordings and compare them in the same way."""
    study = compared.study
    parts = {part.recording: part for mode in study.recorded for part in mode.parts}
    booted = "run" in invocation[:2] and any(word.startswith("--kernel") for word in invocation)
    given = next(iter(parts)).manifest.input if parts else None
    if "suite" in invocation[:2]:  # given its own folder again, it would find nothing left to do
        return (Command(("sudo", *_without_output(invocation), "-o", _FOLDER), input=given),)
    # A suite's recordings name scratch folders and ports that are gone.
    if booted or not parts or any(part.member for part in parts.values()):
        return (Command(tuple(invocation), input=given if booted else None),) if invocation else ()
    analysis = [
        *(("--baseline", compared.baseline) * (compared.baseline != study.mode_names[0])),
        *(("--skip-ticks", str(study.options.skip_ticks)) * bool(study.options.skip_ticks)),
        *(("--watt-log", str(study.options.watt_log)) * bool(study.options.watt_log)),
        *(("--watt-column", str(study.options.watt_column)) * bool(study.options.watt_column)),
    ]
    if len(parts) == 1 and len(study.recorded) == len(study.series):
        (part,) = parts.values()
        verb = "run" if part.recording.manifest.command else "record"
        start = ("sudo", "kerntax", verb, "-o", _FOLDER, *analysis * (verb == "run"))
        return (Command((*start, *_arguments(part)), input=given),)

    several_boots = len({recording.machine.cmdline for recording in parts}) > 1
    commands, sources = [], []
    for number, (recording, part) in enumerate(parts.items(), start=1):
        folder = f"{_FOLDER}-{number}"
        words = ("sudo", "kerntax", "record", "-o", folder, *_arguments(part))
        boot = recording.machine.cmdline if several_boots else None
        commands.append(Command(words, boot, recording.manifest.input))
        relabelled = part.label and part.label != recording.manifest.label
        sources.append(f"{part.label}={folder}" if relabelled else folder)
    return (*commands, Command(("kerntax", "compare", *analysis, *sources)))


def _arguments(part: ModePart) -> Iterator[str]:
    """The recorder's arguments, without the folder, which it would now refuse."""
    return _without_output(part.recording.manifest.arguments)


def _without_output(arguments: Sequence[str]) -> Iterator[str]:
    words = iter(arguments)
    for word in words:
        if word == "--":
            yield from (word, *words)
        elif word in ("-o", "--output"):
            next(words, None)
        elif word != "--progress-lines" and not _JOINED_OUTPUT.fullmatch(word):
            yield word
