"""KPTI in emulated guests, on programs that are not calibration loops.

For each: how much of the extra CPU time the causes leave unexplained, how much is residual, and
whether `estimate` held the measured value. The estimate's calibration comes from another
workload's recording. Usage: kpti.py [ROUNDS [KERNEL-SERIES]]
"""

import sys
import tempfile
from pathlib import Path

from kerntax.explain.comparison import compare_modes
from kerntax.explain.estimate.prediction import estimate
from kerntax.explain.study import load_study
from kerntax.model.units import duration
from kerntax.recording import load_modes
from tests.conftest import ROOT
from tests.guest import bare
from tests.guest.kernels import unpacked

ROUNDS = 30
LIMIT = 0.25
MODES = {"nopti": ["nopti"], "default": []}
WORKLOADS = {
    "tar": "tar -cf /tmp/tree.tar /tmp/tree",
    "find": "find /tmp/tree /sys/devices -size +1000k",
    "sh": "sh -c 'for file in /tmp/tree/1/*; do /bin/busybox cat $file | /bin/busybox wc; done'",
}
MAKE_TREE = """
text=$(seq 300)
for folder in $(seq 10); do
    mkdir -p /tmp/tree/$folder
    for file in $(seq 40); do echo "$text" >/tmp/tree/$folder/$file; done
done
"""


def record(kernel, rounds, folder):
    recorder = f"kerntax-record --passes bare,ledger --runs {rounds}"
    script = MAKE_TREE + "".join(f"{recorder} -o {n} -- {c}\n" for n, c in WORKLOADS.items())
    options = {"programs": [ROOT / "build/kerntax-record"], "timeout_s": 900}
    return [
        bare.run(kernel, script, folder / mode, arguments=arguments, **options).results
        for mode, arguments in MODES.items()
    ]


def held(measured_ns, recording, calibration):
    sides = (load_modes([(None, folder)]) for folder in (recording, calibration))
    low, high = estimate(*sides).estimates[0].extra_ns
    inside = low <= measured_ns <= high
    span = f"{duration(low, signed=True)} to {duration(high, signed=True)}"
    return inside, f"{span}: {'held' if inside else 'missed'}"


def report(off, on):
    print("| Workload | CPU time | Extra | Unexplained | Residual | Estimate | Of the saving |")
    names, hits, failed = list(WORKLOADS), [], False
    for name, other in zip(names, [*names[1:], names[0]], strict=True):
        study = load_study([(None, off / name), (None, on / name)])
        result = compare_modes(study).comparisons[0].attribution
        extra_ns = result.cpu_delta_ns
        share, low, high = (
            n / extra_ns for n in (result.unexplained_ns, *result.unexplained_ns_ci)
        )
        residual = sum(c.delta_ns for c in result.causes if c.basis == "residual") / extra_ns
        checks = held(extra_ns, off / name, on / other), held(-extra_ns, on / name, off / other)
        print(
            f"| {name} | {duration(result.baseline_cpu_ns)} | {duration(extra_ns, signed=True)} "
            f"| {share:.0%} ({low:.0%} to {high:.0%}) | {residual:.0%} "
            f"| {' | '.join(text for _, text in checks)} |"
        )
        hits += (inside for inside, _ in checks)
        failed |= abs(share) > LIMIT
    print(f"The estimate held the measured value in {sum(hits)} of {len(hits)} cases.")
    return failed


def main(rounds=ROUNDS, series=None):
    kernel = next((k for k in reversed(unpacked()) if series in (None, k.label)), None)
    if kernel is None:
        return "no such kernel is unpacked in build/kernels: run `make kernels`"
    print(f"KPTI on against off: Linux {kernel.release}, emulated, {rounds} rounds, one boot each")
    with tempfile.TemporaryDirectory() as folder:
        return report(*record(kernel, int(rounds), Path(folder)))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
