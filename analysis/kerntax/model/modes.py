"""Modes: what `--mode` means in kernel arguments and run-time settings."""

import re
from dataclasses import dataclass
from importlib.resources import files

from kerntax.model.errors import InputError
from kerntax.model.mitigations.table import MITIGATIONS

DEFAULT = "default"
RUNTIME_MODES = ("ssbd", "ibpb")
MAX_TEXT = 2048  # the whole kernel command line on x86
MAX_NAME = 200  # a mode's name becomes part of file names


def _read_boot_modes() -> dict[str, tuple[str, ...]]:
    lines = files(__package__).joinpath("boot_modes.tsv").read_text().splitlines()
    rows = (line.split("\t") for line in lines if line and not line.startswith("#"))
    return {name: tuple(arguments.split()) for name, arguments in rows}


BOOT_MODES = _read_boot_modes()
KNOWN_MODES = (DEFAULT, *RUNTIME_MODES, *BOOT_MODES)

# Every kernel parameter that changes a mitigation.
PARAMETERS = frozenset(
    {argument.partition("=")[0] for arguments in BOOT_MODES.values() for argument in arguments}
    | {s.argument.partition("=")[0] for m in MITIGATIONS.values() for s in m.switches}
    | {"l1d_flush", "nosmt", "nospec_store_bypass_disable", "noibrs", "noibpb", "clearcpuid"}
)

_NAMED_PART = re.compile(r"([A-Za-z0-9][A-Za-z0-9_.-]*)=(.*)", re.DOTALL)
_ARGUMENT = re.compile(r'(?:"[^"]*"?|[^\s"])+')


@dataclass(frozen=True)
class Mode:
    """One setting of the mitigations."""

    name: str
    kernel_arguments: tuple[str, ...]
    runtime: tuple[str, ...]  # of RUNTIME_MODES
    text: str  # as the user wrote it

    @property
    def needs_boot(self) -> bool:
        return bool(self.kernel_arguments)

    @property
    def boot_name(self) -> str:
        """The name without its run-time parts. Modes that share it can share a boot."""
        parts = (part for part in self.name.split("+") if part not in (DEFAULT, *RUNTIME_MODES))
        return "+".join(parts) or DEFAULT


def split_arguments(text: str) -> tuple[str, ...]:
    """The words of a kernel command line, where double quotes protect spaces."""
    return tuple(_ARGUMENT.findall(text))


def parse_mode(text: str) -> Mode:
    """Read parts joined by `+`, such as `nopti+ssbd` or `quiet=nosmt mds=off`."""
    if len(text) > MAX_TEXT:
        raise InputError(f"a mode is limited to {MAX_TEXT} characters, as a kernel command line is")
    names: list[str] = []
    arguments: list[str] = []
    for name, own in _parts(text):
        if name in names:
            raise InputError(f"mode '{text}' has '{name}' twice: give each part once")
        names.append(name)
        arguments += BOOT_MODES.get(name, ()) if own is None else _own_arguments(name, own)
    if {"pti", "nopti"} <= set(names):
        raise InputError(f"mode '{text}' turns KPTI both on and off: keep one of pti and nopti")
    full_name = "+".join(names)
    if len(full_name) > MAX_NAME:
        raise InputError(f"a mode's name is limited to {MAX_NAME} characters: choose a shorter one")
    return Mode(full_name, tuple(arguments), tuple(n for n in names if n in RUNTIME_MODES), text)


def own_parts(mode: Mode) -> dict[str, tuple[str, ...]]:
    """The kernel arguments of each `NAME='kernel arguments'` in a mode."""
    return {name: _own_arguments(name, own) for name, own in _parts(mode.text) if own is not None}


def _parts(text: str) -> list[tuple[str, str | None]]:
    parts: list[tuple[str, str | None]] = []
    for piece in text.split("+"):
        if piece in KNOWN_MODES:
            parts.append((piece, None))
        elif named := _NAMED_PART.fullmatch(piece):
            parts.append((named[1], named[2]))
        elif parts and parts[-1][1] is not None:
            parts[-1] = (parts[-1][0], f"{parts[-1][1]}+{piece}")
        else:
            raise InputError(
                f"unknown mode '{piece}'. The modes are {', '.join(KNOWN_MODES)} and "
                "NAME='kernel arguments'; join several with +"
            )
    return parts


def _own_arguments(name: str, text: str) -> tuple[str, ...]:
    if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"" and text[0] not in text[1:-1]:
        text = text[1:-1]
    arguments = split_arguments(text)
    if name in PARAMETERS:
        # Read by the rule, `mitigations=off` would boot with the argument `off` and change nothing.
        raise InputError(
            f"'{name}' is a kernel parameter, and a mode needs a name before its arguments: "
            f"write mine='{name}={text}'"
        )
    if name in KNOWN_MODES:
        raise InputError(f"'{name}' is a built-in mode: give your arguments another name")
    if not arguments:
        raise InputError(f"mode '{name}' has no kernel arguments: write {name}='ARGUMENTS'")
    if not text.replace("\t", " ").isprintable() or text.count('"') % 2 or "--" in arguments:
        raise InputError(
            f"the kernel arguments of mode '{name}' must be one line, with quotes in pairs and no "
            "'--', after which the kernel stops reading"
        )
    return arguments
