"""Campaigns with --reboot against the lab guest, through every kind of trouble.

The guest is an emulated Debian 12 with a disk, GRUB and sshd. After each part, its command line,
mitigations and boot files must be as before, with no file of kerntax's left. A ladder has six sets
of mitigations, each booted twice and interleaved.

Usage: lab.py [PART...]    (every part, if none is named)
"""

import json
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from kerntax.machine.mitigations.detect import in_force
from kerntax.model.architectures import X86_64
from tests.guest import lab
from tests.guest.kernels import unpacked
from tests.guest.lab_campaigns import (
    PANICS,
    await_stall,
    boots_in,
    finish,
    once_in,
    start,
    state_of,
)

TWO_BOOTS = ("--mode", "default", "--mode", "off", "--boots", "1")
OFF = "mitigations=off"
MODULES = ("virtio_pci", "virtio_blk", "virtio_net", "ext4", "crc32c_generic")
# mkfs.xfs makes so small a file system only for xfstests. The journal is left alone for two hours.
TO_XFS = """set -e
uuid=$(grub-probe --target=fs_uuid /boot); cp -a /boot /root/boot; umount /boot
TEST_DIR=1 TEST_DEV=1 QA_CHECK_FS=1 mkfs.xfs -q -f -m uuid=$uuid /dev/vda3
mounting='modprobe xfs; echo 720000 >/proc/sys/fs/xfs/xfssyncd_centisecs; mount -t xfs'
sed -i "s|busybox mount -t ext4|$mounting|" /etc/lab/start; eval "$mounting /dev/vda3 /boot"
cp -a /root/boot/. /boot; grub-install --target=i386-pc /dev/vda; sync
"""
AS_GRUB_SEES_IT = """blockdev --flushbufs /dev/vda3
grub-fstest /dev/vda3 ls /grub; grub-fstest /dev/vda3 cat /grub/grubenv"""
AS_LINUX_SEES_IT = "ls -p /boot/grub; cat /boot/grub/grubenv"


def whole(result, out, boots):
    if result.returncode:
        print(result.stderr)
    yield "exit status", result.returncode, 0
    yield "finished boots, each of its own", len({m.boot_id for m in boots_in(out).values()}), boots
    yield "says that it is back as it was", "is back as it was" in result.stderr, True


def ladder(guest, out, method):
    result = finish(start(guest, out, "--ladder", "--boots", "2", "--boot-method", method))
    machines = boots_in(out)
    names = [name.partition("-")[2] for name in machines]
    rungs = len(set(names))
    yield from whole(result, out, 2 * rungs)
    print("  rungs:", *dict.fromkeys(names))
    yield "boots of each rung", set(Counter(names).values()), {2}
    yield "interleaved", names == names[::-1], True
    yield "sets of mitigations in force", len({in_force(m) for m in machines.values()}), rungs
    yield "steps in the report", len(json.loads(result.stdout)["ladder"]["steps"]), rungs - 1
    yield "the report warns of kexec", "does not reset" in result.stdout, method == "kexec"
    by_grub = sum(machine.cmdline.startswith("BOOT_IMAGE=") for machine in machines.values())
    yield "boots made by GRUB", by_grub, len(machines) * (method == "grub")


def ladder_kexec(guest, out):
    yield from ladder(guest, out, "kexec")


def ladder_grub(guest, out):
    yield from ladder(guest, out, "grub")


def stopped(guest, out, stop):
    """`stop` ends the first command, in its second boot. Gives what that command printed."""
    workload = once_in(OFF, "sleep 600")
    controller = start(guest, out, *TWO_BOOTS, workload=workload)
    await_stall(guest, controller)
    stop(controller)
    first, kept = finish(controller), boots_in(out)
    yield "boots finished before", len(kept), 1
    if first.returncode != -signal.SIGKILL:
        yield "the first command put it back", "is back as it was" in first.stderr, True
    yield from whole(finish(start(guest, out, *TWO_BOOTS, workload=workload)), out, 2)
    yield "earlier boots kept", sum(boots_in(out)[name] == kept[name] for name in kept), 1


def killed(guest, out):
    yield from stopped(guest, out, lambda controller: controller.kill())


def killed_in_a_boot(guest, out):
    """While the guest is on its way from the first boot to the second."""
    controller = start(guest, out, *TWO_BOOTS)
    while guest.console_log.read_bytes().count(b"clean shutdown") < 2:
        assert controller.poll() is None, finish(controller).stderr
        time.sleep(0.1)
    controller.kill()
    finish(controller)
    kept = boots_in(out)
    yield from whole(finish(start(guest, out, *TWO_BOOTS)), out, 2)
    yield "earlier boots kept", sum(boots_in(out)[name] == kept[name] for name in kept), 1


def interrupted(guest, out):
    yield from stopped(guest, out, lambda controller: controller.send_signal(signal.SIGINT))


