"""Locks, work items and schedstat on Debian's kernels, which have symbols for their data."""

import pytest

from kerntax import open_recording
from tests.conftest import ROOT

PROGRAMS = [ROOT / "build" / "kerntax-record", ROOT / "build" / "programs" / "kernel_work"]
RECORD = "kerntax-record --runs 1 --warmup 0 --no-calibration --max-threads 64"
THP = "/sys/kernel/mm/transparent_hugepage/enabled"


@pytest.fixture(scope="module")
def runs(kernels, bare_guest):
    """Turning THP on or off waits for khugepaged with a global mutex held."""
    script = f"""
        mkdir -p /dev/pts; mount -t devpts none /dev/pts || true
        echo 1 > /proc/sys/kernel/sched_schedstats
        echo 'for i in $(seq 10); do echo never > {THP}; echo madvise > {THP}; done' > /tmp/flip
        {RECORD} -o out -- sh -ec \\
            'kernel_work lines 101 watches 2 mutex 3; sh /tmp/flip & sh /tmp/flip; wait'
    """
    results = bare_guest(kernels[-1], script, programs=PROGRAMS, cpus=2).results
    return open_recording(results / "out").runs.set_index("pass")


def counts(rows, key):
    return {row[key]: row["count"] for row in rows}


def test_work_items_are_counted(runs):
    items = counts(runs.at["ledger", "kworkers"], "function")
    assert items["flush_to_ldisc"] == 101 + 3
    assert items["fsnotify_mark_destroy_workfn"] == 2


def test_a_global_lock_has_its_symbol_and_another_its_caller(runs):
    mutexes = [row for row in runs.at["sample", "locks"] if row["type"] == "mutex"]
    assert counts(mutexes, "function")["n_tty_read"] >= 3
    assert counts(mutexes, "lock")["khugepaged_mutex"] > 0


def test_schedstat_has_the_wakeups_and_the_wait_for_a_cpu(runs):
    rises = runs.at["bare", "system"]
    assert rises["schedstat.ttwu_count"] > 101
    assert rises["schedstat.sched_count"] >= rises["schedstat.pcount"] > 101
    assert 0 < rises["schedstat.run_delay"] < 10 * runs.at["bare", "time_ns"]
