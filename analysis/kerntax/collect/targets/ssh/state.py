"""What a host's kernel says of itself and of the CPU, in the present boot."""

import os
import tempfile
from pathlib import Path

from kerntax.collect.targets.ssh.connection import BOOT_ID, Connection
from kerntax.machine import Machine, read_machine
from kerntax.machine.reader import BOOT_LOG_LINES, build_id_in

_CPU = "/sys/devices/system/cpu"
_NOTES = "sys/kernel/notes"
_FILES = (
    f"/proc/cpuinfo /proc/meminfo /proc/version /proc/cmdline /proc/sys/kernel/osrelease {BOOT_ID} "
    f'/proc/config.gz "/boot/config-$(uname -r)" /{_NOTES} /sys/kernel/security/lockdown '
    f"{_CPU}/vulnerabilities/* {_CPU}/online {_CPU}/smt/control {_CPU}/smt/active"
)
_SCRIPT = f"""
for file in {_FILES}; do
    [ -f "$file" ] && printf '%s%s\\n' "$1" "$file" && cat "$file"
done
[ "$(uname -m)" != aarch64 ] || {{ echo "$1/kernel-log"; dmesg | grep -oE '{BOOT_LOG_LINES}'; }}
"""


def read_host(connection: Connection) -> Machine:
    """Enough to name its mode and plan its ladder. The recorder notes the rest."""
    mark = os.urandom(16).hex()
    copies = connection.shell(_SCRIPT, mark).stdout.split(mark.encode())[1:]
    with tempfile.TemporaryDirectory(prefix="kerntax-host-") as scratch:
        root = Path(scratch)
        for copy in copies:
            name, _, data = copy.partition(b"\n")
            parts = [part for part in os.fsdecode(name).split("/") if part not in ("", "..")]
            path = root.joinpath(*parts)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(data)
        if (root / _NOTES).is_file():
            (root / "build-id").write_text(build_id_in((root / _NOTES).read_bytes()) or "")
        return read_machine(root)
