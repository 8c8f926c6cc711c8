import gzip
import os
import struct

import pytest

from kerntax.machine import Machine, read_machine
from kerntax.machine.reader import build_id_in
from kerntax.model.errors import InputError

CPU = "sys/devices/system/cpu"
CORE = """vendor_id\t: GenuineIntel
cpu family\t: 6
model\t\t: 60
model name\t: Some CPU
stepping\t: 3
microcode\t: {}
flags\t\t: fpu pcid pti
vmx flags\t: ept

"""


def write(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return root


def test_a_recordings_copies(tmp_path):
    files = {
        "proc/cpuinfo": CORE.format("0x28") + CORE.format("0x27"),
        "proc/sys/kernel/osrelease": "6.1.0\n",
        "boot/config-6.1.0": "CONFIG_HZ=250\n# CONFIG_X is not set\n",
        f"{CPU}/vulnerabilities/meltdown": "Mitigation: PTI\n",
        f"{CPU}/smt/active": "0\n",
        f"{CPU}/cpu10/cpufreq/scaling_governor": "powersave\n",
        "sys/kernel/security/lockdown": "none [integrity] confidentiality\n",
        "build-id": "AB12\n",
        "hypervisor": "TCGTCGTCGTCG",
    }
    machine = read_machine(write(tmp_path, files))
    assert machine == Machine(
        vulnerabilities={"meltdown": "Mitigation: PTI"},
        release="6.1.0",
        build_id="ab12",
        config={"CONFIG_HZ": "250"},
        config_unset=frozenset({"CONFIG_X"}),
        arch="x86",
        cpu_model="Some CPU",
        cpu_signature="GenuineIntel family 6 model 60 stepping 3",
        microcode="0x27, 0x28",
        flags=frozenset({"fpu", "pcid", "pti"}),
        smt_active=False,
        governors={10: "powersave"},
        hypervisor="TCGTCGTCGTCG",
        lockdown="integrity",
    )
    assert machine.emulated


def test_anything_may_be_missing(tmp_path):
    assert read_machine(tmp_path) == read_machine(tmp_path / "absent") == Machine()


@pytest.mark.parametrize("link", ["machine", "machine/proc", "machine/proc/cmdline"])
def test_no_link_is_followed(tmp_path, link):
    write(tmp_path / "private", {"machine/proc/cmdline": "secret"})
    (tmp_path / link).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / link).symlink_to(tmp_path / "private" / link)
    with pytest.raises(InputError, match="symbolic link"):
        read_machine(tmp_path / "machine")


def test_a_release_cannot_name_a_file_elsewhere(tmp_path):
    files = {
        "machine/proc/sys/kernel/osrelease": "x/../../../private",
        "machine/boot/config-x/empty": "",
        "private": "CONFIG_SECRET=y",
    }
    assert read_machine(write(tmp_path, files) / "machine").config == {}


def test_a_fifo_does_not_hang(tmp_path):
    os.mkfifo(tmp_path / "build-id")
    with pytest.raises(InputError, match="not a plain file"):
        read_machine(tmp_path)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"proc/cmdline": "x" * 70_000}, "larger than"),
        ({"proc/config.gz": gzip.compress(bytes(5 << 20))}, "holds more than"),
        ({"proc/config.gz": gzip.compress(b"CONFIG_X=y")[:-9]}, "cannot be decompressed"),
        ({f"{CPU}/vulnerabilities/{n}": "" for n in range(257)}, "more than 256 entries"),
    ],
)
def test_limits(tmp_path, files, message):
    with pytest.raises(InputError, match=message):
        read_machine(write(tmp_path, files))


def test_the_build_id_is_found_after_other_notes():
    xen = struct.pack("=III", 4, 5, 3) + b"Xen\0" + b"12345\0\0\0"
    gnu = struct.pack("=III", 4, 4, 3) + b"GNU\0" + b"\xde\xad\xbe\xef"
    assert build_id_in(xen + gnu) == "deadbeef"
    assert build_id_in(xen + gnu[:-1]) is None
