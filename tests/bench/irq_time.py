"""Whether the accounts balance on a kernel whose CPU times leave out interrupts.

Debian has no kernel with IRQ_TIME_ACCOUNTING, so one is built in build/, the first time. The
workload sends packets over the loopback device. In one of two recordings, a socket filter makes
the softirq that receives them slow.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

from kerntax.collect.targets.guest.kernel import find_kernel
from kerntax.explain.comparison import compare_modes
from kerntax.explain.study import load_study
from kerntax.model.units import duration
from tests.conftest import ROOT
from tests.guest import bare

KERNEL = ROOT / "build/irq-time-kernel"
LIMIT = 0.25
SCRIPT = """
for planted in 0 1; do
    kerntax-record --passes bare,ledger --runs 20 -o $planted -- planted softirq $planted
done
"""


def main():
    subprocess.run([ROOT / "scripts/install-packages.sh", "kernel-build"], check=True)
    subprocess.run([ROOT / "scripts/build-kernel.sh", KERNEL, "IRQ_TIME_ACCOUNTING"], check=True)
    programs = [ROOT / "build/kerntax-record", ROOT / "build/programs/planted"]
    with tempfile.TemporaryDirectory() as name:
        guest = bare.run(
            find_kernel(str(KERNEL)),
            SCRIPT,
            Path(name, "guest"),
            programs=programs,
            arguments=["tsc=reliable"],
            timeout_s=900,
        )
        study = load_study([(side, guest.results / side) for side in "01"])
        found = compare_modes(study).comparisons[0].attribution
        before, after = (mode.runs_of("bare")["cpu_ns"].mean() for mode in study.recorded)
    low, high = (end / found.cpu_delta_ns for end in found.unexplained_ns_ci)
    share = found.unexplained_ns / found.cpu_delta_ns
    print("| Extra CPU time | As the kernel reports it | Unexplained |")
    print(
        f"| {duration(found.cpu_delta_ns)} | {duration(after - before)} "
        f"| {share:.0%} ({low:.0%} to {high:.0%}) |"
    )
    return abs(share) > LIMIT or after - before > 0.9 * found.cpu_delta_ns


if __name__ == "__main__":
    sys.exit(main())
