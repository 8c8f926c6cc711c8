"""The folder of a suite's results: what it already has, and where the next recording goes."""

import hashlib
import os
import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path

from kerntax.collect.privileges import make_folder
from kerntax.model.errors import InputError
from kerntax.model.modes import Mode
from kerntax.recording.manifest import Manifest
from kerntax.recording.suite_journal import (
    NAME,
    BootEntry,
    Failure,
    Journal,
    Skip,
    WorkloadEntry,
    listed,
    read_journal,
    runtime_of,
)
from kerntax.studies.results_folder import (
    DAMAGED,
    ELSEWHERE,
    MANIFEST,
    SET_ASIDE,
    complete,
    is_folder,
    is_only_a_recording,
    is_unused,
    locked,
    save_journal,
)
from kerntax.studies.suites.expansion import Workload

_RECORDING = re.compile(r"[0-9]{3}-.*")
_KEPT = {"disk": "on a disk", "memory": "in memory"}


@dataclass(frozen=True)
class Store:
    """`lock` is a descriptor: other suites are refused while any process has it open."""

    path: Path
    journal: Journal
    lock: int

    def save(self) -> None:
        """Write suite.json, whole or not at all."""
        save_journal(self.path / NAME, self.journal.text())

    def finished(self, boot: BootEntry) -> dict[Path, Manifest]:
        """The complete recordings of a boot. One whose manifest cannot be read is refused."""
        manifests = {path: complete(path) for path in self._recordings(boot)}
        return {path: manifest for path, manifest in manifests.items() if manifest}

    def recorded_names(self) -> set[str | None]:
        return {one.workload for boot in self.journal.boots for one in self.finished(boot).values()}

    def define(self, workloads: Sequence[Workload], suite_dir: Path) -> None:
        """Refuse a change to what is recorded. The other workloads may change, come and go."""
        entries = {workload.name: _entry(workload, suite_dir) for workload in workloads}
        recorded = self.recorded_names()
        before = [one for one in self.journal.workloads if one.name in recorded]
        gone = [one.name for one in before if one.name not in entries]
        changed = [one.name for one in before if entries.get(one.name, one).digest != one.digest]
        for names, problem in (gone, "no longer has"), (changed, "now defines otherwise"):
            if names:
                raise InputError(
                    f"{self.path} holds results of {listed(names)}, which the suite {problem}. "
                    f"{ELSEWHERE}, or the same suite file and --set as before"
                )
        for one in before:
            for script, digest in entries[one.name].scripts.items():
                if one.scripts.get(script, digest) != digest:
                    raise InputError(
                        f"{self.path} holds results of {one.name}, whose {script} has changed "
                        f"since. {ELSEWHERE}, or put the script back as it was"
                    )
        self.journal.workloads = list(entries.values())
        self.journal.skipped = [one for one in self.journal.skipped if one.name in entries]
        self.journal.failed = [one for one in self.journal.failed if one.name in entries]

    def check(self, wanted: BootEntry) -> None:
        """Refuse a boot whose runs would be pooled or compared with others that are unlike them."""
        remedy = f"{ELSEWHERE}, or --label NAME to add this as another mode"
        for boot in self.journal.boots:
            if boot.label != wanted.label or not self.finished(boot):
                continue
            for name in sorted({*boot.options, *wanted.options}):
                if (was := boot.options.get(name)) != wanted.options.get(name):
                    how = f"without {name}" if was is None else f"with {name} {was}"
                    raise InputError(f"{self.path} was recorded {how}: do the same. {remedy}")
            if {boot.scratch_in, wanted.scratch_in} == {"disk", "memory"}:
                raise InputError(
                    f"{self.path} was recorded with its scratch folder {_KEPT[boot.scratch_in]}, "
                    f"and it is now {_KEPT[wanted.scratch_in]}. {remedy}"
                )
            if boot.boot_mode == wanted.boot_mode and boot.machine != wanted.machine:
                raise InputError(
                    f"{self.path} has mode {boot.boot_mode} from another kernel or CPU, or with "
                    f"other kernel arguments or mitigations. {remedy}"
                )

    def enter(self, wanted: BootEntry) -> BootEntry:
        """The subfolder for `wanted`, whose own `folder` only suggests a name."""
        boots = self.journal.boots
        known = next((boot for boot in boots if _place(boot) == _place(wanted)), None)
        if known is None:
            boots.append(known := replace(wanted, folder=_numbered(len(boots) + 1, wanted.folder)))
        had = {runtime_of(name) for name in known.modes}
        modes = [*known.modes, *(name for name in wanted.modes if runtime_of(name) not in had)]
        boots[boots.index(known)] = entry = replace(wanted, folder=known.folder, modes=modes)
        self.save()
        make_folder(self.path / entry.folder)
        if (self.path / entry.folder).is_symlink():
            raise InputError(f"{self.path / entry.folder} is a link: put the folder itself there")
        return entry

    def lacking(
        self, boot: BootEntry, workloads: Sequence[Workload], modes: Sequence[Mode]
    ) -> dict[Workload, list[Mode]]:
        """The modes in which each workload has yet to be recorded."""
        done = self._done(boot)
        left = {
            w: [m for m in modes if (w.name, runtime_of(m.name)) not in done] for w in workloads
        }
        return {workload: own for workload, own in left.items() if own}

    def clear_place(self, boot: BootEntry, workload: Workload) -> Path:
        """A free name for a recording. An unfinished one gives way, unless somebody added to it."""
        names = [entry.name for entry in self.journal.workloads]
        stem = _numbered(names.index(workload.name) + 1, workload.name)
        for number in count(1):
            path = self.path.absolute() / boot.folder / (f"{stem}~{number}" if number > 1 else stem)
            if not os.path.lexists(path):
                break
            if is_only_a_recording(path) and not complete(path):
                shutil.rmtree(path)
                break
        return path

    def set_aside_unfinished(self) -> None:
        """Keep what is half recorded out of every comparison. Its logs stay, to be read."""
        for boot in self.journal.boots:
            for path in self._recordings(boot):
                try:
                    if os.path.lexists(path / MANIFEST) and not complete(path):
                        (path / MANIFEST).replace(path / SET_ASIDE)
                except InputError:  # readable when this command began, so a dying guest's doing
                    (path / MANIFEST).replace(path / DAMAGED)

    def note_skipped(self, tried: Sequence[Workload], skips: Sequence[Skip]) -> None:
        """Replace what was known of the workloads that were `tried`."""
        names = {workload.name for workload in tried}
        others = (one for one in self.journal.skipped if one.name not in names)
        self.journal.skipped = [*others, *skips]

    def forget_harmless_failures(self) -> None:
        """A teardown can fail after a complete recording, which no later success would clear."""
        for boot in self.journal.boots:
            done = self._done(boot)
            self.journal.failed = [
                one
                for one in self.journal.failed
                if one.folder != boot.folder
                or any((one.name, runtime_of(mode)) not in done for mode in boot.modes)
            ]

    def note_outcome(self, boot: BootEntry, workload: Workload, failure: str | None) -> None:
        """A workload's success also clears its earlier failure in this boot."""
        key, failed = (workload.name, boot.folder), self.journal.failed
        failed[:] = [one for one in failed if (one.name, one.folder) != key]
        if failure:
            failed.append(Failure(*key, os.fsencode(failure).decode(errors="replace")))
        self.save()

    @property
    def scratch_name(self) -> str:
        """The same at every resumption, so that what a crash left is found and removed."""
        own = os.fsencode(f"{self.path.resolve()} {os.fstat(self.lock).st_ino}")
        return f"kerntax-scratch-{hashlib.sha256(own).hexdigest()[:16]}"

    def _done(self, boot: BootEntry) -> set[tuple[str | None, frozenset[str]]]:
        return {
            (manifest.workload, runtime_of(entry.name))
            for manifest in self.finished(boot).values()
            for entry in manifest.modes
        }

    def _recordings(self, boot: BootEntry) -> list[Path]:
        folder = self.path / boot.folder
        paths = sorted(folder.iterdir()) if is_folder(folder) else []
        return [path for path in paths if _RECORDING.fullmatch(path.name) and is_folder(path)]


