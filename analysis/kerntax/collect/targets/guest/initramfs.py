"""The initramfs that virtme-ng makes for a kernel: busybox and the drivers that a guest needs.

It mounts the share that has one of ROOT_TAGS, and runs the `init=` program in it. We start QEMU and
bring our own init, because virtme-ng's waits for udev and systemd-tmpfiles, hides /var/tmp and
/run, and takes its paths from the kernel command line, which not every path survives.
"""

import os
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

from kerntax.collect.targets.guest import qemu
from kerntax.collect.targets.guest.kernel import Kernel, Transport
from kerntax.files.bundled import cross_built
from kerntax.model.architectures import ARM64, NATIVE, Architecture
from kerntax.model.errors import InputError, MeasurementError

ROOT_TAGS: dict[Transport, str] = {"9p": "/dev/root", "virtiofs": "ROOTFS"}

_VIRTME_RUN = "import sys; from virtme.commands.run import main; sys.exit(main())"


def busybox(architecture: Architecture = NATIVE) -> Path:
    """A static busybox, which needs no library in the guest."""
    if architecture is not NATIVE:
        return cross_built(architecture, "busybox", "sysroot/bin/busybox")
    path = Path(qemu.program("busybox", "busybox-static"))
    if b"/ld-linux" in path.read_bytes()[:4096]:
        raise InputError("a guest needs a static busybox: sudo apt-get install busybox-static")
    return path


def build(kernel: Kernel, target: Path) -> Path | None:
    """Write the initramfs to `target`. Returns the folder that modprobe can use in the guest."""
    qemu.program("file", "file")  # virtme-ng reads the release with it
    if (architecture := kernel.architecture) is ARM64:
        qemu.program("strings", "binutils")  # and with this where the header has none
    qemu.program("modprobe", "kmod")
    search = [sysconfig.get_path("scripts"), os.environ.get("PATH", os.defpath), "/usr/sbin:/sbin"]
    with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
        arguments = [
            *(["--kdir", kernel.tree] if kernel.tree else ["--kimg", _stage(kernel, scratch)]),
            *("--mods", "auto", "--arch", architecture.machine),
            *("--busybox", busybox(architecture), "--qemu-bin", qemu.executable(architecture)),
            *("--force-9p", "--overlay-rwdir", "/tmp", "--script-sh", "true", "--disable-kvm"),
            *("--dry-run", "--force-initramfs", "--save-initramfs", target),
        ]
        result = subprocess.run(
            [sys.executable, "-P", "-c", _VIRTME_RUN, *map(str, arguments)],
            env=os.environ | {"PATH": ":".join(search)},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
        )
    if kernel.tree and os.geteuid() == 0:
        _give_to_owner(kernel.tree, ".virtme_mods")
    if result.returncode:
        reason = result.stderr.strip().rpartition("\n")[2]
        raise MeasurementError(f"virtme-ng could not prepare {kernel.image}: {reason}")
    if kernel.tree:
        linked = kernel.tree / ".virtme_mods/lib/modules/0.0.0"
        return linked if linked.is_dir() else None
    return kernel.modules


def _give_to_owner(tree: Path, name: str) -> None:
    """What root made in a user's build tree would stop that user's next run."""
    owner = tree.stat()
    if (tree / name).is_symlink() or not (tree / name).is_dir():
        return
    for _, folders, files, descriptor in os.fwalk(tree / name):
        for entry in (".", *folders, *files):
            os.chown(entry, owner.st_uid, owner.st_gid, dir_fd=descriptor, follow_symlinks=False)


def _stage(kernel: Kernel, scratch: str) -> Path:
    """Link the image and its modules side by side, so that virtme-ng takes the ones we found."""
    modules = Path(scratch, "lib/modules")
    modules.mkdir(parents=True)
    if kernel.modules:
        (modules / kernel.release).symlink_to(kernel.modules)
    image = Path(scratch, f"vmlinuz-{kernel.release}")
    if kernel.architecture is ARM64:  # it only wants the release, and would unpack and search all
        image.write_text(f"Linux version {kernel.release}\n")
    else:
        image.symlink_to(kernel.image)
    return image