def panic(guest, out):
    """Once in a run, and then at every boot of one mode."""
    workload = once_in(OFF, "echo c >/proc/sysrq-trigger")
    options = (*TWO_BOOTS, "--mode", PANICS, "--hang-timeout", "30s")
    result = finish(start(guest, out, *options, workload=workload))
    yield "panics", guest.console_log.read_bytes().count(b"Kernel panic - not syncing"), 1 + 3
    yield "exit status, for the mode that never boots", result.returncode, 1
    yield "names it", "(broken): lab fell back to its own boot" in result.stderr, True
    yield "finished boots", list(boots_in(out)), ["001-default", "002-off"]
    yield "says that it is back as it was", "is back as it was" in result.stderr, True


def cut(guest, out):
    options = (*TWO_BOOTS, "--hang-timeout", "20s")
    controller = start(guest, out, *options, workload=once_in(OFF, "sleep 600"))
    await_stall(guest, controller)
    guest.plug_cable(False)
    time.sleep(30)
    guest.plug_cable(True)
    result = finish(controller)
    yield "noticed", "the connection to lab broke" in result.stderr, True
    yield from whole(result, out, 2)


def hang(guest, out):
    """The guest stops answering in a run, until its power is cycled."""
    options = (*TWO_BOOTS, "--hang-timeout", "20s", "--boot-timeout", "100s")
    options += ("--power-command", f"echo >>{out.parent}/cycles; {guest.power_command}")
    workload = once_in(OFF, "/sbin/ip link set eth0 down; sleep 600")
    yield from whole(finish(start(guest, out, *options, workload=workload)), out, 2)
    yield "power cycles", len((out.parent / "cycles").read_text()), 1


def power_cycled(guest):
    boots = guest.boots()
    guest.cycle_power()
    guest.wait_for_boot(boots + 1)


def power_cycle(guest, out):
    """After a killed controller, and then the undo script by hand."""
    before = state_of(guest)
    controller = start(guest, out, *TWO_BOOTS, workload=once_in(OFF, "sleep 600"))
    await_stall(guest, controller)
    controller.kill()
    finish(controller)
    power_cycled(guest)
    left = [line for line in state_of(guest) if line not in before]
    yield "changes but for our folders", [line for line in left if "kerntax-" not in line], []
    guest.run("sh /var/lib/kerntax-campaign/booting/undo reboot; rm -r /var/*/kerntax-*")


def stuck(guest, out):
    """GRUB cannot clear next_entry, for a reason that kerntax has not foreseen."""
    result = finish(start(guest, out, *TWO_BOOTS))
    yield "boots of our entry", guest.console_log.read_bytes().count(b"Booting `kerntax"), 0
    yield "says why", "GRUB did not use up the entry" in result.stderr, True


def modules_of(kernel):
    """Those that it needs in the guest, in the order of their loading."""
    asking = ["/sbin/modprobe", "-C", "/dev/null", "-d", kernel.modules.parents[2]]
    listing = subprocess.check_output([*asking, "-S", kernel.release, "-Da", *MODULES], text=True)
    lines = (line for line in listing.splitlines() if line.startswith("insmod"))
    return list(dict.fromkeys(Path(line.split()[1]) for line in lines))


def upgraded(guest, out):
    """It has a newer default than the kernel it runs, and so Ctrl-C leaves it in another one."""
    new, own = unpacked()[0], guest.run("uname -r").strip()
    folder = f"/tmp/modules/{new.release}"
    for number, path in enumerate(modules_of(new), start=10):
        guest.run(f"mkdir -p {folder}; cat >{folder}/{number}.ko", stdin=path.read_bytes())
    installing = f"""cd /tmp; cat >/boot/vmlinuz-{new.release}; mkdir /lib/modules/{new.release}
        find modules | cpio -o -H newc >more
        cat /boot/initrd.img-{own} more >/boot/initrd.img-{new.release}
        sed -i 's/{own}/{new.release}/' /boot/grub/grub.cfg"""
    guest.run(installing, stdin=new.image.read_bytes())
    workload = once_in(OFF, "sleep 600")
    controller = start(guest, out, *TWO_BOOTS, workload=workload)
    await_stall(guest, controller)
    controller.send_signal(signal.SIGINT)
    yield (
        "says that it is in another kernel",
        "not the one it was" in finish(controller).stderr,
        True,
    )
    yield from whole(finish(start(guest, out, *TWO_BOOTS, workload=workload)), out, 2)
    yield "releases", [one.release for one in boots_in(out).values()], [own, own]
    guest.run(f"""sed -i 's/{new.release}/{own}/' /boot/grub/grub.cfg
        rm -r /boot/*-{new.release} /lib/modules/{new.release}; sync""")
    power_cycled(guest)


def move_boot_to_xfs(guest, folder):
    asking = "apt-get -qq -o APT::Sandbox::User=root download xfsprogs libinih1 liburcu8"
    subprocess.run(asking.split(), cwd=folder, check=True)
    for package in folder.glob("*.deb"):
        files = subprocess.check_output(["dpkg-deb", "--fsys-tarfile", package])
        guest.run("tar -x -C / --keep-directory-symlink", stdin=files)
    guest.run(TO_XFS)


