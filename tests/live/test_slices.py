"""Pairing by time slices: when `auto` takes them, what they record, and what they leave behind."""

import json
import os
import shlex
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from kerntax import open_recording
from kerntax.cli.main import main
from tests.ledgers import count
from tests.live.conftest import ONE_CPU, RECORDER, WORKLOADS
from tests.live.processes import is_alive, running, wait_until
from tests.live.run_lines import once, with_mounts, written

BUSY = "awk 'BEGIN { for (i = 0; i < 1500000; i++) x += i }'"
FORCED = "--pairing", "slices"


def python(code):
    return shlex.join([sys.executable, "-ISB", "-c", code])


def sides(*commands):
    return [f"--command={label}={text}" for label, text in zip("abc", commands, strict=False)]


@pytest.fixture
def pair(recorder, tmp_path):
    def run(*commands, options=(), passes="bare", runs=1, **keywords):
        settings = "--passes", passes, "--runs", runs, "--no-calibration", *options
        recorder("-o", tmp_path / "out", *settings, *sides(*commands), cwd=tmp_path, **keywords)
        return open_recording(tmp_path / "out")

    return run


HABITS = {
    "echo > file": "opens the file file for writing",
    "mkdir -p folder": "changes files (mkdir",
    "flock . true": "locks a file",
    "head -c0 /dev/ptmx": "opens the device or named pipe ptmx",
    "sleep 0.001": "sleeps or sets a timer",
    "dd if=/dev/urandom of=/dev/null bs=8M count=3": "cuts a read or write short",
    "ls /proc": "lists the machine's processes",
    f"kill -WINCH {os.getpid()}": "signals a process outside itself",
    python("import select; select.select([], [], [], 0.001)"): "waits for a timeout",
    python("import _socket as s; s.socket(s.AF_UNIX).bind('\\0%d' % id(s))"): "a named socket",
    python("import ctypes; ctypes.CDLL(None).shmget(0, 0, 0)"): "known to be harmless (shmget)",
    # Reads are counted from a little after the first, when the recorder has got a CPU.
    python(
        "import time\ntime.monotonic(); sum(range(5000000))\n"
        "for _ in range(50000): time.monotonic()"
    ): "watches the clock",
    python(
        "import time\nend = time.time() + 0.1\nwhile time.time() < end: sum(range(30000))"
    ): "watches the clock",
}


@pytest.mark.parametrize("habit", HABITS, ids=[f"{n}-{w}" for n, w in enumerate(HABITS.values())])
def test_one_side_with_a_habit_keeps_whole_rounds(pair, habit):
    recording = pair("true", habit)
    pairing = recording.manifest.pairing
    assert pairing.method == "rounds"
    assert "command b" in pairing.reason
    if "no hardware breakpoint" not in pairing.reason:
        assert HABITS[habit] in pairing.reason
    assert json.loads((recording.path / "manifest.json").read_text())["version"] == 1
    assert not recording.runs["slices"].any()


def test_a_peer_outside_the_command_keeps_whole_rounds(pair):
    with socket.create_server(("127.0.0.1", 0)) as server:
        client = python(f"import _socket as s; s.socket().connect({server.getsockname()})")
        assert "outside itself (connect)" in pair(client, client).manifest.pairing.reason


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        (("--prepare", "true"), "--prepare"),
        (("--cooldown", "1ms"), "--cooldown"),
        (("--warmup", "0"), "no warm-up"),
        (("--pairing", "rounds"), "asked"),
        ((), "too short"),
    ],
)
def test_options_and_short_runs_keep_whole_rounds(pair, options, reason):
    pairing = pair("true", "true", options=options).manifest.pairing
    assert pairing.method == "rounds"
    assert reason in pairing.reason


def test_a_server_and_its_client_in_one_command_are_sliced(pair):
    """It also reads the clock, without going by it, once the recorder has had time to count."""
    script = """
        $now = time; $sum++ for 1 .. 5000000;
        socket(S, AF_INET, SOCK_STREAM, 0); bind(S, pack_sockaddr_in(0, INADDR_LOOPBACK));
        listen(S, 1);
        if (fork) {
            socket(C, AF_INET, SOCK_STREAM, 0); connect(C, getsockname(S)) or die;
            for (1 .. 20) { syswrite(C, "?"); sysread(C, $answer, 1) or die; $now = time }
            close(C); wait;
        } else {
            accept(C, S);
            while (sysread(C, $question, 1)) { $sum++ for 1 .. 100000; syswrite(C, "!") }
        }"""
    command = shlex.join(["perl", "-MSocket", "-e", script])
    pairing = pair(command, command).manifest.pairing
    assert pairing.sliced, pairing.reason


def test_a_command_that_completes_its_short_reads_is_sliced(pair):
    command = "dd if=/dev/urandom of=/dev/null bs=8M count=8 iflag=fullblock"
    pairing = pair(command, command).manifest.pairing
    assert pairing.sliced, pairing.reason


