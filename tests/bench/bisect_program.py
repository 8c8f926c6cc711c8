"""Whether `kerntax bisect` finds a 3% regression among 64 commits, some of which do not build.

First the search runs on made-up rounds, for error rates that real tries are too few to show.
Usage: bisect_program.py [TRIES [SIMULATIONS]]
"""

import json
import random
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests import histories

COMMITS, BROKEN, RISE = 64, 6, 0.03
RUN_S = 0.05
NOISES = {
    "normal": None,
    "heavy tails": lambda rng, shape: rng.standard_t(3, shape) / 3**0.5,
    "rare slow runs": lambda rng, shape: rng.normal(0, 0.7, shape) + 5 * (rng.random(shape) < 0.02),
}


def draw(rng):
    """The slow commit, and the broken ones. If it or its parent were broken, nobody could tell."""
    planted = rng.randint(1, COMMITS)
    others = [number for number in range(1, COMMITS) if number not in (planted - 1, planted)]
    return planted, set(rng.sample(others, BROKEN))


def simulated(simulations):
    """Gives whether every target was met."""
    rng, met = random.Random(1), True
    print(f"{simulations:,} simulated bisections each. Targets: 90% found, at most 1% wrong.\n")
    print("| Truth | Noise of a run | Found | Wrongly blamed | Rounds |")
    cases = [(1, name, 0.01) for name in NOISES] + [(1, "normal", 0.05)]
    cases += [(0, "normal", 0.01), (2, "normal", 0.01), (COMMITS, "normal", 0.01)]
    for sharing, noise, spread in cases:
        found = wrong = rounds = 0
        for seed in range(simulations):
            planted, broken = draw(rng)
            slow = [planted] if sharing == 1 else rng.sample(range(1, COMMITS + 1), sharing)
            rises = dict.fromkeys(slow, RISE / max(sharing, 1))
            finding, made = histories.simulate(
                rises, broken=broken, spread=spread, seed=seed, noise=NOISES[noise]
            )
            right = sharing == 1 and finding.first_bad == str(planted)
            found, rounds = found + right, rounds + made
            wrong += finding.first_bad is not None and not right
        truth = {0: "no change", 1: "one commit"}.get(sharing, f"{sharing} commits share it")
        figures = found if sharing == 1 else "-", wrong, round(rounds / simulations)
        print(f"| {truth} | {spread:.0%}, {noise} | {' | '.join(map(str, figures))} |", flush=True)
        met &= wrong <= 0.01 * simulations and (sharing != 1 or found >= 0.9 * simulations)
    return met


def steps_for_a_run(folder):
    steps = 100_000_000
    (folder / "program.c").write_text(histories.PROGRAM)
    (folder / "steps.h").write_text(histories.steps_header(0, steps, 0))
    subprocess.run(histories.BUILD, shell=True, cwd=folder, check=True)
    times = []
    for _ in range(3):
        before = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime
        subprocess.run([folder / "program"], stdout=subprocess.DEVNULL, check=True)
        times.append(resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime - before)
    return round(steps * RUN_S / min(times))


def one_try(folder, steps, rng):
    planted, broken = draw(rng)
    checkout, commits = histories.new_repository(folder / "checkout"), []
    for number in range(COMMITS + 1):
        extra = round(steps * RISE) * (number >= planted)
        header = histories.steps_header(number, steps, extra, number in broken)
        sources = {"steps.h": header} | ({} if number else {"program.c": histories.PROGRAM})
        commits.append(histories.commit(checkout, f"Change {number}", sources))
    command = [Path(sys.executable).with_name("kerntax"), "bisect", "--json", "-o", folder / "out"]
    command += "--good", commits[0], "--bad", commits[-1], "--build", histories.BUILD
    command += "--runs", "20", "--", "./program"
    began = time.monotonic()
    result = subprocess.run(command, cwd=checkout, capture_output=True, text=True)
    seconds = time.monotonic() - began
    if not result.stdout:
        sys.exit(result.stderr)
    found = json.loads(result.stdout)
    blamed = found["first_bad"] and commits.index(found["first_bad"])
    steps, confirmed = found["steps"], found["confirmation"] or {}
    functions = (found["comparison"] or {}).get("functions")
    cells = (
        *(planted, blamed or found["outcome"], f"{found['ends']['mean_pct']:+.2f}%"),
        f"{confirmed.get('explained_pct') or 0:.0f}%",
        functions[0]["name"] if functions else "-",
        *(len(steps), sum(step["verdict"] == "skip" for step in steps)),
        sum(one.get("rounds", 0) for one in (found["ends"], *steps, confirmed)),
        f"{seconds:.0f} s",
    )
    print(f"| {' | '.join(map(str, cells))} |", flush=True)
    return planted, blamed


def main(tries=10, simulations=100):
    met = simulated(simulations) if simulations else True
    print(
        "\n| Planted | Blamed | Ends (truth +3%) | Explains (100%) | Function (validate) |", end=""
    )
    print(" Steps | Skipped | Rounds | Time |")
    with tempfile.TemporaryDirectory() as name:
        steps, rng = steps_for_a_run(Path(name)), random.Random()
        results = [one_try(Path(name, f"{number:03}"), steps, rng) for number in range(tries)]
    found = sum(planted == blamed for planted, blamed in results)
    wrong = sum(blamed not in (None, planted) for planted, blamed in results)
    print(f"\nFound in {found} of {tries} tries (target 9 of 10), and {wrong} wrong (target 0).")
    return not met or wrong > 0 or found < 0.9 * tries


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
