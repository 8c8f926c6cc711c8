"""Modes: what `--mode` means in kernel arguments and run-time settings.

The recorder's config/modes.c is built with the names, patterns, limits and refusals that are here.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum

from kerntax.model.errors import InputError
from kerntax.model.mitigations.table import MITIGATIONS
from kerntax.model.mitigations.terms import ARM64, X86

DEFAULT = "default"
RUNTIME_MODES = ("ssbd", "ibpb")
MAX_TEXT = 2048  # the whole kernel command line
MAX_NAME = 200  # a mode's name becomes part of file names

_ON_X86 = {
    "pti": "pti=on",
    "nopti": "nopti",
    "nopcid": "nopcid",
    "noinvpcid": "noinvpcid",
    # Not spectre_v2=off: this spelling cannot clash with the spectre_v2= of noibrs.
    "noretpoline": "nospectre_v2",
    # Three bugs each bring a return thunk, and each survives the others' switches.
    "norethunk": "retbleed=off spec_rstack_overflow=off indirect_target_selection=off",
    # Not retbleed=off, which would leave eIBRS on, and take AMD's return thunk away.
    "noibrs": "spectre_v2=retpoline",
    "nobhi": "spectre_bhi=off",
    # The VERW is shared, and stays until every bug that wants it is switched off.
    "noverw": "mds=off tsx_async_abort=off mmio_stale_data=off reg_file_data_sampling=off tsa=off",
}
_ON_ARM64 = {
    "kpti": "kpti=1",
    "nokpti": "kpti=0",
    "nospectre_bhb": "nospectre_bhb",
    "ssbd-force-on": "ssbd=force-on",
    "ssbd-force-off": "ssbd=force-off",
    "nospectre_v2": "nospectre_v2",
}
_BOOT_ARGUMENTS = {"off": "mitigations=off", **_ON_X86, **_ON_ARM64}
BOOT_MODES = {name: tuple(text.split()) for name, text in _BOOT_ARGUMENTS.items()}
KNOWN_MODES = (DEFAULT, *RUNTIME_MODES, *BOOT_MODES)
_SHARED = (DEFAULT, "ssbd", "off")
_OWN_MODES = {X86: ("ibpb", *_ON_X86), ARM64: tuple(_ON_ARM64)}
MODES_ON = {arch: (*_SHARED, *own) for arch, own in _OWN_MODES.items()}
# The modes that give every task a mitigation, each with its name and the mode that takes it away.
FORCING_MODES = {
    "pti": ("pti", "nopti"),
    "kpti": ("pti", "nokpti"),
    "ssbd-force-on": ("ssbd", "ssbd-force-off"),
}

# Every kernel parameter that changes a mitigation.
PARAMETERS = frozenset(
    {argument.partition("=")[0] for arguments in BOOT_MODES.values() for argument in arguments}
    | {s.argument.partition("=")[0] for m in MITIGATIONS.values() for s in m.switches}
    | {"l1d_flush", "nosmt", "nospec_store_bypass_disable", "noibrs", "noibpb", "clearcpuid"}
)

# These mean the same to Python and to POSIX.
PART_NAME = "[A-Za-z0-9][A-Za-z0-9_.-]*"
ARGUMENT = '("[^"]*"?|[^ \t\r\n"])+'
UNPRINTABLE = "[^\t -~]"  # the kernel takes the byte 0xa0 for a space, even inside a UTF-8 letter


class Refusal(StrEnum):
    """Why a text is no mode."""

    LONG_TEXT = f"a mode is limited to {MAX_TEXT} characters, as a kernel command line is"
    LONG_NAME = f"a mode's name is limited to {MAX_NAME} characters: choose a shorter one"
    REPEATED = "mode '{text}' has '{name}' twice: give each part once"
    ON_AND_OFF = "mode '{text}' turns a mitigation both on and off: keep one of {on} and {off}"
    OTHER_ARCHITECTURE = "there is no mode '{name}' on {arch}. The modes there are {modes}"
    BUILT_IN_NAME = "'{name}' is a built-in mode: give your arguments another name"
    NO_ARGUMENTS = "mode '{name}' has no kernel arguments: write {name}='ARGUMENTS'"
    UNKNOWN = (
        f"unknown mode '{{name}}'. The modes are {', '.join(_SHARED)} and NAME='kernel arguments'"
        + "".join(f"; on {arch} also {', '.join(own)}" for arch, own in _OWN_MODES.items())
        + ". Join several with +"
    )
    PARAMETER_AS_NAME = (
        "'{name}' is a kernel parameter, and a mode needs a name before its arguments: "
        "write mine='{name}={text}'"
    )
    BAD_ARGUMENTS = (
        "the kernel arguments of mode '{name}' must be one line of ASCII, with quotes in pairs and "
        "no '--', after which the kernel stops reading"
    )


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
    return tuple(match[0] for match in re.finditer(ARGUMENT, text))


def parse_mode(text: str) -> Mode:
    """Read parts joined by `+`, such as `nopti+ssbd` or `quiet=nosmt mds=off`."""
    if len(text) > MAX_TEXT:
        raise InputError(Refusal.LONG_TEXT.value)
    names: list[str] = []
    arguments: list[str] = []
    for name, own in _parts(text):
        if name in names:
            raise InputError(Refusal.REPEATED.format(text=text, name=name))
        names.append(name)
        arguments += BOOT_MODES.get(name, ()) if own is None else _own_arguments(name, own)
    for on, (_, off) in FORCING_MODES.items():
        if {on, off} <= set(names):
            raise InputError(Refusal.ON_AND_OFF.format(text=text, on=on, off=off))
    full_name = "+".join(names)
    if len(full_name) > MAX_NAME:
        raise InputError(Refusal.LONG_NAME.value)
    return Mode(full_name, tuple(arguments), tuple(n for n in names if n in RUNTIME_MODES), text)


def check_architecture(modes: Iterable[Mode], arch: str) -> None:
    """Refuse another architecture's mode, whose arguments this kernel would pass over."""
    for name in (name for mode in modes for name in mode.name.split("+")):
        if name in KNOWN_MODES and name not in MODES_ON[arch]:
            listed = ", ".join(MODES_ON[arch])
            raise InputError(Refusal.OTHER_ARCHITECTURE.format(name=name, arch=arch, modes=listed))


