"""The bill of one emulated boot, against what a ladder of boots measures.

The workloads are dd, a ping-pong and a loop of faults.
Each step is the same boot without one mitigation, since that is what a line stands for.
Usage: bill_guests.py [BOOTS [RUNS [FOLDER]]]
"""

import json
import os
import sys
import tempfile
from pathlib import Path

from kerntax.explain.pair import Comparer
from kerntax.explain.study import load_study
from tests.bench.bill import kerntax
from tests.guest.kernels import unpacked
from tests.live.conftest import WORKLOADS

CPU = "EPYC-Milan"  # Linux gives it retpolines, Safe RET and VERW
TOP = "pti"
WITHOUT = {
    "pti": "nopti",
    "verw": "pti+noverw",
    "rethunk": "pti+norethunk",
    "retpoline": "pti+noretpoline",
}
COMMANDS = {
    "dd": "dd if=/dev/zero of=/dev/null bs=512 count=4000 status=none",
    "ping-pong": f"{WORKLOADS}/ping_pong 1000",
    "faults": f"{WORKLOADS}/page_faults 4000",
}


def in_guests(*words):
    guest = "--kernel", unpacked()[-1].image, "--accel=tcg", "--guest-cpus=1", "--guest-memory=512M"
    commands = (f"--command={name}={command}" for name, command in COMMANDS.items())
    return kerntax(*words, *guest, f"--qemu-cpu={CPU}", *commands, "--json")


def record(folder, boots, runs):
    if not (folder / "one").exists():
        in_guests("bill", "-o", folder / "one", "--mode", TOP, "--runs=8", "--pairing=rounds")
    if not (folder / "ladder").exists():
        modes = (f"--mode={mode}" for mode in (TOP, *WITHOUT.values()))
        options = "--passes=bare", f"--boots={boots}", f"--runs={runs}"
        in_guests("run", "-o", folder / "ladder", *options, *modes)


def percent(ends, whole):
    return "-" if ends is None else " to ".join(f"{100 * end / whole:z.1f}" for end in ends)


def report(folder):
    os.environ["XDG_STATE_HOME"] = tempfile.mkdtemp(dir=folder)  # the bill may know of one boot
    bills = json.loads(kerntax("bill", folder / "one", "--json"))["bills"]
    comparer, missed = Comparer(load_study([(None, folder / "ladder")])), 0
    print("| Workload | Mitigation | Basis | The bill, % of CPU time | Measured | Inside | Meets |")
    for label, bill in zip(COMMANDS, bills, strict=True):
        top, *steps = (mode for mode in comparer.study.recorded if mode.command_label == label)
        lines = {line["mitigation"]: line for line in bill["lines"]}
        for name, step in zip(WITHOUT, steps, strict=True):
            found = comparer.explain(comparer.measure(step, top)).attribution
            whole, line = found.baseline_cpu_ns + found.cpu_delta_ns, lines[name]
            low, high = (end / bill["cpu_ns"] * whole for end in line["cost_ns_ci"])
            inside = low <= found.cpu_delta_ns <= high
            meets = low <= found.cpu_delta_ns_ci[1] and found.cpu_delta_ns_ci[0] <= high
            print(
                f"| {label} | {name} | {line['basis']} | {percent((low, high), whole)} "
                f"| {percent([found.cpu_delta_ns], whole)} "
                f"({percent(found.cpu_delta_ns_ci, whole)})"
                f" | {'yes' if inside else 'no'} | {'yes' if meets else 'no'} |"
            )
            missed += not meets
    return f"{missed} ranges lie outside the measured interval" if missed else 0


def main(boots=3, runs=5, kept=None):
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["XDG_STATE_HOME"] = scratch
        folder = Path(kept or scratch)
        record(folder, boots, runs)
        return report(folder)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
