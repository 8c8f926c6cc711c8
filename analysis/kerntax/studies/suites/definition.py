"""The tables of a suite file, and the rules between their keys. The file may come from anyone."""
# ruff: noqa: RUF012 (msgspec gives each table its own copy of an empty default)

import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Annotated, Any

from msgspec import Meta, field

from kerntax.model.errors import InputError
from kerntax.model.placeholders import BUILT_IN, Value, names_in, spell
from kerntax.studies.suites import schema
from kerntax.studies.suites.needs import KINDS, Need
from kerntax.studies.suites.schema import Table, Text, read_table, suggest
from kerntax.suites import shipped

SHIPPED = Path(shipped.__file__).resolve().parent
MAX_FILE_BYTES = 1 << 20
MAX_WORKLOADS = 999  # so that folders with three digits sort in the order of the file
MAX_NAME = 100

SHELL_KEYS = ("server", "ready", "prepare", "setup", "teardown")
_WorkloadTables = Annotated[
    tuple[dict[str, Any], ...],
    Meta(max_length=MAX_WORKLOADS),
    Meta(description=f"must be at most {MAX_WORKLOADS} tables that each begin with [[workload]]"),
]
_NEEDS = Meta(
    description='must be like [{ program = "ab", package = "apache2-utils" }], with exactly one '
    f"of {', '.join(KINDS)} in each entry"
)


class _NeedTable(Table, frozen=True):
    program: Text = ""
    module: Text = ""
    file: Text = ""
    value: schema.Placeholder = ""
    package: Text = ""
    hint: Text = ""

    def __post_init__(self) -> None:
        if sum(bool(getattr(self, kind)) for kind in KINDS) != 1:
            raise ValueError(_NEEDS.description)

    def need(self) -> Need:
        kind = next(kind for kind in KINDS if getattr(self, kind))
        return Need(kind, getattr(self, kind), self.package or None, self.hint or None)


class Template(Table, frozen=True):
    """A `[[workload]]` table."""

    name: Text
    command: schema.Command
    server: Text = ""
    ready: Text = ""
    prepare: Text = ""
    setup: Text = ""
    teardown: Text = ""
    tick: Text = ""
    ops_pattern: Text = ""
    ops: schema.Number = None
    skip_ticks: schema.Number = None
    same_ticks: schema.Flag = False
    one_cpu: schema.Flag = False
    uses_disk: schema.Flag = False
    env: schema.Environment = {}
    files: schema.Files = {}
    need_tables: Annotated[list[_NeedTable], _NEEDS] = field(default=[], name="needs")
    values: schema.Values = {}
    sweep: schema.Sweep = {}
    quick: schema.QuickValues = {}

    def __post_init__(self) -> None:
        if len(self.name) > MAX_NAME or not self.name.isprintable():
            raise ValueError(f"name must be one line of at most {MAX_NAME} characters")
        if not self.words[0]:
            raise ValueError("command must begin with a program")
        if self.server and not self.ready:
            raise ValueError("server needs ready, a command that succeeds once the server is up")
        if self.ready and not self.server:
            raise ValueError("ready waits for a server: add server")
        if self.ops is not None and self.ops_pattern:
            raise ValueError("ops and ops_pattern both count the operations: keep one")
        if self.skip_ticks is not None and not self.tick:
            raise ValueError('skip_ticks needs ticks: add a source, such as tick = "marker"')
        if self.same_ticks and not self.tick:
            raise ValueError('same_ticks needs ticks: add a source, such as tick = "marker"')
        for name in self.values.keys() & self.sweep.keys():
            raise ValueError(f"sweep.{name} is also in values: keep one of them")
        for name in self.files:
            path = PurePosixPath(name)
            if path.is_absolute() or ".." in path.parts or not path.parts or not name.isprintable():
                problem = "is not a name within the scratch folder: use a relative one"
                raise ValueError(f"files.{name[:100]} {problem}")
        _check_placeholders(values=self.values, sweep=self.sweep, quick=self.quick)

    @property
    def words(self) -> list[str]:
        """The command's words, or its one line for the shell."""
        return [self.command] if isinstance(self.command, str) else [*map(spell, self.command)]

    @property
    def texts(self) -> dict[str, str]:
        """Those of its optional keys with one text or number that are given."""
        texts = {key: getattr(self, key) for key in (*SHELL_KEYS, "tick", "ops_pattern")}
        numbers = {"ops": self.ops, "skip_ticks": self.skip_ticks}
        spelled = {key: spell(number) for key, number in numbers.items() if number is not None}
        return {key: text for key, text in texts.items() if text} | spelled

    @property
    def needs(self) -> list[Need]:
        return [table.need() for table in self.need_tables]

    @property
    def asked(self) -> list[str]:
        """The values that the user must give."""
        return [table.value for table in self.need_tables if table.value]

    def uses(self) -> Iterator[tuple[str, str]]:
        """Each placeholder in it, after the key that holds it."""
        texts = (
            *(("command", word) for word in self.words),
            *self.texts.items(),
            *((f"env.{name}", spell(value)) for name, value in self.env.items()),
            *((f"files.{name}", text) for name, text in self.files.items()),
            *(("needs", need.name) for need in self.needs),
        )
        return ((key, name) for key, text in texts for name in names_in(text))


