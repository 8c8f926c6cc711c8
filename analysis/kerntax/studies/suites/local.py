"""Record a suite on this machine, in the modes that its present boot allows."""

import ctypes
import hashlib
import os
import signal
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from kerntax.collect import recorder
from kerntax.machine import Machine
from kerntax.machine.mitigations.boots import name_for
from kerntax.machine.mitigations.detect import in_force, kernel_arguments
from kerntax.model.boot_schedule import schedule
from kerntax.model.errors import InputError, MeasurementError
from kerntax.model.modes import DEFAULT, Mode, parse_mode
from kerntax.model.notices import Notice
from kerntax.recording.suite_journal import BootEntry, runtime_of
from kerntax.studies.suites.script import Follower, Job, script_for
from kerntax.studies.suites.session import Session

_PR_SET_PDEATHSIG = 1
_STEPS = 100
_ECHO_S = 1  # one Ctrl-C can arrive twice: from the terminal, and passed on by sudo


def possible_now(modes: Sequence[Mode], machine: Machine) -> list[Mode]:
    """Those of `modes` that this boot is for, or all if it is for none.

    So one command can name every mode, and be given again after each reboot.
    """
    booted = set(kernel_arguments(machine))
    boots = schedule([None], modes, 1)
    fitting = [boot for boot in boots if booted.issuperset(boot.kernel_arguments)]
    if not fitting:
        return list(modes)
    chosen = max(fitting, key=lambda boot: len(boot.kernel_arguments)).modes
    seen: dict[frozenset[str], Mode] = {}
    for mode in chosen:
        if (twin := seen.setdefault(runtime_of(mode.name), mode)) is not mode:
            raise InputError(f"modes {twin.name} and {mode.name} are the same: give one of them")
    return list(chosen)


def boot_entry(session: Session, modes: Sequence[Mode], machine: Machine) -> BootEntry:
    """This boot, as suite.json would have it."""
    name = modes[0].boot_name if modes and modes[0].needs_boot else name_for(machine)
    kernel = machine.build_id or (machine.release, machine.version)
    facts = repr((kernel, machine.cpu_model, sorted(in_force(machine))))
    label = session.request.label
    return BootEntry(
        folder="-".join(filter(None, (label, name))),
        label=label,
        boot_mode=name,
        turn=0,
        machine=hashlib.sha256(facts.encode()).hexdigest(),
        options=session.request.options,
        modes=[mode.name for mode in modes] or [name],
        scratch_in="memory" if _is_in_memory(session.request.scratch) else "disk",
    )


def record_here(
    session: Session,
    wanted: BootEntry,
    modes: Sequence[Mode],
    program: Sequence[str],
    on_progress: recorder.OnProgress,
) -> None:
    """Record what the results lack. Without `modes`, the boot itself is the mode."""
    boot = session.store.enter(wanted)
    todo = session.todo(boot, modes or [parse_mode(DEFAULT)])
    account = session.request.account
    runner = _Runner(session.store.lock, account if account[0] != os.geteuid() else None)
    with runner.obeying_signals():
        for done, (workload, lacking) in enumerate(todo):

            def report(share: float, text: str, done: int = done) -> None:
                place = f"workload {done + 1} of {len(todo)}, {text}"
                on_progress(int(_STEPS * (done + share) / len(todo)), _STEPS, place)

            job = session.job(boot, workload, program, lacking if modes else ())
            runner.run(job, session.follower(boot, [workload], report, lambda: runner.interrupted))


def reboots_to_come(session: Session, modes: Sequence[Mode]) -> Iterator[Notice]:
    """A warning for each boot that was asked for, and that the results do not have yet."""
    store = session.store
    had = {boot.boot_mode for boot in store.journal.boots if store.finished(boot)}
    for boot in schedule([None], modes, 1):
        if boot.name not in had and not any(
            set(one.modes) >= {mode.name for mode in boot.modes} for one in store.journal.boots
        ):
            how = "without the other modes' kernel arguments"
            if boot.kernel_arguments:
                how = f"with '{' '.join(boot.kernel_arguments)}'"
            yield Notice(
                "needs-reboot",
                f"mode {boot.name} is not recorded yet. Reboot {how}, and give the same command.",
            )


def _is_in_memory(folder: Path) -> bool:
    device = folder.stat().st_dev
    return any(
        line.split()[2] == f"{os.major(device)}:{os.minor(device)}"
        and line.partition(" - ")[2].split()[0] in ("tmpfs", "ramfs")
        for line in Path("/proc/self/mountinfo").read_text("latin-1").splitlines()
    )


@dataclass
class _Runner:
    """Runs scripts. A signal ends the recording and lets teardown run; a second ends that too."""

    lock: int
    account: tuple[int, int] | None
    process: "subprocess.Popen[str] | None" = None
    signalled: list[float] = field(default_factory=list)

    @property
    def interrupted(self) -> bool:
        return bool(self.signalled)

    @contextmanager
    def obeying_signals(self) -> Iterator[None]:
        numbers = [signal.SIGINT, signal.SIGTERM]
        if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as it is under nohup
            numbers.append(signal.SIGHUP)
        before = [signal.signal(number, self._obey) for number in numbers]
        try:
            yield
        finally:
            for number, handler in zip(numbers, before, strict=True):
                signal.signal(number, handler)

    def _obey(self, *_: object) -> None:
        self.signalled.append(time.monotonic())
        again = self.signalled[-1] - self.signalled[0] > _ECHO_S
        if self.process:
            self.process.send_signal(signal.SIGUSR1 if again else signal.SIGTERM)

    def run(self, job: Job, follower: Follower) -> None:
        with script_for([job], self.account) as command:
            self.process = subprocess.Popen(
                command,
                stdin=None if recorder.has_input() else subprocess.DEVNULL,
                stdout=self.lock,  # so that it holds the lock while it tears down after our death
                stderr=subprocess.PIPE,
                encoding="utf-8",
                errors="surrogateescape",
                preexec_fn=_end_with_parent,
            )
            with self.process as process:
                try:
                    if self.interrupted:
                        process.terminate()
                    for line in process.stderr or ():
                        follower.take(line)
                except BaseException:
                    process.terminate()
                    raise
        if self.interrupted:
            raise KeyboardInterrupt
        if process.returncode:
            said = " ".join(follower.stray[-5:]) or f"status {process.returncode}"
            raise MeasurementError(f"the shell that runs the workloads ended early: {said}")


def _end_with_parent() -> None:
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGTERM)
