"""Read and check a suite file. It may come from anyone."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from kerntax.model.errors import InputError
from kerntax.model.placeholders import BUILT_IN, NAME, Value, names_in, spell
from kerntax.studies.suites.needs import KINDS, Need
from kerntax.studies.suites.tables import Table, read_toml, suggest
from kerntax.suites import shipped

SHIPPED = Path(shipped.__file__).resolve().parent
MAX_WORKLOADS = 999  # so that folders with three digits sort in the order of the file
MAX_NAME = 100

SHELL_KEYS = ("server", "ready", "prepare", "setup", "teardown")
_TEXT_KEYS = ("tick", "ops_pattern")
_NUMBER_KEYS = ("ops", "skip_ticks")
_KEYS = (
    *("name", "command", *SHELL_KEYS, *_TEXT_KEYS, *_NUMBER_KEYS),
    *("one_cpu", "uses_disk", "env", "files", "needs", "values", "sweep", "quick"),
)

Values = Mapping[str, Value | tuple[Value, ...]]
"""Placeholders. A tuple is swept."""


@dataclass(frozen=True)
class Template:
    """A `[[workload]]` table. `texts` has its optional keys that hold one text or number."""

    place: str
    name: str
    command: str | tuple[str, ...]
    texts: Mapping[str, str]
    one_cpu: bool
    uses_disk: bool
    env: Mapping[str, str]
    files: Mapping[str, str]
    needs: tuple[Need, ...]
    values: Values
    quick: Values

    @property
    def asked(self) -> list[str]:
        """The values that the user must give."""
        return [need.name for need in self.needs if need.kind == "value"]

    def uses(self) -> Iterator[tuple[str, str]]:
        """Each placeholder in it, after the key that holds it."""
        words = (self.command,) if isinstance(self.command, str) else self.command
        texts = (
            *(("command", word) for word in words),
            *self.texts.items(),
            *((f"env.{name}", text) for name, text in self.env.items()),
            *((f"files.{name}", text) for name, text in self.files.items()),
            *(("needs", need.name) for need in self.needs),
        )
        return ((key, name) for key, text in texts for name in names_in(text))


@dataclass(frozen=True)
class Suite:
    """A suite as its file has it."""

    name: str
    path: Path
    description: str
    values: Values
    quick: Values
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
    top = read_toml(path)
    top.allow(("description", "values", "quick", "workload"))
    tables = top.items.get("workload")
    if not (tables and isinstance(tables, list) and all(isinstance(t, dict) for t in tables)):
        raise InputError(f"{path} has no workload: begin each with the line [[workload]]")
    if len(tables) > MAX_WORKLOADS:
        raise InputError(f"{path} has more than {MAX_WORKLOADS} workloads: split it")
    values, quick = top.inner("values").values(), top.inner("quick").values()
    for key, group in ("values", values), ("quick", quick):
        _check_values(top.inner(key), group)
    for name in quick.keys() - values.keys():
        raise top.inner("quick").wrong(name, "replaces nothing: give its usual value in [values]")
    templates = tuple(
        _template(Table(f"{path}, workload {number}", table), str(path), values)
        for number, table in enumerate(tables, start=1)
    )
    name = path.stem.encode(errors="replace").decode()
    return Suite(name, path.absolute(), top.text("description") or "", values, quick, templates)


def _template(table: Table, file: str, shared: Values) -> Template:
    name = table.text("name")
    if name is None:
        table.allow(_KEYS)
        raise table.wrong("name", 'is missing: add name = "..."')
    if len(name) > MAX_NAME or not name.isprintable():
        raise table.wrong("name", f"must be one line of at most {MAX_NAME} characters")
    table = Table(f"{file}, workload {name!r}", table.items)
    table.allow(_KEYS)
    values, sweep = table.inner("values").values(), table.inner("sweep").lists()
    quick = table.inner("quick").lists(single_too=True)
    for key, group in ("values", values), ("sweep", sweep), ("quick", quick):
        _check_values(table.inner(key), group)
    for key in values.keys() & sweep.keys():
        raise table.inner("sweep").wrong(key, "is also in values: keep one of them")
    for key in quick.keys() - {*shared, *values, *sweep}:
        raise table.inner("quick").wrong(key, "replaces nothing: add it to values or sweep")
    template = Template(
        place=table.place,
        name=name,
        command=_command(table),
        texts=_texts(table),
        one_cpu=_switch(table, "one_cpu"),
        uses_disk=_switch(table, "uses_disk"),
        env=_env(table.inner("env")),
        files=_files(table.inner("files")),
        needs=tuple(_needs(table)),
        values={**values, **sweep},
        quick=quick,
    )
    known = dict.fromkeys((*values, *sweep, *template.asked, *shared, *BUILT_IN))
    for key, used in template.uses():
        if used not in known:
            raise table.wrong(
                key,
                f"uses {{{used}}}, which has no value. {suggest(used, known)} Add it to values, "
                f"or write {{{{{used}}}}} to keep the braces",
            )
    return template


def _check_values(table: Table, values: Values) -> None:
    for key, given in values.items():
        for value in given if isinstance(given, tuple) else (given,):
            for name in set(names_in(spell(value))) - set(BUILT_IN):
                raise table.wrong(
                    key, f"uses {{{name}}}, and a value may use only the built-in placeholders"
                )


def _switch(table: Table, key: str) -> bool:
    value = table.items.get(key, False)
    if not isinstance(value, bool):
        raise table.wrong(key, "must be true or false, without quotes")
    return value


def _command(table: Table) -> str | tuple[str, ...]:
    given = table.items.get("command")
    if isinstance(given, str) and given.strip():
        return table.checked_text("command", given)
    if not (isinstance(given, list) and given and given[0] != ""):
        raise table.wrong("command", 'must be given, as ["program", "argument"] or a shell line')
    words = (spell(word) if isinstance(word, int | float) else word for word in given)
    return tuple(table.checked_text("each word of command", word) for word in words)


def _texts(table: Table) -> dict[str, str]:
    texts = {key: text for key in (*SHELL_KEYS, *_TEXT_KEYS) if (text := table.text(key))}
    for key in _NUMBER_KEYS:
        if key in table.items:
            texts[key] = spell(table.checked_value(key, table.items[key]))
    if "server" in texts and "ready" not in texts:
        raise table.wrong("server", "needs ready, a command that succeeds once the server is up")
    if "ready" in texts and "server" not in texts:
        raise table.wrong("ready", "waits for a server: add server")
    if "ops" in texts and "ops_pattern" in texts:
        raise table.wrong("ops", "and ops_pattern both count the operations: keep one")
    if "skip_ticks" in texts and "tick" not in texts:
        raise table.wrong("skip_ticks", 'needs ticks: add a source, such as tick = "marker"')
    return texts


def _env(table: Table) -> dict[str, str]:
    for name in table.items:
        if not NAME.fullmatch(name):
            raise table.wrong(name, "cannot be a variable: use letters, digits and _")
    return {name: spell(table.checked_value(name, value)) for name, value in table.items.items()}


def _files(table: Table) -> dict[str, str]:
    for name, text in table.items.items():
        path = PurePosixPath(name)
        if isinstance(text, dict):
            raise table.wrong(name, "must be text. Put a file's name in quotes if it has a dot")
        if path.is_absolute() or ".." in path.parts or not path.parts or not name.isprintable():
            raise table.wrong(name, "is not a name within the scratch folder: use a relative one")
    return {name: table.checked_text(name, text) for name, text in table.items.items()}


def _needs(table: Table) -> Iterator[Need]:
    given = table.items.get("needs", [])
    if not (isinstance(given, list) and all(isinstance(item, dict) for item in given)):
        raise table.wrong("needs", 'must be like [{ program = "ab", package = "apache2-utils" }]')
    for item in given:
        need = Table(table.place, item, "needs.")
        need.allow((*KINDS, "package", "hint"))
        kinds = [kind for kind in KINDS if kind in item]
        if len(kinds) != 1:
            raise table.wrong("needs", f"takes exactly one of {', '.join(KINDS)} in each entry")
        name = need.text(kinds[0]) or ""
        if kinds[0] == "value":
            need.checked_name(name)
        yield Need(kinds[0], name, need.text("package"), need.text("hint"))
