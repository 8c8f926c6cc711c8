"""One boot of a guest: the host's side of init.sh, which says how the two talk."""

import os
import resource
import shlex
import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from importlib.resources import files
from pathlib import Path
from typing import BinaryIO

from kerntax.collect.children import OnLine, has_input, with_variables
from kerntax.collect.targets.guest import initramfs, pinning, qemu, shares, standard_input
from kerntax.collect.targets.guest.image import bootable
from kerntax.collect.targets.guest.kernel import Kernel, modules_remedy
from kerntax.collect.targets.guest.options import GuestOptions
from kerntax.collect.targets.guest.shares import Share
from kerntax.collect.targets.guest.userland import HIDDEN, Userland
from kerntax.model.boot_schedule import Boot
from kerntax.model.errors import MeasurementError

MAX_HEARTBEAT_S = 10
MAX_LINE_BYTES = 64 << 10
POLL_S = 0.1

# The programs that init.sh calls, besides the shell's builtins.
_APPLETS = (
    "cat",
    "hostname",
    "ip",
    "ln",
    "mkdir",
    "mkfifo",
    "mknod",
    "mount",
    "pivot_root",
    "rm",
    "sync",
)
_EXCHANGE_IN_GUEST = Path("/dev/.kerntax/exchange")


class Session(ExitStack):
    """Keeps its files in `scratch`. QEMU is killed when the session is closed."""

    def __init__(
        self,
        kernel: Kernel,
        boot: Boot,
        output: Path,
        scratch: Path,
        userland: Userland | None = None,
    ) -> None:
        super().__init__()
        self._kernel, self._arguments = kernel, boot.kernel_arguments
        self._transport, self._userland = kernel.transports[0], userland
        self._output, scratch = output.resolve(), scratch.resolve()
        self._home, self._exchange = scratch / "home", scratch / "exchange"
        self._initramfs, self.log = scratch / "initramfs", scratch / "console.log"
        self._alive = self._exchange / "alive"
        self._began = time.time()
        self._image = bootable(kernel.image, kernel.architecture, scratch)
        self._exchange.mkdir()
        self.log.touch()
        self._fill_home(initramfs.build(kernel, self._initramfs))

    def _fill_home(self, modules: Path | None) -> None:
        home = self._home
        for name in ("bin", "guest", "proc", "exchange"):
            (home / name).mkdir(parents=True)
        shutil.copy(initramfs.busybox(self._kernel.architecture), home / "busybox")
        for applet in _APPLETS:
            (home / "bin" / applet).symlink_to("../busybox")
        (home / "init").write_bytes(files(__package__).joinpath("init.sh").read_bytes())
        (home / "init").chmod(0o755)
        if self._kernel.config:
            shutil.copyfile(self._kernel.config, home / "config")
        # os.umask() can only read it by changing it, for every thread.
        umask = Path("/proc/self/status").read_text("latin-1").split("\nUmask:")[1].split()[0]
        settings = {
            "output_dir": self._output,
            "working_dir": Path.cwd(),
            "release": self._kernel.release,
            "modules": modules or "",
            "transport": self._transport,
            "layers": " ".join(self._layers()),
            "hidden": " ".join(HIDDEN),
            "hostname": socket.gethostname(),
            "umask": umask,
            "open_files": resource.getrlimit(resource.RLIMIT_NOFILE)[0],
            "open_input": standard_input.opening_command(0 if has_input() else None, home),
        }
        lines = (f"{name}={shlex.quote(str(value))}\n" for name, value in settings.items())
        (home / "settings").write_bytes(os.fsencode("".join(lines)))

    def _layers(self) -> dict[str, Path]:
        """What lies over the host's files, the topmost first."""
        if not (own := self._userland):
            return {}
        return ({"given": own.root} if own.root else {}) | {"tools": own.tools}

    def start(self, options: GuestOptions) -> str | None:
        """Boot, in place of any earlier attempt. Gives the reason if the guest did not come up."""
        self.close()
        self._alive.unlink(missing_ok=True)
        architecture = self._kernel.architecture
        ours = ["init=/init", *shares.kernel_arguments(self._transport, options.accel)]
        command = qemu.command(
            self._image, self._initramfs, [*ours, *self._arguments], options, architecture
        )
        folders = [
            Share(self._home, initramfs.ROOT_TAGS[self._transport], writable=False),
            Share(Path("/"), "host", writable=False),
            Share(self._exchange, "exchange", writable=True),
            Share(self._output, "output", writable=True),
            *(Share(folder, tag, writable=False) for tag, folder in self._layers().items()),
        ]
        sharing = shares.offered(folders, self._transport, options.memory_mb, self.log)
        devices, sockets = self.enter_context(sharing)
        (self.port, port), (self.monitor, monitor) = socket.socketpair(), socket.socketpair()
        self.enter_context(self.port)
        self.enter_context(self.monitor).settimeout(options.hang_timeout_s)
        with port, monitor:
            command += *devices, *qemu.connections(port.fileno(), monitor.fileno(), architecture)
            theirs = [one.fileno() for one in (port, monitor, *sockets)]
            self._process = self.enter_context(qemu.running(command, self.log, theirs))
        deadline = time.monotonic() + options.boot_timeout_s
        while not self._alive.exists():
            if (ended := self._process.poll()) is not None:
                return qemu.how_it_ended(ended, self.log)
            if options.accel == "kvm" and (problem := qemu.kvm_failure(self.log)):
                return problem
            if time.monotonic() > deadline:
                return f"the guest did not boot within {options.boot_timeout_s:g} s"
            time.sleep(POLL_S)
        if options.accel == "kvm":
            pinning.pin(self._process.pid, options.cpus)
        return None

    def put(self, path: Path) -> Path:
        """The guest caches the host's files, so one that changed since the boot is copied."""
        if path.stat().st_ctime < self._began and standard_input.is_shared(str(path)):
            return path
        copy = Path(shutil.copy(path, tempfile.mkdtemp(dir=self._exchange)))
        return _EXCHANGE_IN_GUEST / copy.relative_to(self._exchange)

    def run(
        self, command: Sequence[str], variables: Mapping[str, str], on_line: OnLine, hang_s: float
    ) -> int:
        """Gives the exit status as a shell does. `hang_s` without a heartbeat is a failure."""
        job = self.begin(command, variables, on_line, hang_s)
        while (status := job.poll()) is None:
            time.sleep(POLL_S)
        return status

    def begin(
        self, command: Sequence[str], variables: Mapping[str, str], on_line: OnLine, hang_s: float
    ) -> "Job":
        """As `run`, without waiting."""
        status, stderr, job = (self._exchange / name for name in ("status", "stderr", "job.new"))
        for path in status, stderr:
            path.write_bytes(b"")
        heartbeat_s = max(1, min(MAX_HEARTBEAT_S, int(hang_s / 5)))
        words = shlex.join(with_variables(command, variables, alone=True))
        job.write_bytes(os.fsencode(f"heartbeat_s={heartbeat_s}\nset -- {words}\n"))
        job.replace(job.with_suffix(""))
        return Job(self, self._process, self._exchange, on_line, hang_s)

    def share_one_cpu(self) -> None:
        """With the other emulated guests."""
        pinning.pin_emulator(self._process.pid)

    def failure(self, reason: str) -> MeasurementError:
        """The error for a guest that did not finish. Its console log then outlasts the session."""
        kernel = self._kernel
        what = f"{' '.join([kernel.label, *self._arguments])}: {reason}"
        if not (self._alive.exists() or kernel.config or kernel.modules):
            what += f". It may need its modules. {modules_remedy(kernel)}"
        descriptor, name = tempfile.mkstemp(prefix="kerntax-console-", suffix=".log")
        os.close(descriptor)
        return qemu.failure(what, self.log.replace(name))


