"""Work for kworkers, waits for locks and the kernel's counters, against planted counts."""

import re
import subprocess
from pathlib import Path

import pytest

import kerntax
from tests.ledgers import assert_states_add_up, count
from tests.live.conftest import CPUS, ONE_CPU, PROGRAMS, RECORDER, needs_two_cpus
from tests.live.processes import kworkers_ns
from tests.live.run_lines import once, with_mounts, written

WORK = PROGRAMS / "kernel_work"
ITEM, DELAYED_ITEM = "flush_to_ldisc", "fsnotify_mark_destroy_workfn"
MUTEX = "mutex in n_tty_read"
MUTEX_HELD_NS = 5e6


def totals(folder, key, mode=None):
    rows = kerntax.report(folder).attrs[key]
    return {row["name"]: row for row in rows if mode in (None, row["mode"])}


@pytest.fixture(scope="module")
def planted(recorder, tmp_path_factory):
    folder = tmp_path_factory.mktemp("planted") / "out"
    actions = "lines", 1009, "watches", 7, "mutex", 13, "mappings", 50
    recorder(*once(folder, "bare,ledger,sample"), "--", WORK, *actions)
    return folder


def test_each_work_item_is_counted_and_the_ledger_is_as_it_was(planted):
    assert totals(planted, "kworkers")[ITEM]["count"] == 1009 + 13
    recording = kerntax.open_recording(planted)
    assert count(recording.ledger(), "syscall", "write") == 1009 + 13
    assert not recording.runs["lost"].any()
    assert_states_add_up(recording)


def test_the_ledger_takes_out_the_probe_on_each_queueing(planted):
    writes = kerntax.open_recording(planted).ledger().query("kind == 'syscall' and name == 'write'")
    assert writes["probes"].sum() >= 2 * writes["count"].sum()


def test_delayed_work_is_counted(planted):
    delayed = totals(planted, "kworkers")[DELAYED_ITEM]
    assert 5 <= delayed["count"] <= 7  # it is one item for the machine, so others may come first


def test_a_kworkers_sleep_is_not_its_time(recorder, tmp_path):
    """cleanup_net mostly waits for RCU. The scheduler's account of all kworkers is the limit."""
    before = kworkers_ns()
    script = "for i in 1 2 3 4 5; do unshare --net true; sleep 0.1; done"
    recorder(*once(tmp_path / "out", "ledger"), "--", "sh", "-ec", script)
    all_ns = sum(time_ns - before.get(task, 0) for task, time_ns in kworkers_ns().items())
    assert 0 < totals(tmp_path / "out", "kworkers")["cleanup_net"]["time_ns"] < 2 * all_ns


def test_waits_for_a_lock_are_counted_and_timed(planted):
    mutex = totals(planted, "locks")[MUTEX]
    sampled_ns = kerntax.open_recording(planted).runs.set_index("pass").at["sample", "time_ns"]
    assert mutex["count"] == 13
    assert 13 * MUTEX_HELD_NS <= mutex["time_ns"] < sampled_ns


@needs_two_cpus
def test_mmap_lock_has_its_name(planted):
    assert "rwsem:W" in totals(planted, "locks")["mmap_lock"]["types"]


def test_no_address_and_no_gauge_is_stored(planted):
    assert not re.search(r"0x|ffff[0-9a-f]{8}|\d{20}", (planted / "runs.jsonl").read_text())
    names = set(written(planted).manifest["system_counters"])
    assert {"pgfault", "nr_dirtied", "nr_written"} <= names
    assert not names & {"nr_free_pages", "nr_dirty", "nr_dirty_threshold", "workingset_nodes"}


def test_the_report_shows_them(planted, kerntax):
    text = kerntax("report", planted).stdout
    assert re.search(rf"Kworkers: .*{ITEM} .* 1,022 .*{MUTEX} .* 13 ", text, re.DOTALL)


def test_a_neighbours_work_is_left_out_though_its_timers_land_on_the_workload(recorder, tmp_path):
    neighbour = f"while {WORK} lines 20 watches 1 mutex 1; do :; done"
    options = "--cpus", ONE_CPU, "--background", neighbour
    recorder(*once(tmp_path / "out", "ledger,sample"), *options, "--", WORK, "spin", 400)
    assert not {ITEM, DELAYED_ITEM} & set(totals(tmp_path / "out", "kworkers"))
    assert MUTEX not in totals(tmp_path / "out", "locks")


