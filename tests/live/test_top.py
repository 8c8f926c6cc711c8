"""`kerntax top`, always filtered to processes and cgroups that the test made."""

import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import threading
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.live.conftest import ONE_CPU, WORKLOADS
from tests.live.known_calls import FLAT_OUT, watch_known_calls
from tests.live.watched import (
    CALLS,
    CALLS_AROUND,
    FAULTS,
    KERNTAX,
    cue,
    eventually,
    own_cgroup,
    ping_pong,
    started,
    waiting,
)

pytestmark = pytest.mark.usefixtures("root")
QUICKLY = ("--no-calibration", "--interval", "200ms")
BPFTOOL = shutil.which("bpftool", path=f"{os.environ['PATH']}:/usr/sbin")


@contextmanager
def watching(*options, before=()):
    """`top --json` with the probes always on, once it has begun to count."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    command = *before, KERNTAX, "top", *QUICKLY, "--duty", 100, "--json", *options
    with started(*command, **pipes) as top:
        assert top.stdout.readline(), top.stderr.read()
        yield top


def frames_until_quiet(top):
    frames = []
    for line in top.stdout:
        frame = json.loads(line)
        if frames and not frame["rows"]:
            return frames
        frames += [frame] if frame["rows"] else []
    raise AssertionError(top.stderr.read())


def summed(frames, counter, **where):
    rows = (row for frame in frames for row in frame["rows"])
    return sum(row[counter] for row in rows if where.items() <= row.items())


@pytest.mark.quick
def test_counts_are_exact_and_only_of_the_chosen_process():
    with waiting() as chosen, waiting() as other, watching("-p", chosen.pid) as top:
        cue(other)
        cue(chosen)
        frames = frames_until_quiet(top)
    assert {row["pid"] for frame in frames for row in frame["rows"]} == {chosen.pid}
    assert summed(frames, "syscalls") == CALLS + CALLS_AROUND
    assert summed(frames, "user_faults") == FAULTS
    assert all(frame["total"]["entry_pct"] is None for frame in frames)


def test_a_cgroup_takes_in_those_below_it_and_ends_when_removed():
    with own_cgroup() as outer, watching("--cgroup", outer.name, "--by", "cgroup") as top:
        with waiting() as inside, waiting() as outside:
            (outer / "inner/cgroup.procs").write_text(str(inside.pid))
            cue(outside)
            cue(inside)
            frames = frames_until_quiet(top)
        (outer / "inner").rmdir()
        outer.rmdir()
        assert top.wait(30) == 0
        assert "the cgroup was removed" in top.stderr.read()
    assert summed(frames, "syscalls", name=f"/{outer.name}/inner") == CALLS + CALLS_AROUND
    assert summed(frames, "syscalls") == CALLS + CALLS_AROUND


def test_pids_are_those_of_tops_own_namespace():
    top = shlex.join(map(str, [KERNTAX, "top", *QUICKLY, "--duty", 50, "-n", 3, "--json"]))
    script = f"{WORKLOADS}/syscalls 10000000000 & echo $!; {top} -p $!"
    command = ["unshare", "--pid", "--fork", "--mount-proc", "--kill-child", "sh", "-c", script]
    pid, *lines = subprocess.check_output(command, text=True, timeout=60).splitlines()
    rows = {(row["pid"], row["name"]) for line in lines for row in json.loads(line)["rows"]}
    assert rows == {(int(pid), "syscalls")}


def test_windows_are_scaled_to_rates_and_cover_descendants(kerntax):
    with ping_pong() as parent:
        lines = kerntax("top", *QUICKLY, "--duty", 25, "-n", 5, "--json", "-p", parent.pid).stdout
    frames = [json.loads(line) for line in lines.splitlines()]
    assert len(frames) == 5
    assert len({row["pid"] for frame in frames for row in frame["rows"]}) == 2
    assert all(frame["window_ns"] < frame["interval_ns"] for frame in frames)
    assert min(frame["window_ns"] / frame["interval_ns"] for frame in frames) < 0.5
    for frame in filter(lambda frame: frame["total"], frames):
        rate = frame["total"]["syscalls"] * 1e9 / frame["window_ns"]
        assert 0.999 * rate < frame["total"]["syscalls_per_s"] < 5 * rate
        assert frame["total"]["irqs_per_s"] == pytest.approx(
            frame["total"]["irqs"] * 1e9 / frame["window_ns"]
        )
    # Each turn is a read, a write, and a switch to the other address space.
    assert summed(frames, "mm_switches") == pytest.approx(summed(frames, "syscalls") / 2, rel=0.2)


def test_a_process_that_the_probes_hold_back_gets_its_own_rate():
    counts = watch_known_calls(FLAT_OUT, 10, "--interval=200ms", "--duty=25")
    assert counts.estimated > 1.01 * counts.scaled
    assert counts.true / 2 < counts.estimated < counts.true * 2


def test_a_full_table_is_reported(kerntax):
    with ping_pong() as parent:
        options = ("--duty", 90, "-n", 3, "--max-rows", 1, "-p", parent.pid)
        assert "warning (lost-events)" in kerntax("top", *QUICKLY, *options).stdout


def test_what_is_not_there_is_never_zero_cost(kerntax):
    missing = int(Path("/proc/sys/kernel/pid_max").read_text()) + 1
    assert f"no process {missing}" in kerntax("top", "-p", missing, status=2).stderr
    assert "no cgroup" in kerntax("top", "--cgroup", "kerntax-test-none", status=2).stderr
    with own_cgroup() as empty:
        result = kerntax("top", *QUICKLY, "-n", 1, "--json", "--cgroup", empty, status=1)
    frame = json.loads(result.stdout)
    assert (frame["total"], frame["rows"]) == (None, [])
    assert [warning["code"] for warning in frame["warnings"]] == ["no-match"]
    assert "nothing was counted" in result.stderr


def test_a_thread_or_a_bad_setting_is_refused(recorder):
    done = threading.Event()
    thread = threading.Thread(target=done.wait)
    thread.start()
    try:
        assert "is a thread" in recorder("--count", "-p", thread.native_id, status=2).stderr
    finally:
        done.set()
    for option, value in ("--duty", 0), ("--duty", 101), ("--interval", "1ms"), ("--interval", "x"):
        assert option in recorder("--count", "-p", os.getpid(), option, value, status=2).stderr


def test_top_stops_with_its_process():
    with waiting() as chosen, watching("-p", chosen.pid) as top:
        chosen.stdin.close()
        assert top.wait(30) == 0
        assert "the process has ended" in top.stderr.read()


def kernel_objects(top):
    """The programs, maps and links that `top`'s recorder holds."""
    (child,) = subprocess.check_output(["pgrep", "-P", str(top.pid)], text=True).split()
    notes = "".join(path.read_text() for path in Path(f"/proc/{child}/fdinfo").iterdir())
    return set(re.findall(r"^(prog|map|link)_id:\s+(\d+)", notes, re.MULTILINE))


