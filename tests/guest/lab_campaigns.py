"""`kerntax run --reboot` against a lab guest, and what tests and benchmarks look at afterwards."""

import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path

from kerntax import open_recording
from kerntax.collect.children import ending_with_us
from kerntax.studies.results_folder import complete

STALLED = "lab: the workload waits"
PANICS = "broken=rdinit=/missing"
"""A mode whose kernel finds no root."""

_STATE = """
cat /proc/cmdline; uname -r; grep -H . /sys/devices/system/cpu/vulnerabilities/*
find /boot /efi -name i386-pc -prune -o -type d -print -o -size +99k -printf '%p %s %T@\\n' \\
    -o -exec cksum {} + | sort
find / /tmp /run /dev/shm -xdev -maxdepth 4 -path /usr/share -prune -o -iname '*kerntax*' -print
ls -A / /lib/modules /var/tmp; cat /sys/kernel/kexec_loaded
ls /sys/firmware/efi/efivars 2>/dev/null | grep -E 'LoaderEntry(Default|OneShot)' || true
"""


def state_of(guest):
    """Its command line, mitigations and boot files, and any file of ours."""
    return guest.run(_STATE).splitlines()


def once_in(argument, action):
    """A workload that does `action` the first time that it runs in a boot with `argument`."""
    script = (
        f"grep -qw {shlex.quote(argument)} /proc/cmdline && mkdir /root/once 2>/dev/null || exit 0"
    )
    return "sh", "-c", f"{script}; sync; echo {STALLED} >/dev/console; {action}"


def start(guest, out, *options, workload=("true",)):
    """The controller's process. `finish` takes it."""
    command = [
        *(Path(sys.executable).with_name("kerntax"), "run", "--host", guest.name, "--reboot"),
        *("--settle", "0", "--passes", "bare", "--runs", "3", "--warmup", "0", "--json"),
        *("-o", out, *options, "--", *workload),
    ]
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    place = {"env": guest.environment, "cwd": out.parent}
    ending = ending_with_us(signal.SIGKILL)
    return subprocess.Popen(command, text=True, preexec_fn=ending, **place, **pipes)


def finish(process):
    stdout, stderr = process.communicate()
    assert "Traceback" not in stderr, stderr
    return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)


def await_stall(guest, process):
    """Until the workload of `once_in` has begun its action."""
    seen = guest.console_log.read_text(errors="replace").count(STALLED)
    while guest.console_log.read_text(errors="replace").count(STALLED) == seen:
        assert process.poll() is None, finish(process).stderr
        time.sleep(0.2)


def boots_in(out):
    """The machine of each finished boot, by its folder's name."""
    folders = (folder for folder in sorted(out.glob("[0-9]*")) if complete(folder))
    return {folder.name: open_recording(folder).machine for folder in folders}
