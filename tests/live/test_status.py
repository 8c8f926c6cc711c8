"""`kerntax status` against this kernel."""

import ctypes
import json
import os
import subprocess
from pathlib import Path

import pytest

from kerntax.collect.features import check_tracing
from kerntax.machine import read_machine

PR_SET_SPECULATION_CTRL, STORE_BYPASS, DISABLE = 53, 0, 4
REPORTS = Path("/sys/devices/system/cpu/vulnerabilities")


@pytest.fixture(scope="module")
def status(kerntax):
    return json.loads(kerntax("status", "--json").stdout)


def test_it_agrees_with_the_kernel(status):
    assert status["vulnerabilities"] == {f.name: f.read_text().strip() for f in REPORTS.iterdir()}
    assert ("pti" in status["active"]) == ("pti" in Path("/proc/cpuinfo").read_text().split())
    assert ("retpoline" in status["active"]) == (
        "Retpolines" in status["vulnerabilities"]["spectre_v2"]
    )
    assert status["machine"]["kernel"] == os.uname().release
    assert bytes.fromhex(status["machine"]["build_id"]) in Path("/sys/kernel/notes").read_bytes()


@pytest.mark.parametrize("command", ["lscpu", "lscpu --json", f"tail {REPORTS}/*"])
def test_a_dump_of_this_machine_reads_the_same(kerntax, status, command):
    dump = subprocess.run(command, shell=True, capture_output=True, text=True, check=True).stdout
    pasted = json.loads(kerntax("status", "--from", "-", "--json", input=dump).stdout)
    assert pasted["vulnerabilities"].keys() == status["vulnerabilities"].keys()
    # STIBP depends on SMT, which not every dump shows.
    assert set(pasted["active"]) - {"stibp"} == set(status["active"]) - {"stibp"}


def test_the_text_fits_80_columns(kerntax, status):
    text = kerntax("status", env=os.environ | {"COLUMNS": "200"}).stdout
    assert max(map(len, text.splitlines())) <= 80
    assert all(f"\n{name}: " in text for name in status["active"])


def test_an_inherited_mitigation_is_shown_apart(kerntax):
    if "thread vulnerable" not in Path("/proc/self/status").read_text():
        pytest.skip("hardware lacks per-task SSBD")
    prctl = ctypes.CDLL(None).prctl
    arguments = [ctypes.c_ulong(n) for n in (PR_SET_SPECULATION_CTRL, STORE_BYPASS, DISABLE, 0, 0)]
    result = kerntax("status", "--json", preexec_fn=lambda: prctl(*arguments))
    status = json.loads(result.stdout)
    assert "ssbd" in status["inherited"]
    assert "ssbd" not in status["active"]


def test_the_recorder_reports_the_tracing_features(status):
    if os.geteuid() != 0:
        pytest.skip("trying the features needs root")
    assert status["tracing_not_checked"] is None
    assert any(feature["works"] for feature in status["tracing"].values())


def test_without_root_the_machine_is_read_and_tracing_is_not_guessed(status):
    user = os.geteuid()
    os.seteuid(user or 65534)
    try:
        machine, tracing = read_machine(Path("/")), check_tracing()
    finally:
        os.seteuid(user)
    assert machine.vulnerabilities == status["vulnerabilities"]
    assert tracing.features == ()
    assert "needs root" in tracing.not_checked