class Job:
    """A command that a guest has been given."""

    def __init__(
        self,
        session: Session,
        process: subprocess.Popen[bytes],
        exchange: Path,
        on_line: OnLine,
        hang_s: float,
    ) -> None:
        self._session, self._process, self._exchange = session, process, exchange
        self._on_line, self._hang_s = on_line, hang_s
        self._heard = self._beats = 0
        self._deadline = time.monotonic() + hang_s

    def excuse(self, seconds: float) -> None:
        """For so long it was not its turn."""
        self._deadline += seconds

    def poll(self) -> int | None:
        """Pass on what it has printed, and give its exit status once there is one."""
        # In this order, so that whatever was written before the end is seen.
        now = time.monotonic()
        ended = self._process.poll()
        answer = (self._exchange / "status").read_text()
        with (self._exchange / "stderr").open("rb") as stream:
            stream.seek(self._heard)
            for line in new_lines(stream, last=bool(answer) or ended is not None):
                self._on_line(line)
            self._heard = stream.tell()
        if answer.endswith("\n"):
            return int(answer)
        if ended is not None:
            raise self._session.failure(qemu.how_it_ended(ended, self._session.log))
        if (beats := (self._exchange / "alive").stat().st_size) > self._beats:
            self._beats, self._deadline = beats, time.monotonic() + self._hang_s
        elif now > self._deadline:
            silence = f"no sign of life for {self._hang_s:g} s"
            reason = qemu.kvm_failure(self._session.log) or f"the guest hung, with {silence}"
            raise self._session.failure(reason)
        return None


def new_lines(file: BinaryIO, *, last: bool) -> Iterator[str]:
    """The lines that a growing file has gained. An endless one is given in parts."""
    while line := file.readline(MAX_LINE_BYTES):
        if not (line.endswith(b"\n") or len(line) == MAX_LINE_BYTES or last):
            file.seek(-len(line), os.SEEK_CUR)
            return
        yield os.fsdecode(line.removesuffix(b"\n"))
