"""`kerntax suite --kernel`: one boot for each mode, and a later boot added to the results."""

import json

import pytest

from kerntax import open_recording

pytestmark = pytest.mark.alone

SUITE = """
[[workload]]
name = "syscalls"
command = ["{workloads}/syscalls", "20000"]

[[workload]]
name = "prepared"
files = { port = "{port}" }
setup = "cat /proc/cmdline >booted"
command = ["cat", "booted", "port", "-"]
teardown = "cp booted {suite_dir}/out/torn-down"
"""


def test_a_boot_into_another_mode_joins_the_results(kernel, kerntax, tmp_path):
    (tmp_path / "mine.toml").write_text(SUITE)
    out = tmp_path / "out"
    words = (
        *("suite", tmp_path / "mine.toml", "-o", out, "--json", "--kernel", kernel.image),
        *("--accel", "tcg", "--guest-cpus", 1, "--guest-memory", "1G", "--boots", 1),
        *("--passes", "bare", "--runs", 3, "--warmup", 0, "--mode", "nopti"),
    )
    (tmp_path / "in.txt").write_text("given")

    def suite(*more):
        with (tmp_path / "in.txt").open() as file:
            return kerntax(*words, *more, stdin=file)

    assert json.loads(suite().stdout)["comparisons"] == []
    assert "nopti" in (out / "torn-down").read_text()

    result = suite("--mode", "pti")
    assert "Kept 2 finished recordings, and made 2" in result.stderr
    document = json.loads(result.stdout)
    compared = {one["workload"]: one for one in document["comparisons"]}
    assert (document["baseline"], set(compared)) == ("nopti", {"syscalls", "prepared"})
    assert compared["syscalls"]["mode"] == "pti"
    assert compared["syscalls"]["mean_pct"] > 50
    assert "command-differs" not in {warning["code"] for warning in document["warnings"]}

    found = [open_recording(path.parent) for path in sorted(out.glob("*/*/manifest.json"))]
    boots = [recording.machine.boot_id for recording in found]
    assert boots[0] == boots[1] != boots[2] == boots[3]
    assert b"pti=on" in found[3].output(0)
    assert all(found[3].output(run).endswith(b"given") for run in range(3))
    assert found[3].manifest.input == str(tmp_path / "in.txt")
    assert "pti=on" in (out / "torn-down").read_text()