@contextmanager
def open_store(path: Path, fresh: Journal) -> Iterator[Store]:
    """Lock a folder that is new, empty, or holds results of the same suite and size as `fresh`."""
    with locked(path, "suite") as lock:
        yield Store(path, _journal_in(path, fresh), lock)


def _journal_in(path: Path, fresh: Journal) -> Journal:
    journal = read_journal(path)
    if journal is None:
        if not is_unused(path / NAME):
            raise InputError(f"{path} is not empty, and holds no suite's results. {ELSEWHERE}")
        return fresh
    if journal.suite != fresh.suite:
        raise InputError(f"{path} holds results of the suite {journal.suite}. {ELSEWHERE}")
    if journal.quick != fresh.quick:
        how = "with" if journal.quick else "without"
        raise InputError(f"{path} was recorded {how} --quick, at another size. {ELSEWHERE}")
    return replace(journal, description=fresh.description)


def _entry(workload: Workload, suite_dir: Path) -> WorkloadEntry:
    recipe = workload.recipe()
    return WorkloadEntry(
        workload.name,
        workload.template.name,
        dict(workload.parameters),
        recipe.command,
        recipe.texts.get("server"),
        workload.skip_ticks,
        workload.digest,
        workload.template.uses_disk,
        workload.script_digests(suite_dir),
        workload.template.same_ticks,
    )


def _place(boot: BootEntry) -> tuple[str | None, str, int]:
    return boot.label, boot.boot_mode, boot.turn


def _numbered(number: int, name: str) -> str:
    return f"{number:03}-" + re.sub(r"[^\w.+=-]+", "-", name, flags=re.ASCII)[:100]
