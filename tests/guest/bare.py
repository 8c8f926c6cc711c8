"""Run a shell script in an emulated guest that holds only busybox and the given static programs."""

import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from kerntax.collect.targets.guest import initramfs, qemu
from kerntax.collect.targets.guest.options import GuestOptions
from kerntax.model.architectures import NATIVE
from tests.guest.kernels import FOLDER, fastest_image

# Start-up work that no test needs: self-tests, and probing for hardware that is not there.
FAST_BOOT = (
    "cryptomgr.notests",
    "initcall_blacklist=i8042_init,load_system_certificate_list,init_ima,init_evm",
)

# Results gather in memory and cross to the host at the end, so 9p stays out of every measurement.
INIT = """\
#!/bin/busybox sh
set -e
export PATH=/bin HOME=/tmp
busybox mount -t proc proc /proc
busybox --install -s /bin
mount -t sysfs sysfs /sys
mount -t devtmpfs devtmpfs /dev
mkdir /dev/shm
ln -s /proc/self/fd /dev/fd
mount -t cgroup2 cgroup2 /sys/fs/cgroup
ip link set lo up
for module in /modules/*; do
    [ ! -e "$module" ] || insmod "$module"
done
mount -t 9p -o version=9p2000.L,trans=virtio,msize=262144 reply /reply

cd /results
status=0
sh -e /script </dev/null >>/output 2>&1 || status=$?
tar -cf /results.tar -C / results
cp /results.tar /output /reply
echo $status >/reply/status
poweroff -f
"""


@dataclass(frozen=True)
class Outcome:
    """What a script left behind."""

    status: int
    output: str  # standard output and standard error together
    results: Path  # the guest's /results, where the script started
    console_log: Path


def run(
    kernel,
    script,
    folder,
    *,
    programs=(),
    files=None,
    arguments=(),
    cpu=None,
    cpus=1,
    memory_mb=1024,
    timeout_s=300,
    check=True,
):
    """Boot `kernel` with the kernel `arguments`, and run `script` under `sh -e` as root.

    The guest has the kernel's architecture, and `cpu` is a model other than its usual one.
    `programs` go on the guest's PATH, and `files` maps paths in the guest to files on the host. The
    kernel's config is at /boot/config-RELEASE. Everything that comes back lands in the new
    `folder`. A guest that panics or overruns raises MeasurementError with its console log; with
    `check`, so does a script that fails.
    """
    reply = folder / "reply"
    reply.mkdir(parents=True)
    contents = {f"bin/{Path(program).name}": program for program in programs} | (files or {})
    archive = _initramfs(kernel, script, contents, folder)
    options = GuestOptions(qemu_cpu=cpu, accel="tcg", cpus=cpus, memory_mb=memory_mb)
    command = qemu.command(
        fastest_image(kernel), archive, [*FAST_BOOT, *arguments], options, kernel.architecture
    )
    log = folder / "console.log"
    try:
        with qemu.running([*command, *qemu.share(reply, "reply", writable=True)], log) as process:
            ended = process.wait(timeout_s)
    except subprocess.TimeoutExpired:
        raise qemu.failure(f"the guest did not finish within {timeout_s} s", log) from None
    finally:
        archive.unlink()
    if not (reply / "status").exists():
        raise qemu.failure(qemu.how_it_ended(ended, log), log)

    subprocess.run(
        ["tar", "--no-same-owner", "-xf", reply / "results.tar", "-C", folder], check=True
    )
    status = int((reply / "status").read_text())
    output = (reply / "output").read_text(errors="replace")
    shutil.rmtree(reply)
    if check and status:
        raise qemu.failure(f"the script failed with status {status}:\n{output[-4000:]}\n", log)
    return Outcome(status, output, folder / "results", log)


def _initramfs(kernel, script, contents, folder):
    root = folder / "initramfs"
    for name in ("dev", "etc", "proc", "reply", "results", "sys", "tmp"):
        (root / name).mkdir(parents=True)
    (root / "tmp").chmod(0o1777)
    (root / "etc/passwd").write_text("root:x:0:0::/tmp:/bin/sh\nnobody:x:65534:65534::/:/bin/sh\n")
    (root / "etc/group").write_text("root:x:0:\nnogroup:x:65534:\n")
    (root / "script").write_text(script)
    (root / "init").write_text(INIT)
    (root / "init").chmod(0o755)

    system = {
        "bin/busybox": _busybox(kernel),
        f"boot/config-{kernel.release}": kernel.config,
    }
    for number, module in enumerate(modules_for(kernel, "virtio_pci", "9pnet_virtio", "9p")):
        system[f"modules/{number:02}-{module.name}"] = module
    for name, source in (system | contents).items():
        target = root / str(name).lstrip("/")
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, target)

    archive = folder / "initramfs.cpio"
    names = "".join(f"{path.relative_to(root)}\0" for path in sorted(root.rglob("*")))
    cpio = ["cpio", "--quiet", "--create", "--null", "--format=newc", "--owner=0:0", "-O"]
    subprocess.run([*cpio, archive.resolve()], input=names, text=True, cwd=root, check=True)
    shutil.rmtree(root)
    return archive


def _busybox(kernel):
    native = kernel.architecture is NATIVE
    return initramfs.busybox() if native else FOLDER / kernel.architecture.debian / "busybox"


def modules_for(kernel, *names):
    """The files of these modules and of those that they need, in the order to load them."""
    listing = subprocess.check_output(
        [
            qemu.program("modprobe", "kmod"),
            *("--config", "/dev/null", "--dirname", kernel.modules.parents[2]),
            *("--set-version", kernel.release, "--show-depends"),
            *("--all", *names),
        ],
        text=True,
    )
    lines = [line for line in listing.splitlines() if line.startswith("insmod ")]
    return list(dict.fromkeys(Path(line.removeprefix("insmod ").strip()) for line in lines))
