"""Fixtures for every kind of test, and the rule that a skip fails under CI."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from kerntax.cli.signals import reset_signals

ROOT = Path(__file__).resolve().parent.parent
SAMPLES = ROOT.parent / "shared" / "samples"
EXCUSED_SKIPS = ("hardware lacks", "../shared is absent")


def pytest_configure():
    """The programs that tests start must obey SIGINT, even if pytest is a background job."""
    reset_signals()
    # No test's recording may depend on an earlier one's.
    os.environ["KERNTAX_CALIBRATION_CACHE"] = ""
    os.environ.pop("DEBUGINFOD_URLS", None)


@pytest.fixture(scope="session", autouse=True)
def _state_of_shared_fixtures(tmp_path_factory):
    os.environ["XDG_STATE_HOME"] = str(tmp_path_factory.mktemp("state"))


@pytest.fixture(autouse=True)
def kept_state(tmp_path_factory, monkeypatch):
    """Where this test's calibrations are kept, so that no bill depends on another test's."""
    folder = tmp_path_factory.mktemp("state")
    monkeypatch.setenv("XDG_STATE_HOME", str(folder))
    return folder


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if report.skipped and os.environ.get("CI") == "true":
        reason = str(report.longrepr)
        if not any(excuse in reason for excuse in EXCUSED_SKIPS):
            report.outcome = "failed"
            report.longrepr = f"a skip fails under CI=true: {reason}"
    return report


@pytest.fixture(scope="session")
def samples():
    """The folder of real input files, which is not part of the project."""
    if not SAMPLES.is_dir():
        pytest.skip("../shared is absent")
    return SAMPLES


@pytest.fixture(scope="session")
def kerntax():
    """Run the real command, and check its exit status and that it printed no traceback."""

    def run(*args, status=0, **options):
        command = [Path(sys.executable).with_name("kerntax"), *map(str, args)]
        result = subprocess.run(
            command, capture_output=True, text=True, errors="replace", **options
        )
        assert "Traceback" not in result.stderr, result.stderr
        assert result.returncode == status, result.stdout + result.stderr
        return result

    return run
