"""What is left of a recording when something goes wrong in the middle of it."""

import json
import subprocess

from kerntax import open_recording
from kerntax.explain.ticks.ledger import tick_ledger
from kerntax.recording import load_modes
from tests.ledgers import EVENTS, count, pausable
from tests.live.conftest import ONE_CPU, PROGRAMS, RECORDER
from tests.live.processes import bpf_objects_of, is_alive, running, still_loaded, wait_until
from tests.live.test_tick_sources import counts

LEDGER_RUNS = "--runs", "9999", "--warmup", "0", "--passes", "ledger", "--no-calibration"


def test_a_workload_that_hangs_later_leaves_its_finished_runs_and_nothing_else(
    root, kerntax, tmp_path
):
    script = f"{EVENTS} syscalls 1009; test -e once || exec touch once; trap '' TERM; "
    script += "setsid sleep 99 & echo $! $$ $PPID > pids.new; mv pids.new pids; wait"
    command = [RECORDER, "-o", "out", *LEDGER_RUNS, "--timeout", "3s", "--", "sh", "-c", script]
    with running(command, cwd=tmp_path) as process:
        wait_until((tmp_path / "pids").exists)
        ours = bpf_objects_of(process.pid)
        assert ours and process.wait(60) == 1
    wait_until(lambda: not any(map(is_alive, (tmp_path / "pids").read_text().split())))
    wait_until(lambda: not still_loaded(ours))
    assert count(open_recording(tmp_path / "out").ledger(), "syscall", "getppid") >= 1009
    assert "warning (incomplete)" in kerntax("report", tmp_path / "out").stdout


def test_a_full_disk_leaves_no_server_and_no_probe(root, tmp_path):
    (tmp_path / "small").mkdir()
    mount = 'mount -t tmpfs -o size=600k none small; exec "$@"'
    server = "--server", "echo $$ $PPID >> pids; exec sleep 99", "--ready", "test -e go"
    command = [RECORDER, "-o", "small/out", *LEDGER_RUNS, *server, "--", EVENTS, "forks", "211"]
    with running(
        ["unshare", "--mount", "sh", "-ec", mount, "sh", *command],
        cwd=tmp_path,
        stderr=subprocess.PIPE,
    ) as process:
        wait_until((tmp_path / "pids").exists)
        ours = bpf_objects_of(process.pid)
        (tmp_path / "go").touch()
        assert b"free some space" in process.communicate(timeout=120)[1]
    assert ours
    wait_until(lambda: not any(map(is_alive, (tmp_path / "pids").read_text().split())))
    wait_until(lambda: not still_loaded(ours))


def test_with_a_tiny_buffer_each_tick_is_exact_or_flagged(record, tmp_path):
    options = ["--tick=marker", "--resolution=0", "--buffer=4K", "--cpus", ONE_CPU, "--user=root"]
    command = PROGRAMS / "counted_ticks", 5003, 1, 1
    recording = record(*command, options=options, program=pausable(tmp_path))
    ledger = tick_ledger(load_modes([(None, recording.path)])[0])
    assert len(ledger.ticks) == 5003
    wrong = counts(ledger, "syscall", "getppid") != ledger.ticks["tick"] % 7
    wrong |= counts(ledger, "syscall", "getpgid") != 1
    assert wrong.any()
    assert ledger.ticks["lost"][wrong].all()


def test_the_recorder_writes_checksums_that_notice_a_flipped_bit(record, kerntax):
    recording = record(EVENTS, "syscalls", 1009, passes="bare,ledger,offcpu", runs=2)
    assert "changed-recording" not in {warning.code for warning in recording.manifest.warnings}
    last = json.loads((recording.path / "checksums.jsonl").read_text().splitlines()[-1])
    assert len(last) == 8
    for stream, (size, _) in last.items():
        assert [path.stat().st_size for path in recording.path.glob(f"{stream}.*")] == [size]
    rows = bytearray((recording.path / "ledger.bin").read_bytes())
    rows[36] ^= 1  # the first row's count
    (recording.path / "ledger.bin").write_bytes(rows)
    message = kerntax("report", recording.path, status=2).stderr
    assert "ledger.bin does not match its checksum" in message
