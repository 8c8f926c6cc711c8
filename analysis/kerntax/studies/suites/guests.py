"""Record a suite in guests. One boot runs every workload that its mode lacks."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from kerntax.collect import recorder
from kerntax.machine import Machine
from kerntax.model.boot_schedule import Boot
from kerntax.model.errors import MeasurementError
from kerntax.recording.reader import open_recording
from kerntax.recording.suite_journal import BootEntry
from kerntax.studies.boots import Campaign
from kerntax.studies.suites.script import script_for
from kerntax.studies.suites.session import Session

_STEPS = 1000


@dataclass
class SuiteCampaign(Campaign):
    """A campaign whose boots fill a suite's folder. A boot that has nothing to add is not made."""

    session: Session = field(kw_only=True)

    def check(self, boots: Sequence[Boot]) -> None:
        super().check(boots)
        for one in boots:
            self.session.store.check(self._wanted(one))

    def machine_of(self, one: Boot) -> Machine:
        store = self.session.store
        for path in store.finished(store.enter(self._wanted(one, turn=0))):
            return open_recording(path).machine
        raise MeasurementError("no workload finished in the first boot, so no ladder was planned")

    def recordings_of(self, one: Boot) -> list[Path]:
        store = self.session.store
        turn = sum(done.name == one.name for done in self.finished[: self.finished.index(one)])
        return list(store.finished(store.enter(self._wanted(one, turn))))

    def record_boot(self, one: Boot, report: recorder.OnProgress) -> None:
        session = self.session
        turn = sum(done.name == one.name for done in self.finished)
        boot = session.store.enter(self._wanted(one, turn))
        if not (todo := session.todo(boot, one.modes)):
            return
        workloads = [workload for workload, _ in todo]
        jobs = [session.job(boot, workload, self.program, modes) for workload, modes in todo]
        follower = session.follower(
            boot, workloads, lambda done, text: report(int(_STEPS * done / len(todo)), _STEPS, text)
        )
        report(0, 1, "booting")
        account = session.request.account
        try:
            with script_for(jobs, account if account[0] else None) as command:
                status = self.run_in_guest(one, command, follower.take)
            if status:
                said = " ".join(follower.stray[-5:]) or f"status {status}"
                raise MeasurementError(f"the shell that runs the workloads ended early: {said}")
        except MeasurementError as error:
            if follower.current is not None:
                session.note(boot, workloads[follower.current], str(error).partition("\n")[0])
            raise

    def _wanted(self, one: Boot, turn: int = 0) -> BootEntry:
        image = _digest(self.kernels[one.kernel].image)
        facts = repr((image, one.kernel_arguments, self.options.qemu_cpu, self.options.cpus))
        return BootEntry(
            folder="-".join(filter(None, (self.label, one.name))),
            label=self.label_of(one),
            boot_mode=one.modes[0].boot_name,
            turn=turn,
            machine=hashlib.sha256(facts.encode()).hexdigest(),
            options=self.session.request.options,
            modes=[mode.name for mode in one.modes],
            scratch_in="guest",
        )


@cache
def _digest(image: Path) -> str:
    with image.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
