"""The table of functions between two boots."""

import json

import pytest

from tests.guest.init_on_alloc import CLEARS_PAGES, comparing_arguments

QUICK = "--accel=tcg", "--guest-cpus=1", "--guest-memory=1G", "--boots=1", "--warmup=1"


@pytest.mark.alone
def test_the_function_that_a_boot_argument_adds_leads(kernel, kerntax, tmp_path):
    words = comparing_arguments(
        kernel, *QUICK, "--passes=bare,sample", "--runs=12", "--frequency=499"
    )
    (found,) = json.loads(kerntax("run", "--json", "-o", tmp_path, *words).stdout)["comparisons"]
    first = next(row for row in found["functions"] if row["space"] == "kernel")
    assert first["name"].startswith(CLEARS_PAGES)
    assert first["delta_ns"] > 3 * first["baseline_ns"]
