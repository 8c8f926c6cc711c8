"""A suite on a target. Each boot records what the results lack, if they lack anything."""

import hashlib
import os
import shlex
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from kerntax.collect import recorder
from kerntax.collect.children import input_file, with_variables
from kerntax.collect.targets import Target
from kerntax.machine.mitigations.boots import name_for
from kerntax.model.boot_schedule import Boot
from kerntax.model.cpu_lists import cpus_in
from kerntax.model.errors import InputError, MeasurementError
from kerntax.model.modes import Mode
from kerntax.model.notices import Notice
from kerntax.model.options import USER_OPTIONS, Scope
from kerntax.model.times import seconds_in
from kerntax.recording.folder import RecordingFolder
from kerntax.recording.manifest import read_manifest
from kerntax.recording.suite_journal import BootEntry, Journal
from kerntax.studies.by_hand import possible_now, reboots_to_come
from kerntax.studies.command import check_request, recorder_on, unused_folder
from kerntax.studies.request import Request
from kerntax.studies.series import Report, Series
from kerntax.studies.suites.budget import WorkloadBudget
from kerntax.studies.suites.definition import SHELL_KEYS
from kerntax.studies.suites.expansion import Recipe, Workload
from kerntax.studies.suites.script import Job, run_job
from kerntax.studies.suites.selection import Selection
from kerntax.studies.suites.site import HostSite, Site
from kerntax.studies.suites.store import Store, open_store

DEFAULT_PASSES = "bare,ledger"
DEFAULT_SCRATCH = Path("/var/tmp")

_BCC = (sys.executable, "-P", "-m", "kerntax", "record", "--backend=bcc")


