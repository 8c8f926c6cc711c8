"""Kernel work that has no tracepoint: seccomp filters, and broadcast TLB flushes."""

import pandas as pd
import pytest

from kerntax.model.states import RECORDED_KINDS
from kerntax.recording.seccomp import with_seccomp
from tests.ledgers import time_ns
from tests.unit.recordings import World, write_recording


def thread_rows(run, thread, user_ns, syscall_ns, timers, in_filter):
    return [
        (run, thread, "user", "user", "", user_ns, 0, 9),
        (run, thread, "syscall", "read", "", syscall_ns, 9, 9),
        (run, thread, "blocked", "read", "idle", 10**9, 1, 0),
        (run, thread, "irq", "local_timer", "", 0, timers - in_filter, 0),
        (run, thread, "irq", "local_timer", "kernel: seccomp", 0, in_filter, 0),
    ]


def filter_times(*threads):
    columns = ["run", "thread", "kind", "name", "other", "time_ns", "count", "probes"]
    ledger = pd.DataFrame([row for one in threads for row in thread_rows(*one)], columns=columns)
    kinds = pd.CategoricalDtype(RECORDED_KINDS)
    ledger = ledger.astype({"kind": kinds, "name": "category", "other": "category"})
    split = with_seccomp(ledger)
    for column in "time_ns", "count", "probes":
        assert split.groupby("thread")[column].sum().equals(ledger.groupby("thread")[column].sum())
    return [time_ns(rows, "kernel", "seccomp") for _, rows in split.groupby("thread")]


def test_each_timer_in_a_filter_stands_for_its_runs_period():
    threads = (0, 1, 8000, 2000, 10, 3), (0, 2, 5000, 0, 5, 0), (1, 3, 4000, 0, 2, 1)
    assert filter_times(*threads) == [3000, 0, 2000]


def test_threads_shorter_than_the_period_share_what_one_timer_found():
    missed = [(0, thread, 250, 250, 0, 0) for thread in (2, 3, 4, 5, 6, 7)]
    times = filter_times((0, 1, 250, 250, 1, 1), *missed, (0, 8, 0, 500, 3, 0))
    assert times == [250, *[125] * 6, 0]


def test_a_run_without_timers_keeps_its_user_time():
    assert filter_times((0, 1, 8000, 2000, 0, 0)) == [0]


@pytest.mark.slow
def test_broadcast_flushes_are_never_reported_as_none(kerntax, tmp_path):
    for name, warnings in ("plain", {}), ("broadcast", {"unseen-flushes": "with INVLPGB"}):
        folder = write_recording(tmp_path / name, {"default": World()}, rounds=2, warnings=warnings)
        printed = " ".join(kerntax("report", folder).stdout.split())
        assert "0 TLB flush events" in printed
        assert ("flush events and an unknown number by INVLPGB" in printed) == bool(warnings)
