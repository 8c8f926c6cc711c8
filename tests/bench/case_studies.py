"""The shipped suites under IBPB and SSBD, as the tables of accuracy.md.

usage: case_studies.py [SUITE...]

Only the bare pass runs, on a choice of each suite's workloads at their quick sizes. A workload
counts as CPU-bound if it has no server and keeps a CPU busy for nine tenths of its time.
"""

import json
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

from kerntax.recording import load_modes
from tests.bench._paired import print_target

KERNTAX = Path(sys.executable).with_name("kerntax")
MODES = "ibpb", "ssbd"
MOST_POINTS = 2
# Each suite's budget in seconds, and its workloads.
STUDIES = {
    "server": (130, ["memcached operation=get", "* clients=8"]),
    "os": (130, ["create-*", "allocate block_bytes=64", "memory *=memcpy *"]),
    "game": (160, ["compute", "large-world", "allocating", "threaded"]),
    "crypto": (90, ["*=aes-256-gcm", "*=chacha20", "*=sha256", "*=rsa2048"]),
    "disk": (50, ["random-* threads=1 depth=1"]),
    "desktop": (130, []),
    "ml": (150, ["qr", "read-csv", "xgboost-hist threads=1"]),
}


def study(name, folder):
    budget_s, workloads = STUDIES[name]
    words = ["suite", name, "--quick", "--passes=bare", f"--budget={budget_s}s"]
    words += [f"--mode={mode}" for mode in ("default", *MODES)]
    words += [f"--only={pattern}" for pattern in workloads]
    print("kerntax", shlex.join(words), flush=True)
    command = [KERNTAX, *words, "--json", "-o", folder]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if done.returncode:
        print(done.stderr)
    if not done.stdout:
        return None
    document = json.loads(done.stdout)
    for mode in load_modes([(None, folder)]):
        runs = mode.runs_of("bare")
        busy = runs["cpu_ns"].sum() > 0.9 * runs["time_ns"].sum()
        for one in document["comparisons"]:
            if (one["workload"], one["mode"]) == (mode.workload, mode.name):
                one["cpu_bound"] = busy and not mode.first.manifest.server
    return document


def cell(entry, figure="mean_pct"):
    if entry[figure] is None or entry[f"{figure}_ci"] is None:
        return "-"
    low, high = entry[f"{figure}_ci"]
    return f"{entry[figure]:+.1f}% ({low:.1f} to {high:.1f})"


def reach(entry):
    low, high = entry["mean_pct_ci"]
    return (high - low) / 2


def row(*cells):
    print(f"| {' | '.join(map(str, cells))} |")


def heading(*cells):
    print()
    row(*cells)
    print("|---" * len(cells) + "|")


def in_modes(entries, **wanted):
    chosen = {one["mode"]: one for one in entries if wanted.items() <= one.items()}
    return [chosen[mode] for mode in MODES]


def main(*names):
    with tempfile.TemporaryDirectory() as scratch:
        found = {name: study(name, Path(scratch, name)) for name in names or STUDIES}
    found = {name: document for name, document in found.items() if document}
    sure = {n: [c for c in d["comparisons"] if c["mean_pct_ci"]] for n, d in found.items()}
    heading("Index", "Workloads", *(f"`{mode}`" for mode in MODES), "Typical interval")
    for name, document in found.items():
        index = in_modes(document["index"])
        typical = f"{median(map(reach, sure[name])):.1f}"
        row(f"`{name}`", index[0]["workloads"], *map(cell, index), typical)
    heading("Workload", *(f"`{mode}`" for mode in MODES), "Rounds", "Pairing", "CPU-bound")
    for name, document in found.items():
        for workload in sorted({one["workload"] for one in document["comparisons"]}):
            own = in_modes(document["comparisons"], workload=workload)
            how = own[0]["runs"], own[0].get("pairing"), "yes" if own[0]["cpu_bound"] else "no"
            row(f"`{name}` {workload}", *map(cell, own), *how)
    if "game" in found:
        heading("Index of `game`", "Mean", "Best case")
        for index in in_modes(found["game"]["index"]):
            row(f"`{index['mode']}`", cell(index), cell(index, "min_pct"))
    every = [one for entries in sure.values() for one in entries]
    print()
    print_target("typical interval, points each way", median(map(reach, every)))
    bound = [reach(one) for one in every if one["cpu_bound"]]
    if bound:
        print_target("the same for the CPU-bound workloads", median(bound), at_most=MOST_POINTS)
    return len(found) < len(names or STUDIES) or median(bound or [0]) > MOST_POINTS


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
