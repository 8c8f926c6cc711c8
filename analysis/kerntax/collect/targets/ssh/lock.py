"""One campaign at a time on a host. The lock is a folder on its disk, so it outlasts reboots."""

import hashlib
import os
import platform
import time
from dataclasses import dataclass
from pathlib import Path

import msgspec

from kerntax.collect.targets.ssh.connection import BOOT_ID
from kerntax.collect.targets.ssh.scripts import Scripts
from kerntax.model.errors import MeasurementError

_TAKEN = 3
_WAIT_S = 3  # a controller that was killed a moment ago may still be ending


@dataclass(frozen=True)
class Owner:
    """`campaign` is the same when it is resumed. `process` is the controller's `_stamp`."""

    campaign: str = ""
    controller: str = "?"
    folder: str = "?"
    since: str = "?"
    pid: int = 0
    process: str = ""

    @property
    def alive(self) -> bool:
        """Whether it surely is. That cannot be seen from another controller."""
        return self.pid != os.getpid() and _stamp(self.pid) == self.process


def owner_for(folder: Path) -> Owner:
    """This process, recording into `folder`."""
    machine, path = Path("/etc/machine-id"), os.fsencode(folder.resolve())
    where = machine.read_text() if machine.exists() else "", platform.node(), path
    return Owner(
        hashlib.sha256(repr(where).encode()).hexdigest()[:16],
        platform.node(),
        path.decode(errors="replace"),
        time.strftime("%Y-%m-%d %H:%M %Z"),
        os.getpid(),
        _stamp(os.getpid()) or "",
    )


def take_lock(scripts: Scripts, owner: Owner, *, from_anyone: bool) -> bool:
    """Gives whether a dead campaign has left the host's boot changed. Its recorder is stopped."""
    text, host = msgspec.json.encode(owner).decode(), scripts.connection.destination
    result = scripts.run("take", text)
    if result.status != _TAKEN:
        scripts.connection.check("take the lock", result.status, result.stderr)
        return False
    token, _, content = result.stdout.partition(b"\n")
    try:
        holder = msgspec.json.decode(content, type=Owner)
    except (msgspec.DecodeError, UnicodeDecodeError):
        holder = Owner()
    deadline = time.monotonic() + _WAIT_S * (holder.campaign == owner.campaign)
    while holder.alive and time.monotonic() < deadline:
        time.sleep(0.1)
    held = f"{host} is held since {holder.since} by a campaign that records into {holder.folder}"
    if holder.alive:
        raise MeasurementError(f"{held}. Wait for it, or end it: it is process {holder.pid} here")
    if holder.campaign != owner.campaign and not from_anyone:
        raise MeasurementError(
            f"{held} on {holder.controller}. If that has died, give its command again to finish "
            "it, or add --take-over to this one"
        )
    return bool(scripts.checked("take the lock over", "take_over", text, os.fsdecode(token)))


def _stamp(pid: int) -> str | None:
    """What tells a living process from every other, on any machine."""
    try:
        fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b") ")[2].decode().split()
    except OSError:
        return None
    return None if fields[0] == "Z" else f"{Path(BOOT_ID).read_text().strip()} {fields[19]}"
