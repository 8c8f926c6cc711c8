"""What a suite's `suite.json` says of its recordings. Like them, it may come from anyone."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from kerntax.errors import InputError
from kerntax.notices import Notice
from kerntax.recording import RecordedMode
from kerntax.recording.folder import Fields, Folder, is_text

FILE = "suite.json"
MAX_BYTES = 4 << 20
MAX_WORKLOADS = 10_000
MAX_PARAMETERS = 64

_FORMAT, _VERSION = "kerntax-suite", 1
_LEVELS = 4  # as far above a recording as recordings are looked for below a folder


@dataclass(frozen=True)
class Member:
    """A workload's place in a sweep. Its `group` is the name that it has in the suite's file."""

    group: str
    parameters: dict[str, str]


@dataclass(frozen=True)
class Skipped:
    name: str
    reason: str


@dataclass(frozen=True)
class Title:
    name: str
    description: str
    quick: bool


@dataclass(frozen=True)
class SuiteResults:
    """All suites behind a study. It is empty for recordings that no suite made."""

    titles: tuple[Title, ...] = ()
    members: dict[str, Member] = field(default_factory=dict)
    skipped: tuple[Skipped, ...] = ()
    notices: tuple[Notice, ...] = ()


def suite_results(modes: Iterable[RecordedMode]) -> SuiteResults:
    """A damaged file costs only a warning, since no time comes from it."""
    workloads: dict[Path, set[str]] = {}
    for mode in modes:
        for part in mode.parts:
            if folder := _suite_folder(part.recording.path):
                workloads.setdefault(folder, set()).add(mode.workload)
    recorded = set().union(*workloads.values())
    found = [_results_in(folder, names) for folder, names in workloads.items()]
    skipped = (entry for one in found for entry in one.skipped if entry.name not in recorded)
    return SuiteResults(
        tuple(dict.fromkeys(title for one in found for title in one.titles)),
        {name: member for one in found for name, member in one.members.items()},
        tuple(dict.fromkeys(skipped)),
        tuple(notice for one in found for notice in one.notices),
    )


def _suite_folder(recording: Path) -> Path | None:
    above = recording.resolve().parents[:_LEVELS]
    return next((folder for folder in above if (folder / FILE).is_file()), None)


def _results_in(path: Path, recorded: set[str]) -> SuiteResults:
    try:
        results = _read(Folder(path))
    except InputError as error:
        message = f"{error}. Sweeps and skipped workloads are left out."
        return SuiteResults(notices=(Notice("suite-file", message),))
    # Other recordings may merely lie below a suite's folder.
    return results if recorded & results.members.keys() else SuiteResults()


def _read(folder: Folder) -> SuiteResults:
    document = folder.parse(folder.read(FILE, MAX_BYTES) or b"", FILE)
    if not isinstance(document, dict) or document.get("format") != _FORMAT:
        return SuiteResults()  # another program's file
    fields = Fields(folder, FILE, document)
    if (version := fields.need("version", int)) != _VERSION:
        raise InputError(f"{folder.root / FILE} is of version {version}: update kerntax to read it")
    description, quick = fields.maybe("description", str), fields.maybe("quick", bool)
    return SuiteResults(
        (Title(fields.need("suite", str), description or "", bool(quick)),),
        {entry.need("name", str): _member(entry) for entry in _entries(fields, "workloads")},
        tuple(
            Skipped(entry.need("name", str), entry.need("reason", str))
            for entry in _entries(fields, "skipped")
        ),
    )


def _entries(fields: Fields, key: str) -> Iterator[Fields]:
    entries = fields.need(key, list)
    if len(entries) > MAX_WORKLOADS:
        raise fields.folder.damaged(FILE, f"has more than {MAX_WORKLOADS:,} entries in {key!r}")
    return (Fields(fields.folder, FILE, entry) for entry in entries)


def _member(entry: Fields) -> Member:
    given = entry.need("parameters", dict)
    if len(given) > MAX_PARAMETERS or not all(
        is_text(name) and (is_text(value) or isinstance(value, int | float))
        for name, value in given.items()
    ):
        raise entry.wrong("parameters")
    parameters = {
        name: str(value).lower() if isinstance(value, bool) else str(value)
        for name, value in given.items()
    }
    return Member(entry.need("group", str), parameters)
