"""The arm64 recorder, in one boot of a CPU that has pointer authentication and a PMU."""

import json
from statistics import median

import pandas as pd
import pytest

from kerntax import open_recording
from kerntax.explain.ticks.ledger import tick_ledger
from kerntax.recording import load_modes
from tests.chains import CUT_SHORT, WHOLE, check_chains, check_other_passes
from tests.conftest import ROOT
from tests.ledgers import assert_states_add_up, count, time_ns

BUILD = ROOT / "build" / "arm64"
PROGRAMS = [
    BUILD / "kerntax-record",
    *(BUILD / "programs" / name for name in ("events", "arm32", "chains", "counted_ticks")),
    BUILD / "workloads" / "ping_pong",
]
LIBRARIES = {
    path: BUILD / "sysroot" / path
    for path in ("lib/ld-linux-aarch64.so.1", "lib/aarch64-linux-gnu/libc.so.6")
}
ONCE = "kerntax-record --runs 1 --warmup 0 --max-threads 256"
RECORD = f"{ONCE} --no-calibration"
CALLS = {"threads": 3, "forks": 4, "exec_from_thread": 3, "signals": 1, "seccomp": 1}
OTHERS = {
    "faults": 2003,
    "failed_faults": 53,
    "storm": 5003,
    "slow_filter": 4003,
    "preempts": 101,
    "sleeps": 31,
    "compute": 20000000,
}
CHAINS = [case for case in (*WHOLE, *CUT_SHORT) if "deep" not in case]  # too slow to set up
# Loading the probes takes seconds here, so actions share a recording, each under its own name.
SCRIPT = f"""
    for action in {" ".join(CALLS | OTHERS)}; do ln -s /bin/events /tmp/$action; done
    cat > /tmp/all <<END
        {"; ".join(f"/tmp/{action} {action} 211" for action in CALLS)}
        {"; ".join(f"/tmp/{action} {action} {amount}" for action, amount in OTHERS.items())}
        arm32; ping_pong 1009; true
END
    {RECORD} --passes ledger -o counts --cpus 1 -- env STORM_NS=500000 sh -e /tmp/all
    echo 0 > /proc/sys/kernel/perf_cpu_time_max_percent
    {RECORD} --passes sample,tax,offcpu --frequency 499 -o chains -- \\
        env LD_BIND_NOW=1 chains 120 asleep {" ".join(CHAINS)}
    {RECORD} --passes counters --counters cycles:u,cycles:k,page-faults --pairing rounds \\
        -o counters \\
        --command 'user=events compute 100000000' --command 'kernel=events faults 20011'
    {RECORD} --passes ledger -o sliced --pairing slices --warmup 1 \\
        --command 'a=events syscalls 30011' --command 'b=events syscalls 60013 > printed'
    {ONCE} --passes ledger --tick uprobe:/bin/counted_ticks:begin_tick -o ticks --cpus 1 -- \\
        counted_ticks 35 1 1
    taskset -c 1 ping_pong 1000000000 &
    kerntax-record --count --intervals 2 --interval 300ms --duty 100 > top
    kill $!
"""


@pytest.fixture(scope="module")
def results(arm64_kernel, bare_guest):
    if not all(program.exists() for program in PROGRAMS):
        pytest.skip("the arm64 programs are not built: run `make arm64-programs`")
    options = {"cpu": "max,pauth-impdef=on", "cpus": 2, "arguments": ["kpti=0"], "timeout_s": 580}
    return bare_guest(arm64_kernel, SCRIPT, programs=PROGRAMS, files=LIBRARIES, **options).results


@pytest.fixture(scope="module")
def counts(results):
    return open_recording(results / "counts")


def ledger_of(recording, process):
    ledger, threads = recording.ledger(), recording.threads()
    return ledger[ledger["thread"].isin(threads[threads["process"] == process]["thread"])]


@pytest.mark.parametrize("action", CALLS)
def test_syscalls_equal_the_planted_ones(counts, action):
    assert count(ledger_of(counts, action[:15]), "syscall", "getppid") == 211 * CALLS[action]


def test_states_add_up(counts):
    assert_states_add_up(counts)


def test_a_32_bit_program_has_its_own_names(counts):
    calls = ledger_of(counts, "arm32").query("kind == 'syscall' and count > 0")
    by_name = calls.groupby("name", observed=True)["count"].sum()
    assert (by_name["getppid"], by_name["getuid"], by_name["exit"]) == (1009, 211, 1)


def test_denied_calls(counts):
    assert count(ledger_of(counts, "seccomp"), "denied", "getuid") == 211
    assert count(counts.ledger(), "denied") == 211


def test_faults_equal_the_planted_ones(counts):
    ledger, start_up = ledger_of(counts, "faults"), ledger_of(counts, "signals")
    planted = count(ledger[ledger["from_user"]], "fault") - count(
        start_up[start_up["from_user"]], "fault"
    )
    assert planted == pytest.approx(2003, abs=5)  # where the stack lies moves a few
    assert count(ledger_of(counts, "failed_faults"), "fault", "other") == 53


def test_counts_stay_exact_under_preemption(counts):
    (thread,) = counts.threads().query("name == 'preempter'")["thread"]
    own = counts.ledger().query(f"thread == {thread}")
    assert count(own, "syscall", "getppid") == count(own, "syscall", "getcwd") == 101
    assert 101 <= count(own[~own["from_user"]], "fault") <= 111


