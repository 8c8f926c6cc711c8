"""A guest that stands in for a lab machine: a disk, a real boot loader, and sshd on loopback.

It has Debian's cloud kernel and programs. Under BIOS it boots by GRUB into busybox's init, in a few
seconds. Under UEFI it boots by systemd-boot into systemd, which takes much longer. It can reach no
network, and what it writes is gone when it ends.
"""

import fcntl
import hashlib
import os
import re
import shlex
import shutil
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path

from kerntax.collect.targets.guest import qemu
from kerntax.model.architectures import X86_64
from tests.guest.bare import FAST_BOOT

QUICK_CPU = "qemu64,+rdrand"
"""Linux uses retpolines on it, but not KPTI, under which an emulator crawls."""

_PROJECT = Path(__file__).resolve().parents[2]
_SCRIPT = _PROJECT / "scripts/build-lab.sh"
_FILES = Path(__file__).with_name("lab_root")
_LISTENING = b"Server listening on"
_PROMPT = b"(qemu) "

# QEMU accepts a connection for a guest that is down, and then retries ever more slowly. So the log
# is asked first. Any other destination fails, and a test cannot reach another machine by mistake.
_IS_DOWN = "tac {log} | grep -aEm1 'Server listening|signal 15|Booting|BdsDxe' | grep -aqv Server"
_SSH_CONFIG = """\
Match originalhost {name} exec "{is_down}"
    ProxyCommand false
Host {name}
    HostName 127.0.0.1
    Port {port}
    User root
    HostKeyAlias lab
    ProxyCommand none
"""
_SSH_DEFAULTS = """\
Host *
    ProxyCommand false
    IdentityFile "{built}/key"
    IdentitiesOnly yes
    IdentityAgent none
    UserKnownHostsFile "{built}/known_hosts"
    StrictHostKeyChecking yes
    UpdateHostKeys no
    KexAlgorithms curve25519-sha256
"""


