"""Debian's kernel with its 9p modules taken away, in one boot that a user without root makes."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace

import pytest

from kerntax import open_recording
from kerntax.collect.targets.guest import qemu

NOBODY = 65534

# The guest's root tries the host's files with and without the overlay, then uses the output folder.
SCRIPT = r"""
exec >out/facts
echo "mounted=$(awk '$2 == "/dev/.kerntax/guest/host" { print $3 }' /proc/mounts)"
echo "9p=$(grep -c 9p /proc/filesystems)"
echo "read=$(cksum <large)"
echo "listed=$(ls many | wc -l)"
echo "owner=$(stat -c %u:%a input)"
echo changed >input; rm doomed; echo "overlaid=$(cat input)"
mount -o remount,rw /dev/.kerntax/guest/host && cd "/dev/.kerntax/guest/host$PWD" && {
    ! echo x >>input && ! rm doomed && ! touch new && ! chmod 0 input && echo refused=all
    cd "$OLDPWD"
}
cd out && cp -p ../large a && mkdir d && mv a d/b && mv d e && ln e/b hard && ln -s e/b soft &&
    echo 12345 >short && truncate -s 2 short && echo 6 >>short && chmod 640 short &&
    echo kept >gone && { rm gone; echo "unlinked=$(cat)"; } <gone
"""
DRIVER = """
import pathlib, sys, time
from kerntax.collect import recorder
from kerntax.collect.privileges import drop_to_caller
from kerntax.collect.targets.guest.kernel import find_kernel
from kerntax.collect.targets.guest.monitor import Monitor
from kerntax.collect.targets.guest.options import GuestOptions
from kerntax.collect.targets.guest.target import GuestTarget
from kerntax.model.boot_schedule import Boot
from kerntax.model.modes import parse_mode

drop_to_caller()
target = GuestTarget([find_kernel("kernel")], GuestOptions(accel="tcg", cpus=1, memory_mb=1024))
with target.boot(Boot(1, None, (parse_mode("mine=cryptomgr.notests"),)), pathlib.Path("out")):
    job = target._session.begin(["sh", "script"], {"PATH": "/usr/bin:/bin"}, print, 120)
    monitor = Monitor(target._session.monitor)
    for _ in range(20):  # as guests that take turns are, in the midst of their requests
        time.sleep(0.02), monitor.stop(), monitor.resume()
    while job.poll() is None:
        time.sleep(0.1)
    words = "-o out/recording --passes bare,sample --runs 1 --warmup 0 -- cksum large".split()
    sys.exit(target.run([str(target.put(recorder.executable())), *words], print))
"""


def without_9p(kernel, folder):
    """A package with the image, its config and the few modules that a guest needs besides 9p."""
    (folder / "boot").mkdir(parents=True)
    for path in kernel.image, kernel.config:
        shutil.copy(path, folder / "boot")
    modules = folder / "lib/modules" / kernel.release
    for part in "drivers/virtio", "fs/fuse", "fs/overlayfs":
        shutil.copytree(kernel.modules / "kernel" / part, modules / "kernel" / part)
    for path in kernel.modules.glob("modules.[bo]*"):
        shutil.copy(path, modules)
    subprocess.run([qemu.program("depmod", "kmod"), "-b", folder, kernel.release], check=True)
    return folder


@pytest.fixture(scope="module")
def guest(kernel):
    work = Path(tempfile.mkdtemp(prefix="kerntax-test-, 'é'"))
    without_9p(kernel, work / "kernel")
    for name in "out", "many":
        (work / name).mkdir()
    for name in "input", "doomed", *(f"many/{number:040}" for number in range(300)):
        (work / name).write_text("original")
    (work / "input").chmod(0o604)
    (work / "large").write_bytes(os.urandom(3_000_001))
    (work / "script").write_text(SCRIPT)
    user = os.geteuid() or NOBODY
    if not os.geteuid():
        subprocess.run(["chown", "-R", f"{user}:{user}", work], check=True)
    environment = os.environ | {"SUDO_UID": str(user), "SUDO_GID": str(user)}
    subprocess.run([sys.executable, "-c", DRIVER], cwd=work, env=environment, check=True)
    facts = dict(line.split("=") for line in (work / "out/facts").read_text().splitlines())
    yield SimpleNamespace(work=work, out=work / "out", facts=facts, user=user)
    shutil.rmtree(work)


def test_it_sees_the_hosts_files_over_virtiofs(guest):
    expected = subprocess.check_output("cksum <large", shell=True, cwd=guest.work, text=True)
    assert (guest.facts["mounted"], guest.facts["9p"]) == ("virtiofs", "0")
    assert (guest.facts["read"], guest.facts["listed"]) == (expected.strip(), "300")
    assert guest.facts["owner"] == f"{guest.user}:604"


def test_even_its_root_cannot_change_them(guest):
    assert (guest.facts["overlaid"], guest.facts["refused"]) == ("changed", "all")
    assert [(guest.work / name).read_text() for name in ("input", "doomed")] == ["original"] * 2
    assert not (guest.work / "new").exists()


def test_what_it_does_in_the_output_folder_reaches_the_host(guest):
    large, copy, short = guest.work / "large", guest.out / "e/b", guest.out / "short"
    assert copy.read_bytes() == large.read_bytes()
    assert copy.stat().st_mtime_ns == large.stat().st_mtime_ns
    assert copy.samefile(guest.out / "hard") and (guest.out / "soft").readlink() == Path("e/b")
    assert (short.read_text(), short.stat().st_mode & 0o777) == ("126\n", 0o640)
    assert guest.facts["unlinked"] == "kept" and not (guest.out / "gone").exists()


def test_a_recording_comes_back(guest):
    assert sorted(open_recording(guest.out / "recording").runs["pass"]) == ["bare", "sample"]
