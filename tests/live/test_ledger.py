"""The ledger's counts and states, on workloads whose events are known."""

import ctypes
import os
import subprocess

import pytest

from tests.ledgers import (
    EVENTS,
    assert_each_munmap_flushed,
    assert_filters_are_kernel_time,
    assert_preempter_is_exact,
    assert_states_add_up,
    count,
    pausable,
    time_ns,
    with_filters,
)
from tests.live.conftest import ONE_CPU, PROGRAMS, WORKLOADS, needs_two_cpus

PRIME = 10007
ADDR_NO_RANDOMIZE = 0x40000


@pytest.mark.quick
@pytest.mark.parametrize(
    ("action", "calls", "threads"),
    [
        ("syscalls", 1, 1),
        ("threads", 3, 3),
        ("forks", 4, 4),
        ("exec_from_thread", 3, 2),
        ("signals", 1, 1),
        ("seccomp", 1, 1),
        ("int80", 1, 1),
    ],
)
def test_syscalls_are_counted_exactly(record, action, calls, threads):
    recording = record(EVENTS, action, PRIME)
    ledger = recording.ledger()
    assert count(ledger, "syscall", "getppid") == calls * PRIME
    assert count(ledger, "syscall", "rt_sigreturn") == (PRIME if action == "signals" else 0)
    assert count(ledger, "denied") == count(ledger, "denied", "getuid")
    assert count(ledger, "denied") == (PRIME if action == "seccomp" else 0)
    assert len(recording.threads()) == threads
    assert_states_add_up(recording)


def test_perfs_hooks_give_the_same_counts(record):
    environment = os.environ | {"KERNTAX_PERF_HOOKS": "1"}
    options = ["--tick", "syscall:getppid"]
    command = f"{EVENTS} seccomp 1009; {EVENTS} int80 211"
    recording = record("sh", "-c", command, options=options, passes="ledger,tax", env=environment)
    ledger = recording.ledger()
    assert count(ledger, "syscall", "getppid") == 1009 + 211 + 1, "the shell makes one"
    assert count(ledger, "denied") == count(ledger, "denied", "getuid") == 1009
    assert len(recording.ticks()) == 1008 + 210
    assert "getppid" in set(recording.samples()["name"])
    assert_states_add_up(recording)


def test_counts_are_exact_when_a_task_preempts_others_in_their_probes(record):
    if subprocess.run(["chrt", "--fifo", "1", "true"], capture_output=True).returncode:
        pytest.skip("hardware lacks real-time scheduling in this cgroup")
    recording = record(EVENTS, "preempts", 211, options=["--cpus", ONE_CPU, "--user", "root"])
    assert_preempter_is_exact(recording, 211)


def test_a_seccomp_filter_is_kernel_time(record):
    assert_filters_are_kernel_time(record(EVENTS, "slow_filter", 20011))


def test_a_filtered_task_keeps_its_user_time(record):
    ledger = with_filters(record(EVENTS, "filtered_compute", 100_000_000))
    assert time_ns(ledger, "user") > 10 * time_ns(ledger, "kernel", "seccomp")


def test_a_32_bit_program_has_its_own_syscall_names(record):
    ledger = record(PROGRAMS / "i386").ledger()
    calls = ledger[ledger["kind"] == "syscall"].groupby("name", observed=True)["count"].sum()
    assert calls[calls > 0].to_dict() == {"getppid": 1009, "getuid": 211, "exit": 1}


def test_a_workload_in_a_pid_namespace(record):
    recording = record("unshare", "--pid", "--fork", EVENTS, "threads", PRIME)
    assert count(recording.ledger(), "syscall", "getppid") == 3 * PRIME
    threads = recording.threads().query("process == 'events'")
    assert sorted(threads["own_tid"]) == [1, 2, 3]
    assert threads["tid"].min() > 3


def test_a_recorder_in_a_pid_namespace(record, tmp_path):
    script = tmp_path / "in-namespace"
    inside = f'exec unshare --pid --fork --mount-proc {PROGRAMS.parent}/kerntax-record "$@"'
    script.write_text(f"#!/bin/sh\n{inside}\n")
    script.chmod(0o755)
    recording = record(EVENTS, "forks", PRIME, program=script)
    assert count(recording.ledger(), "syscall", "getppid") == 4 * PRIME
    assert recording.threads()["pid"].between(2, 20).all()


def test_faults_are_counted_exactly(record):
    # Without address randomisation, starting the program takes the same faults every time.
    fixed = {"preexec_fn": lambda: ctypes.CDLL(None).personality(ADDR_NO_RANDOMIZE)}
    few, many = (record(EVENTS, "faults", f"{n:05}", **fixed).ledger() for n in (0, PRIME))
    in_pages = [ledger[ledger["from_user"]] for ledger in (few, many)]
    assert count(in_pages[1], "fault", "minor") - count(in_pages[0], "fault", "minor") == PRIME
    assert count(many, "fault", "other") == 0