@cache
def built():
    """The folder of the disk, which is made the first time and after its recipe changes.

    Its `kernel` is the guest's kernel as an unpacked package.
    """
    clock = qemu.emulated_clock_arguments(Path("/proc/cpuinfo").read_text())
    # With norandmaps the emulator translates libc once, and not anew for each process.
    arguments = ["console=ttyS0", "quiet", "net.ifnames=0", "norandmaps", *FAST_BOOT, *clock]
    recipe = [path.read_bytes() for path in (_SCRIPT, *sorted(_FILES.rglob("*"))) if path.is_file()]
    parent = (_PROJECT / "build/lab").resolve()
    folder = parent / hashlib.sha256(repr((recipe, arguments)).encode()).hexdigest()[:12]
    parent.mkdir(parents=True, exist_ok=True)
    with (parent / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            partial = parent / "partial"
            shutil.rmtree(partial, ignore_errors=True)
            fakeroot = qemu.program("fakeroot", "fakeroot")
            subprocess.run(
                [fakeroot, _SCRIPT, partial, parent / "packages", *arguments], check=True
            )
            partial.rename(folder)
    return folder


class Lab:
    """A running guest. ssh knows it as `name`, for root, `tester` (with sudo) and `visitor`."""

    def __init__(self, name, folder, process):
        self.name, self.folder, self._process = name, folder, process
        self.console_log = folder / "console.log"
        self.port = int(re.search(r"127\.0\.0\.1 +(\d+) ", self.monitor("info usernet"))[1])
        self.environment = environment(folder, [self])

    @property
    def power_command(self):
        """A shell command that does what `cycle_power` does."""
        program = (
            "import os, socket, sys; os.chdir(sys.argv[1]); s = socket.socket(socket.AF_UNIX); "
            "s.connect('monitor'); s.sendall(b'system_reset\\n'); "
            "s.shutdown(1); s.makefile().read()"
        )
        return shlex.join([sys.executable, "-c", program, str(self.folder)])

    def run(self, script, *, stdin=b"", check=True, timeout_s=300):
        """Run a shell script as root. Gives its standard output."""
        ssh = [self.folder / "bin/ssh", "-o", "BatchMode=yes", self.name, script]
        result = subprocess.run(ssh, input=stdin, capture_output=True, timeout=timeout_s)
        assert not (check and result.returncode), result.stderr.decode(errors="replace")
        return result.stdout.decode(errors="replace")

    def boots(self):
        """How many times it has come up as far as sshd."""
        return self.console_log.read_bytes().count(_LISTENING)

    def wait_for_boot(self, number, timeout_s=300):
        """Wait until it has come up `number` times."""
        deadline = time.monotonic() + timeout_s
        while self.boots() < number:
            if self._process.poll() is not None or time.monotonic() > deadline:
                raise qemu.failure(f"the lab guest's boot {number} did not come", self.console_log)
            time.sleep(0.1)

    def cycle_power(self):
        """What the guest has not written to its disk is lost."""
        self.monitor("system_reset")

    def plug_cable(self, plugged):
        self.monitor(f"set_link net {'on' if plugged else 'off'}")

    def monitor(self, command):
        """Give QEMU's monitor a command. Gives what it prints."""
        with ExitStack() as stack:
            connection = stack.enter_context(socket.socket(socket.AF_UNIX))
            stack.callback(os.close, folder := os.open(self.folder, os.O_PATH))
            path = f"/proc/self/fd/{folder}/monitor"  # a socket's path has at most 107 bytes
            while connection.connect_ex(path):
                if self._process.poll() is not None:
                    raise qemu.failure("the lab guest has ended", self.console_log)
                time.sleep(0.05)
            connection.sendall(f"{command}\n".encode())
            answer = b""
            while answer.count(_PROMPT) < 2 and (more := connection.recv(4096)):
                answer += more
        return answer.decode()


def environment(folder, labs):
    """Our environment, with an `ssh` first on its PATH that knows `labs` and no other host."""
    config, wrapper = folder / "ssh_config", folder / "bin/ssh"
    hosts = ""
    for lab in labs:
        is_down = _IS_DOWN.format(log=shlex.quote(str(lab.console_log)).replace("%", "%%"))
        hosts += _SSH_CONFIG.format(name=lab.name, port=lab.port, is_down=is_down)
    wrapper.parent.mkdir(parents=True, exist_ok=True)
    config.write_text(hosts + _SSH_DEFAULTS.format(built=built()))
    ssh = shlex.join([shutil.which("ssh", path=os.defpath), "-F", str(config)])
    wrapper.write_text(f'#!/bin/sh\nexec {ssh} "$@"\n')
    wrapper.chmod(0o755)
    return os.environ | {"PATH": f"{wrapper.parent}:{os.environ['PATH']}"}


@contextmanager
def running(folder, *, name="lab", uefi=False, cpu=QUICK_CPU, cpus=1, memory_mb=768):
    """A `Lab` that has booted. Its log and its ssh config are in `folder`."""
    folder.mkdir(parents=True, exist_ok=True)
    disk = "if=none,id=disk,format=raw,snapshot=on,cache=unsafe"
    command = [
        # The folder gets the monitor's socket, and the disk's overlay as an unlinked file.
        *("env", "--chdir", str(folder), f"TMPDIR={folder}", qemu.executable()),
        *("-nodefaults", "-no-user-config", "-display", "none", "-serial", "stdio"),
        # The BIOS would enter SMM for each read from the disk, which is slow to emulate.
        *("-machine", f"{X86_64.guest.board},smm=off", "-accel", "tcg,thread=single"),
        *("-cpu", cpu, "-smp", str(cpus), "-m", f"{memory_mb}M"),
        *("-monitor", "unix:monitor,server=on,wait=off"),
        *("-drive", f"{disk},file={_escaped('disk')}"),
        *("-device", "virtio-blk-pci,drive=disk,bootindex=0"),
        *("-netdev", "user,id=net,restrict=on,ipv6=off,hostfwd=tcp:127.0.0.1:0-:22"),
        *("-device", "virtio-net-pci,netdev=net,romfile="),
    ]
    if uefi:
        command += [
            "-drive",
            f"if=pflash,format=raw,readonly=on,file={_escaped('OVMF_CODE_4M.fd')}",
        ]
        command += [
            "-drive",
            f"if=pflash,format=raw,snapshot=on,file={_escaped('OVMF_VARS_4M.fd')}",
        ]
    with qemu.running(command, folder / "console.log") as process:
        lab = Lab(name, folder, process)
        lab.wait_for_boot(1)
        yield lab


def _escaped(name):
    return str(built() / name).replace(",", ",,")
