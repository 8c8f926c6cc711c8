"""Every command that reads a recording or a timing file, on input that is damaged or hostile."""

import gzip
import json
import os
import random
import resource
import shutil

import numpy as np
import pytest

from kerntax import InputError, open_recording
from kerntax.cli.main import main
from kerntax.recording import folder as limits
from kerntax.recording.format import STREAMS
from tests.unit.recordings import World
from tests.unit.timing_files import FILES
from tests.unit.whole_recordings import (
    JSON_STREAMS,
    add_checksums,
    read_lines,
    read_rows,
    write_lines,
    write_whole_recording,
)

# For a longer search: KERNTAX_TEST_SEEDS=5000 pytest tests/unit/recording/test_damaged_input.py
SEEDS = range(int(os.environ.get("KERNTAX_TEST_SEEDS", 24)))
ESTIMATE = "--calibration {source} --baseline default --mode ibpb"
TIMING_COMMANDS = [
    "compare {source} {source} --html {out}.html",
    "ticks {source} --json",
    "ticks {source}",
    "export {source} --format csv -o {out}.csv",
]
COMMANDS = [
    "report {source}",
    "report {source} --json",
    "compare {source} --html {out}.html",
    "compare {source} --json",
    "ticks {source}",
    "flame {source} -o {out}.svg --mode ibpb --diff default",
    "flame {source} -o {out}.svg --kind tax",
    "flame {source} -o {out}.svg --kind slowest",
    "export {source} -o {out}.pftrace",
    "export {source} --format csv --table ledger -o {out}.csv",
    "export {source} --format parquet --table causes -o {out}.parquet",
    f"estimate {{source}} {ESTIMATE}",
]
ODD_VALUES = (None, True, 0, -1, 1, 2**61, 1e300, 1e-300, 0.5, "", "x", "\x1b[2J", [], {}, [0, 1])


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    worlds = {"default": World(), "ibpb": World(switch=900)}
    return write_whole_recording(tmp_path_factory.mktemp("whole"), worlds, rounds=3, noise=0.01)


@pytest.fixture
def copy(original, tmp_path):
    return shutil.copytree(original, tmp_path / "copy")


@pytest.fixture
def run(tmp_path, capsys):
    """A command's status and what it printed. It either works, or says why not."""

    def run(command, source):
        status = main([word.format(source=source, out=tmp_path / "o") for word in command.split()])
        printed = capsys.readouterr()
        assert status == 0 or (status == 2 and "kerntax: " in printed.err), printed.err
        assert "\x1b" not in printed.out + printed.err
        if status == 0 and "--json" in command:
            json.loads(printed.out, parse_constant=pytest.fail)
        return status, printed.out + printed.err

    return run


def set_somewhere(value, rng):
    """Give one place inside a JSON value an odd value, or remove it."""
    key = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
    if value[key] and isinstance(value[key], dict | list) and rng.random() < 0.8:
        set_somewhere(value[key], rng)
    elif rng.random() < 0.15:
        del value[key]
    else:
        # Mostly of the right type, or the first check would stop nearly all.
        alike = [odd for odd in ODD_VALUES if type(odd) is type(value[key])]
        value[key] = rng.choice(alike if alike and rng.random() < 0.8 else ODD_VALUES)


def damage_a_value(folder, rng):
    path = folder / rng.choice(["manifest.json", "runs.jsonl", "runs.jsonl", "calibration.jsonl"])
    lines = read_lines(path)
    everywhere, seed = rng.random() < 0.3, rng.random()
    for line in lines if everywhere else [rng.choice(lines)]:
        set_somewhere(line, random.Random(seed))
    write_lines(path, lines)


