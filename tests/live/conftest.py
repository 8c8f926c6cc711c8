"""Fixtures for the tests that trace in the running kernel. They trace only their own processes."""

import itertools
import os
import subprocess

import pytest

from kerntax import open_recording
from tests.conftest import ROOT

BUILD = ROOT / "build"
RECORDER = BUILD / "kerntax-record"
WORKLOADS = BUILD / "workloads"
PROGRAMS = BUILD / "programs"
CPUS = sorted(os.sched_getaffinity(0))
ONE_CPU = str(CPUS[-1])

needs_two_cpus = pytest.mark.skipif(len(CPUS) < 2, reason="hardware lacks a second CPU")


@pytest.fixture(scope="session")
def root():
    if os.geteuid():
        pytest.skip("tracing needs root: run `make test`")


@pytest.fixture(scope="session")
def recorder(root):
    """Run kerntax-record, and check its exit status."""

    def run(*args, status=0, program=RECORDER, **options):
        command = [program, *map(str, args)]
        result = subprocess.run(
            command, capture_output=True, text=True, errors="replace", **options
        )
        assert result.returncode == status, result.stderr
        return result

    return run


@pytest.fixture
def record(recorder, tmp_path):
    """Record a command, by default once under the ledger alone, and open the recording."""
    numbers = itertools.count()

    def run(*command, options=(), passes="ledger", runs=1, calibrate=False, **keywords):
        folder = tmp_path / f"recording-{next(numbers)}"
        settings = ["--passes", passes, "--runs", runs, "--warmup", 0, *options]
        settings += [] if calibrate else ["--no-calibration"]
        recorder("-o", folder, *settings, "--", *command, **keywords)
        return open_recording(folder)

    return run


@pytest.fixture(scope="session")
def need_mode(root, tmp_path_factory):
    """Skip unless a run-time mode takes effect on this machine."""

    def check(mode):
        unused = tmp_path_factory.getbasetemp() / "never-made"
        command = [RECORDER, "--check", "--passes=bare", "--mode", mode, "-o", unused, "--", "true"]
        result = subprocess.run(command, capture_output=True, text=True)
        if "did not take effect" in result.stderr:
            pytest.skip(f"hardware lacks a switchable {mode}")
        assert result.returncode == 0, result.stderr

    return check
