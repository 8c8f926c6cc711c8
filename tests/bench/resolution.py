"""Whether `kerntax run` finds a planted 1%, and leaves identical commands alone, beside hyperfine.

usage: resolution.py [PLANTED_TRIES [SAME_TRIES]]

A planted try is the whole default `run`. Identical commands get only the bare pass, from which
alone the verdict comes. hyperfine then has as long as kerntax took, and its times are judged by
`kerntax compare`, as it gives no interval itself.
"""

import json
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from tests.conftest import ROOT

KERNTAX = Path(sys.executable).with_name("kerntax")
PROGRAM = ROOT / "build/workloads/store_load"
RUN_S = 0.2
MOST_POINTS, MOST_SECONDS = 0.5, 30


@dataclass
class Try:
    verdict: str
    change: float
    reach: float
    seconds: float

    def __str__(self):
        return (
            f"{self.change:+6.2f}% +/- {self.reach:5.2f} {self.verdict:<13} {self.seconds:4.1f} s"
        )


def timed(*command):
    began = time.monotonic()
    words = list(map(str, command))
    done = subprocess.run(words, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return done.stdout, time.monotonic() - began


def judged(printed, seconds):
    (found,) = json.loads(printed)["comparisons"]
    (low, high), change = found["mean_pct_ci"], found["mean_pct"]
    return Try(found["verdict"], change, max(high - change, change - low), seconds)


def both_tools(iterations, ratio, *options):
    commands = [f"{PROGRAM} {round(iterations * factor)}" for factor in (1, ratio)]
    with tempfile.TemporaryDirectory() as scratch:
        sides = [f"--command={name}={text}" for name, text in zip("ab", commands, strict=True)]
        ours = judged(*timed(KERNTAX, "run", "-o", f"{scratch}/out", "--json", *options, *sides))
        export, runs = f"{scratch}/times.json", max(round(ours.seconds / 2 / RUN_S) - 1, 2)
        settings = "-N", "--warmup=1", f"--runs={runs}", "-n", "a", "-n", "b"
        _, seconds = timed("hyperfine", *settings, "--export-json", export, *commands)
        theirs = judged(timed(KERNTAX, "compare", "--json", export)[0], seconds)
    print(f"kerntax {ours}    hyperfine {theirs}", flush=True)
    return ours, theirs


def tally(what, tries, holds, least=0.0, most=1.0):
    ours, theirs = (sum(map(holds, tool)) for tool in zip(*tries, strict=True))
    met = least <= ours / len(tries) <= most
    target = f"at least {least:.0%}" if least else f"at most {most:.0%}"
    print(
        f"{what}: {ours} of {len(tries)} (hyperfine {theirs}); "
        f"target {target}: {'met' if met else 'MISSED'}"
    )
    return met


def medians(tries):
    for name, tool in zip(("kerntax", "hyperfine"), zip(*tries, strict=True), strict=True):
        reach, seconds = median(one.reach for one in tool), median(one.seconds for one in tool)
        print(f"{name}: median interval +/- {reach:.2f} points, in {seconds:.1f} s")


def is_found(one):
    return one.verdict == "slower" and one.reach < MOST_POINTS and one.seconds <= MOST_SECONDS


def main(planted=10, same=20):
    trial = 20_000_000
    iterations = trial * RUN_S / median(timed(PROGRAM, trial)[1] for _ in range(9))
    met = []
    if planted:
        print("The truth is +1.00%.")
        tries = [both_tools(iterations, 1.01) for _ in range(planted)]
        medians(tries)
        met.append(tally("slower, within 0.5 points and 30 s", tries, is_found, least=0.9))
    if same:
        print("The truth is 0.")
        tries = [both_tools(iterations, 1, "--passes=bare") for _ in range(same)]
        medians(tries)
        changed, alike = ("slower", "faster"), "no-difference"
        met.append(tally("slower or faster", tries, lambda one: one.verdict in changed, most=0.1))
        met.append(tally(alike, tries, lambda one: one.verdict == alike, least=0.8))
    return not all(met)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