def damage_a_field(folder, rng):
    stream = rng.choice(list(STREAMS))
    rows = read_rows(folder, stream)
    column = rows[rng.choice(rows.dtype.names)]
    largest = np.iinfo(column.dtype).max
    where = slice(None) if rng.random() < 0.3 else rng.randrange(len(rows))
    column[where] = rng.choice((0, 1, 2, 7, largest // 4, largest))
    rows.tofile(folder / f"{stream}.bin")


def lose_lines(folder, rng):
    path = folder / f"{rng.choice(('runs', *JSON_STREAMS))}.jsonl"
    lines = read_lines(path)
    kept = rng.choice((lines[: rng.randrange(8)], [line for line in lines if rng.random() < 0.5]))
    write_lines(path, kept)


DAMAGES = (damage_a_value, damage_a_value, damage_a_field, damage_a_field, lose_lines)


@pytest.mark.slow
@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_reads_the_whole_recording_and_refuses_a_newer_or_cut_one(run, copy, command):
    assert run(command, add_checksums(copy))[0] == 0
    os.truncate(copy / "samples.bin", 100)
    status, printed = run(command, copy)
    assert status == 2 and "samples.bin is cut short" in printed
    write_lines(copy / "manifest.json", [{"format": "kerntax", "version": 3}])
    status, printed = run(command, copy)
    assert status == 2 and "upgrade kerntax" in printed


@pytest.mark.slow
@pytest.mark.parametrize("seed", SEEDS)
def test_a_damaged_recording_without_checksums_gives_no_traceback(run, copy, seed):
    rng = random.Random(seed)
    rng.choice(DAMAGES)(copy, rng)
    run(COMMANDS[seed % len(COMMANDS)], copy)


@pytest.mark.slow
@pytest.mark.parametrize("seed", SEEDS)
def test_a_damaged_timing_file_gives_no_traceback(run, tmp_path, seed):
    rng = random.Random(seed)
    text = rng.choice(list(FILES.values()))
    at = rng.choice([at for at, letter in enumerate(text) if letter.isdigit()])
    odd = rng.choice(("", "0", "-", "e300", "e-300", "9" * 18, "\n", ",", "\x1b[2J", "nan"))
    (tmp_path / "times").write_text(text[:at] + odd + text[at + rng.choice((0, 1, 3, 9999)) :])
    run(TIMING_COMMANDS[seed % len(TIMING_COMMANDS)], tmp_path / "times")


def test_no_flipped_bit_in_a_stream_goes_unnoticed(copy):
    add_checksums(copy)
    assert not open_recording(copy).manifest.warnings
    rng = random.Random(1)
    for path in sorted([*copy.glob("*.bin"), *(copy / f"{n}.jsonl" for n in JSON_STREAMS)]) * 5:
        whole = path.read_bytes()
        flipped = bytearray(whole)
        flipped[rng.randrange(len(whole))] ^= 1 << rng.randrange(8)
        path.write_bytes(flipped)
        try:
            (warning,) = open_recording(copy).manifest.warnings
        except InputError as error:
            assert "the recording is damaged" in str(error)
        else:
            assert path.suffix == ".jsonl" and path.name in warning.message
        path.write_bytes(whole)


@pytest.mark.slow
@pytest.mark.parametrize("command", ["report", "compare", "ticks", f"estimate {ESTIMATE}"])
def test_runs_that_are_missing_from_a_finished_recording_are_warned_of(run, copy, command):
    write_lines(add_checksums(copy) / "runs.jsonl", read_lines(copy / "runs.jsonl")[:-1])
    status, printed = run(command + " {source}", copy)
    assert status == 0 and "changed-recording" in printed


def test_a_run_that_lacks_the_log_of_its_ticks(run, copy):
    for name, change in ("manifest.json", {"tick": "log:table"}), ("runs.jsonl", {"output": None}):
        write_lines(copy / name, [line | change for line in read_lines(copy / name)])
    assert "has a run without the log of its ticks" in run("ticks {source}", copy)[1]


def test_what_was_added_after_the_last_checksum_is_accepted(copy):
    for name, tail in ("ledger.bin", b"\1" * 56), ("checksums.jsonl", b'{"ledger": [1'):
        with (add_checksums(copy) / name).open("ab") as file:
            file.write(tail)
        assert not open_recording(copy).manifest.warnings


@pytest.mark.parametrize("kind", ["link", "fifo"])
def test_no_file_of_a_recording_may_be_a_link_or_a_fifo(copy, tmp_path, kind):
    for path in sorted(path for path in add_checksums(copy).iterdir() if path.is_file()):
        outside = path.rename(tmp_path / "outside")
        path.symlink_to(outside) if kind == "link" else os.mkfifo(path)
        with pytest.raises(InputError, match=f"{path.name} is (reached through|not a plain)"):
            open_recording(copy)
        outside.replace(path)


@pytest.mark.slow
def test_a_recordings_commands_are_never_run(run, copy, tmp_path):
    script = f"touch {tmp_path}/ran"
    hostile = {"command": ["sh", "-c", script], "server": script, "label": f"$({script})"}
    hostile |= {"arguments": ["--prepare", script], "workload": f"../../{tmp_path}/ran"}
    write_lines(copy / "manifest.json", [read_lines(copy / "manifest.json")[0] | hostile])
    assert [run(command, copy)[0] for command in COMMANDS].count(0) > len(COMMANDS) / 2
    assert not list(tmp_path.glob("ran*"))


def bytes_read():
    with open("/proc/self/io") as counters:  # noqa: PTH123
        return int(counters.readline().split()[1])


@pytest.fixture
def refused_quickly(run):
    """Without reading much or taking much memory: unlike a time, a busy machine changes neither."""

    def check(command, source, message):
        before = bytes_read(), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        status, printed = run(command, source)
        assert status == 2 and message in printed, printed
        assert bytes_read() - before[0] < 100e6
        assert resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before[1] < 200_000

    return check


@pytest.mark.parametrize(
    "name", ["manifest.json", "runs.jsonl", "names.jsonl", "ledger.bin", "machine/proc/cmdline"]
)
def test_a_huge_sparse_file_in_a_recording(refused_quickly, copy, name):
    os.truncate(copy / name, 1 << 40)
    refused_quickly("report {source}", copy, f"{name} is larger than")
    (copy / name).unlink()


def test_rows_that_lie_in_a_hole_are_not_there(refused_quickly, copy):
    runs, rows = read_lines(copy / "runs.jsonl"), 10**8
    runs[-1]["rows"]["ticks"][1] = rows
    write_lines(copy / "runs.jsonl", runs)
    os.truncate(copy / "ticks.bin", rows * STREAMS["ticks"].itemsize)
    refused_quickly("ticks {source}", copy, "ticks.bin is cut short")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (lambda: b"\n" * (limits.MAX_JSON_LINES + 1), "has more than"),
        (lambda: b" " * limits.MAX_JSON_LINE_BYTES + b"{}\n", "line 1, is longer than"),
        (lambda: b"[" * 500_000 + b"\n", "is not JSON"),
    ],
)
def test_limits_on_json(refused_quickly, copy, content, message):
    (copy / "runs.jsonl").write_bytes(content())
    refused_quickly("report {source}", copy, message)


