"""What a recording's suite adds to its manifest, so that its boots and workloads meet."""

from dataclasses import dataclass, replace
from pathlib import Path

from kerntax.errors import InputError
from kerntax.notices import Notice
from kerntax.recording.manifest import Manifest
from kerntax.recording.suite_journal import (
    BootEntry,
    Journal,
    WorkloadEntry,
    read_journal,
)


@dataclass(frozen=True, eq=False)
class Member:
    """A recording's place in a suite. `notices` are those of the whole suite."""

    journal: Journal
    boot: BootEntry
    workload: WorkloadEntry
    notices: tuple[Notice, ...]

    def mode_name(self, recorded: str) -> str:
        return self.journal.mode_name(self.boot, recorded)

    def restate(self, manifest: Manifest) -> Manifest:
        """With the command as the suite has it: another port or scratch folder is no difference."""
        return replace(
            manifest,
            command=self.workload.command or manifest.command,
            server=self.workload.server or manifest.server,
            warnings=(*manifest.warnings, *self.notices),
        )


class Members:
    """Reads each suite.json once."""

    def __init__(self) -> None:
        self._suites: dict[Path, tuple[Journal, tuple[Notice, ...]] | None] = {}

    def find(self, path: Path, manifest: Manifest) -> Member | None:
        """None unless a suite made the recording in `path`."""
        boot_folder = path.resolve().parent
        if boot_folder.parent not in self._suites:
            self._suites[boot_folder.parent] = _read(boot_folder.parent)
        if (found := self._suites[boot_folder.parent]) is None:
            return None
        journal, notices = found
        boot = next((one for one in journal.boots if one.folder == boot_folder.name), None)
        workload = next((one for one in journal.workloads if one.name == manifest.workload), None)
        return Member(journal, boot, workload, notices) if boot and workload else None


def _read(folder: Path) -> tuple[Journal, tuple[Notice, ...]] | None:
    try:
        journal = read_journal(folder)
    except (InputError, OSError):
        return None  # the recordings stand without it, and the report says that it is damaged
    return (journal, tuple(journal.notices())) if journal else None
