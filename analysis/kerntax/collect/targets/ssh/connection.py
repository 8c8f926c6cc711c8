"""Shell scripts and files over ssh. Each call is a connection of its own, and none stays open.

The login shell, whichever it is, sees one constant command. The script and its arguments follow
on standard input. Marks on both output streams set our output apart from what rc files print, and
a mark with the exit status tells a command that failed from a connection that broke.
"""

import os
import re
import shlex
import shutil
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import IO

from kerntax.collect.children import ending_with_us
from kerntax.collect.targets.faults import LostError, RefusedError
from kerntax.collect.targets.ssh.vigil import Vigil
from kerntax.model.errors import InputError, MeasurementError

Word = str | PurePath

BOOT_ID = "/proc/sys/kernel/random/boot_id"

# `read` takes no byte past the line's end, so the rest of standard input is the script's. This
# has no character that csh or fish treats specially between single quotes.
_READER = """sh -c 'IFS= read -r line && eval "$(printf %b "$line")"'"""
_AS_ROOT = f'[ "$(id -u)" = 0 ] && exec {_READER}; exec sudo -n {_READER}'
_OPTIONS = (
    *("-T", "-x", "-a"),
    "-oBatchMode=yes",  # nobody is there to answer, so an unknown host key is refused
    "-oClearAllForwardings=yes",
    "-oRemoteCommand=none",
    "-oControlMaster=no",  # the user's own master is used, but we leave none behind
    "-oServerAliveCountMax=1",
)
_CONNECT_S = 30
_ATTEMPT_S = 60
_PAUSE_S = 1
_SSH_FAILED = 255
_UNTRUSTED = re.compile(r"Host key verification failed|HOST IDENTIFICATION HAS CHANGED")
_REFUSED = re.compile(r"Permission denied \(|Too many authentication failures")
_QUOTED_LINES = 5


@dataclass(frozen=True)
class Result:
    """What a command did. After signal N, `status` is 128 + N."""

    status: int
    stdout: bytes
    stderr: str

    @property
    def text(self) -> str:
        return os.fsdecode(self.stdout).strip()


@dataclass
class Call:
    """A script that has begun on the host. `stdout` is at the start of its own output."""

    stdin: IO[bytes]
    stdout: IO[bytes]
    heard: Callable[[], None]
    """Call it when output comes, so that a host which is at work is not asked whether it lives."""
    status: int = 0
    """Set, as `stderr` is, once the block of `Connection.call` has ended."""
    stderr: str = ""


