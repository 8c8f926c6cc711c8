"""One command, recorded on a target: once in each boot of a series."""

import os
from contextlib import suppress
from pathlib import Path

from kerntax.collect import recorder
from kerntax.collect.targets import Target
from kerntax.model.boot_schedule import Boot
from kerntax.model.errors import InputError, MeasurementError
from kerntax.model.options import USER_OPTIONS, Value
from kerntax.recording.reader import open_recording
from kerntax.studies.request import Request
from kerntax.studies.series import Report, Series

_CPU_LISTS = [option.name for option in USER_OPTIONS if option.value is Value.CPUS]


class CommandSeries(Series):
    """Without --mode or --ladder, a recording is named after what was in force."""

    def __init__(self, target: Target, request: Request) -> None:
        check_request(target, request)
        super().__init__(target, request)

    def record(self, boot: Boot, report: Report) -> None:
        request, [path] = self.request, self.recordings(boot)
        if request.modes or request.ladder:
            request = request.in_modes(boot.modes)
        report(0, "booting")
        try:
            with self.target.boot(boot, self.folder):
                output, label = str(self.target.place(path)), self.labelled(boot.kernel) or None
                arguments = request.changed(output=output, label=label).arguments()
                _run_recorder(self.target, arguments, report)
                self.target.fetch(path)
        except BaseException:
            _set_aside_if_damaged(path / "manifest.json")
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