class SuiteSeries(Series):
    """`on_failure` hears of a failed workload at once, since the suite may go on for hours."""

    store: Store

    def __init__(
        self,
        target: Target,
        request: Request,
        selection: Selection,
        scratch: Path,
        on_failure: Callable[[str], None],
    ) -> None:
        """Refuses once, before anything is made, what would be refused for each workload."""
        super().__init__(target, request)
        if target.shares_files and not scratch.is_dir():
            raise InputError(
                f"{scratch} is not a folder: give --scratch one that exists, on a disk"
            )
        self.selection, self._on_failure = selection, on_failure
        if target.shares_files:
            self._scratch, self._site = scratch.resolve(), Site(target, selection)
        elif scratch.is_absolute():
            self._scratch = scratch
            self._site = HostSite(target, selection, request.options["user"])
        else:
            raise InputError(f"--scratch {scratch} is a folder on the host: give its whole path")
        self._medium = target.medium(self._scratch)
        if target.booted:
            self.modes = possible_now(self.modes, target.booted)
        # Then the boot itself is the mode, and the recorder names it after what is in force.
        self._unnamed = bool(target.booted and not request.modes)

        passes = "bare" if request.backend == "bcc" else request.options["passes"] or DEFAULT_PASSES
        trial = request.changed(["sh"], output=unused_folder(), passes=passes)
        check_request(target, trial.in_modes(() if self._unnamed else self.modes))
        self._cpus = cpus_in(request.options["cpus"] or "") or target.cpus
        self.skipped = self._site.skips(len(self._cpus))
        self.recorded = self.kept = 0
        self._begun: set[Boot] = set()
        self._failures: set[tuple[str, str]] = set()
        self.failed: list[str] = []
        self.notices: list[Notice] = []

    @contextmanager
    def opened(self) -> Iterator[Store]:
        """Hold the folder of results for the length of the block, which `make` needs."""
        selection, suite = self.selection, self.selection.suite
        if len(self.skipped) == len(selection.chosen):
            raise MeasurementError("no workload has what it needs, so nothing was recorded")
        fresh = Journal(suite.name, suite.description, selection.quick, len(self._cpus))
        with open_store(self.folder, fresh) as self.store:
            self.store.define(selection.all, suite.path.parent)
            self.store.forget_harmless_failures()
            self.store.note_skipped(selection.chosen, self.skipped)
            yield self.store

    def plan(self, modes: Sequence[Mode]) -> list[Boot]:
        boots = [Boot(1, None, tuple(modes))] if self.target.booted else super().plan(modes)

        def check() -> None:
            for boot in boots:
                self.store.check(self._entry(boot))

        def fits() -> bool:
            with suppress(InputError):
                check()
                return True
            return False

        self.target.seek(fits)
        check()
        return boots

    def mode_names(self) -> list[str]:
        journal = self.store.journal
        if not self.target.booted:
            return [*journal.mode_names(), *super().mode_names()]
        asked = (mode.name for mode in self.request.modes)
        return [*journal.mode_names(self._entry(self.boots[0])), *asked]

    def make(self, on_progress: recorder.OnProgress) -> None:
        try:
            super().make(on_progress)
        finally:
            self.store.set_aside_unfinished()
        later = [mode for mode in self.request.modes if mode not in self.modes]
        self.notices += reboots_to_come(self.store, later)

    def recordings(self, boot: Boot) -> list[Path]:
        return list(self.store.finished(self.store.enter(self._entry(boot))))

    def record(self, boot: Boot, report: Report) -> None:
        entry = self.store.enter(self._entry(boot))
        skipped = {skip.name for skip in self.skipped}
        workloads = [one for one in self.selection.chosen if one.name not in skipped]
        lacking = self.store.lacking(entry, workloads, boot.modes)
        if boot not in self._begun:  # a second attempt finds what the first one made
            self.kept += len(workloads) - len(lacking)
            self._begun.add(boot)
        if not lacking:
            return
        if not self.target.booted:
            report(0, "booting")
        began = time.monotonic()
        with self.target.boot(boot, self.folder):
            request = self.request_for(boot, time.monotonic() - began)
            requests = {
                workload: request.in_modes(() if self._unnamed else modes)
                for workload, modes in lacking.items()
            }
            self._record_all(entry, requests, request.options["budget"], report)

    def _record_all(
        self, entry: BootEntry, requests: dict[Workload, Request], limit: str | None, report: Report
    ) -> None:
        budget = WorkloadBudget[Workload](seconds_in(limit), len(requests)) if limit else None
        report(0, _plan(len(requests), self.request))
        for done, (workload, request) in enumerate(requests.items()):
            place = f"workload {done + 1} of {len(requests)}, {workload.name}"

            def part(share: float, text: str, done: int = done, place: str = place) -> None:
                report((done + share) / len(requests), f"{place}: {text}")

            own = request.changed(budget=budget.next_share()) if budget else request
            path = self._record_workload(entry, workload, own, part)
            self.recorded += bool(path)
            if budget:
                stopping = read_manifest(RecordingFolder(path)).stopping if path else None
                budget.note(workload, stopping)
        # More rounds would not narrow the spread between boots.
        for workload, rounds in budget.second_turns() if budget and len(self.boots) == 1 else ():

            def more(_: float, text: str, name: str = workload.name) -> None:
                report(0.99, f"more of {name}: {text}")

            unset = dict.fromkeys(("budget", "precision", "counters"))
            own = requests[workload].changed(None, runs=str(rounds), passes="bare", **unset)
            self._record_workload(entry, workload, own, more)

    def _record_workload(
        self, entry: BootEntry, workload: Workload, request: Request, report: Report
    ) -> Path | None:
        """Gives the recording, unless the workload failed."""
        target, store = self.target, self.store
        scratch, path = self._scratch / store.scratch_name, store.clear_place(entry, workload)
        recipe = self._site.recipe(workload, store.journal.cpus, scratch)
        request = _for_recipe(request, recipe, self._cpus[-1], target.there(Path()))
        output = str(target.place(path))
        request = request.changed(output=output, workload=workload.name, label=entry.label)
        program = _BCC if request.backend == "bcc" else recorder_on(target)
        user, search_path = request.options["user"], self._site.search_path
        job = Job(recipe, scratch, [*program, *request.arguments()], user, search_path)
        try:
            failure = run_job(target, job, store.lock, report)
        except MeasurementError as error:
            self._note(entry, workload, str(error).partition("\n")[0])
            raise
        target.fetch(path)
        self._note(entry, workload, failure)
        return None if failure else path

    def _note(self, entry: BootEntry, workload: Workload, failure: str | None) -> None:
        self.store.note_outcome(entry, workload, failure)
        key = entry.folder, workload.name
        if key in self._failures:  # this was another attempt
            self._failures.remove(key)
            self.failed.remove(workload.name)
        if failure:
            self._failures.add(key)
            self.failed.append(workload.name)
            self._on_failure(f"{workload.name} failed: {failure}")

    def _entry(self, boot: Boot) -> BootEntry:
        """The boot as suite.json would have it."""
        booted, first = self.target.booted, boot.modes[0]
        name = name_for(booted) if booted and not first.needs_boot else first.boot_name
        return BootEntry(
            folder=self.labelled(name if booted else boot.name),
            label=self.labelled(boot.kernel) or None,
            boot_mode=name,
            turn=boot.turn,
            machine=hashlib.sha256(self.target.fingerprint(boot).encode()).hexdigest(),
            options=_conditions(self.request, self._scratch, self.target.sent),
            modes=[name] if self._unnamed else [mode.name for mode in boot.modes],
            scratch_in=self._medium,
        )


