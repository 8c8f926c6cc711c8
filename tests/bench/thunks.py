"""Whether the bill of a program that was built with thunks is what taking them out saves.

The bill sees only the slow build. The truth is the difference in CPU time between the builds, which
take turns on one CPU. Eight programs are from Debian's sources, and one has long dependent chains
that hide its thunks. None of them calibrates the bill. Name programs as arguments to run only them.
"""

import json
import os
import signal
import subprocess
import sys
import tempfile
import time

import numpy as np

from tests.bench._thunked_programs import FOLDER, PROGRAMS, commands, write_inputs
from tests.conftest import ROOT

CPU = max(os.sched_getaffinity(0))
ROUNDS = 5
SLICE_S = 0.005
RELATIVE_LIMIT, POINTS_LIMIT = 0.3, 0.02


def cpu_times(builds):
    """Of one run of each, a slice at a time."""
    running, times = {}, {}
    for build, command in builds.items():
        pinned = ["taskset", "--cpu-list", str(CPU), *command]
        running[build] = subprocess.Popen(pinned, cwd=FOLDER, stdout=subprocess.DEVNULL)
        os.kill(running[build].pid, signal.SIGSTOP)
    while running:
        for build, process in list(running.items()):
            os.kill(process.pid, signal.SIGCONT)
            time.sleep(SLICE_S)
            os.kill(process.pid, signal.SIGSTOP)
            ended, status, usage = os.wait4(process.pid, os.WNOHANG)
            if ended:
                process.returncode = status
                assert not status, builds[build]
                times[build] = usage.ru_utime + usage.ru_stime
                del running[build]
    return times


def billed(command, thunk):
    """The thunk's share of the CPU time, and the ends of its range."""
    with tempfile.TemporaryDirectory() as folder:
        options = ["--runs=2", "--warmup=0", f"--cpus={CPU}", "--frequency=4999"]
        recorder = [ROOT / "build/kerntax-record", "-o", folder, *options]
        subprocess.run([*recorder, "--", *command], cwd=FOLDER, check=True, capture_output=True)
        printed = subprocess.check_output(
            [sys.executable, "-m", "kerntax", "bill", folder, "--json"]
        )
    (bill,) = json.loads(printed)["bills"]
    for line in bill["lines"]:
        if (line["mitigation"], line["space"]) == (thunk, "user"):
            return np.array([line["cost_ns"], *line["cost_ns_ci"]]) / bill["cpu_ns"]
    return np.zeros(3)


def main():
    write_inputs()
    programs = {name: commands(name) for name in sys.argv[1:] or PROGRAMS}
    print("| Program | Thunk | True share | Bill | Its range | Within 30% or 2 points |")
    misses = 0
    for name, builds in programs.items():
        rounds = [cpu_times(builds) for _ in range(ROUNDS)]
        for thunk in "retpoline", "rethunk":
            truth = np.median([1 - times["plain"] / times[thunk] for times in rounds])
            share, low, high = billed(builds[thunk], thunk)
            met = abs(share - truth) <= max(RELATIVE_LIMIT * truth, POINTS_LIMIT)
            misses += not met
            figures = f"{truth:.1%} | {share:.1%} | {low:.1%} to {high:.1%}"
            print(f"| {name} | {thunk} | {figures} | {'met' if met else 'MISSED'} |", flush=True)
    return bool(misses)


if __name__ == "__main__":
    sys.exit(main())
