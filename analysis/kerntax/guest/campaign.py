"""Record a command in a series of guests, with one recording for each boot."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from kerntax import recorder
from kerntax.errors import InputError, KerntaxError
from kerntax.guest import qemu
from kerntax.guest.kernel import Kernel
from kerntax.guest.options import GuestOptions
from kerntax.guest.session import boot
from kerntax.mitigations.schedule import Boot
from kerntax.recording.reader import open_recording

_KILLED = 128  # a shell adds the signal's number to this
_SIGNALS = range(1, 32)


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
        _make_folder(self.folder)
        for one in boots[len(self.finished) :]:
            try:
                self._record(one, on_progress, planned)
            except BaseException:
                self._set_aside_if_damaged(one)
                raise
            self.finished.append(one)

    def _record(self, one: Boot, on_progress: recorder.OnProgress, planned: int) -> None:
        place = f"boot {one.number}{f' of {planned}' if planned else ''} ({one.name})"

        def report(done: int, total: int, text: str) -> None:
            share = (one.number - 1 + done / max(total, 1)) / planned if planned else 0
            on_progress(int(100 * share), 100, f"{place}: {text}")

        report(0, 1, "booting")
        transcript = recorder.Transcript(report)
        kernel, command = self.kernels[one.kernel], self._command(one)
        result = boot(
            kernel, one.kernel_arguments, command, self.folder, self.options, transcript.take
        )
        self.options = replace(self.options, accel=result.accel)
        self.kvm_failure = self.kvm_failure or result.kvm_failure
        signal = result.status - _KILLED
        try:
            transcript.check(-signal if signal in _SIGNALS else result.status)
        except KerntaxError as error:
            hint = ". The guest may need more --guest-memory" if signal == 9 else ""
            raise type(error)(f"{place}: {error}{hint}") from None

    def _command(self, one: Boot) -> list[str]:
        label = "-".join(filter(None, (self.label, one.kernel)))
        uid, gid = _caller()
        return [
            # The guest's root then does as under sudo: the workload and the files are the caller's.
            *(["/usr/bin/env", f"SUDO_UID={uid}", f"SUDO_GID={gid}"] if os.geteuid() else []),
            *(str(recorder.executable()), "--progress-lines"),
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


def _caller() -> tuple[int, int]:
    uid, gid = os.environ.get("SUDO_UID", ""), os.environ.get("SUDO_GID", "")
    if os.geteuid() == 0 and uid.isdecimal():
        return int(uid), int(gid if gid.isdecimal() else uid)
    return os.geteuid(), os.getegid()


def _make_folder(folder: Path) -> None:
    # QEMU stays root under sudo, because /dev/kvm and the images in /boot may be only root's.
    for path in (*reversed(folder.parents), folder):
        if not path.is_dir():
            path.mkdir()
            if os.geteuid() == 0:
                os.chown(path, *_caller(), follow_symlinks=False)