def is_loaded(kind, number):
    return not subprocess.run([BPFTOOL, kind, "show", "id", number], capture_output=True).returncode


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL], ids=lambda s: s.name)
def test_nothing_stays_in_the_kernel(ending):
    with waiting() as chosen, watching("-p", chosen.pid) as top:
        ours = kernel_objects(top)
        assert {kind for kind, _ in ours} == {"prog", "map", "link"}
        assert all(is_loaded(*one) for one in ours)
        top.send_signal(ending)
        assert top.wait(30) == (0 if ending == signal.SIGINT else -signal.SIGKILL)
        eventually(lambda: not any(is_loaded(*one) for one in ours))


def test_sigint_ends_a_top_that_a_script_started_in_the_background():
    ignoring = "sh", "-c", 'trap "" INT; exec "$@"', "sh"
    with waiting() as chosen, watching("-p", chosen.pid, before=ignoring) as top:
        top.send_signal(signal.SIGINT)
        assert top.wait(30) == 0


@pytest.mark.alone
def test_the_tax_of_ibpb_falls_on_switches(kerntax, recorder, need_mode, tmp_path):
    need_mode("ibpb")
    modes = ("--mode", "default", "--mode", "ibpb", "--cpus", ONE_CPU)
    recorder("-o", tmp_path / "prices", *modes, "--passes=ledger", "--runs=1", "--", "true")
    options = ("--calibration", tmp_path / "prices", "--interval", "200ms", "--duty", 90, "-n", 1)
    with ping_pong() as parent:
        taxed, plain = (
            json.loads(kerntax("top", *options, "--json", "-p", parent.pid, *more).stdout)
            for more in (
                ("--mode", "ibpb", "--baseline-mode", "default"),
                ("--baseline", tmp_path / "prices"),
            )
        )
    prices, total = taxed["prices_ns"], taxed["total"]
    assert set(prices["tax"]) - {"switches"} == {"mm_switches"}  # with SMT, STIBP taxes the rest
    assert prices["tax"]["mm_switches"] > 0
    for cost in "tax", "entry":
        each_second_ns = sum(total[f"{name}_per_s"] * ns for name, ns in prices[cost].items())
        assert total[f"{cost}_pct"] == pytest.approx(each_second_ns / 1e7)
    assert (plain["mode"], plain["total"]["tax_pct"]) == ("default", None)
    assert "no-tax" in [warning["code"] for warning in plain["warnings"]]


def test_the_live_table_in_a_terminal(tmp_path):
    tmux = ["tmux", "-u", "-f", "/dev/null", "-S", tmp_path / "tmux"]

    def screen():
        return subprocess.check_output([*tmux, "capture-pane", "-p"], text=True)

    with waiting("[red]\x1b[2J\nx") as chosen, started(*tmux, "-D", stdin=subprocess.DEVNULL):
        eventually((tmp_path / "tmux").exists)
        top = f"{KERNTAX} top -p {chosen.pid} --interval 500ms --duty 100; echo status $?; read x"
        shell = ["sh", "-c", f"trap : INT; {top}"]
        subprocess.run([*tmux, "new-session", "-d", "-x", "80", "-y", "24", *shell], check=True)
        eventually(lambda: "no-match" in screen(), 120)

        def busy_screen():
            cue(chosen)
            return "syscall/s" in (shown := screen()) and "[red]" in shown and shown

        shown = eventually(busy_screen)
        subprocess.run([*tmux, "send-keys", "C-c"], check=True)
        eventually(lambda: "status 0" in screen())
    assert shown.count("kerntax top") == 1, "each update replaces the last"
    assert "For thunks and refill too, use kerntax bill" in shown
    assert re.search(r"pid +syscall/s +fault/s +switch/s +irq/s +flush/s +entry% ", shown)
    assert re.search(rf"{chosen.pid} .* \[red\]\\x1b\[2J\\nx$", shown, re.MULTILINE)
