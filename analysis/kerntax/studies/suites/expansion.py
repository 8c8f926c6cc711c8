"""Turn a suite's tables into workloads: choose the size, cross the sweeps, fill the values in."""

import hashlib
import json
import math
import os
import re
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from fnmatch import fnmatchcase
from itertools import product
from pathlib import Path

from kerntax.files.bundled import bundled
from kerntax.model.errors import InputError
from kerntax.model.placeholders import BUILT_IN, Value, fill, names_in, spell
from kerntax.studies.suites.definition import MAX_WORKLOADS, SHELL_KEYS, Suite, Template
from kerntax.studies.suites.needs import Need
from kerntax.studies.suites.schema import MAX_VALUE, suggest
from kerntax.timing import LOG_FORMATS

MAX_FULL_NAME = 1000
MAX_FILLED = 1 << 20  # characters that the values may add to one workload's texts

_UNFILLED = {name: f"{{{name}}}" for name in BUILT_IN}
_TICK_SOURCES = ("marker", "syscall", "uprobe", "usdt", "log")
_BESIDE_SUITE = re.compile(r"\{suite_dir\}'?/+([\w./+-]+)")
_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,14})(\.[0-9]{0,8}[1-9])?")

IsMet = Callable[[Need, str | None], bool]
"""Takes a need, and the workload's own PATH if it sets one."""
Settings = Mapping[str, Sequence[str]]
"""What --set gave for each name."""


@dataclass(frozen=True)
class Recipe:
    """A workload's texts with their placeholders filled in. See `Template`."""

    command: tuple[str, ...]
    texts: Mapping[str, str]
    env: Mapping[str, str]
    files: Mapping[str, str]
    one_cpu: bool


@dataclass(frozen=True, eq=False)
class Workload:
    """One point of a sweep. The `values` from the file may still hold built-in placeholders."""

    name: str
    template: Template
    parameters: Mapping[str, Value]
    values: Mapping[str, Value]
    from_user: frozenset[str]

    def recipe(self, built_in: Mapping[str, str] = _UNFILLED) -> Recipe:
        """By default the built-in placeholders stay, so that it is the same in every boot."""
        template, values = self.template, self._spelled(built_in)
        for_shell = isinstance(template.command, str)
        words = [fill(word, values, for_shell=for_shell) for word in template.words]
        return Recipe(
            ("/bin/sh", "-c", *words) if for_shell else tuple(words),
            {
                k: fill(text, values, for_shell=k in SHELL_KEYS)
                for k, text in template.texts.items()
            },
            {name: fill(spell(value), values) for name, value in template.env.items()},
            {name: fill(text, values) for name, text in template.files.items()},
            template.one_cpu,
        )

    @property
    def digest(self) -> str:
        """Changes with anything that changes the work, as far as the suite file shows."""
        recipe = asdict(self.recipe())
        recipe["texts"].pop("skip_ticks", None)  # it applies when the results are read
        return hashlib.sha256(json.dumps(recipe, sort_keys=True).encode()).hexdigest()

    def named_beside_suite(self) -> set[str]:
        """The paths that it names below {suite_dir}."""
        return set(_BESIDE_SUITE.findall(json.dumps(asdict(self.recipe()))))

    def mentions(self, text: str) -> bool:
        return text in json.dumps(asdict(self.recipe()))

    def script_digests(self, suite_dir: Path) -> dict[str, str]:
        """Of the scripts that it names below {suite_dir}. Other files there may be its output."""
        digests = {}
        for name in sorted(self.named_beside_suite()):
            path = suite_dir / name
            if os.access(path, os.R_OK) and path.is_file():
                with path.open("rb") as file:
                    if path.suffix in (".sh", ".py") or file.peek(2).startswith(b"#!"):
                        digests[name] = hashlib.file_digest(file, "sha256").hexdigest()
        return digests

    @property
    def skip_ticks(self) -> int:
        text = self.recipe().texts.get("skip_ticks", "0")
        return int(text) if text.isdecimal() else 0

    def needs(
        self, built_in: Mapping[str, str], is_met: IsMet = Need.is_installed
    ) -> dict[Need, bool]:
        """Each need, and whether it is met. The command's own program is one."""
        template, values = self.template, self._spelled(built_in)
        needs = [*template.needs]
        if not isinstance(template.command, str):
            needs.append(Need("program", template.words[0]))
        if is_met is not Need.is_installed and self.mentions("{python} -m kerntax."):  # on a host
            needs.append(Need("module", "kerntax", "kerntax"))
        path = self.recipe(built_in).env.get("PATH")
        found: dict[str, tuple[Need, bool]] = {}
        for need in needs:
            name = fill(need.name, values)
            if need.kind == "value":
                found[f"--set {name}"] = need, name in self.values
            elif set(names_in(need.name)) <= {*self.values, *BUILT_IN}:
                made_by_setup = "{scratch}" in name or ("/" in name and not name.startswith("/"))
                if need in template.needs or not made_by_setup:
                    filled = replace(need, name=name)
                    key = f"module {name}" if need.kind == "module" else name
                    found.setdefault(key, (filled, is_met(filled, path)))
        return dict(found.values())

    def _spelled(self, built_in: Mapping[str, str]) -> dict[str, str]:
        spelled = {name: f"{{{name}}}" for name in self.template.asked}
        for name, value in self.values.items():
            spelled[name] = spell(value) if name in self.from_user else fill(spell(value), built_in)
        return spelled | dict(built_in)


def built_in_values(suite: Suite, cpus: int) -> dict[str, str]:
    """`{scratch}` and `{port}` are left for the moment when a workload starts."""
    programs = bundled("bin/workloads", "build/workloads")
    return _UNFILLED | {
        "python": sys.executable,
        "workloads": str(programs),
        "suite_dir": str(suite.path.parent),
        "cpus": str(cpus),
    }


