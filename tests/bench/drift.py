"""How often separate recordings of one command get a verdict, on a machine that others use.

Each CPU has a neighbour that works in spells of 1 to 6 seconds, each at a load of up to 40%. The
command is a pipe ping-pong, with 30 runs. A planted one does 30% more round
trips.
"""

import multiprocessing
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import kerntax
from kerntax.explain.study import load_study
from kerntax.statistics import measure_effect
from tests.conftest import ROOT

TRIPS = 4000
SAME_PAIRS, MOST_VERDICTS = 20, 2
PLANTED_PAIRS, FEWEST_FOUND = 10, 8
CPUS = sorted(os.sched_getaffinity(0))
PERIOD_S = 0.01


def neighbour(cpu):
    os.sched_setaffinity(0, {cpu})
    while True:
        load, spell_ends = random.uniform(0, 0.4), time.monotonic() + random.uniform(1, 6)
        while time.monotonic() < spell_ends:
            busy_until = time.monotonic() + load * PERIOD_S
            while time.monotonic() < busy_until:
                pass
            time.sleep((1 - load) * PERIOD_S)


def record(folder, trips):
    options = ["-o", folder, "--cpus", CPUS[-1], "--passes", "bare,ledger", "--runs", 30]
    command = [ROOT / "build/kerntax-record", *options, "--", ROOT / "build/workloads/ping_pong"]
    subprocess.run([*map(str, command), str(trips)], check=True, capture_output=True)
    return folder


def verdicts(folder, pairs, trips):
    """For each pair: the verdict, and the one that the runs' own spread would have given."""
    for number in range(pairs):
        first, second = record(folder / f"{number}a", TRIPS), record(folder / f"{number}b", trips)
        alone = measure_effect(*load_study([("a", first), ("b", second)]).series).verdict
        yield kerntax.compare(f"a={first}", f"b={second}").comparisons["verdict"][0], alone


def main():
    neighbours = [multiprocessing.Process(target=neighbour, args=[c], daemon=True) for c in CPUS]
    for process in neighbours:
        process.start()
    with tempfile.TemporaryDirectory() as name:
        same = list(verdicts(Path(name, "same"), SAME_PAIRS, TRIPS))
        planted = list(verdicts(Path(name, "planted"), PLANTED_PAIRS, round(1.3 * TRIPS)))
    false, false_alone = (
        sum(v in ("slower", "faster") for v in vs) for vs in zip(*same, strict=True)
    )
    found, found_alone = (vs.count("slower") for vs in zip(*planted, strict=True))
    print("| Pairs | With a verdict | By the runs' spread alone |")
    print(f"| the same command | {false} of {SAME_PAIRS} | {false_alone} |")
    print(f"| 30% more work | {found} of {PLANTED_PAIRS} | {found_alone} |")
    return false > MOST_VERDICTS or found < FEWEST_FOUND


if __name__ == "__main__":
    sys.exit(main())
