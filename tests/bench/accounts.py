"""How well the accounts balance under this machine's run-time modes, and whether `estimate` holds.

Usage: accounts.py [ROUNDS]
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from kerntax.collect import recorder
from kerntax.explain.estimate.prediction import estimate
from kerntax.recording import load_modes
from scripts.demo import nginx_under_ab, takes_effect
from tests.bench._switching import PINNED, memcached
from tests.live.conftest import ONE_CPU, WORKLOADS

TARGET = 0.15


def workloads(scratch):
    (scratch / "site").mkdir()
    return [
        ("ping-pong", "ibpb", [*PINNED, WORKLOADS / "ping_pong", 5000]),
        ("nginx", "ibpb", nginx_under_ab(scratch / "site")),
        ("memcached", "ibpb", memcached(scratch)),
        ("store-load", "ssbd", [*PINNED, WORKLOADS / "store_load", 20_000_000]),
    ]


def measure(folder, mode, workload, rounds):
    options = ["--mode", "default", "--mode", mode, "--runs", rounds]
    recorder.record([str(word) for word in ("-o", folder, *options, *workload)])
    printed = subprocess.check_output(
        [sys.executable, "-m", "kerntax", "compare", "--json", folder]
    )
    return json.loads(printed)["comparisons"][0]


def row(name, mode, result, predicted_ns):
    extra_ns = result["cpu_delta_ns"]
    unexplained = result["unexplained_ns"] / extra_ns
    low, high = (end / extra_ns for end in result["unexplained_ns_ci"])
    residual = sum(c["delta_ns"] for c in result["causes"] if c["kind"] == "user") / extra_ns
    least, most = (end / result["baseline_cpu_ns"] for end in predicted_ns)
    held = "held" if predicted_ns[0] <= extra_ns <= predicted_ns[1] else "missed"
    return (
        f"| {name} | {mode} | {extra_ns / result['baseline_cpu_ns']:+.0%} "
        f"| {unexplained:z.0%} ({low:z.0%} to {high:z.0%}) "
        f"| {'met' if abs(unexplained) <= TARGET else 'missed'} | {residual:z.0%} "
        f"| {least:+z.0%} to {most:+z.0%}: {held} |"
    )


def main():
    rounds = int(sys.argv[1]) if len(sys.argv) > 1 else 60
    print(f"{rounds} rounds. Unexplained and residual are shares of the extra CPU time.")
    print(
        f"| Workload | Mode | Extra CPU | Unexplained | {TARGET:.0%} target | Residual | Estimate |"
    )
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        for name, mode, workload in workloads(scratch):
            if not takes_effect(mode, scratch / name):
                print(f"| {name} | {mode} does nothing on this machine |")
                continue
            result = measure(scratch / name, mode, workload, rounds)
            # The estimate gets the default mode's ledger, and a calibration made apart from it.
            calibration = scratch / f"{mode}-calibration"
            if not calibration.exists():
                measure(calibration, mode, ["--cpus", ONE_CPU, "--", "true"], 11)
            seen = load_modes([(None, scratch / name)])[:1]
            predicted = estimate(seen, load_modes([(None, calibration)])).estimates[0].extra_ns
            print(row(name, mode, result, predicted), flush=True)


if __name__ == "__main__":
    main()