def parse_settings(words: Sequence[str], suite: Suite) -> Settings:
    """The words of --set. A path is made absolute, since workloads run in a folder of their own."""
    asked = [name for template in suite.templates for name in template.asked]
    own = (name for template in suite.templates for name in (*template.values, *template.sweep))
    known = dict.fromkeys((*asked, *suite.values, *own))
    settings: dict[str, list[str]] = {}
    for word in words:
        name, equals, value = word.partition("=")
        if not equals or not value.isprintable() or len(value) > MAX_VALUE:
            raise InputError(f"--set takes NAME=VALUE on one line, not {word[:100]!r}")
        if name not in known:
            remedy = suggest(name, known) if known else "It has none to set."
            raise InputError(f"--set {name}: suite {suite.name} has no such value. {remedy}")
        if ("/" in value or name in asked) and os.access(value, os.F_OK):
            value = str(Path(value).absolute())
        settings.setdefault(name, []).append(value)
    return settings


def expand(
    suite: Suite, *, quick: bool = False, settings: Settings | None = None
) -> list[Workload]:
    """Every workload, in the order of the file."""
    workloads: list[Workload] = []
    for template in suite.templates:
        workloads += _points(suite, template, quick, settings or {}, MAX_WORKLOADS - len(workloads))
    for name, uses in Counter(workload.name for workload in workloads).items():
        if uses > 1:
            raise InputError(
                f"{suite.path}: {uses} workloads are called {name!r}. Give each its own name, and "
                "each value of a sweep once"
            )
    return workloads


def select(workloads: Sequence[Workload], patterns: Sequence[str]) -> list[Workload]:
    """Those that a pattern of --only matches, by their full name or by their table's."""

    def matches(one: Workload, pattern: str) -> bool:
        names = one.name, one.template.name
        return pattern in names or any(fnmatchcase(name, pattern) for name in names)

    for pattern in patterns:
        if not any(matches(one, pattern) for one in workloads):
            remedy = suggest(pattern, dict.fromkeys(one.template.name for one in workloads))
            raise InputError(f"--only {pattern!r} matches no workload. {remedy}")
    return [one for one in workloads if not patterns or any(matches(one, p) for p in patterns)]


def _points(
    suite: Suite, template: Template, quick: bool, settings: Settings, room: int
) -> Iterator[Workload]:
    place = f"{suite.path}, workload {template.name!r}"
    uses = Counter(name for _, name in template.uses())
    shared = {**suite.values, **(suite.quick if quick else {})}
    used = {name: value for name, value in shared.items() if name in uses}
    values: dict[str, Value | tuple[Value, ...]] = {**used, **template.values, **template.sweep}
    changes = dict(template.quick) if quick else {}
    from_user = frozenset(settings) & {*values, *template.asked}
    for name in (name for name in settings if name in from_user):
        several = tuple(map(_typed, settings[name]))
        changes[name] = several if len(several) > 1 else several[0]
    for name, value in changes.items():
        was_swept = isinstance(values.get(name), tuple)
        values[name] = (value,) if was_swept and not isinstance(value, tuple) else value
    swept = {name: value for name, value in values.items() if isinstance(value, tuple)}
    fixed = {name: value for name, value in values.items() if not isinstance(value, tuple)}
    if math.prod(map(len, swept.values())) > room:
        raise InputError(
            f"{place}: its sweep takes the suite beyond {MAX_WORKLOADS} workloads. "
            "Sweep fewer values, or split the file"
        )
    for point in product(*swept.values()):
        parameters = dict(zip(swept, point, strict=True))
        name = " ".join([template.name, *(f"{k}={spell(v)}" for k, v in parameters.items())])
        filling = fixed | parameters
        if len(name) > MAX_FULL_NAME or not name.isprintable():
            raise InputError(f"{place}: sweep values go into names, so keep them short")
        if sum(n * len(spell(filling.get(key, ""))) for key, n in uses.items()) > MAX_FILLED:
            raise InputError(f"{place}: its values add over 1 MiB of text: use a script")
        workload = Workload(name, template, parameters, filling, from_user)
        _check_filled(workload, place)
        yield workload


def _typed(text: str) -> Value:
    """A number, where that keeps the spelling, so that a sweep from --set is drawn to scale."""
    if not _NUMBER.fullmatch(text):
        return text
    number = float(text) if "." in text else int(text)
    return number if spell(number) == text else text


def _check_filled(workload: Workload, place: str) -> None:
    texts = workload.recipe().texts
    skip, ops = texts.get("skip_ticks", "0"), texts.get("ops", "1")
    unset = {f"{{{name}}}" for name in workload.template.asked}
    if skip not in unset and not re.fullmatch(r"[0-9]{1,15}", skip):
        raise InputError(f"{place}: skip_ticks must be a whole number, not {skip[:100]!r}")
    source, _, rest = texts.get("tick", "marker").partition(":")
    if source not in {*unset, *_TICK_SOURCES} or (
        source == "log" and rest.partition(":")[0] not in LOG_FORMATS
    ):
        raise InputError(
            f"{place}: tick must be marker, syscall:NAME, uprobe:BINARY:SYMBOL, "
            f"usdt:BINARY:PROVIDER:NAME or log:FORMAT[:FILE]. Formats: {', '.join(LOG_FORMATS)}"
        )
    number = re.fullmatch(r"[0-9]{1,20}(\.[0-9]{1,20})?(e[-+]?[0-9]{1,2})?", ops)
    if ops not in {*unset, "{cpus}"} and not (number and float(ops)):
        raise InputError(f"{place}: ops must be a number above 0, not {ops[:100]!r}")
