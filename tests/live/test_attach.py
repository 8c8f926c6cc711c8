"""Attaching to processes and cgroups. Each is one that the test itself started or made."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from kerntax import open_recording
from tests.ledgers import EVENTS, count, time_ns
from tests.live.conftest import RECORDER, WORKLOADS
from tests.live.processes import bpf_objects_of, free_port, running, still_loaded, wait_until

PRIME = 10007
KERNTAX = Path(sys.executable).with_name("kerntax")


@contextmanager
def attached(folder, *options, program=(RECORDER, "--progress-lines")):
    """Gives the recorder's process once its window is open, and stops it as Ctrl-C does."""
    command = [*program, "-o", folder, *map(str, options)]
    with running(command, stderr=subprocess.PIPE, text=True) as recorder:
        said = [line := recorder.stderr.readline()]
        while line and "attached: " not in line:
            said.append(line := recorder.stderr.readline())
        assert line, said
        yield recorder
        if recorder.poll() is None:
            recorder.send_signal(signal.SIGINT)
            assert recorder.wait(60) == 0, recorder.stderr.read()


@contextmanager
def shell():
    """Gives a shell's pid, and a function that has it run a line and waits for that to end."""
    with running(["sh"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:

        def run(line):
            print(f"{line}\necho ok", file=process.stdin, flush=True)
            assert process.stdout.readline() == "ok\n"

        run(":")
        yield process.pid, run


@pytest.mark.quick
def test_a_process_that_sleeps_in_a_syscall_and_then_has_children(root, tmp_path):
    with shell() as (pid, run):
        run(f"{EVENTS} syscalls 500")
        with attached(tmp_path / "out", "-p", pid, "--no-calibration"):
            time.sleep(0.3)
            run(f"{EVENTS} forks {PRIME}; {EVENTS} threads {PRIME}")
    recording = open_recording(tmp_path / "out")
    ledger, threads = recording.ledger(), recording.threads()
    assert recording.manifest.complete
    assert recording.runs["pass"].tolist() == ["ledger", "sample"]
    assert count(ledger, "syscall", "getppid") == 7 * PRIME
    assert sorted(threads["process"]) == ["events"] * 7 + ["sh"]
    assert time_ns(ledger, "blocked", "read") > 250e6, "it was in read before we came"
    assert count(ledger, "denied") == 0
    own = ledger[ledger["thread"] == threads.loc[threads["pid"] == pid, "thread"].item()]
    assert own["time_ns"].sum() == pytest.approx(recording.runs["time_ns"][0], rel=0.01)


def threads_below(pid):
    """How many threads the children of a shell have, once they run `events`."""
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    names = (path for child in children for path in Path(f"/proc/{child}/task").glob("*/comm"))
    return sum(name.read_text() == "events\n" for name in names)


def test_threads_and_children_that_are_already_running(recorder, kerntax, tmp_path):
    script = f"{EVENTS} compute {10**13} & {EVENTS} threads {10**12} & wait"
    with running(["sh", "-c", script]) as parent:
        wait_until(lambda: threads_below(parent.pid) == 4)
        options = "--duration", "1s", "--no-calibration", "--frequency", 999
        recorder("-o", tmp_path / "out", "-p", parent.pid, *options)
    recording = open_recording(tmp_path / "out")
    assert len(recording.threads()) == 5
    lifetimes = recording.ledger().groupby("thread")["time_ns"].sum()
    assert lifetimes.to_numpy() == pytest.approx(recording.runs["time_ns"][0], rel=0.01)
    assert count(recording.ledger(), "irq", "kerntax_sampler") == pytest.approx(
        len(recording.samples()), rel=0.3
    )
    folded = kerntax("flame", tmp_path / "out", "--folded", "-o", "-").stdout
    assert "compute" in folded and "do_syscall_64" in folded
    printed = kerntax("report", tmp_path / "out", "--html", tmp_path / "report.html").stdout
    for report in printed, (tmp_path / "report.html").read_text():
        assert "no-bare-pass" in report and "y process" in report


@pytest.fixture
def cgroup(root):
    mounts = (line.split() for line in Path("/proc/self/mounts").read_text().splitlines())
    path = Path(next(m[1] for m in mounts if m[2] == "cgroup2")) / f"kerntax-test-{os.getpid()}"
    (path / "inner").mkdir(parents=True)
    yield path
    wait_until(lambda: "populated 0" in (path / "cgroup.events").read_text())
    (path / "inner").rmdir()
    path.rmdir()


def test_a_cgroup_that_processes_enter_and_leave(cgroup, kerntax, tmp_path):
    with shell() as (_, run), attached(tmp_path / "out", "--cgroup", cgroup, "--no-calibration"):
        run(f"{EVENTS} syscalls 500")
        run(f"echo $$ > {cgroup}/cgroup.procs; {EVENTS} syscalls {PRIME}")
        run(f"echo $$ > {cgroup}/inner/cgroup.procs; {EVENTS} syscalls 1009")
        run(f"echo $$ > {cgroup.parent}/cgroup.procs; {EVENTS} syscalls 500")
    (mode,) = json.loads(kerntax("report", "--json", tmp_path / "out").stdout)["modes"].values()
    calls = {row["name"]: row["count"] for row in mode["ledger"] if row["kind"] == "syscall"}
    assert calls["getppid"] == PRIME + 1009
    by_cgroup = {row["name"]: row["syscall_count"] for row in mode["by"]["cgroup"]}
    assert by_cgroup[f"/{cgroup.name}"] == pytest.approx(PRIME, abs=100)
    assert by_cgroup[f"/{cgroup.name}/inner"] == pytest.approx(1009, abs=100)
    totals = [sum(row["syscall_count"] for row in rows) for rows in mode["by"].values()]
    assert totals == [sum(calls.values())] * 3


def test_the_target_and_the_tick_probe_stay_out_of_the_calibration(recorder, cgroup, tmp_path):
    script = f"echo $$ > {cgroup}/cgroup.procs; exec cat /dev/zero > /dev/null"
    with running(["nice", "sh", "-c", script]):
        wait_until((cgroup / "cgroup.procs").read_text)
        options = "--cgroup", cgroup, "--tick", "syscall:write", "--duration", "0.2s"
        recorder("-o", tmp_path / "out", *options)
    loops = open_recording(tmp_path / "out").calibration()
    traced = loops.query("traced and loop == 'process_ping_pong'")
    assert (traced["syscall_count"] >= 4 * traced["iterations"]).all() and len(traced)


def test_a_process_that_is_named_with_its_parent_counts_once(recorder, tmp_path):
    script = f"{EVENTS} compute {10**13} & echo $!; wait"
    with running(["sh", "-c", script], stdout=subprocess.PIPE) as parent:
        both = f"{parent.pid},{int(parent.stdout.readline())}"
        recorder("-o", tmp_path / "out", "-p", both, "--duration", "0.5s", "--no-calibration")
    recording = open_recording(tmp_path / "out")
    assert 0.5 < recording.runs["cpu_ns"][0] / time_ns(recording.ledger(), "user") < 1.5


def test_nothing_to_attach_to_is_never_zero_cost(recorder, kerntax, cgroup, tmp_path):
    options = "--duration", "0.1s", "--no-calibration"
    empty = recorder("-o", tmp_path / "empty", "--cgroup", cgroup, *options, status=1)
    assert "no thread matched" in empty.stderr
    assert "no finished run" in kerntax("report", tmp_path / "empty", status=2).stderr
    with subprocess.Popen(["true"]) as gone:
        gone.wait()
    missing = kerntax("record", "-o", tmp_path / "gone", "-p", gone.pid, *options, status=2)
    assert f"there is no process {gone.pid}" in missing.stderr
    assert "no cgroup" in recorder("-o", tmp_path / "gone", "--cgroup", "/etc", status=2).stderr
    assert not (tmp_path / "gone").exists()


def test_run_time_modes_are_refused(recorder, tmp_path):
    refused = recorder("-o", tmp_path / "out", "-p", os.getpid(), "--mode", "ssbd", status=2)
    assert "run-time mode cannot be used" in refused.stderr


def test_each_tasks_own_speculation_state_is_shown(recorder, kerntax, need_mode, tmp_path):
    need_mode("ssbd")
    asks = "import ctypes, time; ctypes.CDLL(None).prctl(53, 0, 4, 0, 0); print(); time.sleep(99)"
    script = f'"{sys.executable}" -c "{asks}" & sleep 99'
    with running(["sh", "-c", script], stdout=subprocess.PIPE) as parent:
        parent.stdout.readline()
        recorder("-o", tmp_path / "out", "-p", parent.pid, "--duration", "0.1s", "--no-calibration")
    (mode,) = json.loads(kerntax("report", "--json", tmp_path / "out").stdout)["modes"].values()
    assert [task["name"][:6] for task in mode["tasks"] if task["ssbd"]] == ["python"]
    assert len(mode["tasks"]) > 1
    lines = kerntax("report", tmp_path / "out").stdout.splitlines()
    assert [line.split()[0][:6] for line in lines if line.rstrip().endswith("ssbd")] == ["python"]


def test_the_recording_ends_when_its_process_does(recorder, tmp_path):
    with (
        shell() as (pid, run),
        attached(tmp_path / "out", "-p", pid, "--no-calibration") as process,
    ):
        run(f"{EVENTS} syscalls {PRIME}")
        os.kill(pid, signal.SIGKILL)
        assert process.wait(60) == 0
    recording = open_recording(tmp_path / "out")
    assert count(recording.ledger(), "syscall", "getppid") == PRIME
    assert recording.runs["cpu_ns"][0] > time_ns(recording.ledger(), "syscall", "getppid")
    assert [warning.code for warning in recording.manifest.warnings] == ["target-exited"]


def test_alternating_windows_compare_per_tick(recorder, kerntax, tmp_path):
    for name, pages in ("light", 4000), ("heavy", 16000):
        with running([WORKLOADS / "syscalls", str(10**12), str(pages)]) as service:
            windows = "--alternate", "--duration", "2s", "--runs", 5, "--tick", "syscall:getppid"
            recorder("-o", tmp_path / name, "-p", service.pid, *windows)
    runs = open_recording(tmp_path / "light").runs
    assert runs["pass"].value_counts().to_dict() == dict.fromkeys(
        ("bare", "ticks", "ledger", "sample"), 5
    )
    assert (runs["start_ns"].to_numpy()[1:] >= runs["end_ns"].to_numpy()[:-1]).all()
    document = json.loads(
        kerntax("compare", "--json", tmp_path / "light", tmp_path / "heavy").stdout
    )
    (result,) = document["comparisons"]
    assert result["unit"] == "tick"
    assert result["mean_pct"] > 100
    assert result["causes"][0]["kind"] == "user"
    assert {(group["by"], group["leading_kind"]) for group in result["groups"]} >= {
        ("process", "user")
    }


def test_windows_compare_per_operation_and_never_per_second(recorder, kerntax, tmp_path):
    with running([WORKLOADS / "syscalls", str(10**12)]) as service:
        for name, ops in ("a", []), ("b", []), ("many", ["--ops", 2000]), ("few", ["--ops", 1000]):
            window = "--duration", "0.5s", "--no-calibration", *ops
            recorder("-o", tmp_path / name, "-p", service.pid, *window)

    def compare(*names):
        return json.loads(kerntax("compare", "--json", *(tmp_path / n for n in names)).stdout)

    assert compare("many", "few")["comparisons"][0]["mean_pct"] == pytest.approx(100, abs=25)
    unknown = compare("a", "b")
    assert unknown["comparisons"][0]["mean_pct"] is None
    assert "fixed-duration" in {warning["code"] for warning in unknown["warnings"]}


LOAD = """
import itertools, select, socket, sys
connection = socket.create_connection(("127.0.0.1", int(sys.argv[1])))
replies = connection.makefile("rb")
for n in range(10_000_000):
    connection.sendall(b"set k 0 0 8\\r\\n%08d\\r\\nget k\\r\\n" % n)
    assert [replies.readline() for _ in range(4)][2] == b"%08d\\r\\n" % n
    if select.select([sys.stdin], [], [], 0)[0]:
        break
print(n)
"""


def test_memcached_under_load_is_not_disturbed_and_nothing_of_ours_stays(root, kerntax, tmp_path):
    port = free_port()

    def listening():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with running(["memcached", "-u", "nobody", "-l", "127.0.0.1", "-p", str(port)]) as server:
        wait_until(listening)
        client = [sys.executable, "-c", LOAD, str(port)]
        with running(client, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as load:
            with attached(
                tmp_path / "stopped", "-p", server.pid, program=(KERNTAX, "record")
            ) as outer:
                (inner,) = Path(f"/proc/{outer.pid}/task/{outer.pid}/children").read_text().split()
                ours = bpf_objects_of(inner)
                time.sleep(0.5)
            with attached(tmp_path / "killed", "-p", server.pid, "--no-calibration") as recorder:
                ours |= bpf_objects_of(recorder.pid)
                recorder.kill()
                recorder.wait()
            assert {kind for kind, _ in ours} == {"prog", "map", "link"}
            wait_until(lambda: not still_loaded(ours))
            assert int(load.communicate(b"\n", timeout=30)[0]) > 100
            assert load.returncode == 0
        assert server.poll() is None
    (mode,) = json.loads(kerntax("report", "--json", tmp_path / "stopped").stdout)["modes"].values()
    assert mode["threads"] > 4
    assert {row["name"]: row["count"] for row in mode["ledger"]}["sendmsg"] > 10