def _plan(workloads: int, request: Request) -> str:
    runs, budget = request.options["runs"], request.options["budget"]
    subject = f"plan: {workloads} workload{'s' * (workloads != 1)}"
    if runs:
        return f"{subject}, with --runs {runs}"
    limit = f", within {budget} in all" if budget else " or has had a minute and 10 rounds"
    return f"{subject}, each until it is sure{limit}"


def _conditions(request: Request, scratch: Path, sent: Sequence[Path] = ()) -> dict[str, str]:
    """What changes the measurement, and so must be alike in every part of the results."""
    flags = {one.flag: one.name for one in USER_OPTIONS if one.scope is Scope.CONDITIONS}
    conditions = {flag: value for flag, name in flags.items() if (value := request.options[name])}
    if sent:
        conditions["--send"] = os.fsencode(shlex.join(map(str, sent))).decode(errors="replace")
    if scratch not in (DEFAULT_SCRATCH, DEFAULT_SCRATCH.resolve()):
        conditions["--scratch"] = os.fsencode(scratch).decode(errors="replace")
    if given := input_file():
        conditions["input"] = os.fsencode(given).decode(errors="replace")
    return conditions


def _for_recipe(request: Request, recipe: Recipe, one_cpu: int, ours: Path) -> Request:
    """`request` with what a workload sets for itself. It runs in another folder than `ours`."""
    given, command = request.options, list(recipe.command)
    own = {name: text for name, text in recipe.texts.items() if name in given}
    if recipe.env:  # the recorder is root, so these must reach the workload without passing it
        command = with_variables(command, recipe.env)
        export = shlex.join(["export", *(f"{name}={value}" for name, value in recipe.env.items())])
        own |= {name: f"{export}; {text}" for name, text in own.items() if name in SHELL_KEYS}
    if recipe.one_cpu and not given["cpus"]:
        own["cpus"] = str(one_cpu)
    if not given["passes"]:
        own["passes"] = DEFAULT_PASSES
        if not given["counters"] and request.backend != "bcc":
            own["counters"] = "auto"  # naming the passes would otherwise leave the PMU out
    if given["powercap"]:
        own["powercap"] = str(Path(given["powercap"]).absolute())
    if given["background"]:  # results show it as `_conditions` has it, without the cd
        own["background"] = f"cd {shlex.quote(str(ours))} || exit; {given['background']}"
    return request.changed(command, **own)
