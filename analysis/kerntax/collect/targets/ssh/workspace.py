"""Our private folder on a host: what is sent there, run there, and fetched from there."""

import hashlib
import json
import os
import shutil
import tarfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import IO

from kerntax.collect import children, recorder
from kerntax.collect.targets.faults import DownError, LostError
from kerntax.collect.targets.ssh.connection import Word
from kerntax.collect.targets.ssh.incoming import Arrival
from kerntax.collect.targets.ssh.outgoing import INPUT, WorkloadFiles, pack
from kerntax.collect.targets.ssh.scripts import Scripts
from kerntax.model.errors import KerntaxError
from kerntax.model.notices import Notice

_SIGNALS = b"TERM\n", b"USR1\n"
_MAX_CAVEAT_BYTES = 1 << 16


class Workspace:
    """Its `name` is the same in every boot and every resumption, and so are the paths in it."""

    def __init__(self, scripts: Scripts, name: str) -> None:
        self._scripts, self._name = scripts, name
        self._files: WorkloadFiles | None = None
        self._user = self._tag = ""
        self._folder: PurePosixPath | None = None
        self._recorder: tuple[str, Path] | None = None  # a boot's id, and its path in that boot
        self._places: dict[Path, str] = {}
        self._unmade: list[str] = []
        self.boot_id = ""

    def use(self, files: WorkloadFiles, user: str | None, tag: str) -> None:
        """For the boots from now on. See `Target.take_along`."""
        self.close()
        self._files, self._user, self._tag = files, user or "", tag

    def close(self) -> None:
        self.forget_boot()
        if self._files:
            self._files.archive.close()

    def forget_boot(self) -> None:
        """Whatever comes next gets fresh copies of the workload's files."""
        self._folder = None

    @property
    def files(self) -> WorkloadFiles:
        self._files = self._files or WorkloadFiles((), ())
        return self._files

    @property
    def folder(self) -> PurePosixPath:
        """It is made ready when it is first needed."""
        if self._folder is None:
            archive = self.files.archive
            archive.seek(0)
            said = self._send(
                lambda stream: shutil.copyfileobj(archive, stream), "stage", self._name, self._user
            )
            self.boot_id, folder = said.splitlines()
            self._folder = PurePosixPath(folder)
        return self._folder

    def put(self, path: Path) -> Path:
        """The recorder is sent once in a boot, since a new copy would calibrate anew."""
        place = self.folder / "put" / _digest(path.absolute())
        is_recorder, there = path.name == recorder.NAME, Path(place, path.absolute().name)
        if not is_recorder or self._recorder != (self.boot_id, there):
            self._send(lambda stream: pack(path, there.name, stream), "put", place, there.name)
        if is_recorder:
            self._recorder = self.boot_id, there
        return there

    def place(self, path: Path) -> Path:
        """The next command finds its folder empty."""
        self._places[path] = place = self._place(path)
        self._unmade.append(place)
        return Path(self.folder, place, path.name)

    def run(
        self, command: Sequence[str], on_line: children.OnLine, caveats: Sequence[Notice]
    ) -> int:
        """Ctrl-C sends it SIGTERM, and a second SIGUSR1. A third stops waiting for it.

        `caveats` wait beside its recording, since another command may be the one to fetch that.
        """
        warnings = json.dumps({notice.code: notice.message for notice in caveats})
        here = self.files.place_of(Path())
        arguments = self.folder, here, self.files.input, " ".join(self._unmade), warnings
        self._unmade, signals = [], list(_SIGNALS)
        with self._scripts.call("run", *arguments, *command) as call:

            def pass_on() -> None:
                if not signals:
                    raise KeyboardInterrupt
                with suppress(BrokenPipeError):
                    os.write(call.stdin.fileno(), signals.pop(0))

            with children.when_stopped(pass_on):
                for line in call.stdout:
                    call.heard()
                    on_line(self._in_our_terms(os.fsdecode(line).removesuffix("\n")))
            if len(signals) < len(_SIGNALS):
                raise KeyboardInterrupt
        status = children.status_behind_shell(call.status)
        # The command's own standard error is in its output, so this is from the steps before it.
        if status > 0 and call.stderr.strip():
            self._scripts.connection.check("start a command", status, call.stderr)
        return status

    def fetch(self, path: Path, *, left: bool = False) -> None:
        """With `left`, it is from before the connection was lost, and comes only if complete."""
        arrival, place, damage = Arrival(path), self._place(path), None
        source = ("pack_left", place) if left else ("pack", str(self.folder / place))
        try:
            with self._scripts.call(*source, path.name) as call:
                if caveats := call.stdout.readline(_MAX_CAVEAT_BYTES):
                    try:
                        arrival.unpack(call.stdout)
                    except tarfile.TarError as error:  # a broken connection is raised first
                        damage = str(error)
            connection = self._scripts.connection
            connection.check(
                f"read {path.name}", call.status or bool(damage), damage or call.stderr
            )
            if caveats:
                self._restate(arrival.manifest, caveats)
                arrival.accept()
        except OSError as error:
            with suppress(KerntaxError):
                self._scripts.run("keep_finished")
            raise DownError(
                f"cannot store {path}: {error.strerror}. Make room, and give the same command"
            ) from None
        finally:
            arrival.discard()
        if caveats:
            with suppress(LostError):  # it goes with the whole folder, at the latest
                self._scripts.run("discard", place)

    def _restate(self, manifest: Path, caveats: bytes) -> None:
        """Add the warnings about its boot, and name standard input as the user did."""
        try:
            content = json.loads(manifest.read_bytes())
            content["warnings"] |= json.loads(caveats)
        except (FileNotFoundError, NotADirectoryError, ValueError, KeyError, TypeError):
            return
        if str(content.get("input")).endswith(f"/{self._name}/{INPUT}"):
            given = children.input_file()
            content["input"] = given and os.fsencode(given).decode(errors="replace")
        with manifest.open("w") as file:
            json.dump(content, file, indent=2)
            file.flush()
            os.fsync(file.fileno())

    def _place(self, path: Path) -> str:
        return f"out/{'tagged-' * bool(self._tag)}{_digest((self._tag, path.resolve()))}"

    def _in_our_terms(self, line: str) -> str:
        """A message may name a log in a recording, which the user will find here."""
        for path, place in self._places.items():
            line = line.replace(f"{self._folder}/{place}/{path.name}", str(path))
        return line

    def _send(self, write: Callable[[IO[bytes]], object], function: str, *arguments: Word) -> str:
        with self._scripts.call(function, *arguments) as call:
            with suppress(BrokenPipeError):  # its status says why
                write(call.stdin)
                call.stdin.close()
            said = call.stdout.read()
        self._scripts.connection.check("store files", call.status, call.stderr)
        return os.fsdecode(said)


def _digest(facts: object) -> str:
    return hashlib.sha256(ascii(facts).encode()).hexdigest()[:16]
