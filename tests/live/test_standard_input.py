"""What the workload gets on its standard input."""

import os
import subprocess
from contextlib import contextmanager

import pytest

from kerntax import open_recording
from tests.live.run_lines import SANITIZED, once, written

TEXT = "first\nsecond\n"


@pytest.fixture
def given(tmp_path):
    (tmp_path / "in.txt").write_text(TEXT)
    with (tmp_path / "in.txt").open("rb", buffering=0) as file:
        yield file


@contextmanager
def open_pipe(data=b""):
    """Its writer stays, as under CI."""
    ours, theirs = os.pipe()
    os.write(theirs, data)
    try:
        yield ours
    finally:
        os.close(ours)
        os.close(theirs)


def outputs(folder):
    recording = open_recording(folder)
    return [recording.output(run).decode() for run in recording.runs.index]


@pytest.mark.parametrize("verb", ["record", "run"])
def test_a_file_reaches_every_run(root, kerntax, tmp_path, given, verb):
    options = *once(tmp_path / "out", "bare,ledger"), "--runs=2", "--warmup=1"
    kerntax(verb, *options, "--", "cat", stdin=given)
    assert outputs(tmp_path / "out") == [TEXT] * 4
    assert open_recording(tmp_path / "out").manifest.input == given.name
    assert verb == "record" or f"&lt; {given.name}" in (tmp_path / "out/report.html").read_text()


def test_recordings_of_other_inputs_are_of_other_work(recorder, kerntax, tmp_path, given):
    recorder(*once(tmp_path / "with"), "--runs=3", "--", "cat", stdin=given)
    recorder(*once(tmp_path / "without"), "--runs=3", "--", "cat")
    assert "command-differs" in kerntax("compare", tmp_path / "with", tmp_path / "without").stdout


def test_only_the_command_gets_it_and_the_callers_place_in_it_stays(recorder, tmp_path, given):
    given.read(len("first\n"))
    options = *once("out"), "--runs=2", "--prepare", "cat >> others"
    options += "--server", "cat >> others; touch up; sleep 99", "--ready", "rm up"
    recorder(*options, "--", "cat", stdin=given, cwd=tmp_path, program=SANITIZED)
    assert outputs(tmp_path / "out") == ["second\n"] * 2
    assert (tmp_path / "others").read_text() == ""
    assert given.read() == b"second\n"


def test_it_reaches_each_workload_of_a_suite_and_not_their_set_up(root, kerntax, tmp_path, given):
    workload = '[[workload]]\nname = "{}"\nsetup = "cat > seen"\ncommand = "cat seen -"\n'
    (tmp_path / "own.toml").write_text(workload.format("one") + workload.format("two"))
    words = "suite", tmp_path / "own.toml", *once(tmp_path / "out"), "--runs=2"
    kerntax(*words, stdin=given)
    assert [outputs(folder) for folder in tmp_path.glob("out/*/00*")] == [[TEXT] * 2] * 2
    assert f"recorded with input {given.name}" in kerntax(*words, status=2).stderr


def test_a_pipe_that_the_workload_would_read_is_refused(root, kerntax, tmp_path):
    result = kerntax("record", *once(tmp_path), "--", "cat", input=TEXT, status=2)
    assert "< FILE" in result.stderr
    assert written(tmp_path).runs == []


@pytest.mark.parametrize(
    ("data", "command", "warnings"),
    [(b"", "true", set()), (b"", "cat", {"empty-input"}), (b"x", "true", {"unused-input"})],
)
def test_a_pipe_holds_no_run_up_and_keeps_its_data(recorder, tmp_path, data, command, warnings):
    with open_pipe(data) as pipe:
        recorder(*once(tmp_path), "--runs=99", "--", command, stdin=pipe, timeout=60)
        assert not data or os.read(pipe, 9) == data
    assert {code for code in written(tmp_path).warnings if "input" in code} == warnings


def test_a_closed_input_is_an_empty_one(root, kerntax, tmp_path):
    closed = {"stdin": subprocess.DEVNULL, "preexec_fn": lambda: os.close(0)}
    kerntax("record", *once(tmp_path), "--", "wc", "-c", **closed)
    assert outputs(tmp_path) == ["0\n"]
