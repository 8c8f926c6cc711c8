"""Two kinds of boot that differ in a mitigation on VM exits, under kvm_amd in emulated guests.

On an emulated Zen 3, Linux untrains the return predictor on every exit, and handles the exit
through Safe RET. The emulator has no IBPB and no L1D flush to compare.
Usage: vm_exits.py [BOOTS [RUNS [FOLDER]]]
"""

import json
import sys
import tempfile

from tests.bench.bill import kerntax
from tests.guest import kvm
from tests.guest.kernels import unpacked

GUEST = f"[ -e /dev/kvm ] || /sbin/modprobe kvm_amd; exec {kvm.PROGRAMS[-1]} 1009 10007"
CAUSES_SHOWN = 5


def main(boots=3, runs=8, folder=None):
    with tempfile.TemporaryDirectory() as scratch:
        printed = kerntax(
            *("run", "--kernel", unpacked()[-1].image, "--accel=tcg", "--qemu-cpu=EPYC-Milan"),
            *("--guest-cpus=1", "--guest-memory=512M", "--mode=norethunk", "--mode=default"),
            *(f"--boots={boots}", f"--runs={runs}", "--passes=bare,ledger", "--user=root"),
            *("-o", folder or f"{scratch}/out", "--json", "--", "sh", "-c", GUEST),
        )
    (comparison,) = json.loads(printed)["comparisons"]
    print(f"{comparison['verdict']}: {comparison['mean_pct']:+.1f}%")
    for one in comparison["by_class"]:
        print(f"{one['name']:24} {one['delta_ns'] / 1e6:+8.2f} ms")
    for cause in comparison["causes"][:CAUSES_SHOWN]:
        name, (low, high) = f"{cause['kind']}: {cause['name']}", cause["delta_ns_ci"]
        print(f"{name:24} {low / 1e6:+8.2f} to {high / 1e6:+.2f} ms", *cause["mitigations"])


if __name__ == "__main__":
    main(*sys.argv[1:])
