"""Processes that tests start, and what they hold in the kernel."""

import os
import re
import signal
import socket
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def running(command, **options):
    """A process in a group of its own, which is killed afterwards."""
    with subprocess.Popen(command, process_group=0, **options) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def wait_until(condition, timeout_s=30):
    deadline = time.monotonic() + timeout_s
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return result


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def free_port():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        return unused.getsockname()[1]


def bpf_objects_of(pid):
    """The kind and id of each BPF program, map and link that a process has open."""
    found = set()
    for description in Path(f"/proc/{pid}/fdinfo").iterdir():
        with suppress(FileNotFoundError):
            found.update(re.findall(r"^(prog|map|link)_id:\s+(\d+)", description.read_text(), re.M))
    return found


def still_loaded(objects):
    def shown(kind, number):
        return subprocess.run(["bpftool", kind, "show", "id", number], capture_output=True)

    return {one for one in objects if shown(*one).returncode == 0}


def kworkers_ns():
    """The CPU time of each kworker so far."""
    times = {}
    for task in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if (task / "comm").read_text().startswith("kworker/"):
                times[task] = int((task / "schedstat").read_text().split()[0])
    return times
