"""What the recorder itself costs: in a bare pass, in a storm of syscalls, and before it starts."""

import json
import os
import random
import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd

from kerntax import open_recording
from tests.bench._paired import ROUNDS, print_target, ratio_of_medians
from tests.live.conftest import CPUS, ONE_CPU, RECORDER, WORKLOADS

STORM_S = 60
MB = 1e6
ONCE = "--runs=1", "--warmup=0"
COMMAND = [str(WORKLOADS / "syscalls"), "50000"]


def record(folder, *arguments):
    shutil.rmtree(folder, ignore_errors=True)
    subprocess.run([RECORDER, "-o", folder, *arguments], check=True, capture_output=True)


def seconds(action, *arguments, **keywords):
    start = time.monotonic()
    action(*arguments, **keywords)
    return time.monotonic() - start


def bare_pass(folder):
    options = "--passes=bare", "--runs=1", "--no-calibration", "--cpus", ONE_CPU
    record(folder, *options, "--", *COMMAND)
    return open_recording(folder).runs["time_ns"][0] / 1e9


def hyperfine(folder):
    result = folder.with_name("hyperfine.json")
    options = "--shell=none", "--warmup=1", "--runs=1", "--export-json", result
    command = "taskset", "-c", ONE_CPU, "hyperfine", *options, " ".join(COMMAND)
    subprocess.run(command, check=True, capture_output=True)
    return json.loads(result.read_text())["results"][0]["times"][0]


def start(folder):
    shutil.rmtree(folder, ignore_errors=True)
    start_ns = time.monotonic_ns()
    record(folder, *ONCE, "--no-calibration", "--", "true")
    return (open_recording(folder).runs["start_ns"].min() - start_ns) / 1e9


def calibration(folder):
    with_it = seconds(record, folder, *ONCE, "--", "true")
    return with_it - seconds(record, folder, *ONCE, "--no-calibration", "--", "true")


def help_text(_):
    command = [Path(sys.executable).with_name("kerntax"), "--help"]
    return seconds(subprocess.run, command, check=True, capture_output=True)


def memory_mb(process):
    """Its peak resident size, and the kernel's memory for its BPF objects. Both hold the rings."""
    resident = re.search(r"VmHWM:\s+(\d+)", (process / "status").read_text())[1]
    described = "".join(path.read_text() for path in (process / "fdinfo").iterdir())
    locked = sum(map(int, re.findall(r"memlock:\s+(\d+)", described)))
    return int(resident) * 1024 / MB, locked / MB


def storm(folder):
    shutil.rmtree(folder, ignore_errors=True)
    each = f"timeout {STORM_S} {WORKLOADS / 'syscalls'} {10**15}"
    script = "".join(f"taskset -c {cpu} {each} & " for cpu in CPUS) + "wait"
    options = "-o", folder, *ONCE, "--passes=ledger", "--no-calibration"
    with subprocess.Popen([RECORDER, *options, "sh", "-c", script]) as recorder:
        process = Path(f"/proc/{recorder.pid}")
        time.sleep(STORM_S - 1)
        resident_mb, kernel_mb = memory_mb(process)
        os.waitid(os.P_PID, recorder.pid, os.WEXITED | os.WNOWAIT)
        own_ns = int((process / "schedstat").read_text().split()[0])
    recording = open_recording(folder)
    calls = recording.ledger().query("name == 'getppid'")["count"].sum()
    size = sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
    print(f"Storm: {calls:,} syscalls on {len(CPUS)} CPUs in {STORM_S} s")
    print_target("  events lost", recording.runs["lost"].sum(), at_most=0)
    print_target("  MB resident", resident_mb)
    print_target("  MB with the kernel's for BPF", resident_mb + kernel_mb, at_most=64)
    print_target("  percent of a CPU, start-up included", own_ns / STORM_S / 1e7, at_most=2)
    print_target("  kB/s recorded for each CPU", size / STORM_S / len(CPUS) / 1e3, at_most=1000)


def main():
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "recording")
        groups = [bare_pass, hyperfine], [start, calibration, help_text]
        times = pd.DataFrame(
            {
                way.__name__: way(folder)
                for group in groups
                for way in random.sample(group, len(group))
            }
            for _ in range(ROUNDS)
        )
        print_target("bare pass / hyperfine", *ratio_of_medians(times.bare_pass, times.hyperfine))
        print_target("s to the workload's start", times.start.median(), at_most=0.3)
        print_target("s of calibration for one mode", times.calibration.median(), at_most=2)
        print_target("s for kerntax --help", times.help_text.median(), at_most=0.2)
        storm(folder)


if __name__ == "__main__":
    main()