def test_a_stack_deeper_than_any_real_one(refused_quickly, copy):
    stacks = np.zeros(5000, STREAMS["stacks"])
    stacks["parent"][1:], stacks["kind"] = range(len(stacks) - 1), 1
    stacks.tofile(copy / "stacks.bin")
    samples = read_rows(copy, "samples")
    samples["stack"] = len(stacks) - 1
    samples.tofile(copy / "samples.bin")
    refused_quickly("flame {source} -o {out}.svg", copy, "frames deep")


def test_a_gzip_bomb_is_never_unpacked(refused_quickly, copy):
    bomb = copy / "machine/proc/config.gz"
    bomb.write_bytes(gzip.compress(bytes(10 << 20)) * 300)
    refused_quickly("report {source}", copy, "config.gz holds more than")
    refused_quickly("ticks {source}", bomb, "compressed")
    refused_quickly("flame {source} -o {out}.svg", bomb, "compressed")


@pytest.mark.parametrize(
    ("command", "start", "message"),
    [
        ("ticks {source}", "time_ns\n" + "1000\n" * 1000, "over 1 GiB"),
        ("flame {source} -o {out}.svg", "main;work 1\n", "line of over"),
        ("status --from {source}", "meltdown:Vulnerable\n", "larger than 1 MiB"),
    ],
    ids=["timing", "stacks", "dump"],
)
def test_a_huge_sparse_file_that_starts_well(refused_quickly, tmp_path, command, start, message):
    (path := tmp_path / "sparse").write_text(start)
    os.truncate(path, 1 << 40)
    refused_quickly(command, path, message)
    path.unlink()
