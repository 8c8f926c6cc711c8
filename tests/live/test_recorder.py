"""kerntax-record as a user meets it: rounds, modes, users, servers, and what goes wrong."""

import json
import os
import pwd
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from kerntax import open_recording
from tests.ledgers import EVENTS, count
from tests.live.conftest import BUILD, ONE_CPU, RECORDER
from tests.live.processes import (
    bpf_objects_of,
    free_port,
    is_alive,
    running,
    still_loaded,
    wait_until,
)

NOBODY = pwd.getpwnam("nobody")
UNDER_SUDO = {**os.environ, "SUDO_UID": str(NOBODY.pw_uid), "SUDO_GID": str(NOBODY.pw_gid)}
QUICKLY = ["--runs", "1", "--warmup", "0", "--no-calibration"]


@pytest.fixture
def public_folder():
    """Unlike tmp_path, one that other users can enter."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o777)
        yield Path(folder)


def test_the_recorder_is_static():
    assert b"INTERP" not in subprocess.check_output(["readelf", "--program-headers", RECORDER])


def test_each_round_runs_every_mode_bare_and_traced_in_shuffled_order(record, need_mode):
    need_mode("ssbd+ibpb")
    modes = ["default", "ssbd", "ibpb", "ssbd+ibpb"]
    options = [word for mode in modes for word in ("--mode", mode)]
    command = "sh", "-c", "grep Speculation /proc/self/status"  # in a child, after fork and exec
    recording = record(*command, options=options, passes="bare,ledger,sample", runs=4)
    runs = recording.runs
    assert runs["round"].is_monotonic_increasing
    assert len(runs) == 4 * 4 * 3
    orders = set()
    for _, one_round in runs.groupby("round"):
        assert one_round["pass"].tolist()[8:] == ["sample"] * 4
        orders.add(tuple(zip(one_round["mode"], one_round["pass"], strict=True)))
    assert len(orders) > 1
    for run, mode in runs["mode"].items():
        assert (b"thread mitigated" in recording.output(run)) == ("ssbd" in mode)
        assert (b"conditional disabled" in recording.output(run)) == ("ibpb" in mode)
    threads = recording.threads()
    assert threads["ssbd"].tolist() == ["ssbd" in runs["mode"][run] for run in threads["run"]]


def test_cpus_prepare_and_warm_up(recorder, tmp_path):
    options = "--cpus", ONE_CPU, "--prepare", "echo prepared >> steps", "--warmup", 2, "--runs", 2
    script = "echo ran >> steps; grep Cpus_allowed_list /proc/self/status; nice"
    recorder("-o", "out", "--passes=bare", *options, "--", "sh", "-c", script, cwd=tmp_path)
    assert (tmp_path / "steps").read_text().split() == ["prepared", "ran"] * 4
    recording = open_recording(tmp_path / "out")
    assert len(recording.runs) == 2
    assert recording.output(0).decode().split()[1:] == [ONE_CPU, str(os.nice(0))]


def test_under_sudo_the_caller_runs_the_workload_and_owns_the_output(root, kerntax, public_folder):
    folder = public_folder / "new" / "out"
    script = "id -u; ls /proc/$$/fd; grep CapEff /proc/self/status"
    kerntax("run", "-o", folder, *QUICKLY, "--", "sh", "-c", script, env=UNDER_SUDO, cwd="/")
    recording = open_recording(folder)
    for run in recording.runs.index:
        printed = recording.output(run).decode().split()
        assert printed == [str(NOBODY.pw_uid), "0", "1", "2", "CapEff:", "0" * 16]
    assert (folder / "report.html").exists()
    assert {path.stat().st_uid for path in public_folder.rglob("*")} == {NOBODY.pw_uid}


def test_user_chooses_who_runs_the_workload(record):
    assert record("id", "-un", options=["--user", "nobody"]).output(0) == b"nobody\n"
    assert record("id", "-un", options=["--user", "root"], env=UNDER_SUDO).output(0) == b"root\n"


def test_a_workload_cannot_redirect_what_the_recorder_writes(recorder, public_folder, tmp_path):
    (target := tmp_path / "roots").mkdir()
    script = f"rm -rf out/output; ln -s {target} out/output; ln -s {target}/x out/manifest.new"
    options = "-o", "out", "--runs", 2, "--warmup", 0, "--passes", "bare"
    result = recorder(
        *options, "--", "sh", "-c", script, env=UNDER_SUDO, cwd=public_folder, status=1
    )
    assert "cannot write" in result.stderr
    assert not list(target.iterdir())


def test_a_failing_workload_stops_the_run_with_its_status_and_output(root, kerntax, tmp_path):
    script = "test -e once || exec touch once; seq 100; printf 'bad \\033[31m' >&2; exit 7"
    options = "-o", "out", "--runs", 3, "--warmup", 0, "--passes", "bare", "--json"
    result = kerntax("run", *options, "--", "sh", "-c", script, cwd=tmp_path, status=1)
    assert result.stdout == ""
    assert "exit status 7" in result.stderr
    assert result.stderr.endswith("99\n100\nbad \\x1b[31m\n")
    assert "\n50\n" not in result.stderr
    report = json.loads(kerntax("report", "--json", tmp_path / "out").stdout)
    assert report["modes"]["default"]["runs"]["bare"] == 1
    assert "incomplete" in {warning["code"] for warning in report["warnings"]}


@pytest.mark.parametrize(
    ("options", "remedy"),
    [
        (["--mode", "fast", "--", "true"], "The modes are default, ssbd, off"),
        (["--mode", "ssbd", "--mode", "ssbd", "--", "true"], "name each mode once"),
        (["--", "no-such-program"], "install it or give its path"),
        (["--", "/etc/passwd"], "chmod +x"),
        ([], "-- COMMAND"),
        (["--runs", "0", "--", "true"], "a whole number from 1"),
        (["--cpus", "1000", "--", "true"], "lscpu"),
        (["--cpus", "1-", "--", "true"], "such as 1 or 0-3,8"),
        (["--passes", "all", "--", "true"], "a list of bare"),
        (["--user", "no one", "--", "true"], "a login name or a number"),
        (["--server", "sleep 1", "--", "true"], "--ready"),
        (["--duration", "1s", "--", "true"], "--timeout"),
    ],
)
def test_bad_usage_is_refused_in_a_line_before_anything_is_written(
    recorder, kerntax, tmp_path, options, remedy
):
    for run in recorder, lambda *args, **keywords: kerntax("run", *args, **keywords):
        message = run("-o", tmp_path / "out", *options, status=2).stderr
        assert remedy in message
        assert message.count("\n") == 1
        assert not (tmp_path / "out").exists()


def test_an_occupied_folder_is_left_alone(recorder, tmp_path):
    (tmp_path / "manifest.json").write_text("mine")
    assert "give -o a new folder" in recorder("-o", tmp_path, "--", "true", status=2).stderr
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"manifest.json": "mine"}


def test_without_root_only_bare_passes_work(recorder, public_folder):
    as_nobody = {
        "program": shutil.copy(RECORDER, public_folder),
        "user": "nobody",
        "cwd": public_folder,
    }
    assert "run this with sudo" in recorder("-o", "out", "--", "true", status=1, **as_nobody).stderr
    assert not (public_folder / "out").exists()
    recorder("-o", "out", "--passes", "bare", "--runs", 2, "--", "true", **as_nobody)


def test_without_btf(root, tmp_path):
    hide = 'mount -t tmpfs none /sys/kernel/btf && exec "$@"'
    command = [
        "unshare",
        "--mount",
        "sh",
        "-c",
        hide,
        "sh",
        RECORDER,
        "-o",
        tmp_path / "out",
        "true",
    ]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 1
    assert "CONFIG_DEBUG_INFO_BTF" in result.stderr
    assert not (tmp_path / "out").exists()


def test_a_boot_mode_that_is_not_in_force_is_refused(recorder, tmp_path):
    result = recorder(
        "-o", tmp_path / "out", "--mode", "mine=kerntax.unset", "--", "true", status=1
    )
    assert "needs a boot with 'kerntax.unset'" in result.stderr


SERVER = """
import os, socket, sys
for _ in range(500): os.getppid()
with socket.create_server(("127.0.0.1", int(sys.argv[1]))) as listener:
    while True:
        with listener.accept()[0] as client:
            for _ in client.recv(1):
                for _ in range(1009): os.getppid()
                sum(range(3_000_000))
