"""The commands that record a study again."""

import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from rich.cells import cell_len

from kerntax.explain.comparison import ComparedStudy
from kerntax.model.units import printable
from kerntax.model.wrapping import head, wrapped
from kerntax.reports.blocks import Block, Verbatim

_FOLDER = "again"
_JOINED_OUTPUT = re.compile(r"-o.+|--output=.*", re.DOTALL)


@dataclass(frozen=True)
class Command:
    """A command line. `boot` is the kernel's command line, where that differs between them."""

    words: tuple[str, ...]
    boot: str | None = None
    input: str | None = None  # the file for its standard input


def repeat_blocks(
    compared: ComparedStudy, invocation: Sequence[str], width: int, *, break_words: bool = False
) -> list[Block]:
    lines = list(command_lines(commands_of(compared, invocation), width, break_words=break_words))
    return [Verbatim(lines)] if lines else []


def commands_of(compared: ComparedStudy, invocation: Sequence[str]) -> tuple[Command, ...]:
    """The commands that would make the same recordings and compare them in the same way."""
    study = compared.study
    parts = {part.recording: part for mode in study.recorded for part in mode.parts}
    booted = {"run", "bill"} & {*invocation[:2]} and any(
        w.startswith(("--kernel", "--host")) for w in invocation
    )
    given = next(iter(parts)).manifest.input if parts else None
    sudo = ["sudo"] * (not any(word.startswith("--host") for word in invocation))
    if "suite" in invocation[:2]:  # given its own folder again, it would find nothing left to do
        return (Command((*sudo, *_without_output(invocation), "-o", _FOLDER), input=given),)
    if "bisect" in invocation[:2]:  # likewise, and its recordings name worktrees that are gone
        return (Command((*sudo, *_without_output(invocation)), input=given),)
    if booted:  # likewise
        words = (*invocation[:2], "-o", _FOLDER, *_without_output(invocation[2:]))
        return (Command(words, input=given),)
    # A suite's recordings name scratch folders and ports that are gone.
    if not parts or any(part.member for part in parts.values()):
        return (Command(tuple(invocation)),) if invocation else ()
    analysis = [
        *(("--baseline", compared.baseline) * (compared.baseline != study.mode_names[0])),
        *(("--skip-ticks", str(study.options.skip_ticks)) * bool(study.options.skip_ticks)),
        *(("--watt-log", str(study.options.watt_log)) * bool(study.options.watt_log)),
        *(("--watt-column", str(study.options.watt_column)) * bool(study.options.watt_column)),
    ]
    if len(parts) == 1 and len(study.recorded) == len(study.series):
        (part,) = parts.values()
        verb = "run" if part.recording.manifest.command else "record"
        verb = "bill" if compared.billed else verb
        start = ("sudo", "kerntax", verb, "-o", _FOLDER, *analysis * (verb == "run"))
        return (
            Command((*start, *_without_output(part.recording.manifest.arguments)), input=given),
        )

    several_boots = len({recording.machine.cmdline for recording in parts}) > 1
    commands, sources = [], []
    for number, (recording, part) in enumerate(parts.items(), start=1):
        folder = f"{_FOLDER}-{number}"
        words = (
            "sudo",
            "kerntax",
            "record",
            "-o",
            folder,
            *_without_output(recording.manifest.arguments),
        )
        boot = recording.machine.cmdline if several_boots else None
        commands.append(Command(words, boot, recording.manifest.input))
        relabelled = part.label and part.label != recording.manifest.label
        sources.append(f"{part.label}={folder}" if relabelled else folder)
    last = ("bill",) if compared.billed else ("compare", *analysis)
    return (*commands, Command(("kerntax", *last, *sources)))


def _without_output(arguments: Sequence[str]) -> Iterator[str]:
    """The folder would now be refused, since it exists."""
    words = iter(arguments)
    for word in words:
        if word == "--":
            yield from (word, *words)
        elif word in ("-o", "--output"):
            next(words, None)
        elif word != "--progress-lines" and not _JOINED_OUTPUT.fullmatch(word):
            yield word


def command_lines(
    commands: Sequence[Command], width: int, *, break_words: bool = False
) -> Iterator[str]:
    """Lines that a shell takes as they are.

    A single word can be longer than `width`, unless `break_words` lets it go on at the very start
    of the next line. Such lines cannot be indented.
    """
    for command in commands:
        if command.boot:
            comment = wrapped(f"booted with: {printable(command.boot)}", width - 2)
            yield from (f"# {line}" for line in comment)
        # An option stays with its value.
        groups: list[list[str]] = []
        takes_value = False
        for word in command.words:
            joins = takes_value and not word.startswith("-")
            if joins and cell_len(_joined([*groups[-1], word])) <= width - 6:
                groups[-1].append(word)
            else:
                groups.append([word])
            takes_value = word.startswith("-")
        parts = [_pieces(group, width - 6, break_words) for group in groups]
        if command.input:
            first, *rest = _pieces([command.input], width - 6, break_words)
            parts.append([f"< {first}", *rest])
        yield from _continued(parts, width)


def _joined(words: Sequence[str]) -> str:
    return " ".join(map(_quoted, words))


def _pieces(words: Sequence[str], width: int, break_words: bool) -> list[str]:
    """Quoted pieces that a shell joins again. Words that are too long come one at a time."""
    if not break_words or cell_len(_joined(words)) <= width:
        return [_joined(words)]
    (rest,), pieces = words, []
    while rest:
        starts = (head(rest, room) for room in range(width, 0, -1))
        start = next(one for one in starts if cell_len(_quoted(one, always=True)) <= width)
        pieces.append(_quoted(start, always=True))
        rest = rest[len(start) :]
    return pieces


def _continued(parts: Sequence[Sequence[str]], width: int) -> Iterator[str]:
    line = ""
    for first, *rest in parts:
        if line and cell_len(line) + cell_len(first) + 2 >= width:
            yield f"{line} \\"
            line = " "
        line = f"{line} {first}" if line else first
        for piece in rest:
            yield f"{line}\\"
            line = piece
    yield line


def _quoted(word: str, *, always: bool = False) -> str:
    if word.isprintable():
        quoted = shlex.quote(word)
        return f"'{word}'" if always and quoted == word else quoted
    escaped = printable(word.replace("\\", "\\\\")).replace("'", "\\'")
    return f"$'{escaped}'"
