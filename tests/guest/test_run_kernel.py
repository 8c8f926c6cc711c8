"""`kerntax run --kernel`, from the command line to the report."""

import json
import os
import re
import tempfile
from pathlib import Path

import pytest

from kerntax import open_recording
from tests.conftest import ROOT

QUICK = ("--accel", "tcg", "--guest-cpus", 1, "--guest-memory", "1G", "--warmup", 0)
QUICK += ("--boots", 1)
NOBODY = 65534


@pytest.mark.alone
def test_a_short_ladder_prices_kpti(kernel, kerntax, tmp_path):
    out = tmp_path / "out"
    # From the last rungs but for KPTI, with an argument of the user's own.
    start = "mine=cryptomgr.notests+noverw+norethunk+noretpoline"
    result = kerntax(
        *("run", "--kernel", kernel.image, *QUICK, "--ladder", "--mode", start, "-o", out),
        *("--passes", "bare", "--runs", 5, "--pairing", "slices"),
        *("--", ROOT / "build/workloads/syscalls", 10000),
    )
    assert "(emulated times)" in result.stdout
    assert (out / "report.html").is_file()

    ladder = json.loads(kerntax("compare", "--json", out).stdout)["ladder"]
    first, last = ladder["steps"]
    assert (first["label"], ladder["bottom"]) == ("pti", "mine+off")
    assert first["cost_ns"] > 3 * abs(last["cost_ns"])
    recordings = [open_recording(folder) for folder in sorted(out.glob("00*"))]
    # The first boot plans the ladder, and the others are alive together.
    alone, one, other = (recording.manifest.turns for recording in recordings)
    assert (alone, one.pairing, one) == (None, "slices", other)
    assert "take turns in slices" in result.stderr
    machines = [recording.machine for recording in recordings]
    assert len({machine.boot_id for machine in machines}) == 3
    assert all("cryptomgr.notests" in machine.cmdline for machine in machines)


@pytest.fixture
def open_folder():
    """A folder that another user can reach, as pytest's own are not."""
    with tempfile.TemporaryDirectory() as name:
        Path(name).chmod(0o777)
        yield Path(name)


def test_two_kernels_still_compare_after_a_panic_and_are_the_callers(kernels, kerntax, open_folder):
    if len(kernels) < 2:
        pytest.skip("hardware lacks a distribution that serves two kernels")
    out, caller = open_folder / "new/out", os.geteuid() or NOBODY
    sudo = {} if os.geteuid() else {"SUDO_UID": str(NOBODY), "SUDO_GID": str(NOBODY)}
    result = kerntax(
        *("run", "--kernel", f"old={kernels[0].image}", "--kernel", f"new={kernels[-1].image}"),
        *("--mode", "default", "--mode", "broken=init=/missing", *QUICK, "--json", "-o", out),
        *("--passes", "bare", "--runs", 2, "--", "id", "-u"),
        env=os.environ | sudo,
        cwd=open_folder,
        status=1,
    )
    logs = [Path(name) for name in re.findall(r"The whole log is kept in (.*)", result.stderr)]
    assert len(logs) == 2  # the first panic does not stop the last boot
    for log in logs:
        assert "Kernel panic" in log.read_text(errors="replace")
        log.unlink()
    assert "kernel panicked" in result.stderr
    assert "2 of 4 boots finished" in result.stderr

    document = json.loads(result.stdout)
    [comparison] = document["comparisons"]
    assert (document["baseline"], comparison["mode"]) == ("old", "new")
    assert {"kernel-differs", "incomplete"} <= {warning["code"] for warning in document["warnings"]}
    assert len(comparison["differs"]["config"]) > 100

    assert open_recording(out / "001-old-default").output(0) == b"%d\n" % caller
    assert {path.stat().st_uid for path in open_folder.rglob("*")} == {caller}
