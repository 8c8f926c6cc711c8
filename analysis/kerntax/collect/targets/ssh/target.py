"""The target that is another machine. Without a `Rebooter` it stays in the boot that it is in."""

import os
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from kerntax.collect import children, recorder
from kerntax.collect.targets import Target
from kerntax.collect.targets.faults import DownError, LostError
from kerntax.collect.targets.ssh.connection import Connection
from kerntax.collect.targets.ssh.lock import owner_for, take_lock
from kerntax.collect.targets.ssh.outgoing import WorkloadFiles
from kerntax.collect.targets.ssh.rebooter import Rebooter
from kerntax.collect.targets.ssh.scripts import LOCK, Scripts
from kerntax.collect.targets.ssh.state import read_host
from kerntax.collect.targets.ssh.workspace import Workspace
from kerntax.files.programs import read_program
from kerntax.machine import Machine
from kerntax.machine.mitigations.detect import in_force
from kerntax.model.architectures import architecture_of
from kerntax.model.boot_schedule import Boot
from kerntax.model.cpu_lists import cpus_in
from kerntax.model.errors import InputError, KerntaxError, MeasurementError

_SURVEY = """
uname -m
echo "$(cat /etc/machine-id 2>/dev/null || uname -n)"
while read -r key cpus; do [ "$key" != Cpus_allowed_list: ] || echo "$cpus"; done </proc/self/status
cat /sys/devices/system/cpu/cpu[0-9]*/topology/thread_siblings_list 2>/dev/null | tr '\\n' ' '
echo; echo "$PATH"
"""
_FIRST_CONTACT_S = 3


@dataclass(frozen=True)
class HostOptions:
    send: Sequence[Path] = ()
    results: Path | None = None
    """Never sent, even if it is in a folder that is."""
    resumed: bool = False
    take_over: bool = False
    boot_timeout_s: float = 180
    """How long to wait for a host that has gone silent."""
    say: Callable[[str], None] = lambda _: None


