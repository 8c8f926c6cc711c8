"""The libFuzzer harnesses still build, and pass their seeds, which hold what they once found."""

import subprocess

import pytest

from tests.conftest import ROOT

FUZZ = ROOT / "tests" / "fuzz"


@pytest.mark.slow
def test_each_harness_runs_its_seeds_and_a_few_changes_of_them(tmp_path):
    command = ["make", "-s", "-C", FUZZ, "run", f"BUILD={tmp_path}", "WERROR=1"]
    result = subprocess.run(
        [*command, "RUNS=500", "OPTIONS=-seed=1"], capture_output=True, text=True, errors="replace"
    )
    assert result.returncode == 0, result.stdout + result.stderr
    assert result.stdout.count("Done 500 runs") == len(list(FUZZ.glob("fuzz_*.c"))) > 0