class _TopTable(Table, frozen=True):
    description: Text = ""
    values: schema.Values = {}
    quick: schema.Values = {}
    workload: _WorkloadTables = ()  # each is read by itself, so that an error can name it

    def __post_init__(self) -> None:
        _check_placeholders(values=self.values, quick=self.quick)
        for name in self.quick.keys() - self.values.keys():
            raise ValueError(f"quick.{name} replaces nothing: give its usual value in [values]")


@dataclass(frozen=True)
class Suite:
    """A suite as its file has it."""

    name: str
    path: Path
    description: str
    values: Mapping[str, Value]
    quick: Mapping[str, Value]
    templates: tuple[Template, ...]


def shipped_names() -> list[str]:
    """The suites that come with kerntax."""
    return sorted(path.stem for path in SHIPPED.glob("*.toml"))


def find_suite(word: str) -> Suite:
    """A shipped suite by its name, or a file."""
    if word in shipped_names():
        return read_suite(SHIPPED / f"{word}.toml")
    if "/" not in word and not word.endswith(".toml") and not Path(word).is_file():
        remedy = suggest(word, shipped_names())
        raise InputError(f"no suite is called {word!r}. {remedy} Your own is given as FILE.toml")
    return read_suite(Path(word))


def read_suite(path: Path) -> Suite:
    """Every error names the file, the workload and the key."""
    top = read_table(_read_toml(path), _TopTable, str(path))
    if not top.workload:
        raise InputError(f"{path} has no workload: begin each with the line [[workload]]")
    templates = tuple(
        _template(table, f"{path}, workload {table.get('name', number)!r:.{MAX_NAME + 2}}", top)
        for number, table in enumerate(top.workload, start=1)
    )
    name = path.stem.encode(errors="replace").decode()
    return Suite(name, path.absolute(), top.description, top.values, top.quick, templates)


def _read_toml(path: Path) -> dict[str, Any]:
    if not path.is_file():
        raise InputError(f"{path} is not a file. `kerntax suite --list` shows the shipped suites")
    with path.open("rb") as file:
        data = file.read(MAX_FILE_BYTES + 1)
    if len(data) > MAX_FILE_BYTES:
        raise InputError(f"{path} is larger than a suite file may be (1 MiB): split it")
    try:
        return tomllib.loads(data.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text, as a suite file must be") from None
    except RecursionError:
        raise InputError(f"{path} is nested too deeply to be a suite file") from None
    except ValueError as error:
        raise InputError(f"{path} is not valid TOML: {error}") from None


def _template(table: dict[str, Any], place: str, top: _TopTable) -> Template:
    template = read_table(table, Template, place)
    for name in template.quick.keys() - {*template.values, *template.sweep, *top.values}:
        raise InputError(f"{place}: quick.{name} replaces nothing: add it to values or sweep")
    names = *template.values, *template.sweep, *template.asked, *top.values, *BUILT_IN
    known = dict.fromkeys(names)
    for key, used in template.uses():
        if used not in known:
            raise InputError(
                f"{place}: {key[:100]} uses {{{used}}}, which has no value. {suggest(used, known)} "
                f"Add it to values, or write {{{{{used}}}}} to keep the braces"
            )
    return template


def _check_placeholders(**tables: Mapping[str, Value | tuple[Value, ...]]) -> None:
    for key, table in tables.items():
        for name, given in table.items():
            for value in given if isinstance(given, tuple) else (given,):
                for used in set(names_in(spell(value))) - set(BUILT_IN):
                    problem = "and a value may use only the built-in placeholders"
                    raise ValueError(f"{key}.{name} uses {{{used}}}, {problem}")
