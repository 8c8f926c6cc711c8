"""The recorder's memory in a guest that has room for 512 CPUs, while samples pile up unread.

With stacks, the rings and perf's buffers have reached their most at 64 online CPUs. The ledger's
rings alone reach theirs at 128. By calculation, 512 online CPUs take 130 MB for the program and its
maps, 134 for the rings, as much for samples that await their names, and 70 for perf events.
`--sampler perf` maps 8 MiB more for each CPU.

Arguments: [ONLINE-CPUS]
"""

import sys
import tempfile
from pathlib import Path

from kerntax import open_recording
from tests.bench._paired import print_target
from tests.conftest import ROOT
from tests.guest import bare
from tests.guest.big_machine import PEAK, peak_mb
from tests.guest.kernels import unpacked

POSSIBLE_CPUS = 512
CASES = {
    "ledger": "--passes ledger",
    "sample": "--passes sample --frequency 49",
    "tax": "--passes tax",
    "offcpu": "--passes offcpu",
    "every": "--passes ledger,sample,tax,offcpu --frequency 49 --resolution 0",
}
# One process for each ring, with 130 kB of stack. The recorder reads nothing meanwhile.
WORKLOAD = """
kill -STOP $RECORDER_PID
for cpu in 0 1 2 3 4 5 6 7; do taskset -c $cpu chains-static 1500 deep syscalls asleep & done
wait
kill -CONT $RECORDER_PID
"""


def main(online=64):
    kernel = unpacked()[0]  # later ones take no more possible CPUs than the firmware lists
    script = f"{PEAK}\ncat > /tmp/work <<'END'{WORKLOAD}END\n"
    script += "cat /sys/devices/system/cpu/possible > possible\n"
    for name, options in CASES.items():
        script += f"peak {name} {options} -- sh /tmp/work\n"
    programs = [ROOT / "build/kerntax-record", ROOT / "build/programs/chains-static"]
    with tempfile.TemporaryDirectory() as folder:
        results = bare.run(
            kernel,
            script,
            Path(folder),
            programs=programs,
            arguments=[f"possible_cpus={POSSIBLE_CPUS}"],
            cpus=int(online),
            memory_mb=2048,
            timeout_s=1800,
        ).results
        possible = (results / "possible").read_text().strip()
        print(f"Linux {kernel.release}, {online} CPUs online, CPUs {possible} possible")
        for name, options in CASES.items():
            print_target(f"MB with {options[:36]}", peak_mb(results, name), at_most=512)
            recording = open_recording(results / name)
            print(
                f"    {len(recording.samples())} samples, lost {recording.runs['losses'].tolist()}"
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