class Connection:
    """Everything runs as root: directly, or through `sudo -n`.

    Methods raise LostError if the host cannot be reached or the connection breaks, and InputError
    for a fault that waiting does not mend, such as an unknown host key.
    """

    def __init__(
        self,
        destination: str,
        config: Path | None = None,
        silence_s: float = 120,
        *,
        own: bool = False,
    ) -> None:
        """A host that sends nothing for half of `silence_s` is asked once whether it is there.

        A master connection of the user's would outlive a reboot as a dead line. With `own`, none
        is used.
        """
        if not re.fullmatch(r"[^-\s\x00-\x1f][^\s\x00-\x1f]*", destination):
            raise InputError(
                f"'{destination}' is not a destination: give [USER@]HOST or "
                "ssh://[USER@]HOST[:PORT], and put ssh's options in its config file"
            )
        self.destination, self.silence_s = destination, silence_s
        self._config: tuple[str, ...] = ("-F", str(config.absolute())) if config else ()
        self._config += ("-oControlPath=none",) * own
        self.had_root = False
        """From then on, a sudo that fails is waited for: after a boot it may lack its directory."""

    def run(
        self, command: Sequence[Word], *, stdin: bytes = b"", timeout_s: float | None = None
    ) -> Result:
        """Run a program. A failure is in the result; `timeout_s` running out is a LostError."""
        return self.shell('exec "$@"', *command, stdin=stdin, timeout_s=timeout_s)

    def shell(
        self, script: str, *arguments: Word, stdin: bytes = b"", timeout_s: float | None = None
    ) -> Result:
        """Run a script in `sh`, with "$1" and so on.

        What it leaves running must redirect all three streams, or the call waits for it.
        """
        with self.call(script, *arguments, timeout_s=timeout_s) as call:
            feeder = threading.Thread(target=_feed, args=(call.stdin, stdin), daemon=True)
            feeder.start()
            stdout = call.stdout.read()
            feeder.join()
        return Result(call.status, stdout, call.stderr)

    def checked(self, doing: str, script: str, *arguments: Word, stdin: bytes = b"") -> str:
        """As `shell`, and gives the output. A failure raises "cannot `doing` on HOST: why"."""
        result = self.shell(script, *arguments, stdin=stdin)
        self.check(doing, result.status, result.stderr)
        return result.text

    def check(self, doing: str, status: int, stderr: str) -> None:
        """Raise MeasurementError unless `status` is 0."""
        if status:
            why = _tail(stderr) or f"exit status {status}"
            raise MeasurementError(f"cannot {doing} on {self.destination}: {why}")

    def send(self, local: Path, remote: PurePath, mode: int = 0o600) -> None:
        """Copy one file into a folder that only root can write. It arrives whole or not at all."""
        script = (
            'umask 077; cat >"$1.part" && [ $(wc -c <"$1.part") -eq "$2" ] && chmod "$3" "$1.part" '
            '&& mv -f "$1.part" "$1" || { rm -f "$1.part"; exit 1; }'
        )
        with local.open("rb") as file:
            size = os.fstat(file.fileno()).st_size
            # If the pipe breaks, the status says why.
            with (
                self.call(script, remote, str(size), f"{mode:o}") as call,
                suppress(BrokenPipeError),
            ):
                shutil.copyfileobj(file, call.stdin)
        self.check(f"write {remote}", call.status, call.stderr)

    def fetch(self, remote: PurePath, local: Path) -> None:
        """Copy one file here. It arrives whole or not at all."""
        draft = local.with_name(f".{local.name}.part")
        try:
            with draft.open("wb") as file, self.call('cat <"$1"', remote) as call:
                shutil.copyfileobj(call.stdout, file)
            self.check(f"read {remote}", call.status, call.stderr)
            draft.replace(local)
        finally:
            draft.unlink(missing_ok=True)

    def boot_id(self, timeout_s: float = _ATTEMPT_S) -> str:
        """What tells the host's present boot from every other."""
        return self.run(["cat", BOOT_ID], timeout_s=timeout_s).text

    def wait_until_reachable(self, timeout_s: float, *, other_than: str | None = None) -> str:
        """Wait until it answers, from another boot than `other_than`. Gives that boot's id."""
        deadline = time.monotonic() + timeout_s
        while True:
            try:
                if (found := self.boot_id()) != other_than:
                    return found
                why = f"{self.destination} is still in the same boot"
            except LostError as error:
                why = str(error)
            if time.monotonic() >= deadline:
                raise LostError(f"gave up after {timeout_s:g} s: {why}")
            time.sleep(_PAUSE_S)

    @contextmanager
    def call(self, script: str, *arguments: Word, timeout_s: float | None = None) -> Iterator[Call]:
        """Start a script, for a block that streams to it or from it. The block's end waits."""
        mark = f"kerntax-{os.urandom(8).hex()}"
        whole = (
            f"echo; echo {mark}; echo {mark} >&2; PATH=$PATH:/usr/local/sbin:/usr/sbin:/sbin\n"
            f"set -- {shlex.join(map(str, arguments))}\n(\n{script}\n)\n"
            f'echo "{mark} $?" >&2'
        )
        with ExitStack() as stack:
            said = stack.enter_context(os.fdopen(os.memfd_create("ssh"), "w+b"))
            ssh = self._ssh()
            process = subprocess.Popen(
                [*ssh, "--", self.destination, f"exec {_READER}"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=said,
                start_new_session=True,  # Ctrl-C must not cut the line over which we tidy up
                preexec_fn=ending_with_us(signal.SIGTERM),
            )
            assert process.stdin and process.stdout
            vigil = Vigil(ssh, self.destination, self._half_silence_s, process.kill)
            call = Call(process.stdin, process.stdout, vigil.heard)
            stack.callback(_end, process, call)
            stack.callback(vigil.end)
            vigil.start()
            if timeout_s is not None:
                timer = threading.Timer(timeout_s, process.kill)
                stack.callback(timer.cancel)
                timer.start()
            with suppress(BrokenPipeError):
                call.stdin.write(_line(_AS_ROOT) + _line(whole))
                call.stdin.flush()
            if began := f"{mark}\n".encode() in call.stdout:
                self.had_root = True
                yield call
            _feed(call.stdin, b"")
            while call.stdout.read(1 << 16):
                pass
            status = process.wait()
            said.seek(0)
            stderr = os.fsdecode(said.read())
        ended = re.search(rf"{mark}\n(.*){mark} ([0-9]+)\n", stderr, re.DOTALL)
        if status or not ended:
            raise self._failure(status, began, stderr.rpartition(f"{mark}\n")[2].replace(mark, ""))
        call.stderr, call.status = ended[1], int(ended[2])

    @property
    def _half_silence_s(self) -> int:
        return max(round(self.silence_s / 2), 1)

    def _ssh(self) -> list[str]:
        if not (ssh := shutil.which("ssh")):
            raise InputError("--host needs OpenSSH's ssh: install openssh-client")
        limits = f"-oConnectTimeout={_CONNECT_S}", f"-oServerAliveInterval={self._half_silence_s}"
        return [ssh, *self._config, *_OPTIONS, *limits]

    def _failure(self, status: int, began: bool, stderr: str) -> InputError | LostError:
        host, why = self.destination, _tail(stderr)
        if status == -signal.SIGKILL:
            return LostError(f"{host} did not answer in time")
        if began:
            return LostError(f"the connection to {host} broke{f': {why}' * bool(why)}")
        if _UNTRUSTED.search(stderr):
            return InputError(
                f"ssh does not trust the host key of {host}: check it with `ssh {host}`\n{why}"
            )
        if status != _SSH_FAILED and "sudo" in why:
            if self.had_root:
                return RefusedError(f"sudo no longer gives root on {host}: {why}")
            return InputError(
                f"kerntax needs root on {host}: log in as root, or allow sudo without a password\n"
                f"{why}"
            )
        if status == _SSH_FAILED and os.geteuid() == 0 and "SUDO_UID" in os.environ:
            why += "\nUnder sudo, ssh has root's config and keys. --host needs no sudo here"
        # A machine that is starting or stopping may refuse a key or a login for a while.
        kind = RefusedError if _REFUSED.search(stderr) else LostError
        return kind(f"cannot reach {host}: {why or f'ssh ended with status {status}'}")


def _line(script: str) -> bytes:
    """As one line of plain ASCII, for printf's %b."""
    return re.sub(rb"[^ -\[\]-~]", lambda odd: b"\\0%03o" % odd[0][0], os.fsencode(script)) + b"\n"


def _feed(stream: IO[bytes], data: bytes) -> None:
    with suppress(BrokenPipeError), ExitStack() as afterwards:
        afterwards.callback(stream.close)
        if data:
            stream.write(data)


def _end(process: "subprocess.Popen[bytes]", call: Call) -> None:
    process.terminate()  # not SIGKILL, so that it ends its ProxyCommand
    _feed(call.stdin, b"")
    call.stdout.close()
    process.wait()


def _tail(text: str) -> str:
    lines = [line.strip() for line in text.splitlines() if line.strip()]
    return "\n".join(lines[-_QUOTED_LINES:])
