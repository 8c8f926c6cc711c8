"""What surrounds a run: a background load, a cooldown, and operations read from its output."""

import itertools
import os
import pwd
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

from kerntax.timing import LOG_FORMATS
from tests.ledgers import EVENTS
from tests.live.conftest import CPUS, ONE_CPU, RECORDER, needs_two_cpus
from tests.live.processes import is_alive, running, wait_until
from tests.live.run_lines import SANITIZED, once, written

# Leaves the pids of a tree that tries to get away.
SCATTERED = "echo $$ >> pids; setsid sleep 99 & echo $! >> pids; (sleep 99 & echo $! >> pids); wait"


def pids_in(folder):
    return (
        list(map(int, (folder / "pids").read_text().split())) if (folder / "pids").exists() else []
    )


def test_the_background_is_named_for_its_preemptions_and_its_time_is_its_own(record, tmp_path):
    # On a busy CPU `yes` need never be next in line, but one that keeps waking up cuts in.
    rival = shutil.copy(EVENTS, tmp_path / "rival")
    options = ["--cpus", ONE_CPU, "--background", f"yes & {rival} sleeps 1000000"]
    recording = record(EVENTS, "compute", 200_000_000, options=options, passes="bare,ledger")
    ledger = recording.ledger()
    waits = ledger[(ledger["kind"] == "runqueue") & ledger["name"].isin(["yes", "rival"])]
    assert waits[waits["other"] == "preempted"]["count"].sum() >= 2
    assert set(recording.threads()["process"]) == {"events"}
    runs = recording.runs
    assert (runs["cpu_ns"] < 0.8 * (runs["end_ns"] - runs["start_ns"])).all()


def test_the_background_runs_in_every_pass_and_not_in_calibration(recorder, tmp_path):
    words = ["-o", "out", "--runs=1", "--counters=faults", "--background", SCATTERED]
    check = "until [ $(wc -l < pids) = 3 ]; do sleep 0.01; done; kill -0 $(cat pids)"
    words += ["--prepare", "cat pids >> all; : > pids", "--", "sh", "-c", check]
    command = [RECORDER, "--progress-lines", *words]
    with running(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as process:
        next(line for line in process.stderr if "calibrating" in line)
        assert not any(map(is_alive, pids_in(tmp_path)))
        assert process.poll() is None
    started = [*map(int, (tmp_path / "all").read_text().split()), *pids_in(tmp_path)]
    assert len(started) == 3 * 5
    assert not any(map(is_alive, started))
    result = written(tmp_path / "out")
    assert {run["pass"] for run in result.runs} == {"bare", "ledger", "counters", "sample"}
    assert result.manifest["background"] == SCATTERED


@needs_two_cpus
@pytest.mark.parametrize("own_cpus", [False, True])
def test_the_background_has_the_workloads_user_and_cpus_but_not_its_mode(
    recorder, need_mode, tmp_path, own_cpus
):
    need_mode("ssbd")
    show = "grep -E '^(Uid|Cpus_allowed_list|Speculation_Store)' /proc/self/status >&2; exit 3"
    options = ["--user=nobody", "--mode=ssbd", "--cpus", CPUS[1], "--background", show]
    options += ["--background-cpus", CPUS[0]] if own_cpus else []
    said = recorder(*once(tmp_path), *options, "--", "sleep", 1, status=1, cwd="/").stderr
    assert "the --background command ended with exit status 3" in said
    assert f"Uid:\t{pwd.getpwnam('nobody').pw_uid}\t" in said
    assert f"Cpus_allowed_list:\t{CPUS[0 if own_cpus else 1]}\n" in said
    with Path("/proc/self/status").open() as status:
        assert next(line for line in status if line.startswith("Speculation_Store")) in said


def test_a_background_that_ends_during_the_run_is_an_error(recorder, tmp_path):
    os.mkfifo(tmp_path / "cue")
    words = ["--background", "read x < cue", "--", "sh", "-c", "echo > cue; sleep 1"]
    result = recorder(*once("out"), *words, status=1, cwd=tmp_path, program=SANITIZED)
    assert "ended before the run did" in result.stderr
    assert written(tmp_path / "out").runs == []


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT, None])
def test_the_background_ends_with_the_recorder(root, tmp_path, ending):
    script = "until [ -e fail ]; do sleep 0.02; done; false"
    command = [RECORDER, *once("out"), "--background", SCATTERED, "--", "sh", "-c", script]
    with running(command, cwd=tmp_path) as process:
        wait_until(lambda: len(pids_in(tmp_path)) == 3)
        if ending:
            process.send_signal(ending)
        else:
            (tmp_path / "fail").touch()
        assert process.wait(30) != 0
        wait_until(lambda: not any(map(is_alive, pids_in(tmp_path))))