def test_a_failed_fault_ends_before_its_handler(record):
    recording = record(EVENTS, "failed_faults", 211)
    ledger = recording.ledger()
    assert count(ledger, "fault", "other") == 211
    assert time_ns(ledger, "user") > 3 * time_ns(ledger, "fault", "other")
    assert_states_add_up(recording)


def test_major_faults(record, tmp_path):
    on_disk = PROGRAMS.parent / tmp_path.name  # /tmp may be in memory
    on_disk.mkdir()
    try:
        recording = record(EVENTS, "major_faults", 101, cwd=on_disk)
    finally:
        (on_disk / "pages").unlink(missing_ok=True)
        on_disk.rmdir()
    assert count(recording.ledger(), "fault", "major") == 101
    assert_states_add_up(recording)


def test_counts_stay_exact_under_a_storm_of_interrupts(record):
    recording = record(EVENTS, "storm", 100003)
    ledger = recording.ledger()
    assert count(ledger, "irq", "local_timer") > 500
    assert count(ledger, "syscall", "getppid") == 100003
    assert 100003 <= count(ledger, "fault", "minor") < 100003 + 100
    assert count(ledger, "fault", "other") == count(ledger, "denied") == 0
    assert_states_add_up(recording)


def test_only_interrupts_of_user_code_are_crossings(record):
    def crossing_share(*command):
        ledger = record(*command).ledger()
        return count(ledger[ledger["from_user"]], "irq") / count(ledger, "irq")

    assert crossing_share(EVENTS, "compute", 200_000_000) > 0.7
    assert crossing_share("dd", "if=/dev/urandom", "of=/dev/null", "bs=16M", "count=8") < 0.3


def perf_stat(*command):
    """A command line that runs `command` under perf stat, which prints to standard error."""
    events = "raw_syscalls:sys_enter,page-faults,context-switches"
    script = f'mount -t tracefs none /sys/kernel/tracing; exec perf stat -x, -e {events} "$@"'
    return ["unshare", "--mount", "sh", "-c", script, "sh", *map(str, command)]


def perf_counts(output):
    rows = (line.split(",") for line in output.splitlines())
    return {row[2]: int(row[0]) for row in rows if len(row) > 2}


def test_perf_stat_agrees_on_syscalls_and_faults(record):
    for action in "signals", "seccomp", "faults":
        command = EVENTS, action, PRIME
        printed = subprocess.run(perf_stat(*command), capture_output=True, text=True, check=True)
        theirs, ours = perf_counts(printed.stderr), record(*command).ledger()
        assert count(ours, "syscall") == theirs["raw_syscalls:sys_enter"]
        # Where the stack begins within its page is random.
        assert count(ours, "fault") == pytest.approx(theirs["page-faults"], abs=4)


def test_perf_stat_agrees_on_switches(record):
    # Preemptions differ from run to run, so both tools watch the same one.
    recording = record(*perf_stat(WORKLOADS / "ping_pong", 1009), options=["--cpus", ONE_CPU])
    theirs = perf_counts(recording.output(0).decode())["context-switches"]
    ledger, threads = recording.ledger(), recording.threads().query("process == 'ping_pong'")
    ours = count(ledger[ledger["thread"].isin(threads["thread"])], "switch", "mm", "thread")
    assert theirs >= 2 * 1008  # the first and last round trip may each save a switch
    # We also see each process start, perf's child wait for its exec, and the rest of each exit.
    assert theirs + 2 <= ours <= theirs + 15


def test_a_threads_states_fill_the_run(record):
    """The run is timed by its parent, so this does not rest on the ledger's own clock."""
    recording = record(EVENTS, "sleeps", 1009)
    ledger = recording.ledger()
    assert ledger["time_ns"].sum() == pytest.approx(recording.runs["time_ns"][0], rel=0.03)
    assert count(ledger, "syscall", "clock_nanosleep") == 1009
    assert_states_add_up(recording)


def test_a_sleeping_read_is_blocked_and_names_its_waker(record):
    ledger = record(EVENTS, "sleeping_read", 300).ledger()
    assert time_ns(ledger, "blocked", "read") > 250e6
    assert time_ns(ledger, "syscall", "read") < 30e6
    blocked = ledger[ledger["kind"] == "blocked"]
    wakers = dict(zip(blocked["name"], blocked["other"], strict=True))
    assert wakers["read"] == "late-writer"
    assert wakers["clock_nanosleep"].startswith(("irq: ", "softirq: "))