"""


def test_a_server_is_traced_apart_from_its_client_and_only_during_the_run(
    record, kerntax, tmp_path
):
    (tmp_path / "server.py").write_text(SERVER)
    port = free_port()
    connect = f"exec 3<>/dev/tcp/127.0.0.1/{port}"
    server = ["--server", f"{sys.executable} -I {tmp_path}/server.py {port}"]
    client = f"{connect}; printf x >&3; cat <&3; exec {EVENTS} syscalls 211"
    recording = record(
        *("bash", "-ec", client), options=[*server, "--ready", f"bash -c '{connect}'"],
        passes="bare,ledger,sample", runs=2,
    )  # fmt: skip
    (mode,) = json.loads(kerntax("report", "--json", recording.path).stdout)["modes"].values()
    calls = {
        role: next(row["count"] for row in rows if row["name"] == "getppid")
        for role, rows in mode["roles"].items()
    }
    assert calls["server"] == 1009
    assert 211 <= calls["command"] < 215  # bash makes a few
    assert 0.5 * mode["cpu_ns"] < mode["server_cpu_ns"] < mode["cpu_ns"]
    assert set(recording.samples()["role"]) == {"server", "command"}
    assert not any(map(is_alive, recording.threads()["pid"]))


def test_a_server_that_dies_or_never_answers(recorder, tmp_path):
    dies = "--server", "echo port is taken; exit 3", "--ready", "false"
    message = recorder("-o", tmp_path / "a", *QUICKLY, *dies, "--", "true", status=1).stderr
    assert "the server ended with exit status 3" in message and "port is taken" in message
    silent = "--server", "sleep 99", "--ready", "echo refused; false", "--timeout", "1s"
    message = recorder("-o", tmp_path / "b", *QUICKLY, *silent, "--", "true", status=1).stderr
    assert "the --ready command" in message


def test_a_hung_workload_and_its_children_are_ended(recorder, tmp_path):
    script = "trap '' TERM; setsid sleep 99 & echo $! $$ > pids; wait"
    options = "-o", "out", *QUICKLY, "--timeout", "1s"
    result = recorder(*options, "--", "sh", "-c", script, cwd=tmp_path, status=1)
    assert "was stopped after 1 s" in result.stderr
    assert not any(map(is_alive, (tmp_path / "pids").read_text().split()))


def test_the_workload_has_no_terminal_and_calibration_waits_for_no_stranger(root, tmp_path):
    line = f"sleep 150 & exec {RECORDER} -o out --runs 1 --passes ledger sh -c '! true < /dev/tty'"
    terminal, its_end = os.openpty()
    with running(
        ["setsid", "--ctty", "--wait", "sh", "-c", line], stdin=its_end, cwd=tmp_path
    ) as it:
        assert it.wait(120) == 0
    os.close(terminal)
    os.close(its_end)


def test_children_left_behind_are_ended_and_reported(record):
    recording = record("sh", "-c", "setsid sleep 99 & echo $!")
    assert not is_alive(int(recording.output(0)))
    assert "leftover-processes" in {warning.code for warning in recording.manifest.warnings}


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT])
def test_a_stopped_recorder_leaves_its_finished_runs_and_nothing_else(
    root, kerntax, tmp_path, number
):
    script = f"{EVENTS} syscalls 1009; test -e once || exec touch once; setsid sleep 99 & "
    script += "echo $! $$ $PPID > pids.new; mv pids.new pids; wait"
    options = "-o", "out", "--runs", "3", "--warmup", "0", "--passes", "ledger", "--no-calibration"
    with running([RECORDER, *options, "--", "sh", "-c", script], cwd=tmp_path) as process:
        wait_until((tmp_path / "pids").exists)
        ours = bpf_objects_of(process.pid)
        assert still_loaded(ours)
        os.killpg(process.pid, number)
        process.wait(30)
    wait_until(lambda: not any(map(is_alive, (tmp_path / "pids").read_text().split())))
    wait_until(lambda: not still_loaded(ours))
    assert count(open_recording(tmp_path / "out").ledger(), "syscall", "getppid") >= 1009
    assert "warning (incomplete)" in kerntax("report", tmp_path / "out").stdout


def test_a_full_disk_keeps_the_finished_runs(root, kerntax, tmp_path):
    (tmp_path / "small").mkdir()
    script = "mount -t tmpfs -o size=600k none small; "
    script += (
        f"{RECORDER} -o small/out --runs 9999 --passes ledger --no-calibration {EVENTS} forks 211; "
    )
    script += "status=$?; cp -r small/out out; exit $status"
    command = ["unshare", "--mount", "sh", "-c", script]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 1
    assert "free some space" in result.stderr
    report = json.loads(kerntax("report", "--json", tmp_path / "out").stdout)
    assert {r["name"]: r["count"] for r in report["modes"]["default"]["ledger"]}[
        "getppid"
    ] == 4 * 211
    assert "incomplete" in {warning["code"] for warning in report["warnings"]}


def test_two_recorders_do_not_mix_and_a_bare_pass_notices_the_other(record, tmp_path):
    script = f"touch started; until test -e done; do sleep 0.05; done; {EVENTS} syscalls 1009"
    options = "-o", "other", *QUICKLY, "--passes", "ledger"
    with running([RECORDER, *options, "--", "sh", "-c", script], cwd=tmp_path) as other:
        wait_until((tmp_path / "started").exists)
        ours = record(EVENTS, "threads", 211, passes="bare,ledger")
        (tmp_path / "done").touch()
        assert other.wait(30) == 0
    assert count(ours.ledger(), "syscall", "getppid") == 3 * 211
    assert "other-tracer" in {warning.code for warning in ours.manifest.warnings}
    theirs = open_recording(tmp_path / "other")
    ledger, threads = theirs.ledger(), theirs.threads().query("name == 'events'")
    assert len(threads) == 1
    assert count(ledger[ledger["thread"] == threads["thread"].item()], "syscall", "getppid") >= 1009


def test_every_pass_runs_clean_under_asan_and_ubsan(record, recorder, tmp_path):
    sanitized = BUILD / "kerntax-record-sanitized"
    options = ["--tick", "syscall:getppid", "--prepare", "true", "--label", os.fsdecode(b"a\xff\n")]
    options += ["--server", "sleep 99", "--ready", "true"]
    passes = "bare,ledger,sample,tax,offcpu"
    recording = record(
        EVENTS, "forks", 1009, options=options, passes=passes, calibrate=True, program=sanitized
    )
    assert recording.manifest.label == "a\\xff\n"
    assert count(recording.ledger(), "syscall", "getppid") == 4 * 1009
    with running([EVENTS, "threads", str(10**12)]) as service:
        window = "-p", service.pid, "--duration", "0.2s", "--no-calibration"
        recorder("-o", tmp_path / "attached", *window, program=sanitized)
