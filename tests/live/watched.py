"""Processes and cgroups of the tests' own, for the tools that watch what is already running."""

import os
import signal
import subprocess
import sys
import time
import uuid
from contextlib import contextmanager, suppress
from pathlib import Path

from kerntax.collect.top.cgroups import find_mount
from tests.live.conftest import ONE_CPU, PROGRAMS, WORKLOADS

KERNTAX = Path(sys.executable).with_name("kerntax")
CALLS, FAULTS = 10_007, 1_009
CALLS_AROUND = 4  # a cue also takes mmap, madvise, write and the next read


def eventually(condition, seconds=60):
    """The first true result of `condition`."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)
    return result


@contextmanager
def started(*command, **options):
    """A process whose whole group is ended afterwards."""
    words = [word if isinstance(word, bytes) else str(word) for word in command]
    with subprocess.Popen(words, start_new_session=True, **options) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


@contextmanager
def waiting(*name, before=()):
    """A process that is asleep until `cue`, and then causes CALLS and FAULTS."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with started(*before, PROGRAMS / "on_cue", CALLS, FAULTS, *name, **pipes) as process:
        _answer(process)
        yield process


def cue(process):
    process.stdin.write(b".")
    _answer(process)


def _answer(process):
    assert process.stdout.read(1) == b"."
    eventually(
        lambda: Path(f"/proc/{process.pid}/stat").read_bytes().rpartition(b") ")[2][:1] == b"S"
    )


def ping_pong():
    """Two processes that switch on one CPU until they are ended."""
    return started("taskset", "-c", ONE_CPU, WORKLOADS / "ping_pong", 10**12)


@contextmanager
def own_cgroup():
    """A new cgroup with one below it, named `inner`."""
    outer = find_mount() / f"kerntax-test-{uuid.uuid4().hex[:8]}"
    (outer / "inner").mkdir(parents=True)
    try:
        yield outer
    finally:
        for folder in outer / "inner", outer:
            if folder.exists():
                eventually(lambda f=folder: "populated 0" in (f / "cgroup.events").read_text())
                folder.rmdir()