def test_runs_are_a_cooldown_apart_and_know_the_time_of_day(recorder, tmp_path):
    before = time.time_ns()
    recorder(*once(tmp_path), "--runs=3", "--cooldown=200ms", "--", "date", "+%s%N")
    result = written(tmp_path)
    assert result.manifest["cooldown_ns"] == 200_000_000
    for first, second in itertools.pairwise(result.runs):
        assert second["start_ns"] - first["end_ns"] >= 200_000_000
    for run in result.runs:
        seen = int((tmp_path / run["output"]).read_text()) - run["wall_start_ns"]
        assert run["wall_start_ns"] > before
        assert 0 < seen < run["end_ns"] - run["start_ns"]


def test_a_cooldown_can_be_interrupted_and_does_not_come_first(root, tmp_path):
    command = [RECORDER, *once(tmp_path), "--runs=2", "--cooldown=1h", "--progress-lines", "true"]
    with running(command, stderr=subprocess.PIPE, text=True) as process:
        next(line for line in process.stderr if "cooling down" in line)
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 1
    assert len(written(tmp_path).runs) == 1


@pytest.mark.parametrize(
    ("script", "pattern", "ops"),
    [
        ("echo 11 ops; echo 13 ops, 1009 ops; echo done", "([0-9]+) ops", 1009),
        ("printf 'n=1.5e3' >&2", "^n=(.*)$", 1500),
        (r"printf 'n=7\r\377\0n=11\r\n'", "^n=([0-9]+)$", 11),
        ("echo 'n=17 n=19'", "^n=([0-9]+) ?", 17),
        ("echo 'a 23 b'", "([0-9]*)", 23),
        *(
            (f'echo "did {number} ops"', "did (.*) ops", 1_206_613)
            for number in (
                "1,206,613",
                "1'206'613",
                "1 206 613",
                "1\u202f206\u202f613",
                "1.206613M",
            )
        ),
        ("echo 6,613.5 ops", "([0-9.,]+) ops", 6613.5),
        ("echo 12.5k ops", "([0-9.]+)k? ops", 12_500),
        ("echo rate: 1234.5", "rate: ([0-9]+)", 1234.5),
        ("echo 4,613,ok", "[0-9]+,([0-9]+),ok", 613),
        ("echo 2048 613 ops", "([0-9]+) ops", 613),
        (
            "head -c 40000000 /dev/zero | tr '\\0' x; echo; echo n=29; yes | head -9999",
            "n=(.*)",
            29,
        ),
    ],
)
def test_operations_come_from_the_last_match(recorder, tmp_path, script, pattern, ops):
    words = [*once(tmp_path), "--ops-pattern", pattern, "--", "sh", "-c", script]
    recorder(*words, program=SANITIZED)
    result = written(tmp_path)
    assert result.values("ops") == [ops]
    assert result.manifest["ops_pattern"] == pattern


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("echo nothing", "no line that matches --ops-pattern"),
        ("true", "It printed nothing"),
        ("echo n=5; truncate -s 1T /proc/self/fd/1", "in the last 16 MB"),
        *((f"echo n={bad}", f"printed '{bad}'") for bad in ("0", "-3", "1,5", "nan", "1e999")),
        ("echo n=" + "9" * 60, "must hold a number"),
        (r"printf 'n=\033[2J'", r"printed '\x1b[2J'"),
    ],
)
def test_a_run_without_a_number_is_an_error(recorder, tmp_path, script, message):
    words = [*once(tmp_path), "--ops-pattern", "n=(.*)", "--", "sh", "-c", script]
    assert message in recorder(*words, status=1, program=SANITIZED).stderr
    assert written(tmp_path).runs == []
    (tmp_path / "output" / "0000.log").unlink()