def test_counts_stay_exact_under_a_storm_of_interrupts(counts):
    ledger = ledger_of(counts, "storm")
    assert count(ledger, "irq", "local_timer") > 20
    assert count(ledger, "syscall", "getppid") == 5003
    assert 5003 <= count(ledger, "fault", "minor") < 5003 + 100


def test_a_sleep_is_ended_by_the_timer(counts):
    sleeps = ledger_of(counts, "sleeps").query("kind == 'blocked' and name == 'clock_nanosleep'")
    assert count(sleeps[sleeps["other"] == "irq: local_timer"], "blocked") > 15


def test_a_new_child_is_not_left_in_its_parents_clone(counts):
    ledger = ledger_of(counts, "threads")
    children = ledger[ledger["thread"] != ledger["thread"].min()]
    assert count(children, "syscall", "getppid") == 2 * 211
    assert time_ns(children, "syscall", "clone", "clone3") == 0


def test_what_cannot_be_seen_is_said(counts):
    manifest = json.loads((counts.path / "manifest.json").read_text())
    assert manifest["architecture"] == "aarch64"
    assert "tlb_flushes" in manifest["unobserved"]
    assert "CPU features: detected" in (counts.path / "machine/kernel-log").read_text()


def test_processes_switch_address_spaces(counts):
    """Twice in each round trip, and more often when a timer preempts one of them."""
    ledger = ledger_of(counts, "ping_pong")
    changes, timers = count(ledger, "switch", "mm"), count(ledger, "irq")
    assert 2 * 1009 - 2 <= changes <= 2 * 1009 + 2 * timers + 10
    assert changes > 10 * count(ledger, "switch", "thread")


def test_threads_share_an_address_space(counts):
    ledger = ledger_of(counts, "preempter")
    assert count(ledger, "switch", "thread") > 50
    assert count(ledger, "switch", "thread") > 5 * count(ledger, "switch", "mm")


def test_only_interrupts_of_user_code_are_entries(counts):
    def share_from_user(process):
        interrupts = ledger_of(counts, process)
        return count(interrupts[interrupts["from_user"]], "irq") / count(interrupts, "irq")

    assert share_from_user("compute") > 0.5 > share_from_user("slow_filter")


def test_a_seccomp_filter_is_kernel_time(counts):
    timers = ledger_of(counts, "slow_filter").query("kind == 'irq' and name == 'local_timer'")
    assert count(timers[timers["other"] == "kernel: seccomp"], "irq") > count(timers, "irq") / 3


def test_each_tick_has_its_planted_counts(results):
    (mode,) = load_modes([(None, results / "ticks")])
    rows = tick_ledger(mode).rows
    calls = rows[rows["own"] & (rows["name"] == "getppid")].groupby("at")["count"].sum()
    assert calls.reindex(range(35), fill_value=0).tolist() == [tick % 7 for tick in range(35)]


def test_samples_of_the_pmu_have_their_true_chains(results):
    recording = open_recording(results / "chains")
    assert set(recording.runs.query("`pass` == 'sample'")["weight_unit"]) == {"cycles"}
    check_chains(recording, CHAINS)
    check_other_passes(recording)


def test_sides_in_slices_keep_their_own_counts(results):
    recording = open_recording(results / "sliced")
    runs = recording.runs.query("`pass` == 'ledger'")
    assert runs["slices"].min() > 1
    calls = [count(recording.ledger([run]), "syscall", "getppid") for run in runs.index]
    assert calls == [30011 + 1, 60013 + 1]  # with the shell's own
    assert any("the file printed" in warning.message for warning in recording.manifest.warnings)


def json_lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def test_the_pmu_counts_user_and_kernel_cycles_apart(results):
    counters = {run["mode"]: run["counters"] for run in json_lines(results / "counters/runs.jsonl")}
    user, kernel = counters["user"], counters["kernel"]
    assert user["cycles:u"] > user["cycles:k"] > 0
    assert kernel["cycles:k"] > kernel["cycles:u"] > 0
    assert kernel["page-faults"] - user["page-faults"] == pytest.approx(20011, abs=10)


def test_the_calibration_sees_its_own_events_and_times_the_replicas(results):
    lines = json_lines(results / "ticks/calibration.jsonl")
    for loop, kind in ("null_syscall", "syscall"), ("fault", "fault"):
        traced = [line for line in lines if line["loop"] == loop and line["traced"]]
        assert {line["ledger"][kind]["count"] - line["iterations"] for line in traced} <= {0, 1, 2}
        assert traced

    def replica_ns(name):
        return median(line["each_ns"] for line in lines if line["loop"].startswith(f"{name} "))

    assert replica_ns("bhb_loop_132") > replica_ns("bhb_loop_8")


def test_top_counts_switches_and_does_not_call_flushes_zero(results):
    _, *windows = json_lines(results / "top")
    rows = [row for window in windows for row in window["rows"]]
    assert {row["tlb_flushes"] for row in rows} == {None}
    players = pd.DataFrame(rows).query("name == 'ping_pong'")
    assert players["syscalls"].sum() > players["mm_switches"].sum() > players["switches"].sum() / 2
    assert not any(window["dropped"] for window in windows)
