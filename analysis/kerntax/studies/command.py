"""One command, recorded on a target: once in each boot of a series."""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from kerntax.collect import recorder
from kerntax.collect.targets import Target
from kerntax.model.boot_schedule import Boot
from kerntax.model.errors import InputError, MeasurementError
from kerntax.model.options import USER_OPTIONS, Value
from kerntax.recording.reader import open_recording
from kerntax.studies.request import Request
from kerntax.studies.series import Report, Series
from kerntax.studies.turns import RecordersInTurn, apart, obstacle_to_turns, shared_file

_CPU_LISTS = [option.name for option in USER_OPTIONS if option.value is Value.CPUS]


class CommandSeries(Series):
    """Without --mode or --ladder, a recording is named after what was in force."""

    def __init__(self, target: Target, request: Request) -> None:
        check_request(target, request)
        super().__init__(target, request)
        self._said: set[str] = set()

    def record(self, boot: Boot, report: Report) -> None:
        report(0, "booting")
        began = time.monotonic()
        with self._keeping([boot]), self.target.boot(boot, self.folder):
            _run_recorder(self.target, self._arguments(boot, time.monotonic() - began), report)
            self.target.fetch(self.folder / boot.folder)

    def make_turn(self, boots: Sequence[Boot], on_progress: recorder.OnProgress) -> None:
        """Together where that is safe. With one boot of each, only if --pairing asks for it."""

        def say(text: str) -> None:
            if text not in self._said:
                self._said.add(text)
                on_progress(0, 100, f"plan: {text}")

        shares = dict.fromkeys(boots, 0.0)

        def report(boot: Boot, share: float, text: str) -> None:
            shares[boot] = share
            done = (len(self.finished) + sum(shares.values())) / len(self.boots)
            place = f"boot {boot.number} of {len(self.boots)} ({boot.name})"
            on_progress(int(100 * done), 100, f"{place}: {text}")

        def command(boot: Boot, booting_s: float) -> list[str]:
            return [*recorder_on(self.target), *self._arguments(boot, booting_s)]

        asked = self.request.options["pairing"] not in (None, "auto")
        if len(boots) < 2 or not (asked or self.boots[-1].turn):
            return super().make_turn(boots, on_progress)
        sharing = partial(shared_file, self.folder, self.boots)
        if obstacle := obstacle_to_turns(self.target, self.request, boots) or sharing():
            say(apart(obstacle))
            return super().make_turn(boots, on_progress)
        turns = RecordersInTurn(self.request, command, report, sharing, say)
        with self._keeping(boots):
            self.target.run_in_turns(boots, self.folder, turns)
        self.finished += boots
        return None

    def _arguments(self, boot: Boot, booting_s: float) -> list[str]:
        request = self.request_for(boot, booting_s)
        if request.modes or request.ladder:
            request = request.in_modes(boot.modes)
        output = str(self.target.place(self.folder / boot.folder))
        return request.changed(output=output, label=self.labelled(boot.kernel) or None).arguments()

    @contextmanager
    def _keeping(self, boots: Sequence[Boot]) -> Iterator[None]:
        try:
            yield
        except BaseException:
            for boot in boots:
                _set_aside_if_damaged(self.folder / boot.folder / "manifest.json")
            raise

    def recordings(self, boot: Boot) -> list[Path]:
        return [self.folder / boot.folder]


def recorder_on(target: Target) -> list[str]:
    """The start of a command line that records there."""
    return [str(target.put(recorder.executable())), "--progress-lines"]


def check_request(target: Target, request: Request) -> None:
    """Refuse, before anything is made or booted, what the recorder would refuse on `target`."""
    if target.booted:
        _run_recorder(target, ["--check", *request.arguments()], lambda *_: None)
        return
    if not request.command and not request.options["command"]:
        raise InputError("no command to run: end the line with -- COMMAND")
    # The recorder is asked here instead, without this machine's modes, CPUs or probes.
    trial = request.changed(None, mode=None, passes=None, **dict.fromkeys(_CPU_LISTS))
    passes = [f"--passes={request.options['passes'] or 'bare'}", "--passes=bare"]
    # It stops at a --user that this machine could not become, before its other checks.
    for one in (trial.changed(user=None), trial) if os.geteuid() else (trial,):
        with suppress(MeasurementError):  # about this machine, which is not the one to be traced
            recorder.record(["--check", *passes, *one.arguments()])


def _run_recorder(target: Target, arguments: list[str], report: Report) -> None:
    transcript = recorder.Transcript(lambda done, total, text: report(done / max(total, 1), text))
    transcript.check(target.run([*recorder_on(target), *arguments], transcript.take))


def _set_aside_if_damaged(manifest: Path) -> None:
    """What a dying guest half wrote must not make the finished boots unreadable."""
    if manifest.exists():
        try:
            open_recording(manifest.parent)
        except InputError:
            manifest.rename(manifest.with_suffix(".damaged"))