def test_what_a_server_does_before_its_client_starts_is_left_out(recorder, tmp_path):
    server = f"{WORK} lines 50; touch {tmp_path}/ready; exec sleep 100"
    options = "--server", server, "--ready", f"test -e {tmp_path}/ready"
    recorder(*once(tmp_path / "out", "ledger"), *options, "--", WORK, "lines", 7)
    assert totals(tmp_path / "out", "kworkers")[ITEM]["count"] == 7


def test_sides_in_slices_keep_their_own_totals(recorder, tmp_path):
    sides = [f"--command=a={WORK} lines 701", f"--command=b={WORK} lines 2003 mutex 5"]
    out = tmp_path / "out"
    recorder("-o", out, "--pairing", "slices", "--runs", 1, "--no-calibration", *sides)
    assert [totals(out, "kworkers", side)[ITEM]["count"] for side in "ab"] == [701, 2008]
    assert MUTEX not in totals(out, "locks", "a")
    assert MUTEX in totals(out, "locks", "b")  # a freeze that wakes its holder splits a wait
    runs = written(out).runs
    assert {run["pass"] for run in runs if "system" in run} == {"whole"}


def test_an_attached_recording_has_all_three(recorder, tmp_path):
    script = f"while {WORK} lines 100 mutex 2; do :; done"
    with subprocess.Popen(["sh", "-c", script]) as shell:
        try:
            options = "--no-calibration", "--duration", "500ms", "-p", shell.pid
            recorder("-o", tmp_path / "out", *options)
        finally:
            shell.kill()
    recording = kerntax.open_recording(tmp_path / "out")
    writes = count(recording.ledger(), "syscall", "write")
    assert writes > 100
    assert totals(tmp_path / "out", "kworkers")[ITEM]["count"] == pytest.approx(writes, abs=102)
    assert totals(tmp_path / "out", "locks")[MUTEX]["count"] >= 2
    assert recording.runs.at[0, "system"]["pgfault"] > 0


def test_the_counters_rise_by_at_least_what_the_run_does(recorder, tmp_path):
    recorder(*once(tmp_path / "out"), "--", WORK, "small-pages", 8)
    rises = written(tmp_path / "out").runs[0]["system"]
    since_boot = dict(line.split() for line in Path("/proc/vmstat").read_text().splitlines())
    assert 8 * 512 <= rises["pgfault"] < int(since_boot["pgfault"]) / 2


def recorded_with(mounts, folder, *command):
    line = with_mounts(mounts, RECORDER, *once(folder), "--cpus", ONE_CPU, "--", *command)
    subprocess.run(line, check=True, capture_output=True)
    return written(folder)


@pytest.fixture
def empty(root, tmp_path):
    (tmp_path / "empty").mkdir()
    return tmp_path / "empty"


def test_the_frequency_is_the_tscs_where_both_its_counters_run_at_that_rate(empty, tmp_path):
    events = Path("/sys/bus/event_source/devices/msr/events")
    if not events.is_dir():
        pytest.skip("hardware lacks the msr PMU")
    for name in "tsc", "aperf", "mperf":
        (empty / name).write_text((events / "tsc").read_text())
    khz = recorded_with({events: empty}, tmp_path / "out", WORK, "spin", 50).runs[0][
        "frequency_khz"
    ]
    # The kernel calibrates its delay loop from the TSC, at two BogoMIPS for each MHz.
    bogomips = float(re.search(r"bogomips\s*: (\S+)", Path("/proc/cpuinfo").read_text())[1])
    assert khz == pytest.approx(500 * bogomips, rel=0.05)


def test_without_those_counters_the_frequency_comes_from_cpufreq(empty, tmp_path):
    cpu = tmp_path / "cpu"
    (cpu / "cpufreq/stats").mkdir(parents=True)
    (cpu / "cpufreq/stats/time_in_state").write_text("3000000 50\n1000000 900\n")
    later = f"printf '3000000 80\\n1000000 910\\n' > {cpu}/cpufreq/stats/time_in_state"
    mounts = {f"/sys/devices/system/cpu/cpu{CPUS[-1]}": cpu, "/sys/bus/event_source/devices": empty}
    mounts |= {"/proc/pressure": empty} if Path("/proc/pressure").is_dir() else {}
    result = recorded_with(mounts, tmp_path / "out", "sh", "-c", later)
    assert result.runs[0]["frequency_khz"] == 2_500_000
    assert not [name for name in result.manifest["system_counters"] if "pressure" in name]
