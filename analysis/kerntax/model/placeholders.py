"""`{name}` in the texts of a suite file."""

import re
import shlex
from collections.abc import Mapping

Value = str | int | float | bool

BUILT_IN = ("scratch", "port", "python", "workloads", "suite_dir", "cpus")
NAME = re.compile(r"[A-Za-z_]\w{0,63}", re.ASCII)

_PLACE = re.compile(rf"\{{(\{{{NAME.pattern}\}})\}}|(?<!\$)\{{({NAME.pattern})\}}", re.ASCII)


def names_in(text: str) -> list[str]:
    """The placeholders of `text`. Neither `${name}` nor `{{name}}` is one."""
    return [found[2] for found in _PLACE.finditer(text) if found[2]]


def spell(value: Value) -> str:
    """As TOML writes it, without quotes."""
    return str(value).lower() if isinstance(value, bool) else str(value)


def fill(text: str, values: Mapping[str, str], *, for_shell: bool = False) -> str:
    """Replace each placeholder once: braces within a value stay as they are."""
    word = shlex.quote if for_shell else str
    return _PLACE.sub(lambda found: found[1] or word(values[found[2]]), text)
