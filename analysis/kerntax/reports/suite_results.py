"""What a report shows of the suites behind its recordings."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from kerntax.model.errors import InputError
from kerntax.model.notices import Notice
from kerntax.model.placeholders import spell
from kerntax.recording import RecordedMode
from kerntax.recording.suite_journal import Skip, WorkloadEntry, read_journal

MAX_PARAMETERS = 64


@dataclass(frozen=True)
class Swept:
    """A workload's place in a sweep. Its `group` is the name that it has in the suite's file."""

    group: str
    parameters: dict[str, str]


@dataclass(frozen=True)
class SuiteResults:
    """It is empty for recordings that no suite made."""

    titles: tuple[str, ...]
    swept: dict[str, Swept]
    skipped: tuple[Skip, ...]
    notices: tuple[Notice, ...]


def suite_results(modes: Iterable[RecordedMode]) -> SuiteResults:
    """A damaged suite.json costs only a warning, since no time comes from it."""
    parts = [(mode.workload, part) for mode in modes for part in mode.parts]
    members = [(workload, part.member) for workload, part in parts if part.member]
    journals = {id(member.journal): member.journal for _, member in members}.values()
    others = (part.recording.path.resolve().parent.parent for _, part in parts if not part.member)
    titles = (
        f"Suite {one.suite}{' (quick)' * one.quick}{': ' * bool(one.description)}{one.description}"
        for one in journals
    )
    return SuiteResults(
        tuple(dict.fromkeys(titles)),
        {workload: _swept(member.workload) for workload, member in members},
        tuple(dict.fromkeys(skip for journal in journals for skip in journal.skipped)),
        tuple(_damage(dict.fromkeys(others))),
    )


def _swept(entry: WorkloadEntry) -> Swept:
    """The file may come from anyone, and nothing has checked its parameters."""
    parameters = {
        name: spell(value)
        for name, value in islice(entry.parameters.items(), MAX_PARAMETERS)
        if isinstance(value, str | int | float)
    }
    return Swept(entry.group, parameters)


def _damage(folders: Iterable[Path]) -> Iterator[Notice]:
    for folder in folders:
        try:
            read_journal(folder)
        except (InputError, OSError) as error:
            message = f"{error}. Its sweeps, skipped workloads and warm-up ticks are not known."
            yield Notice("suite-damaged", message)
