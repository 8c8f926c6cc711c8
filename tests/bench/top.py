"""What `kerntax top` costs the process that it hurts most: one that makes only null syscalls.

Also how near its rates are to the truth.
"""

import os
import statistics
import subprocess

from tests.live.conftest import ONE_CPU, RECORDER, WORKLOADS
from tests.live.known_calls import FLAT_OUT, PACED, watch_known_calls

CALLS = 1_000_000
ROUNDS = 7


def cpu_seconds(duty):
    command = ["taskset", "-c", ONE_CPU, WORKLOADS / "syscalls", str(CALLS)]
    with subprocess.Popen(
        ["sh", "-c", 'read go; exec "$@"', "sh", *command], stdin=subprocess.PIPE
    ) as workload:
        options = ["--count", "-p", str(workload.pid), "--interval=200ms", f"--duty={duty}"]
        counter = duty and subprocess.Popen([RECORDER, *options], stdout=subprocess.PIPE)
        if counter:
            assert counter.stdout.readline()
        workload.stdin.close()
        usage = os.wait4(workload.pid, 0)[2]
        if counter:
            counter.communicate()
    return usage.ru_utime + usage.ru_stime


def main():
    rounds = [{duty: cpu_seconds(duty) for duty in (0, 10, 100)} for _ in range(ROUNDS)]
    print(f"bare: {statistics.median(one[0] for one in rounds) / CALLS * 1e9:.0f} ns a call")
    for duty in 10, 100:
        ratio = statistics.median(one[duty] / one[0] for one in rounds)
        print(f"--duty {duty}: {ratio:.2f} times the bare CPU time")
    for name, burst in ("flat out", FLAT_OUT), ("paced", PACED):
        true, estimated, scaled = watch_known_calls(burst, 30)
        print(f"{name}: {estimated / true:.2f} of the true count; {scaled / true:.2f} uncorrected")


if __name__ == "__main__":
    main()
