"""`--backend bcc`. tests/live/test_bpftrace.py holds the scripts to the same counts."""

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from kerntax import open_recording
from tests.conftest import ROOT
from tests.live.conftest import BUILD, ONE_CPU, PROGRAMS, RECORDER, WORKLOADS
from tests.live.watched import CALLS, FAULTS, KERNTAX, eventually, started

ON_CUE = ("sh", "-c", f"printf . | {PROGRAMS}/on_cue {CALLS} {FAULTS}")
ROUND_TRIPS = 1_013


@pytest.fixture(scope="module")
def with_headers(root):
    """The environment in which BCC compiles, also where the running kernel has no headers."""
    subprocess.run([ROOT / "scripts/fetch-headers.sh", BUILD / "headers"], check=True)
    return os.environ | {"BCC_KERNEL_SOURCE": str(BUILD / "headers")}


@pytest.fixture
def bcc(kerntax, with_headers, tmp_path):
    def run(*words, command="record", **keywords):
        options = "--backend", "bcc", "-o", tmp_path / "out", "--warmup", 0
        return kerntax(command, *options, *words, **{"env": with_headers} | keywords)

    return run


def counts(recording, role="command"):
    ledger = recording.ledger()
    ledger = ledger[ledger["role"] == role]
    sums = ledger.groupby(["kind", "name"], observed=True)["count"].sum()
    return (sums[sums > 0] / (recording.runs["pass"] == "ledger").sum()).to_dict()


def test_counts_agree_with_the_ledger_where_btf_is_hidden(with_headers, record, tmp_path):
    def without_btf(*command):
        script = f"mount -t tmpfs none /sys/kernel/btf && exec {shlex.join(map(str, command))}"
        words = ["unshare", "--mount", "sh", "-c", script]
        return subprocess.run(words, capture_output=True, text=True, env=with_headers)

    assert "--backend bcc" in without_btf(RECORDER, "-o", tmp_path / "out", "--", "true").stderr
    options = "--backend", "bcc", "--runs", 2, "-o", tmp_path / "out"
    result = without_btf(KERNTAX, "record", *options, "--", *ON_CUE)
    assert result.returncode == 0, result.stderr
    counted, traced = counts(open_recording(tmp_path / "out")), counts(record(*ON_CUE))
    # on_cue makes one call before its cue, and the shell asks for its own parent.
    assert counted["syscall", "getppid"] == traced["syscall", "getppid"] == CALLS + 2
    for name in "execve", "mmap", "madvise", "read", "write", "exit_group":
        assert counted["syscall", name] == traced["syscall", name]
    assert counted["fault", "minor"] > FAULTS
    assert counted["fault", "minor"] == pytest.approx(traced["fault", "minor"], abs=40)


def test_commands_give_counts_and_no_times(bcc, kerntax, recorder, need_mode, tmp_path):
    need_mode("ibpb")
    out, modes = tmp_path / "out", ("--mode", "default", "--mode", "ibpb", "--cpus", ONE_CPU)
    command = "--", WORKLOADS / "ping_pong", ROUND_TRIPS
    compared = json.loads(bcc("--json", "--runs", 2, *modes, *command, command="run").stdout)
    (comparison,) = compared["comparisons"]
    causes = {(cause["kind"], cause["name"]): cause for cause in comparison["causes"]}
    write = causes["syscall", "write"]
    assert write["baseline_count"] == write["count"] == 2 * ROUND_TRIPS
    assert causes["switch", "mm"]["count"] == pytest.approx(2 * ROUND_TRIPS, rel=0.1)
    assert {cause["delta_ns"] for cause in causes.values()} == {None}
    assert comparison["mean_pct"] is not None
    assert comparison["unexplained_ns"] is None
    assert "counts-only" in [warning["code"] for warning in compared["warnings"]]

    mode = json.loads(kerntax("report", out, "--json").stdout)["modes"]["default"]
    assert (mode["runs"]["bare"], mode["runs"]["ledger"], mode["traced_cpu_ns"]) == (2, 2, None)
    assert {state["time_ns"] for state in mode["ledger"]} == {None}
    for text in kerntax("report", out).stdout, kerntax("compare", out).stdout:
        assert "counted, not timed" in text
        assert " 0 ns" not in text

    recorder("-o", tmp_path / "prices", *modes, "--passes=ledger", "--runs=1", "--", "true")
    words = "estimate", out, "--calibration", tmp_path / "prices", "--mode", "ibpb", "--json"
    estimates = json.loads(kerntax(*words).stdout)["estimates"]
    assert next(one for one in estimates if one["baseline"] == "default")["direct_ns"] > 0


def test_a_server_is_counted_apart_and_only_during_the_run(bcc, tmp_path):
    cues, answers = tmp_path / "cues", tmp_path / "answers"
    os.mkfifo(cues)
    server = f"exec {PROGRAMS}/on_cue {CALLS} 0 <>{cues} >{answers}"
    prepare = f"rm -f {answers}; {WORKLOADS}/syscalls 101"
    client = f"printf . >{cues}; until grep -qF .. {answers}; do :; done"
    options = "--server", server, "--ready", f"test -s {answers}", "--prepare", prepare
    bcc("--runs", 2, "--counters", "auto", *options, "--", "sh", "-c", client)
    recording = open_recording(tmp_path / "out")
    assert counts(recording, "server")["syscall", "getppid"] == CALLS
    assert counts(recording)["syscall", "getppid"] == 1
    assert set(recording.threads().query("role == 'server'")["name"]) == {"on_cue"}


def test_what_is_missing_is_named_before_anything_is_recorded(bcc, with_headers, tmp_path):
    no_bcc = with_headers | {"KERNTAX_BCC_PYTHON": sys.executable}
    assert "python3-bpfcc" in bcc("--", "true", env=no_bcc, status=1).stderr
    assert "--tick marker" in bcc("--tick", "syscall:read", "--", "true", status=2).stderr
    assert "--passes" in bcc("--passes", "bare,sample", "--", "true", status=2).stderr
    assert not (tmp_path / "out").exists()


def test_the_counted_workload_ends_when_kerntax_is_killed(with_headers, tmp_path):
    once, pid = tmp_path / "once", tmp_path / "pid"
    script = f"if [ -e {once} ]; then echo $$ >{pid}; exec sleep 600; fi; touch {once}"
    options = "--backend", "bcc", "--runs", 1, "--warmup", 0, "-o", tmp_path / "out"
    environment = with_headers | {"TMPDIR": str(tmp_path)}
    with started(KERNTAX, "record", *options, "--", "sh", "-c", script, env=environment) as process:
        sleeper = Path("/proc", eventually(lambda: pid.exists() and pid.read_text().strip()))
        process.kill()
        eventually(lambda: not sleeper.exists())
    assert list(open_recording(tmp_path / "out").runs["pass"]) == ["bare"]


def test_a_file_on_standard_input_reaches_bare_and_counted_runs(bcc, tmp_path):
    (tmp_path / "in.txt").write_text("given")
    with (tmp_path / "in.txt").open() as file:
        bcc("--runs", 2, "--", "cat", stdin=file)
    recording = open_recording(tmp_path / "out")
    assert [recording.output(run) for run in recording.runs.index] == [b"given"] * 4