class HostTarget(Target):
    """Making one only looks at the host. All else is for inside `held`.

    Commands run as root with the login's environment, in a private folder that mirrors ours.
    """

    uid = 0
    shares_files = False
    attempts = 3

    def __init__(
        self, connection: Connection, options: HostOptions, rebooter: Rebooter | None = None
    ) -> None:
        self.connection, self.options, self.rebooter = connection, options, rebooter
        self._name, self.sent = connection.destination, options.send
        self._held_for: Path | None = None
        self._lost = False
        arch, self._identity, cpus, cores, self.search_path = self._reach().split("\n", 4)
        architecture = architecture_of(arch)
        if architecture is None or arch != architecture.machine:
            raise InputError(f"{self._name} is an {arch} machine: kerntax needs x86_64 or aarch64")
        self.architecture = architecture
        try:
            recorder.executable(architecture)
        except InputError as error:
            raise InputError(f"{self._name} is an {arch} machine, and {error}") from None
        self._machine = read_host(connection)
        self.may_be_emulated = bool(self._machine.virtual)
        self.cpus = first_threads_last(cpus, cores)
        self.booted = None if rebooter else self._machine

    @property
    def kernels(self) -> Collection[str | None]:  # type: ignore[override]
        return self.rebooter.kernels if self.rebooter else (None,)

    def _reach(self) -> str:
        """A campaign that is resumed may find the host in the middle of a boot."""
        self.connection.had_root = resumed = self.options.resumed
        try:
            return self.connection.checked("look around", _SURVEY)
        except LostError:
            patience_s = self.options.boot_timeout_s if resumed else _FIRST_CONTACT_S
            if resumed:
                self.options.say(f"Waiting up to {patience_s:g} s for {self._name} to answer.")
            if resumed and self.rebooter:
                self.rebooter.revive()
            else:
                self.connection.wait_until_reachable(patience_s)
            return self.connection.checked("look around", _SURVEY)

    @contextmanager
    def held(self, folder: Path) -> Iterator[None]:
        if self._held_for is not None:
            yield
            return
        owner, self._scripts = owner_for(folder), Scripts(self.connection)
        self._workspace = Workspace(self._scripts, f"kerntax-{owner.campaign}")
        stopped: list[bool] = []
        with children.when_stopped(lambda: stopped.append(True)):  # so that we know if it is ours
            self._changed = take_lock(self._scripts, owner, from_anyone=self.options.take_over)
        self._held_for, self._begun = folder, False
        with children.when_stopped(_interrupt):
            try:
                if stopped:
                    raise KeyboardInterrupt
                self._begin()
                yield
            except BaseException:
                try:
                    self._release(failed=True)
                except KerntaxError as error:
                    self.options.say(str(error))
                raise
            self._release(failed=False)

    def _begin(self) -> None:
        if self.rebooter:
            self.rebooter.begin(PurePosixPath(LOCK, "booting"), self._scripts.proof)
            self._begun = True
        elif self._changed:
            raise InputError(
                f"a campaign that died has left {self._name} in a boot of its own: add --reboot, "
                "so that kerntax can put it back"
            )

    def _release(self, *, failed: bool) -> None:
        """The lock stays for as long as there is something for a resumption to finish."""
        self._held_for = None
        self._workspace.close()
        restored = None
        try:
            restored = self._put_back()
            waiting = self._remove_files(failed)
        except (KerntaxError, KeyboardInterrupt) as error:
            raise MeasurementError(
                f"{self._name} is not as it was: {str(error) or 'interrupted'}\nIt stays locked. "
                "Give the same command again to tidy up."
            ) from None
        finally:
            if restored:  # only now, since saying it fails if the terminal or the pipe has gone
                self.options.say(restored)
        if waiting:
            self.options.say(
                f"{self._name} has a finished recording that is not here yet, and stays locked "
                "until the command that began it is given again."
            )

    def _put_back(self) -> str | None:
        if not (self.rebooter and self._begun) or not self._is_ours():
            return None
        restored = self.rebooter.restore()
        self._changed = False
        return restored

    def _remove_files(self, failed: bool) -> bool:
        """Gives whether a recording waits there."""
        words = "remove our files", "release", "failed" * failed, "changed" * self._changed
        try:
            return bool(self._scripts.checked(*words))
        except LostError:
            if self._lost:  # it has been waited for
                raise
            self.connection.wait_until_reachable(self.options.boot_timeout_s)
            return bool(self._scripts.checked(*words))

    def _is_ours(self) -> bool:
        """We must not reboot it under a campaign that has taken it over. A silent one is ours."""
        with suppress(LostError):
            return self._scripts.run("check_held").status == 0
        return True

    def use_kernels(self, specs: Sequence[str]) -> None:
        assert self.rebooter
        self.rebooter.use_kernels(specs)

    def check(self, boot: Boot) -> None:
        if self.rebooter:
            self.rebooter.check(boot)

    def check_program(self, word: str, search_path: str) -> bool:
        """Only those that a relative path names are sent."""
        sent = "/" in word and not word.startswith("/") and os.path.isfile(word)  # noqa: PTH113
        built_for = read_program(Path(word)).architecture if sent else None
        if built_for and built_for is not self.architecture:
            raise InputError(
                f"{word} is for {built_for.name}, and {self._name} cannot run it: "
                f"build it for {self.architecture.name}"
            )
        return False

    def take_along(self, paths: Sequence[Path], user: str | None, tag: str) -> Mapping[str, str]:
        without = [path for path in (self._held_for, self.options.results) if path]
        files = WorkloadFiles([*self.options.send, *paths], without)
        self._workspace.use(files, user, tag)
        return files.digests

    def there(self, path: Path) -> Path:
        return Path(self._workspace.folder, self._workspace.files.place_of(path))

    @contextmanager
    def boot(self, boot: Boot, folder: Path) -> Iterator[None]:
        with self.held(folder):
            try:
                if self.rebooter:
                    if not self._is_ours():
                        raise DownError(f"another campaign has taken {self._name} over")
                    self._workspace.forget_boot()
                    self.rebooter.enter(boot, folder)
                elif self._lost:
                    self._come_back()
                self._lost = False
                yield
            except LostError:
                self._lost = True
                raise
            finally:
                self._workspace.forget_boot()

    def _come_back(self) -> None:
        """It may have crashed, and come up with another kernel."""
        try:
            self.connection.wait_until_reachable(self.options.boot_timeout_s)
        except LostError as error:
            raise DownError(str(error)) from None
        if _setting(read_host(self.connection)) != _setting(self._machine):
            raise DownError(f"{self._name} came back with another kernel or other mitigations")

    def put(self, path: Path) -> Path:
        return self._workspace.put(path)

    def run(self, command: Sequence[str], on_line: children.OnLine, lock: int | None = None) -> int:
        caveats = self.rebooter.caveats() if self.rebooter else ()
        return self._workspace.run(command, on_line, caveats)

    def place(self, path: Path) -> Path:
        return self._workspace.place(path)

    def fetch(self, path: Path) -> None:
        try:
            self._workspace.fetch(path)
        except LostError:
            time.sleep(1)
            if self.connection.boot_id() != self._workspace.boot_id:
                raise
            self._workspace.fetch(path)

    def recover(self, path: Path) -> None:
        if self._lost and not self.rebooter:
            self._come_back()
            self._lost = False
        with suppress(LostError):  # the next boot deals with a host that is silent
            self._workspace.fetch(path, left=True)

    def fingerprint(self, boot: Boot) -> str:
        kernel = self.rebooter.fingerprint(boot) if self.rebooter else _setting(self._machine)
        return repr((self._identity, self._machine.cpu_model, kernel))

    def seek(self, fits: Callable[[], bool]) -> None:
        if self.rebooter and (release := self.rebooter.seek(fits)):
            self.options.say(
                f"{self._name} now boots another kernel by itself. The finished boots are of "
                f"{release}, and so the others will be."
            )

    def medium(self, folder: Path) -> str:
        script = 'cd "$1" && stat -f -c %T .'
        kind = self.connection.checked(f"use {folder} (see --scratch)", script, folder)
        return "memory" if kind in ("tmpfs", "ramfs") else "disk"


def first_threads_last(cpus: str, cores: str) -> list[int]:
    """So the last of `cpus` is there in a boot with nosmt too. `cores` has each one's threads."""
    siblings = {cpu for core in cores.split() for cpu in (cpus_in(core) or ())[1:]}
    return sorted(cpus_in(cpus) or (), key=lambda cpu: cpu not in siblings)


def _setting(machine: Machine) -> str:
    kernel = machine.build_id or (machine.release, machine.version)
    return repr((kernel, sorted(in_force(machine))))


def _interrupt() -> None:
    raise KeyboardInterrupt
