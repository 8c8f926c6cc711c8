"""The ledger on Debian's kernels, and what only a guest may try: everything at once, lockdown."""

import json

import pytest

from kerntax import open_recording
from tests.conftest import ROOT
from tests.guest.big_machine import PEAK, peak_mb
from tests.ledgers import (
    EVENTS,
    assert_each_munmap_flushed,
    assert_filters_are_kernel_time,
    assert_sides_keep_their_counts,
    assert_states_add_up,
    count,
)

PROGRAMS = [ROOT / "build" / "kerntax-record", EVENTS, EVENTS.with_name("i386")]
RECORD = "kerntax-record --runs 1 --warmup 0 --no-calibration --max-threads 1024"
CALLS = {"threads": 3, "forks": 4, "exec_from_thread": 3, "signals": 1, "seccomp": 1}


@pytest.fixture(scope="module")
def results(each_kernel, bare_guest):
    every_action = "; ".join(f"$events {action} 211" for action in CALLS)
    script = f"""
        export events=$(which events)
        {RECORD} --passes ledger,sample,tax,offcpu -o counts -- sh -ec '{every_action}; i386; exit'
        STORM_NS=500000 {RECORD} --passes ledger -o storm -- events storm 60013
        {RECORD} --passes ledger -o filter -- events slow_filter 5003
        {RECORD} --passes ledger -o shootdowns -- events shootdowns 101
        {RECORD} --passes ledger -o sliced --pairing slices --warmup 1 \\
            --command 'a=events syscalls 3001' --command 'b=events syscalls 6007 > printed'
        {RECORD} --passes ledger -o offline --cpus 1 -- sh -c \\
            'events syscalls 211; echo 0 > /sys/devices/system/cpu/cpu1/online; events syscalls 211'
        {RECORD} --mode ssbd -o refused -- true 2> refused.txt || true
    """
    return bare_guest(each_kernel, script, programs=PROGRAMS, cpus=2).results


def test_counts_are_exact(results):
    recording = open_recording(results / "counts")
    ledger, threads = recording.ledger(), recording.threads()
    ours = ledger[ledger["thread"].isin(threads.query("process != 'sh'")["thread"])]
    assert count(ours, "syscall", "getppid") == 211 * sum(CALLS.values()) + 1009
    assert count(ours, "denied", "getuid") == 211
    assert_states_add_up(recording)
    assert set(recording.runs["pass"][recording.samples()["run"]]) == {"sample", "tax", "offcpu"}


def test_counts_stay_exact_under_a_storm_of_interrupts(results):
    recording = open_recording(results / "storm")
    ledger = recording.ledger()
    assert count(ledger, "irq", "local_timer") > 500
    assert count(ledger, "syscall", "getppid") == 60013
    assert 60013 <= count(ledger, "fault", "minor") < 60013 + 100
    assert_states_add_up(recording)


def test_a_seccomp_filter_is_kernel_time(results):
    assert_filters_are_kernel_time(open_recording(results / "filter"))


def test_shootdowns(results):
    ledger = open_recording(results / "shootdowns").ledger()
    assert_each_munmap_flushed(ledger, 101)
    assert count(ledger, "irq", "call_function") >= count(ledger, "tlb", "shootdown") > 80


def test_sides_in_slices_keep_their_own_counts(results):
    assert_sides_keep_their_counts(open_recording(results / "sliced"))


def test_a_cpu_that_goes_offline_under_the_workload(results):
    recording = open_recording(results / "offline")
    calls = recording.ledger().query("name == 'getppid'").groupby("cpu")["count"].sum()
    assert calls[0] == 211 and calls[1] >= 211
    assert_states_add_up(recording)


def test_a_mode_that_the_cpu_lacks_is_an_error(results):
    assert "mode ssbd did not take effect" in (results / "refused.txt").read_text()
    assert not (results / "refused").exists()


def test_lockdown_gets_its_remedy(kernel, bare_guest):
    script = f"""
        mount -t securityfs none /sys/kernel/security || true
        echo confidentiality > /sys/kernel/security/lockdown
        {RECORD} -o out -- true
    """
    outcome = bare_guest(kernel, script, programs=PROGRAMS, check=False)
    assert outcome.status == 1
    assert "boot with lockdown=integrity" in outcome.output
    assert not (outcome.results / "out").exists()


@pytest.fixture(scope="module")
def sixteen_cpus(kernels, bare_guest):
    script = f"""{PEAK}
        peak shared --passes ledger,sample --resolution 0 -- sh -ec '
            for cpu in 0 4 9 15; do taskset -c $cpu events syscalls 1009 & done
            for cpu in 0 4 9 15; do taskset -c $cpu events compute 20000000 & done
            wait'
        (while true; do events forks 100; events compute 1000000; sleep 0.3; done) &
        kerntax-record -a --duration 5s --no-calibration --max-threads 1024 -o out
    """
    return bare_guest(kernels[-1], script, programs=PROGRAMS, cpus=16).results


@pytest.mark.alone
def test_cpus_share_rings_where_their_own_would_take_512_mb(sixteen_cpus):
    recording = open_recording(sixteen_cpus / "shared")
    ledger, threads = recording.ledger(), recording.threads()
    ours = ledger[ledger["thread"].isin(threads.query("process == 'events'")["thread"])]
    calls = ours.query("name == 'getppid'").groupby("cpu")["count"].sum()
    assert calls.to_dict() == dict.fromkeys([0, 4, 9, 15], 1009)
    assert set(recording.samples()["cpu"]) >= {0, 4, 9, 15}
    assert_states_add_up(recording)
    assert 128 < peak_mb(sixteen_cpus, "shared") < 300


@pytest.mark.alone
def test_with_all_cpus_each_ones_states_add_up_to_the_elapsed_time(sixteen_cpus, kerntax):
    recording = open_recording(sixteen_cpus / "out")
    (mode,) = json.loads(kerntax("report", "--json", recording.path).stdout)["modes"].values()
    cpus = mode["by"]["cpu"]
    assert [cpu["name"] for cpu in cpus] == [str(number) for number in range(16)]
    for cpu in cpus:
        assert cpu["traced_ns"] == pytest.approx(recording.runs["time_ns"][0], rel=0.02)
    assert mode["lost"] == 0
    processes = {process["name"]: process for process in mode["by"]["process"]}
    assert processes["(idle)"]["threads"] == 16
    assert processes["(idle)"]["irq_count"] > 100
    assert processes["events"]["syscall_count"] > 400