def test_a_wait_is_divided_between_the_task_that_preempts_and_the_one_that_follows(record):
    recording = record(PROGRAMS / "relay", 20, options=["--cpus", ONE_CPU])
    (thread,) = recording.threads().query("name == 'relay'")["thread"]
    waits = recording.ledger().query(f"thread == {thread} and other == 'preempted'")
    assert count(waits, "runqueue", "brief") > 5
    assert time_ns(waits, "runqueue", "lengthy") > 3 * time_ns(waits, "runqueue", "brief")
    assert_states_add_up(recording)


@pytest.mark.alone
def test_a_busy_process_outside_the_tree_adds_no_rows(record):
    busy = ["taskset", "-c", ONE_CPU, WORKLOADS / "syscalls", str(10**12)]
    with subprocess.Popen(busy) as outsider:
        try:
            recording = record(EVENTS, "compute", 100_000_000, options=["--cpus", ONE_CPU])
        finally:
            outsider.kill()
    ledger = recording.ledger()
    assert recording.threads()["name"].tolist() == ["events"]
    assert count(ledger, "syscall", "getppid") == 0
    assert count(ledger, "runqueue", "syscalls") > 0, "it shows only as who ran instead"
    assert count(ledger, "switch", "out") > 0
    assert set(ledger["cpu"]) == {int(ONE_CPU)}
    assert_states_add_up(recording)


@pytest.mark.alone
@needs_two_cpus
def test_munmap_across_cpus_shows_shootdowns_and_their_interrupts(record):
    recording = record(EVENTS, "shootdowns", 1009)
    ledger = recording.ledger()
    sent = ledger[(ledger["kind"] == "tlb") & (ledger["name"] == "ipi_sent")]
    if "unseen-flushes" in {warning.code for warning in recording.manifest.warnings}:
        pytest.skip("hardware lacks TLB interrupts: it broadcasts with INVLPGB")
    assert_each_munmap_flushed(ledger, 1009)
    assert 900 <= count(ledger, "tlb", "shootdown") <= 1009 + 10
    assert count(ledger, "irq", "call_function") >= count(ledger, "tlb", "shootdown")
    assert time_ns(ledger, "tlb", "shootdown") > 0
    receivers = ledger[ledger["name"] == "shootdown"].groupby("thread")["count"].sum()
    assert receivers.idxmax() != sent.groupby("thread")["count"].sum().idxmax()


def test_rows_grow_with_time_and_not_with_events(record):
    recording = record(EVENTS, "syscalls", 1_000_003)
    assert len(recording.ledger()) < 100 + 30 * recording.runs["time_ns"][0] / 100e6


def test_a_fault_during_which_a_block_fills_up_keeps_its_time_in_that_block(record):
    assert_states_add_up(record(EVENTS, "many_states", 100))


def test_resolution_zero_keeps_every_span_in_order(record):
    recording = record(EVENTS, "signals", 1009, options=["--resolution", 0])
    spans = recording.ledger().query("time_ns > 0").sort_values("start_ns")
    assert (spans["time_ns"] == spans["end_ns"] - spans["start_ns"]).all()
    assert (spans["start_ns"].to_numpy()[1:] == spans["end_ns"].to_numpy()[:-1]).all()
    assert (spans["name"] == "getppid").sum() >= 1009


def test_thousands_of_threads_and_processes(record):
    for action, number in ("many_threads", 5003), ("many_processes", 20011):
        recording = record(EVENTS, action, number)
        assert count(recording.ledger(), "syscall", "getppid") == number
        assert len(recording.threads()) == number + 1
        assert_states_add_up(recording)


def test_threads_beyond_the_limit_are_counted_as_lost(record, kerntax):
    recording = record(EVENTS, "many_threads", 101, options=["--max-threads", 50])
    assert len(recording.threads()) == 50
    assert recording.runs["losses"][0] == {"threads": 52}
    assert "--max-threads" in kerntax("report", recording.path).stdout


def test_with_a_tiny_buffer_delivered_and_lost_make_up_what_happened(record, kerntax, tmp_path):
    options = ["--resolution", 0, "--buffer", "4K", "--user", "root"]
    recording = record(EVENTS, "unread", 100003, options=options, program=pausable(tmp_path))
    ledger, lost = recording.ledger(), recording.runs["losses"][0]["events"]
    delivered = count(ledger, "syscall", "getppid")
    assert 0 < delivered < 100003
    # The lost events also hold the few faults, interrupts and switches.
    assert 100003 <= delivered + lost < 100003 + 3000
    assert 0 < count(ledger, "lost") <= lost
    assert "warning (lost-events)" in kerntax("report", recording.path).stdout
