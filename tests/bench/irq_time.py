"""Whether the accounts balance on a kernel whose CPU times leave out interrupts.

Debian has no kernel with IRQ_TIME_ACCOUNTING, so one is built in build/, the first time. The
workload sends packets over the loopback device. In one of two recordings, a socket filter makes
the softirq that receives them slow.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

from kerntax.collect.targets.guest.kernel import Kernel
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


def built_kernel():
    """It has what a bare guest needs, which is less than `kerntax run --kernel` asks for."""
    subprocess.run([ROOT / "scripts/install-packages.sh", "kernel-build"], check=True)
    subprocess.run([ROOT / "scripts/build-kernel.sh", KERNEL, "IRQ_TIME_ACCOUNTING"], check=True)
    (modules,) = KERNEL.glob("lib/modules/*")
    image, config = (KERNEL / f"boot/{name}-{modules.name}" for name in ("vmlinuz", "config"))
    return Kernel("irq-time", image, modules.name, config, modules, None)


def main():
    programs = [ROOT / "build/kerntax-record", ROOT / "build/programs/planted"]
    with tempfile.TemporaryDirectory() as name:
        guest = bare.run(
            built_kernel(),
            SCRIPT,
            Path(name, "guest"),
            programs=programs,
            arguments=["tsc=reliable"],
            timeout_s=900,
        )
        study = load_study([(side, guest.results / side) for side in "01"])
        (comparison,) = compare_modes(study).comparisons
        before, after = (mode.runs_of("bare")["cpu_ns"].mean() for mode in study.recorded)
    found, wall_ns = comparison.attribution, comparison.effect.delta_ns
    low, high = (end / found.cpu_delta_ns for end in found.unexplained_ns_ci)
    share = found.unexplained_ns / found.cpu_delta_ns
    times = " | ".join(map(duration, (wall_ns, found.cpu_delta_ns, after - before)))
    print("| Extra wall time | Extra CPU time | As the kernel reports it | Unexplained |")
    print(f"| {times} | {share:.0%} ({low:.0%} to {high:.0%}) |")
    # The interrupts come from the ledger, so only the bare wall time checks them independently.
    return bool(abs(share) > LIMIT or abs(found.cpu_delta_ns / wall_ns - 1) > LIMIT)


if __name__ == "__main__":
    sys.exit(main())
