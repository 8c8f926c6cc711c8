"""What the user asked to have recorded."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from kerntax.model.errors import InputError
from kerntax.model.modes import Mode, parse_mode
from kerntax.model.options import USER_OPTIONS


@dataclass(frozen=True)
class Request:
    """`options` has each of the recorder's by name: text, a list of texts, a flag, or None."""

    options: Mapping[str, Any]
    command: Sequence[str]
    backend: str = "libbpf"
    boots: int | None = None
    ladder: bool = False
    baseline: str | None = None

    @property
    def modes(self) -> list[Mode]:
        return [parse_mode(text) for text in self.options["mode"] or ()]

    def changed(self, command: Sequence[str] | None = None, /, **options: object) -> "Request":
        """The same with another command or other options. None takes an option away."""
        return replace(self, options={**self.options, **options}, command=command or self.command)

    def in_modes(self, modes: Sequence[Mode]) -> "Request":
        return self.changed(mode=[mode.text for mode in modes])

    def flags(self) -> list[str]:
        """The options as the recorder takes them."""
        words = []
        for option in USER_OPTIONS:
            given = self.options[option.name]
            for value in given if isinstance(given, list) else [given]:
                if value is True:
                    words.append(option.flag)
                elif isinstance(value, str):
                    # `kerntax record` would take such a value for an option, if it stood alone.
                    joined = value.startswith("-")
                    words += [f"{option.flag}={value}"] if joined else [option.flag, value]
        return words

    def arguments(self) -> list[str]:
        """The recorder's whole command line, after its name."""
        return [*self.flags(), *(("--", *self.command) if self.command else ())]

    def check_baseline(self, names: Collection[str]) -> None:
        """Refuse a baseline that is none of the `names` that the modes will have."""
        if self.baseline and self.baseline not in names:
            listed = ", ".join(dict.fromkeys(names))
            remedy = f"Choose from {listed}" if names else "Give each --mode"
            raise InputError(f"--baseline {self.baseline} is not one of the modes. {remedy}")
