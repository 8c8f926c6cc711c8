"""The guest target under KVM, itself in an emulated guest that has AMD's SVM.

It is a check and not a measurement, but too slow for the tests.
"""

import json
import sys
import tempfile
from pathlib import Path

from kerntax import open_recording
from kerntax.collect.targets.guest.options import GuestOptions
from kerntax.collect.targets.guest.target import GuestTarget
from kerntax.model.boot_schedule import Boot
from kerntax.model.modes import parse_mode
from tests.conftest import ROOT
from tests.guest import bare, kvm
from tests.guest.kernels import fastest_image, unpacked

# The emulator is too slow for the command line's imports, or to unpack a kernel.
DRIVER = """
import dataclasses, json, os, pathlib, sys
from kerntax.collect.targets.guest.kernel import find_kernel
from kerntax.collect.targets.guest.options import GuestOptions
from kerntax.collect.targets.guest.target import GuestTarget
from kerntax.model.boot_schedule import Boot
from kerntax.model.modes import parse_mode

image, unpacked, mode, out, recorder = sys.argv[1:]
kernel = dataclasses.replace(find_kernel(image), image=pathlib.Path(unpacked))
options = GuestOptions(accel="kvm", cpus=1, memory_mb=256, boot_timeout_s=500, hang_timeout_s=500)
target, out = GuestTarget([kernel], options), pathlib.Path(out)
with target.boot(Boot(1, None, (parse_mode(mode),)), out):
    words = "--passes bare --runs 1 --warmup 0 --no-calibration -- true".split()
    status = target.run([recorder, "-o", str(out / "recording"), *words], print)
    threads = pathlib.Path(f"/proc/{target._session._process.pid}/task").iterdir()
    facts = {"status": status, "threads": [(one / "comm").read_text().strip() for one in threads]}
(out / "facts.json").write_text(json.dumps(facts))
"""
QUICK = f"quick='quiet {' '.join(bare.FAST_BOOT)}'"


def record(kernel, folder):
    options = GuestOptions(accel="tcg", qemu_cpu=kvm.CPU, cpus=1, memory_mb=1024)
    outer, lines = GuestTarget([kernel], options), []
    inner = [sys.executable, "-c", DRIVER, kernel.image, fastest_image(kernel), QUICK, folder]
    command = ["sh", "-ec", '/sbin/modprobe kvm_amd; exec "$@"', "sh", *inner]
    with outer.boot(Boot(1, None, (parse_mode(f"{QUICK}+off"),)), folder):
        status = outer.run([*map(str, command), str(ROOT / "build/kerntax-record")], lines.append)
    assert status == 0, "\n".join(lines)


def check(out):
    facts = json.loads((out / "facts.json").read_text())
    assert facts["status"] == 0
    assert "CPU 0/KVM" in facts["threads"]
    recording = open_recording(out / "recording")
    assert recording.machine.hypervisor.startswith("KVM")
    assert list(recording.runs["pass"]) == ["bare"]
    print(f"A guest under {recording.machine.hypervisor} recorded its run.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        record(unpacked()[-1], Path(scratch))
        check(Path(scratch))