def test_a_command_that_hangs_when_it_is_frozen_keeps_whole_rounds(pair):
    script = "open(F, '/dev/urandom'); sysread(F, $bytes, 8e6) == 8e6 or syscall(34)"  # pause
    recording = pair("true", shlex.join(["perl", "-e", script]))
    assert "command b hung when it was frozen" in recording.manifest.pairing.reason
    assert "leftover-processes" not in {one.code for one in recording.manifest.warnings}


def test_frozen_time_is_in_no_figure(pair, capsys):
    recording = pair(f"{BUSY} | cat", f"{BUSY} | cat", passes="bare,ledger,sample")
    runs = recording.runs
    assert json.loads((recording.path / "manifest.json").read_text())["version"] == 2
    assert set(runs["pass"]) == {"bare", "ledger", "sample", "whole"}
    assert ((runs["slices"] > 2) == (runs["pass"] != "whole")).all()
    assert not runs["lost"].any()

    # Each pass began after the one before it had ended, so its two sides shared that stretch.
    bare, whole = (runs[runs["pass"] == name] for name in ("bare", "whole"))
    assert bare["start_ns"].max() < bare["end_ns"].min()
    assert bare["time_ns"].sum() < whole["start_ns"].min() - bare["start_ns"].min()

    ledger, threads = recording.ledger(), recording.threads()
    for run in runs.index[runs["pass"] == "ledger"]:
        own = threads[threads["run"] == run].set_index("name")
        assert sorted(own.index) == ["awk", "cat", "sh"]
        of_cat = ledger[ledger["thread"] == own.at["cat", "thread"]]
        wait = of_cat[(of_cat["kind"] == "blocked") & (of_cat["name"] == "read")]
        assert wait["count"].sum() == 1
        assert set(wait["other"]) <= {"awk", "unknown"}
        assert 0.5 < wait["time_ns"].sum() / runs.at[run, "time_ns"] < 1.05
    for run in runs.index[runs["pass"] == "sample"]:
        assert 0.6 < recording.samples([run])["weight"].sum() / runs.at[run, "cpu_ns"] < 1.4

    assert main(["compare", "--json", str(recording.path)]) == 0
    (comparison,) = json.loads(capsys.readouterr().out)["comparisons"]
    assert (comparison["pairing"], comparison["runs"]) == ("slices", 1)
    for form in [], ["--markdown"]:
        main(["compare", *form, str(recording.path)])
        assert "Paired by time slices, because the warm-up" in capsys.readouterr().out


def test_a_large_effect_on_much_memory_gets_long_slices(pair):
    holding = (python(f"held = b'x' * (40 << 20); sum(range({n}))") for n in (2 << 22, 6 << 22))
    runs = pair(*holding, options=FORCED).runs
    sliced = runs[runs["pass"] == "bare"]
    assert (sliced["time_ns"] / sliced["slices"]).min() > 20e6


@pytest.mark.parametrize("shares_cpu", [False, True])
def test_the_freezer_adds_no_syscall_to_the_ledger(pair, shares_cpu):
    trips = {"a": 25000, "b": 50000}
    commands = [f"{WORKLOADS}/ping_pong {n}" for n in trips.values()]
    pinned = {"preexec_fn": lambda: os.sched_setaffinity(0, [int(ONE_CPU)])} if shares_cpu else {}
    recording = pair(*commands, options=(*FORCED, "--cpus", ONE_CPU), passes="ledger", **pinned)
    assert recording.runs["slices"].min() > 2
    for run, side in recording.runs["mode"].items():
        ledger = recording.ledger([run])
        counts = ledger[ledger["kind"] == "syscall"].groupby("name", observed=True)["count"].sum()
        assert (counts["read"], counts["write"]) == (2 * trips[side], 2 * trips[side])


def test_a_side_that_is_thawed_as_soon_as_it_freezes_gains_no_syscall(pair, record):
    """Its rival ends at once after the warm-up, and so it has every turn."""
    reader = f"output=$({WORKLOADS}/ping_pong %d)"
    long = reader % 300001
    rival = f"test -e warm || {{ touch warm; {long}; }}"
    sliced = pair(long, rival, options=(*FORCED, "--cpus", ONE_CPU), passes="ledger")
    (run,) = sliced.runs.query("mode == 'a'").index
    assert sliced.runs.at[run, "slices"] > 2
    one_trip = record("sh", "-c", reader % 1).ledger()
    reads = count(sliced.ledger([run]), "syscall", "read")
    assert reads == count(one_trip, "syscall", "read") + 2 * 300000


def test_whole_rounds_are_trusted_over_slices_that_disagree(pair):
    recording = pair(*["sleep 0.03"] * 3, options=FORCED, runs=3)
    pairing, runs = recording.manifest.pairing, recording.runs
    assert pairing.method == "rounds"
    assert "slices were tried" in pairing.reason
    assert list(runs["pass"]) == ["bare"] * 9
    assert runs["time_ns"].min() > 30e6
    [warning] = [one for one in recording.manifest.warnings if one.code == "forced-slices"]
    assert "sleeps or sets a timer" in warning.message


