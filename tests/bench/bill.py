"""The bill's replicas against planted instructions, and how long a bill takes.

The truth is the paired difference in CPU time between a program with and without the instruction
before and after each of its syscalls. Usage: bill.py [SECONDS]
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from kerntax.explain.comparison import compare_modes
from kerntax.explain.prices.demand import demand_of
from kerntax.explain.prices.events import replica_price
from kerntax.explain.prices.model import prices_of
from kerntax.explain.study import load_study
from tests.live.conftest import ONE_CPU, PROGRAMS, WORKLOADS

KERNTAX = Path(sys.executable).with_name("kerntax")
BLOCKS = 100_000
MOST_ERROR = 0.25
MOST_SECONDS = 30


def kerntax(*words):
    command = [
        KERNTAX,
        *map(str, words),
    ]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def replicas(folder, seconds):
    print("| Planted | True price of one | The replica's | Error |")
    sides = [
        f"--command={n}={PROGRAMS}/fenced_calls {n} {BLOCKS}" for n in ("no", "verw", "lfence")
    ]
    kerntax(
        *("record", "-o", folder, "--cpus", ONE_CPU, "--passes=bare,ledger", "--recalibrate"),
        *("--pairing=slices", "--precision=0.05", f"--budget={seconds}s", *sides),
    )
    study = load_study([(None, folder)])
    plain, missed = study.recorded[0], []
    planted = 2 * demand_of(plain).events["syscalls"]
    for one in compare_modes(study).comparisons:
        found, price = (
            one.attribution,
            replica_price(one.effect.mode, prices_of(plain).loops).cost(),
        )
        truth, low, high = (ns / planted for ns in (found.cpu_delta_ns, *found.cpu_delta_ns_ci))
        error = price.best_ns / truth - 1
        print(
            f"| {one.effect.mode} | {truth:.1f} ns ({low:.1f} to {high:.1f}) | {price.best_ns:.1f}"
            f" ns ({price.range_ns[0]:.1f} to {price.range_ns[1]:.1f}) | {error:+.0%} |"
        )
        missed += [one.effect.mode] * (abs(error) > MOST_ERROR)
    return missed


def one_second():
    def seconds(round_trips):
        start = time.monotonic()
        subprocess.run(["taskset", "-c", ONE_CPU, WORKLOADS / "ping_pong", round_trips], check=True)
        return time.monotonic() - start

    round_trips = str(round(50_000 / seconds("50000")))
    start = time.monotonic()
    options = "--json", "--recalibrate", "--cpus", ONE_CPU
    printed = kerntax("bill", *options, "--", WORKLOADS / "ping_pong", round_trips)
    took, (bill,) = time.monotonic() - start, json.loads(printed)["bills"]
    cpu_ns = bill["cpu_ns"]
    low, high = (end / cpu_ns for end in bill["total_ns_ci"])
    print(
        f"A bill for {cpu_ns / 1e9:.2f} s of ping-pong took {took:.1f} s (target {MOST_SECONDS}). "
        f"Its lines came to {bill['total_ns'] / cpu_ns:.0%} ({low:.0%} to {high:.0%}) of that."
    )
    return ["the time"] * (took > MOST_SECONDS)


def main(seconds=40):
    with tempfile.TemporaryDirectory() as folder:
        os.environ["XDG_STATE_HOME"] = folder
        missed = replicas(Path(folder, "planted"), seconds) + one_second()
    return f"missed: {', '.join(missed)}" if missed else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
