"""The tables of a suite file, whose values are checked as they are taken."""

import difflib
import math
import tomllib
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kerntax.model.errors import InputError
from kerntax.model.placeholders import BUILT_IN, NAME, Value

MAX_FILE_BYTES = 1 << 20
MAX_TEXT = 64 << 10
MAX_VALUE = 4096
_CHOICES_LISTED = 20


def read_toml(path: Path) -> "Table":
    """The file's top table."""
    if not path.is_file():
        raise InputError(f"{path} is not a file. `kerntax suite --list` shows the shipped suites")
    with path.open("rb") as file:
        data = file.read(MAX_FILE_BYTES + 1)
    if len(data) > MAX_FILE_BYTES:
        raise InputError(f"{path} is larger than a suite file may be (1 MiB): split it")
    try:
        return Table(str(path), tomllib.loads(data.decode("utf-8-sig")))
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text, as a suite file must be") from None
    except RecursionError:
        raise InputError(f"{path} is nested too deeply to be a suite file") from None
    except ValueError as error:
        raise InputError(f"{path} is not valid TOML: {error}") from None


def suggest(word: str, choices: Collection[str]) -> str:
    """A remedy for a name that is not among `choices`."""
    if close := difflib.get_close_matches(word[:100], choices, 1):
        return f"Did you mean {close[0]!r}?"
    more = ", ..." if len(choices) > _CHOICES_LISTED else ""
    return f"Choose from {', '.join(list(choices)[:_CHOICES_LISTED])}{more}."


@dataclass(frozen=True)
class Table:
    """`place` names the file and the workload, and `prefix` the tables around this one."""

    place: str
    items: dict[str, Any]
    prefix: str = ""

    def wrong(self, key: str, problem: str) -> InputError:
        return InputError(f"{self.place}: {self.prefix}{key[:100]} {problem}")

    def allow(self, keys: Collection[str]) -> None:
        for key in self.items:
            if key not in keys:
                raise self.wrong(key, f"is not a key here. {suggest(key, keys)}")

    def inner(self, key: str) -> "Table":
        items = self.items.get(key, {})
        if not isinstance(items, dict):
            raise self.wrong(key, f"must be a table, such as {key} = {{ name = ... }}")
        return Table(self.place, items, f"{self.prefix}{key}.")

    def text(self, key: str) -> str | None:
        if key not in self.items:
            return None
        if not (text := self.checked_text(key, self.items[key])).strip():
            raise self.wrong(key, "is empty: fill it in, or leave the key out")
        return text

    def checked_text(self, key: str, text: object) -> str:
        if not isinstance(text, str):
            raise self.wrong(key, "must be text in quotes")
        if "\0" in text or len(text) > MAX_TEXT:
            raise self.wrong(key, f"must be at most {MAX_TEXT:,} characters, none of them NUL")
        return text

    def checked_value(self, key: str, value: object) -> Value:
        if not isinstance(value, str | int | float):
            raise self.wrong(key, "must be text, a number, true or false. Lists go in sweep")
        if isinstance(value, str):
            if "\0" in value or len(value) > MAX_VALUE:
                raise self.wrong(key, f"must be at most {MAX_VALUE:,} characters, none of them NUL")
        elif abs(value) >= 2**62 or math.isnan(value):
            raise self.wrong(key, "is not a usable number: write it in quotes")
        return value

    def checked_name(self, name: str) -> str:
        if name in BUILT_IN:
            raise self.wrong(name, "is a built-in placeholder: choose another name")
        if not NAME.fullmatch(name):
            raise self.wrong(name, "cannot be a placeholder: use letters, digits and _")
        return name

    def values(self) -> dict[str, Value]:
        """This table as placeholders with one value each."""
        return {self.checked_name(k): self.checked_value(k, v) for k, v in self.items.items()}

    def lists(self, *, single_too: bool = False) -> dict[str, Value | tuple[Value, ...]]:
        """This table as placeholders with several values each."""
        found: dict[str, Value | tuple[Value, ...]] = {}
        for key, given in self.items.items():
            self.checked_name(key)
            if isinstance(given, list) and given:
                found[key] = tuple(self.checked_value(key, value) for value in given)
            elif single_too and given != []:
                found[key] = self.checked_value(key, given)
            else:
                raise self.wrong(key, "must be a list of one value or more, such as [1, 2, 4]")
        return found
