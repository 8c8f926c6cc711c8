"""Record a command in a series of guests, with one recording for each boot."""

import os
import signal
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from kerntax.collect import recorder
from kerntax.collect.guest import qemu
from kerntax.collect.guest.kernel import Kernel
from kerntax.collect.guest.options import GuestOptions
from kerntax.collect.guest.session import boot
from kerntax.collect.privileges import caller, make_folder
from kerntax.machine import Machine
from kerntax.model.boot_schedule import Boot
from kerntax.model.errors import InputError, KerntaxError
from kerntax.recording.manifest import add_warning
from kerntax.recording.reader import open_recording
from kerntax.studies.host_comparison import compare_with_host


@dataclass
class Campaign:
    """Boots that are to be compared. The first one settles the accelerator for the rest.

    `kernels` are keyed as `Boot.kernel` names them. `arguments` are the recorder's, without an
    output folder, modes or a label. Unless `name_modes`, a recording is named after what was in
    force.
    """

    kernels: Mapping[str | None, Kernel]
    arguments: Sequence[str]
    folder: Path
    options: GuestOptions
    label: str | None = None
    name_modes: bool = True
    finished: list[Boot] = field(default_factory=list)
    kvm_failure: str | None = None

    def check(self, boots: Sequence[Boot]) -> None:
        """Refuse now what would otherwise stop a later boot."""
        for one in boots:
            qemu.command_line(["init=/init", *one.kernel_arguments], "tcg")

    def record(self, boots: Sequence[Boot], on_progress: recorder.OnProgress, planned: int) -> None:
        """Run those of `boots` that are not finished, of `planned` in all (0: not yet known)."""
        # QEMU stays root under sudo, because /dev/kvm and the images in /boot may be only root's.
        make_folder(self.folder)
        for one in boots[len(self.finished) :]:
            place = f"boot {one.number}{f' of {planned}' if planned else ''} ({one.name})"
            try:
                self.record_boot(one, partial(_report, on_progress, place, one.number, planned))
            except KerntaxError as error:
                raise type(error)(f"{place}: {error}") from None
            self.finished.append(one)

    def record_boot(self, one: Boot, report: recorder.OnProgress) -> None:
        """Make one boot's recording."""
        report(0, 1, "booting")
        transcript = recorder.Transcript(report)
        try:
            status = self.run_in_guest(one, self._command(one), transcript.take)
            status = recorder.status_behind_shell(status)
            try:
                transcript.check(status)
            except KerntaxError as error:
                hint = ". The guest may need more --guest-memory" * (status == -signal.SIGKILL)
                raise type(error)(f"{error}{hint}") from None
        except BaseException:
            self._set_aside_if_damaged(one)
            raise

    def machine_of(self, one: Boot) -> Machine:
        """What a finished boot ran on."""
        return open_recording(self.folder / one.folder).machine

    def recordings_of(self, one: Boot) -> list[Path]:
        """What a finished boot made."""
        return [self.folder / one.folder]

    def note_how_the_host_differs(self, host: Machine) -> None:
        """Store a warning in the recordings of each kernel that got other mitigations under KVM."""
        for kernel in self.kernels if self.options.accel == "kvm" else ():
            boots = [one for one in self.finished if one.kernel == kernel]
            # What a mode turns on or off is meant to differ.
            plain = [one for one in boots if not one.kernel_arguments] or boots
            guests = [open_recording(p).machine for one in plain for p in self.recordings_of(one)]
            if guests and (notice := compare_with_host(guests, host)):
                for path in {path for one in boots for path in self.recordings_of(one)}:
                    add_warning(path, notice)

    def label_of(self, one: Boot) -> str | None:
        return "-".join(filter(None, (self.label, one.kernel))) or None

    @property
    def program(self) -> list[str]:
        """The start of a command line that records."""
        return [str(recorder.executable()), "--progress-lines"]

    def run_in_guest(
        self, one: Boot, command: Sequence[str], on_line: Callable[[str], None]
    ) -> int:
        """Boot, and give the exit status of `command`."""
        if os.geteuid():
            # The guest's root then does as under sudo: the workload and the files are the caller's.
            uid, gid = caller()
            command = ["/usr/bin/env", f"SUDO_UID={uid}", f"SUDO_GID={gid}", *command]
        kernel = self.kernels[one.kernel]
        result = boot(
            *(kernel, one.kernel_arguments, command, self.folder, self.options, on_line),
            input_fd=0 if recorder.has_input() else None,
        )
        self.options = replace(self.options, accel=result.accel)
        self.kvm_failure = self.kvm_failure or result.kvm_failure
        return result.status

    def _command(self, one: Boot) -> list[str]:
        label = self.label_of(one)
        return [
            *self.program,
            *("--output", str(self.folder.resolve() / one.folder)),
            *(["--label", label] if label else []),
            *(word for mode in one.modes if self.name_modes for word in ("--mode", mode.text)),
            *self.arguments,
        ]

    def _set_aside_if_damaged(self, one: Boot) -> None:
        """What a dying guest half wrote must not make the finished boots unreadable."""
        manifest = self.folder / one.folder / "manifest.json"
        if manifest.exists():
            try:
                open_recording(manifest.parent)
            except InputError:
                manifest.rename(manifest.with_suffix(".damaged"))


def _report(
    on_progress: recorder.OnProgress,
    place: str,
    number: int,
    planned: int,
    done: int,
    total: int,
    text: str,
) -> None:
    share = (number - 1 + done / max(total, 1)) / planned if planned else 0
    on_progress(int(100 * share), 100, f"{place}: {text}")
