"""The manual's examples that need root, made short. tests/unit/docs has the others."""

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from kerntax.cli.main import main
from tests.live.conftest import BUILD, CPUS, ONE_CPU, WORKLOADS
from tests.manual import REFERENCE, examples, first_column, shell_examples
from tests.unit.recordings import World, write_recording

SHORT = "--runs 1 --warmup 0 --no-calibration --max-threads 64 --buffer 1M"
# The first text that is in an example chooses the options that end it soon.
SHORTENERS = {
    "kerntax top": "-n 1 --interval 100ms --duty 100 --calibration prices",
    "kerntax bill -p": "--duration 600ms --runs 1",
    "kerntax bill": "--runs 1 --warmup 0 --passes bare,ledger",
    "--duration": "--duration 300ms --runs 1 --no-calibration",
    "--cooldown": f"{SHORT} --passes bare --cooldown 10ms",
    "--passes": SHORT,
    "ping_pong": SHORT,  # the walk-through keeps all its passes
    "": f"{SHORT} --passes bare",
}
SERVICE = """
import socket
here, there = socket.socketpair()
print(flush=True)
while here.sendmsg([b"x"]):
    there.recv(1)
"""
NEED_ROOT = [one for one in shell_examples() if one.is_run and one.needs_root]


@pytest.fixture
def folder(root, tmp_path, monkeypatch):
    """The working directory, with the programs that the examples name."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{BUILD}:{os.environ['PATH']}")
    for name in "SUDO_UID", "SUDO_GID", "SUDO_USER":
        monkeypatch.delenv(name, raising=False)
    (tmp_path / "build").symlink_to(BUILD)
    write_recording(tmp_path / "prices", {"default": World(), "ibpb": World(switch=900)}, rounds=3)
    (tmp_path / "mine.toml").write_text(examples("toml")[0].text)
    (tmp_path / "old").symlink_to(".")
    for name, command in ("benchmark", "ping_pong 200"), ("game", "tick_sim compute 5"):
        (tmp_path / name).write_text(f"#!/bin/sh\nexec {shlex.quote(str(WORKLOADS))}/{command}\n")
        (tmp_path / name).chmod(0o755)
    return tmp_path


@pytest.fixture
def service():
    with subprocess.Popen([sys.executable, "-c", SERVICE], stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        yield str(process.pid)
        process.kill()


@pytest.mark.parametrize("example", [one for one in NEED_ROOT if "sudo" in one.text], ids=str)
def test_an_example_that_traces_runs(example, folder, need_mode, request, capfd):
    words = example.arguments
    for mode in {"ibpb", "ssbd"}.intersection(words):
        need_mode(mode)
    for value, option in enumerate(example.arguments, 1):
        if option == "-p":
            words[value] = request.getfixturevalue("service")
        elif option == "--cpus" and int(words[value]) not in CPUS:
            words[value] = ONE_CPU
        elif option == "-o":
            words[value] = f"results/{words[value]}"
    end = words.index("--") if "--" in words else len(words)
    words[end:end] = next(more for text, more in SHORTENERS.items() if text in example.text).split()
    if example.words[0] == "kerntax-record":
        subprocess.run(["kerntax-record", *words[1:]], check=True)
    else:
        assert main(words) == 0, capfd.readouterr().err


@pytest.mark.parametrize("example", [one for one in NEED_ROOT if "sudo" not in one.text], ids=str)
def test_an_example_that_reads_perf_runs(example, folder):
    perf = shlex.split("perf record -q -N -B --no-bpf-event -g -e cpu-clock")
    for _ in "perf.data.old", "perf.data":
        subprocess.run([*perf, WORKLOADS / "ping_pong", "2000"], check=True)
    subprocess.run(["bash", "-o", "pipefail", "-c", example.text], check=True)
    assert "ping_pong" in (folder / example.words[-1]).read_text()


def test_a_recording_has_the_keys_that_the_reference_lists(recorder, tmp_path):
    recorder("-o", tmp_path, *SHORT.split(), "--counters", "page-faults", "--", "true")
    page = REFERENCE / "recording-format.md"
    manifest = json.loads((tmp_path / "manifest.json").read_text())
    # Those come only from the BCC backend, and from a workload with a virtual machine.
    assert first_column(page, "`manifest.json`") - set(manifest) <= {"counts_only", "guests"}
    # A run has those only if they are not 0. test_slices.py and test_bill.py read them.
    # Few virtual machines tell their frequency.
    optional = {"slices", "switches", "frequency_khz"}
    runs = map(json.loads, (tmp_path / "runs.jsonl").read_text().splitlines())
    assert first_column(page, "`runs.jsonl`") - set().union(*runs) <= optional


def test_a_suite_has_the_keys_that_the_reference_lists(folder):
    (folder / "one.toml").write_text('[[workload]]\nname = "one"\ncommand = "true"\n')
    assert main(["suite", "one.toml", "-o", "out", *SHORT.split()]) == 0
    journal = json.loads((folder / "out/suite.json").read_text())
    assert first_column(REFERENCE / "suites.md", "Key of `suite.json`") <= set(journal)