@pytest.mark.parametrize(
    ("number", "pattern"),
    [
        *((number, "([0-9]+) ops") for number in ("6,613", "6'613", "6 613", "6.613", "1e6")),
        ("6,613", "did ([0-9]+)"),
        ("6613", ".*([0-9]+) ops"),
    ],
)
def test_a_part_of_a_number_is_not_taken_for_the_whole(recorder, tmp_path, number, pattern):
    words = [*once(tmp_path), "--ops-pattern", pattern, "--", "echo", f"did {number} ops"]
    said = recorder(*words, status=1, program=SANITIZED).stderr
    assert f"printed '{number}', and the group of --ops-pattern holds only a part" in said


def test_output_that_would_take_hours_to_search_is_given_up_on(recorder, tmp_path):
    script = "head -c 8000000 /dev/zero | tr '\\0' 7"
    words = [*once(tmp_path), "--ops-pattern", "([0-9]+) ops", "--", "sh", "-c", script]
    assert "could search in 5 s" in recorder(*words, status=1, timeout=60).stderr


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--ops-pattern", "([0-9]+"], "POSIX extended expression"),
        (["--ops-pattern", "[0-9]+"], "needs a group"),
        (["--ops-pattern", "(.)", "--ops", "5"], "give one"),
        (["--background-cpus", ONE_CPU], "give --background CMD too"),
        (["--cooldown", "soon"], "takes a time"),
    ],
)
def test_bad_options_are_refused(recorder, tmp_path, options, message):
    assert message in recorder("--check", "-o", tmp_path, *options, "--", "true", status=2).stderr


@pytest.mark.parametrize(
    "option",
    [
        "--background=true",
        "--cooldown=1s",
        "--ops-pattern=(.)",
        "--counters=cs",
        "--passes=counters",
    ],
)
def test_options_for_a_command_are_refused_when_attaching(recorder, tmp_path, option):
    words = ["--check", "-o", tmp_path, "-p", os.getpid(), "--alternate", option]
    assert "cannot be used on what is already running" in recorder(*words, status=2).stderr


@pytest.mark.parametrize("option", ["--background=yes", "--counters=cs"])
def test_the_bcc_backend_refuses_what_it_would_miscount(kerntax, tmp_path, option):
    result = kerntax("record", "--backend=bcc", option, "-o", tmp_path, "--", "true", status=2)
    assert "do not work with --backend bcc" in result.stderr


def test_check_starts_nothing(recorder, tmp_path):
    options = ["--background=touch ran", "--cooldown=1h", "--ops-pattern=(.)", "--counters=cs"]
    recorder("--check", "-o", "out", *options, "--powercap=.", "--", "true", cwd=tmp_path)
    assert not list(tmp_path.iterdir())


def test_the_recorder_takes_the_log_formats_that_the_analysis_reads(recorder, tmp_path):
    words = ["--check", "--passes=bare", "-o", tmp_path]
    for name in LOG_FORMATS:
        recorder(*words, f"--tick=log:{name}", "true")
    listed = recorder(*words, "--tick=log:other", "true", status=2).stderr.split("Choose from")[1]
    assert set(listed.replace(",", " ").split()) - {"and"} == set(LOG_FORMATS)


def test_only_the_workloads_own_ticks_are_recorded(record):
    ticks = f"{EVENTS.with_name('counted_ticks')} 13 1 1"
    others = ["--prepare", ticks, "--background", f"while {ticks}; do sleep 0.01; done"]
    options = ["--tick", "marker", *others]
    recording = record("sh", "-c", f"sleep 0.1; {ticks}", options=options, passes="bare")
    assert len(recording.ticks()) == 13
