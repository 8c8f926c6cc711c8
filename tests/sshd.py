"""A real sshd on a loopback port, which stands in for a host that is never rebooted.

It runs in a mount namespace with its own users, /tmp, /var/tmp, /var/lib and /run. So it sees none
of a test's files, and changes none of this machine's. Its users are root, `tester`, who has tcsh,
a noisy rc file and sudo, and `visitor`, who has no sudo.
"""

import fcntl
import os
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import pytest

from kerntax.collect.children import ending_with_us
from tests.conftest import ROOT

TESTER = 61001
_FILES = {
    "passwd": f"""root:x:0:0::/run/host:/bin/sh
sshd:x:61000:61000::/run/sshd:/bin/false
tester:x:{TESTER}:{TESTER}::/run/host:/usr/bin/tcsh
visitor:x:61002:61002::/run/host:/bin/sh
nobody:x:65534:65534::/:/bin/false
""",
    "group": f"root:x:0:\ntester:x:{TESTER}:\nnogroup:x:65534:\n",
    "shadow": "".join(f"{name}:*:19000::::::\n" for name in ("root", "tester", "visitor")),
    "sudoers": "Defaults !fqdn\ntester ALL=(ALL) NOPASSWD: ALL\n",
    ".cshrc": "echo -n welcome; sh -c 'printf unfinished >&2'\n",
}
_SERVER = """ListenAddress 127.0.0.1:{port}
HostKey /run/host/key
AuthorizedKeysFile /run/host/key.pub
PidFile none
StrictModes no
PasswordAuthentication no
KbdInteractiveAuthentication no
"""
# Any other destination fails at once, so a test cannot reach another machine by mistake.
_CLIENT = """Host {name}
    HostName 127.0.0.1
    Port {port}
    User root
    ProxyCommand none
    IdentityFile "{folder}/key"
    IdentitiesOnly yes
    IdentityAgent none
    HostKeyAlias host
    UserKnownHostsFile "{folder}/known_hosts"
    UpdateHostKeys no
    KexAlgorithms curve25519-sha256
"""
_OTHERS = "Host *\n    ProxyCommand false\n"
_START = """set -e
mount -t tmpfs -o mode=755 none /run
mkdir /run/sshd
cp -a . /run/host
chmod 755 /run/host
for file in passwd group shadow sudoers; do mount --bind /run/host/$file /etc/$file; done
cp "$1" /run/host/sshd
mount --bind ../var-lib /var/lib
mount --no-canonicalize --bind ../var-tmp /var/tmp
mount --no-canonicalize --bind ../tmp /tmp
if [ -d bin ]; then
    mount -o remount,bind,noexec /var/tmp
    mount --bind /run/host/bin /usr/sbin
    mount --bind /run/host/bin /usr/bin
fi
cd /
exec /run/host/sshd -D -e -f /run/host/sshd_config
"""


@dataclass
class Server:
    folder: Path
    process: subprocess.Popen
    entry: str

    @property
    def config(self):
        """For --ssh-config."""
        return self.folder / "ssh_config"

    def path(self, there):
        """How we reach one of its files."""
        return Path(f"/proc/{self.process.pid}/root{there}")

    def files(self):
        """All that has been left on it."""
        folders = (self.folder / name for name in ("tmp", "var-tmp", "var-lib"))
        run = {path.name for path in self.path("/run").iterdir()} - {
            "host",
            "sshd",
            "sudo",
            "mount",
        }
        return [*(path for folder in folders for path in folder.iterdir()), *run]

    def processes(self):
        """The name of each that runs on it, by its id, apart from the listening sshd."""
        own, found = Path(f"/proc/{self.process.pid}/ns/mnt").readlink(), {}
        for path in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                if (path / "ns/mnt").readlink() == own and int(path.name) != self.process.pid:
                    found[int(path.name)] = (path / "comm").read_text().strip()
        return found

    def signal_sessions(self, number):
        """SIGKILL drops the open connections, and SIGSTOP silences them."""
        sessions = [pid for pid, name in self.processes().items() if name.startswith("sshd")]
        for pid in sessions:
            with suppress(ProcessLookupError):
                os.kill(pid, number)
        return sessions

    def assert_untouched(self):
        wait_for(lambda: not self.processes(), lambda: self.processes())
        assert self.files() == []


def wait_for(condition, describe=lambda: "it never happened", seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, describe()
        time.sleep(0.05)


def config_for(path, *servers):
    path.write_text("".join(server.entry for server in servers) + _OTHERS)
    return path


def _program():
    """Unpacked and not installed, since the package would start a server on this machine."""
    folder = ROOT / "build/sshd"
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "root").exists():
            script = (
                "rm -rf ./*.deb partial; apt-get -qq -o APT::Sandbox::User=root download "
                "openssh-server && dpkg-deb -x ./*.deb partial && mv partial root"
            )
            subprocess.run(["sh", "-c", script], cwd=folder, check=True)
    return folder / "root/usr/sbin/sshd"


@contextmanager
def running(folder, name="host", busybox=False):
    """With `busybox`, it has no other program, and its /var/tmp is mounted noexec."""
    if os.geteuid():
        pytest.skip("a host's mount namespace needs root: run `make test`")
    program, home = _program(), folder / "home"
    home.mkdir(parents=True)
    for part, mode in ("tmp", 0o1777), ("var-tmp", 0o1777), ("var-lib", 0o755):
        (folder / part).mkdir()
        (folder / part).chmod(mode)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    settings = _SERVER.format(port=port)
    for part in "session", "auth":  # newer releases are split into several programs
        if (path := program.parents[1] / f"lib/openssh/sshd-{part}").exists():
            shutil.copy(path, home)
            settings += f"Sshd{part.title()}Path /run/host/{path.name}\n"
    for file, text in {**_FILES, "sshd_config": settings}.items():
        (home / file).write_text(text)
        (home / file).chmod(0o440 if file == "sudoers" else 0o644)
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", home / "key"], check=True)
    if busybox:
        (home / "bin").mkdir()
        shutil.copy(shutil.which("busybox"), home / "bin")
        for applet in set(subprocess.check_output(["busybox", "--list"], text=True).split()):
            if applet != "busybox":
                (home / "bin" / applet).symlink_to("busybox")
    (home / "known_hosts").write_text(f"host {(home / 'key.pub').read_text()}")
    log = folder / "sshd.log"
    with log.open("w") as said:
        command = [
            "unshare",
            "--mount",
            "--propagation",
            "private",
            "sh",
            "-c",
            _START,
            "sh",
            program,
        ]
        process = subprocess.Popen(command, cwd=home, stderr=said, preexec_fn=ending_with_us(9))
    server = Server(folder, process, _CLIENT.format(name=name, port=port, folder=home))
    config_for(server.config, server)
    try:
        wait_for(lambda: "listening" in log.read_text() or process.poll() is not None)
        assert process.poll() is None, log.read_text()
        yield server
    finally:
        # Until it has its own namespace, its "processes" would be this machine's.
        if "listening" in log.read_text() and process.poll() is None:
            for pid in server.processes():
                with suppress(ProcessLookupError):
                    os.kill(pid, 9)
        process.kill()
        process.wait()
