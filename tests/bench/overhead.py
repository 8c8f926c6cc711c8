"""What the ledger adds to a syscall, a switch and a fault, beside empty probes and rivals.

In each round, a program times its own events under every tracer, in shuffled order, and bare
straight after. The empty probes are one program on each hook that the ledger passes. Reading the
clock twice is most of what the ledger adds to them. A switch is half a pipe ping-pong's round trip.
"""

import os
import random
import shutil
import signal
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

from kerntax import open_recording
from tests.bench._paired import ROUNDS, print_target, ratio_of_medians
from tests.live.conftest import ONE_CPU, PROGRAMS, RECORDER

SUBJECT = ["taskset", "-c", ONE_CPU, PROGRAMS / "timed_events"]
EVENTS = "syscall", "switch", "fault"
WITH_TRACEFS = [
    *("unshare", "--mount", "sh", "-ec"),
    '[ -e /sys/kernel/tracing/events ] || mount -t tracefs none /sys/kernel/tracing; exec "$@"',
    "sh",
]
BPFTRACE = """
tracepoint:raw_syscalls:sys_enter /pid == $1/ { @since[tid] = nsecs; }
tracepoint:raw_syscalls:sys_exit /pid == $1 && @since[tid]/ {
    @calls[args->id] = count(); @ns[args->id] = sum(nsecs - @since[tid]); delete(@since[tid]);
}"""
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}


class Subject:
    """A running tests/programs/timed_events."""

    def __init__(self, requests, answers):
        self.requests, self.answers = requests, answers
        self.pid = int(answers.readline())

    def time(self, event):
        print(event, file=self.requests, flush=True)
        return float(self.answers.readline())

    def time_syscall(self):
        self.time("syscall")
        return {"syscall": self.time("syscall")}

    def time_all(self, bystander=None):
        """Always in this order, after a warm-up: the first timing after a pause is slower."""
        self.time("switch")
        times = {event: self.time(event) for event in EVENTS}
        return {**times, "untraced": (bystander or self).time("syscall")}


def empty(subject, *arguments):
    with subprocess.Popen([PROGRAMS / "empty_probes", *arguments], **PIPES) as probes:
        assert probes.stdout.readline()
        return subject.time_all()


def clock(subject):
    return empty(subject, "clock")


@contextmanager
def recorded(folder, *options):
    """A subject that the recorder runs. Its cgroup costs a switch something even without probes."""
    requests, answers = folder / "in", folder / "out"
    os.mkfifo(requests)
    os.mkfifo(answers)
    options += "--runs=1", "--warmup=0", "--no-calibration"
    command = "sh", "-c", f'exec "$@" <{requests} >{answers}', "sh", *SUBJECT
    with (
        subprocess.Popen(
            [RECORDER, "-o", folder / "recording", *options, "--", *command],
            stderr=subprocess.DEVNULL,
        ),
        requests.open("w") as asking,
        answers.open() as answering,
    ):
        yield Subject(asking, answering)


def ledger(bystander, *more):
    with tempfile.TemporaryDirectory() as scratch:
        with recorded(Path(scratch), "--passes=ledger", *more) as subject:
            times = subject.time_all(bystander)
        recording = open_recording(Path(scratch, "recording"))
        assert recording.ledger().query("name == 'getppid'")["count"].sum() > 1000
        assert not recording.runs["lost"].any()
    return times


def pinned(bystander):
    """A recorder that knows of the one CPU leaves out the second program on tlb_flush."""
    return ledger(bystander, "--cpus", ONE_CPU)


@contextmanager
def tracer(subject, *command):
    """Yields once it slows the subject's syscalls, and checks that it did count them."""
    with (
        tempfile.TemporaryFile("w+") as output,
        subprocess.Popen([*WITH_TRACEFS, *command], stdout=output, stderr=output) as process,
    ):
        try:
            wait_until_idle(process)
            yield
        finally:
            process.send_signal(signal.SIGINT)
        process.wait()
        output.seek(0)
        printed = output.read()
        assert "getppid" in printed or "@calls[110]" in printed, printed


def wait_until_idle(process):
    """A tracer is attached when it holds a perf event and has stopped using the CPU."""
    folder, before = Path(f"/proc/{process.pid}"), None
    while process.poll() is None:
        time.sleep(0.1)
        used_ns = int((folder / "schedstat").read_text().split()[0])
        listing = subprocess.run(["ls", "-l", folder / "fd"], capture_output=True, text=True)
        if before and used_ns - before < 2e6 and "perf_event" in listing.stdout:
            return
        before = used_ns


def syscount(subject):
    with tracer(subject, shutil.which("syscount"), "-L", "-p", str(subject.pid)):
        return subject.time_syscall()


def bpftrace(subject):
    with tracer(subject, "bpftrace", "-e", BPFTRACE, str(subject.pid)):
        return subject.time_syscall()


def perf_trace(subject):
    with tracer(subject, "perf", "trace", "-s", "-p", str(subject.pid)):
        return subject.time_syscall()


def measure(ways):
    """By round: the bare nanoseconds of each event, and what each way of tracing adds to them."""
    rows = []
    with (
        tempfile.TemporaryDirectory() as scratch,
        recorded(Path(scratch), "--passes=bare") as subject,
    ):
        for _ in range(ROUNDS):
            rows.append(row := {})
            for way in random.sample(ways, len(ways)):
                # Afterwards, as tracers stop sooner than they start and noise comes in spells.
                traced, bare = way(subject), subject.time_all()
                row |= {("bare", event): ns for event, ns in bare.items()}
                row |= {(way.__name__, event): ns - bare[event] for event, ns in traced.items()}
    added = pd.DataFrame(rows, columns=pd.MultiIndex.from_tuples(rows[0]))
    for way in {way for way, event in added if event == "switch"}:
        added[way, "switch alone"] = added[way, "switch"] - 2 * added[way, "syscall"]
    return added


def main():
    rivals = [syscount, bpftrace, perf_trace]
    ways = [empty, clock, ledger, pinned, *rivals]
    added = measure(ways)
    print("Nanoseconds for each event: bare, and what each tracer adds")
    table = added.median().unstack(0)[["bare", *(way.__name__ for way in ways)]]
    print(table.to_string(float_format="%.0f", na_rep=""))

    def show(event, way, floor, target=None):
        ratio, interval = ratio_of_medians(added[way, event], added[floor, event])
        print_target(f"{event}: {way} / {floor}", ratio, interval, target)

    for event, way, over_empty, over_clock in [
        ("syscall", "ledger", 1.5, 1.05),
        ("fault", "ledger", 1.4, 1.05),
        ("switch", "ledger", 1.7, 1.2),
        ("switch", "pinned", 1.7, 1.2),
        ("switch alone", "ledger", 1.7, None),
        ("switch alone", "pinned", 1.7, None),
    ]:
        show(event, way, "empty", over_empty)
        show(event, way, "clock", over_clock)
    for rival in rivals:
        show("syscall", "ledger", rival.__name__, 0.7 if rival is syscount else None)
    show("untraced", "ledger", "empty", 1.1)


if __name__ == "__main__":
    main()
