"""Refuse a host whose reboot would take this machine down, by whatever name it is reached."""

import re
from contextlib import suppress
from pathlib import Path

from kerntax.collect.targets.ssh.connection import BOOT_ID, Connection
from kerntax.model.errors import InputError

_FILES = (BOOT_ID, "/proc/version", "/proc/stat")
_PRODUCT_UUID = Path("/sys/class/dmi/id/product_uuid")
_FIRST_PID_NAMESPACE = "pid:[4026531836]"  # PROC_PID_INIT_INO, the same on every kernel

# The UUID goes to grep on its input, because grep would find it on its own command line.
_SCRIPT = f"""
cat {" ".join(_FILES)} || exit
echo "namespace $(readlink /proc/self/ns/pid)"
[ -z "$1" ] || ! echo "$1" | grep -qsiF -f - /proc/[0-9]*/cmdline || echo hypervisor
"""


def refuse_own_machine(connection: Connection) -> None:
    """Raise InputError unless the host runs a kernel of its own, which we do not depend on."""
    before = _read_here()
    there = connection.checked("tell which machine it is", _SCRIPT, _product_uuid())
    after = _read_here()
    lines = there.splitlines()
    if _same_kernel(before, there, after):
        why = "is the machine that kerntax runs on"
    elif "hypervisor" in lines:
        why = "runs the virtual machine that kerntax runs in"
    elif not {"namespace", "namespace ", f"namespace {_FIRST_PID_NAMESPACE}"} & set(lines):
        why = "is a container, which shares another machine's kernel"
    else:
        return
    raise InputError(
        f"{connection.destination} {why}, so kerntax does not reboot it. Run kerntax on one "
        "machine and give another as --host, or leave --reboot out to get the boots to make"
    )


def _same_kernel(before: str, there: str, after: str) -> bool:
    """LXC and systemd-nspawn give a container a boot id of its own, but not counters of its own."""
    boot_id, version, *_ = there.splitlines()
    if boot_id == before.splitlines()[0]:
        return True
    return version == before.splitlines()[1] and all(
        _counter(name, before) <= _counter(name, there) <= _counter(name, after)
        for name in ("ctxt", "processes")
    )


def _counter(name: str, text: str) -> int:
    found = re.search(rf"^{name} ([0-9]+)$", text, re.M)
    return int(found[1]) if found else 0


def _read_here() -> str:
    return "".join(Path(file).read_text() for file in _FILES)


def _product_uuid() -> str:
    """What QEMU was given as -uuid, if this is a guest. Only root can read it."""
    with suppress(OSError):
        return _PRODUCT_UUID.read_text().strip()
    return ""