def test_a_run_that_fails_only_in_slices_is_made_whole(pair):
    alone = f"flock -n . {BUSY}"
    recording = pair(alone, alone, options=FORCED)
    assert "a run failed in them" in recording.manifest.pairing.reason
    assert len(recording.runs) == 2


def test_slices_cannot_be_forced_on_ticks(recorder, tmp_path):
    arguments = "-o", tmp_path / "out", *FORCED, "--tick", "marker", *sides("true", "true")
    assert "whole runs" in recorder(*arguments, status=2).stderr


def children_of(pid):
    return [int(word) for word in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def freezer_of(pid):
    mounts = (line.split() for line in Path("/proc/mounts").read_text().splitlines())
    mount = next(words[1] for words in mounts if words[2] == "cgroup2")
    own = Path(f"/proc/{pid}/cgroup").read_text().rpartition("0::")[2].strip()
    return Path(mount + own) / "cgroup.freeze"


def is_frozen(freezer):
    with suppress(OSError):
        return freezer.read_text() == "1\n"
    return False


@contextmanager
def taking_turns(folder):
    """A recorder whose two sides are under way, with its keepers and their jobs' freezers."""
    spin = "trap 'exit 0' TERM; while :; do :; done"
    command = [RECORDER, "-o", folder, *FORCED, "--warmup=0", "--passes=bare", *sides(spin, spin)]
    with running(command, stderr=subprocess.DEVNULL, stdin=subprocess.DEVNULL) as process:

        def started():
            with suppress(OSError):
                jobs = {one: job for one in children_of(process.pid) for job in children_of(one)}
                return jobs if len(jobs) == 2 else None

        jobs = wait_until(started)
        freezers = [freezer_of(job) for job in jobs.values()]
        try:
            wait_until(lambda: any(map(is_frozen, freezers)))
            yield process, jobs, freezers
        finally:
            for job in filter(is_alive, jobs.values()):
                with suppress(ProcessLookupError):
                    os.kill(job, signal.SIGKILL)


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT], ids=["kill", "ctrl-c"])
def test_the_sides_end_with_the_recorder(root, tmp_path, ending):
    with taking_turns(tmp_path / "out") as (process, jobs, freezers):
        others = children_of(process.pid)
        os.killpg(process.pid, ending)
        wait_until(lambda: not any(map(is_alive, [*jobs.values(), *others])))
        assert not any(freezer.exists() for freezer in freezers)


def test_nothing_stays_frozen_if_the_keepers_are_killed_too(root, tmp_path):
    with taking_turns(tmp_path / "out") as (process, jobs, freezers):
        for ending in signal.SIGSTOP, signal.SIGKILL:
            for pid in *jobs, process.pid:
                os.kill(pid, ending)
        process.wait()
        wait_until(lambda: not any(map(is_frozen, freezers)))
        assert all(map(is_alive, jobs.values()))


def test_nothing_stays_frozen_after_ctrl_z(root, tmp_path):
    with taking_turns(tmp_path / "out") as (process, jobs, freezers):
        os.killpg(process.pid, signal.SIGTSTP)
        assert os.WIFSTOPPED(os.waitpid(process.pid, os.WUNTRACED)[1])
        assert not any(map(is_frozen, freezers))
        os.killpg(process.pid, signal.SIGCONT)
        wait_until(lambda: len(set(children_of(process.pid)) - set(jobs)) == 3)


def pairing_with(mounts, folder, *commands):
    """How the recorder pairs `commands` where some of the machine's files are stand-ins."""
    words = RECORDER, *once(folder, "bare"), "--warmup=1", *sides(*commands)
    subprocess.run(with_mounts(mounts, *words), stdin=subprocess.DEVNULL, check=True)
    return written(folder).manifest["pairing"]


def test_copies_that_would_not_fit_in_memory_keep_whole_rounds(root, tmp_path):
    (tmp_path / "meminfo").write_text("MemAvailable:     100000 kB\n")
    large = "perl -e '$text = q(x) x shift; $sum++ for 1 .. 2000000' 40000000"
    pairing = pairing_with({"/proc/meminfo": tmp_path / "meminfo"}, tmp_path / "out", large, large)
    assert pairing["method"] == "rounds"
    assert "with 97 MiB free" in pairing["reason"]


def test_without_a_freezer_there_are_whole_rounds(root, tmp_path):
    (tmp_path / "empty").mkdir()
    pairing = pairing_with({"/sys/fs/cgroup": tmp_path / "empty"}, tmp_path / "out", BUSY, BUSY)
    assert pairing["method"] == "rounds"
    assert "need a cgroup (v2) to freeze" in pairing["reason"]