def xfs(guest, out):
    """GRUB does not read XFS's journal, so a panic must not leave our changes there."""
    options = (*TWO_BOOTS, "--hang-timeout", "30s")
    controller = start(guest, out, *options, workload=once_in(OFF, "sleep 600"))
    await_stall(guest, controller)
    by_grub, by_linux = guest.run(AS_GRUB_SEES_IT), guest.run(AS_LINUX_SEES_IT)
    yield "files that GRUB sees otherwise", sorted({*by_grub.split()} ^ {*by_linux.split()}), []
    guest.cycle_power()
    yield from whole(finish(controller), out, 2)


def sent(guest, out):
    """Debian's newest generic kernel with its modules, against the installed one."""
    kernel, package = unpacked()[-1], out.parent / "package"
    modules = package / "lib/modules" / kernel.release
    shutil.copytree(kernel.image.parent, package / "boot")
    for path in (*modules_of(kernel), *kernel.modules.glob("modules.[bo]*")):
        copy = modules / path.resolve().relative_to(kernel.modules.resolve())
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, copy)
    own = guest.run("uname -r").strip()
    kernels = ("--kernel", f"new={package}", "--kernel", f"own={own}", "--boots", "1")
    yield from whole(finish(start(guest, out, *kernels)), out, 2)
    yield "releases", [one.release for one in boots_in(out).values()], [kernel.release, own]


def two_boots(guest, out, method, mark):
    options = (*TWO_BOOTS, "--boot-method", method, "--settle", "60s")
    yield from whole(finish(start(guest, out, *options)), out, 2)
    machines = boots_in(out).values()
    yield "retpolines in each", ["retpoline" in in_force(one) for one in machines], [True, False]
    yield "made by that method", all(one.cmdline.startswith(mark) for one in machines), True


def mkconfig(guest, out):
    """With the grub.cfg that Debian's grub-mkconfig writes."""
    yield from two_boots(guest, out, "auto", "BOOT_IMAGE=")


def systemd_boot(guest, out):
    yield from two_boots(guest, out, "auto", "initrd=")


def systemd_kexec(guest, out):
    yield from two_boots(guest, out, "kexec", "root=")


PARTS = (ladder_kexec, ladder_grub, killed, killed_in_a_boot, interrupted, panic, cut, hang)
PARTS += (power_cycle, upgraded, xfs, stuck, sent, mkconfig, systemd_boot, systemd_kexec)
SETUP = {
    stuck: "sed -i 's/save_env next_entry/set unsaved=next_entry/' /boot/grub/grub.cfg",
    sent: f"""cd /etc/initramfs-tools; mkdir -p conf.d; printf '%s\\n' {" ".join(MODULES)} >modules
        printf 'MODULES=list\\nCOMPRESSLEVEL=1\\n' >conf.d/quick""",
    mkconfig: """own=$(sed 's/.* ro //; s/ "lab.note.*//' /proc/cmdline)
        printf '%s\\n' GRUB_DEFAULT=saved GRUB_SAVEDEFAULT=true GRUB_TIMEOUT=0 \\
            GRUB_TERMINAL=serial "GRUB_CMDLINE_LINUX='$own'" >/etc/default/grub
        grub-mkconfig -o /boot/grub/grub.cfg && sync""",
}


def run_part(part, folder):
    """Prints each figure beside its target. Gives the number of misses."""
    print(part.__name__.replace("_", "-"), flush=True)
    began = time.monotonic()
    cpu = X86_64.guest.emulated_cpu if part in (ladder_kexec, ladder_grub) else lab.QUICK_CPU
    with lab.running(folder / "lab", uefi=part in (systemd_boot, systemd_kexec), cpu=cpu) as guest:
        guest.run(SETUP.get(part, "true"))
        if part is mkconfig:
            power_cycled(guest)
        if part is xfs:
            move_boot_to_xfs(guest, folder)
        before = state_of(guest)
        rows = list(part(guest, folder / "out"))
        rows.append(("changes to its boot and files", sorted({*state_of(guest)} ^ {*before}), []))
    for what, figure, target in rows:
        print(f"  {what:<44}{figure!s:>8}   target {target}{'  MISSED' * (figure != target)}")
    print(f"  took {time.monotonic() - began:.0f} s", flush=True)
    return sum(figure != target for _, figure, target in rows)


def main(*names):
    parts = {part.__name__.replace("_", "-"): part for part in PARTS}
    if unknown := set(names) - set(parts):
        sys.exit(f"no such part: {', '.join(unknown)}. The parts are {', '.join(parts)}")
    misses = 0
    for name in names or parts:
        with tempfile.TemporaryDirectory() as folder:
            misses += run_part(parts[name], Path(folder))
    sys.exit(bool(misses))


if __name__ == "__main__":
    main(*sys.argv[1:])