def own_parts(mode: Mode) -> dict[str, tuple[str, ...]]:
    """The kernel arguments of each `NAME='kernel arguments'` in a mode."""
    return {name: _own_arguments(name, own) for name, own in _parts(mode.text) if own is not None}


def _parts(text: str) -> list[tuple[str, str | None]]:
    parts: list[tuple[str, str | None]] = []
    for piece in text.split("+"):
        if piece in KNOWN_MODES:
            parts.append((piece, None))
        elif named := re.fullmatch(f"({PART_NAME})=(.*)", piece, re.DOTALL):
            parts.append((named[1], named[2]))
        elif parts and parts[-1][1] is not None:
            parts[-1] = (parts[-1][0], f"{parts[-1][1]}+{piece}")
        else:
            raise InputError(Refusal.UNKNOWN.format(name=piece))
    return parts


def _own_arguments(name: str, text: str) -> tuple[str, ...]:
    if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"" and text[0] not in text[1:-1]:
        text = text[1:-1]
    arguments = split_arguments(text)
    if name in PARAMETERS:
        # Read by the rule, `mitigations=off` would boot with the argument `off` and change nothing.
        raise InputError(Refusal.PARAMETER_AS_NAME.format(name=name, text=text))
    if name in KNOWN_MODES:
        raise InputError(Refusal.BUILT_IN_NAME.format(name=name))
    if not arguments:
        raise InputError(Refusal.NO_ARGUMENTS.format(name=name))
    if re.search(UNPRINTABLE, text) or text.count('"') % 2 or "--" in arguments:
        raise InputError(Refusal.BAD_ARGUMENTS.format(name=name))
    return arguments
