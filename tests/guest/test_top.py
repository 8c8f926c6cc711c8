"""`kerntax top`'s counters without a filter, which the live tests never run."""

import json

from tests.conftest import ROOT

SCRIPT = """
mkdir /sys/fs/cgroup/job
stat -c %i /sys/fs/cgroup/job >cgroup
sh -c 'echo $$ >/sys/fs/cgroup/job/cgroup.procs; exec syscalls 1000000000' &
echo $! >pid
kerntax-record --count --intervals 3 --duty 50 >everything
"""


def test_the_whole_machine_is_counted(each_kernel, bare_guest):
    programs = [ROOT / "build/kerntax-record", ROOT / "build/workloads/syscalls"]
    results = bare_guest(each_kernel, SCRIPT, programs=programs, cpus=2).results
    _, *windows = map(json.loads, (results / "everything").read_text().splitlines())
    rows = [row for window in windows for row in window["rows"]]
    busiest = max(rows, key=lambda row: row["syscalls"])
    pid, cgroup = (int((results / name).read_text()) for name in ("pid", "cgroup"))
    assert (busiest["name"], busiest["pid"], busiest["cgroup"]) == ("syscalls", pid, cgroup)
    assert busiest["irqs"] > 0
    idle = [row for row in rows if row["pid"] == 0]
    assert sum(row["irqs"] for row in idle) > 0
    assert not any(row["syscalls"] or row["user_irqs"] for row in idle)
    assert not any(window["dropped"] for window in windows)
