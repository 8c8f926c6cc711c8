"""The headline and its causes are about the same work, on the live kernel."""

import json

import pytest

from tests.live.conftest import ONE_CPU, PROGRAMS


@pytest.fixture
def run_uneven(kerntax, need_mode, tmp_path):
    def run(*arguments, options=()):
        need_mode("ibpb")
        modes = ["--mode", "default", "--mode", "ibpb", "--passes", "bare,ledger", "--runs", 15]
        where = ["-o", tmp_path / "out", "--cpus", ONE_CPU]
        printed = kerntax(
            "run", "--json", *where, *modes, *options, "--", PROGRAMS / "uneven", *arguments
        )
        document = json.loads(printed.stdout)
        return document["comparisons"][0], {warning["code"] for warning in document["warnings"]}

    return run


def test_runs_of_a_fixed_time_get_no_verdict(run_uneven):
    result, warnings = run_uneven("timed", 100)
    assert (result["verdict"], result["mean_pct"], result["causes"]) == ("inconclusive", None, [])
    assert "fixed-duration" in warnings


def test_the_causes_of_ticks_leave_out_the_set_up(run_uneven, kerntax, tmp_path):
    result, _ = run_uneven("set-up", 1000, options=["--tick", "marker"])

    def counts(comparison):
        return {c["name"]: (c["baseline_count"], c["count"]) for c in comparison["causes"]}

    assert result["stretch"] == "ticks"
    assert counts(result)["getppid"] == (50 * 101, 50 * 202)
    assert not {"read", "write"} & set(counts(result))
    assert result["outside_ticks"]["delta_ns"] > 3 * result["cpu_delta_ns"] > 0
    assert result["outside_ticks"]["leading_name"] != "getppid"

    later = kerntax("compare", "--json", "--skip-ticks", 20, tmp_path / "out")
    assert counts(json.loads(later.stdout)["comparisons"][0])["getppid"] == (30 * 101, 30 * 202)
