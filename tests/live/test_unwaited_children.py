"""The CPU time of children that nobody waits for, and the cgroups that it comes from."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.live.conftest import RECORDER
from tests.live.processes import running, wait_until
from tests.live.run_lines import SANITIZED, once, with_mounts, written

WORK_NS = 200_000_000
PRELUDE = f"""
import os, signal, time
def ignore(): signal.signal(signal.SIGCHLD, signal.SIG_IGN)
def ready(): open('up', 'w').close()
def cue(): open('cue').read()
def work():
    if not os.fork():
        while time.process_time_ns() < {WORK_NS}: pass
        os._exit(0)
    try: os.wait()
    except ChildProcessError: pass
"""


def python(line):
    return sys.executable, "-S", "-c", PRELUDE + line


@pytest.fixture(scope="module")
def mount():
    found = subprocess.check_output(["findmnt", "-nt", "cgroup2", "-o", "TARGET"], text=True)
    return Path(found.split()[0])


def cgroup_in(text):
    return text.partition("0::")[2].split()[0]


def test_their_time_is_in_every_pass(record):
    recording = record(*python("ignore(); work()"), passes="bare,ledger")
    assert recording.runs["cpu_ns"].between(WORK_NS, 2 * WORK_NS).all()


@pytest.mark.parametrize(
    ("serve", "shares"),
    [("ignore(); ready(); cue(); work()", 1), ("ignore(); work(); ready(); cue()", 0)],
    ids=["during the run", "before it"],
)
def test_a_servers_count_during_the_run(recorder, tmp_path, serve, shares):
    os.mkfifo(tmp_path / "cue")
    os.mkfifo(tmp_path / "done")
    (tmp_path / "server.py").write_text(f"{PRELUDE}{serve}; open('done', 'w').close(); cue()")
    options = *once("out"), "--server", f"{sys.executable} -S server.py", "--ready", "test -e up"
    recorder(*options, "--", "sh", "-c", ": > cue; cat done", cwd=tmp_path, program=SANITIZED)
    (server_ns,) = written(tmp_path / "out").values("server_cpu_ns")
    assert round(server_ns / WORK_NS) == shares


def test_the_cgroup_is_gone_afterwards_and_is_named_as_the_recorders(record, mount):
    recording = record("cat", "/proc/self/cgroup", runs=3)
    ours = cgroup_in(Path("/proc/self/cgroup").read_text())
    its = Path(cgroup_in(recording.output(0).decode()))
    assert its.parent == Path(ours)
    assert not Path(f"{mount}{its}").exists()
    assert set(recording.threads()["cgroup"]) == {ours}


def test_a_killed_recorder_leaves_no_cgroup(root, mount, tmp_path):
    script = "cat /proc/self/cgroup > new; mv new seen; sleep 99"
    with running([RECORDER, *once("out"), "--", "sh", "-c", script], cwd=tmp_path) as process:
        wait_until((tmp_path / "seen").exists)
        folder = Path(f"{mount}{cgroup_in((tmp_path / 'seen').read_text())}")
        assert folder.is_dir()
        process.kill()
        wait_until(lambda: not folder.exists())


@pytest.mark.parametrize(("line", "status"), [("ignore(); work()", 1), ("work(); work()", 0)])
def test_without_a_cgroup_they_are_refused(root, mount, tmp_path, line, status):
    command = SANITIZED, *once(tmp_path / "out"), "--warmup=1", "--", *python(line)
    result = subprocess.run(
        with_mounts({mount: tmp_path}, *command), capture_output=True, text=True
    )
    assert result.returncode == status, result.stderr
    assert ("children that nobody waits for" in result.stderr) == bool(status)
