"""What a recording's suite adds to its manifest, so that its boots and workloads meet."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from kerntax.model.errors import InputError
from kerntax.model.notices import Notice
from kerntax.recording.manifest import Manifest
from kerntax.recording.suite_journal import BootEntry, Journal, WorkloadEntry, read_journal


@dataclass(frozen=True, eq=False)
class SuiteMember:
    """A recording's place in a suite."""

    journal: Journal
    boot: BootEntry
    workload: WorkloadEntry

    def restate(self, manifest: Manifest) -> Manifest:
        """With commands as the suite has them: another port or scratch folder is no difference."""
        return replace(
            manifest,
            command=self.workload.command or manifest.command,
            server=self.workload.server or manifest.server,
            background=self.boot.options.get("--background", manifest.background),
            warnings=(*manifest.warnings, *self.journal.notices(), *self._scratch_notices()),
        )

    def _scratch_notices(self) -> Iterator[Notice]:
        """A guest has no disk to choose, so there it concerns only a workload that wants one."""
        if self.boot.scratch_in == "memory":
            yield Notice(
                "scratch-in-memory",
                "the scratch folder was in memory, so no workload's files reached a disk. To "
                "measure disk I/O, give --scratch a folder on one.",
            )
        elif self.boot.scratch_in == "guest" and self.workload.uses_disk:
            yield Notice(
                "scratch-in-memory",
                f"a guest's scratch folder is in its memory, so the files of {self.workload.group} "
                "never reached a disk. To measure disk I/O, record without --kernel.",
            )


def find_member(journal: Journal, boot_folder: str, manifest: Manifest) -> SuiteMember | None:
    """None unless the suite made this recording."""
    boot = next((one for one in journal.boots if one.folder == boot_folder), None)
    workload = next((one for one in journal.workloads if one.name == manifest.workload), None)
    return SuiteMember(journal, boot, workload) if boot and workload else None


def usable_journal(folder: Path) -> Journal | None:
    """None also if it is damaged: the recordings stand without it, and the report says so."""
    try:
        return read_journal(folder)
    except (InputError, OSError):
        return None
