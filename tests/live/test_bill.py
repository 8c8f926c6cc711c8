"""`kerntax bill` on this machine's own mitigations."""

import json
import subprocess
import tempfile
from pathlib import Path

import pytest

from kerntax.explain.prices.events import replica_price
from kerntax.explain.prices.model import prices_of
from kerntax.explain.prices.thunks import MASKED
from kerntax.explain.profiles import load_profiles
from kerntax.machine import read_machine
from kerntax.machine.mitigations.detect import in_force
from kerntax.recording import load_modes
from tests.live.conftest import ONE_CPU, WORKLOADS

ROUND_TRIPS = 10_007


def only_bill(result):
    (bill,) = json.loads(result.stdout)["bills"]
    return bill, {line["mitigation"]: line for line in bill["lines"]}


@pytest.fixture(scope="module")
def ping_pong(root, kerntax, tmp_path_factory):
    folder = tmp_path_factory.mktemp("bill") / "out"
    options = "--runs", 3, "--cpus", ONE_CPU, "--passes", "bare,ledger,sample,tax", "--json"
    result = kerntax("bill", "-o", folder, *options, "--", WORKLOADS / "ping_pong", ROUND_TRIPS)
    return folder, *only_bill(result)


def test_every_mitigation_in_force_has_a_line_within_the_cpu_time(ping_pong):
    _, bill, lines = ping_pong
    assert set(lines) == in_force(read_machine(Path("/")))
    assert bill["total_ns_ci"][0] <= bill["total_ns"] <= bill["total_ns_ci"][1] <= bill["cpu_ns"]
    for name, per_round_trip in ("verw", 4), ("pti", 4), ("rsb-fill", 2):
        if name in lines:
            assert lines[name]["count"] == pytest.approx(per_round_trip * ROUND_TRIPS, rel=0.1)
    for name in {"verw", "rsb-fill", "swapgs"} & set(lines):
        assert lines[name]["basis"] == "replica"


def test_a_bare_run_has_the_kernels_count_of_switches(ping_pong):
    bare = load_modes([(None, ping_pong[0])])[0].runs_of("bare")
    assert bare["switches"].mean() == pytest.approx(2 * ROUND_TRIPS, rel=0.1)


def test_the_replicas_take_time_and_the_clock_is_a_cpus(ping_pong):
    loops = prices_of(load_modes([(None, ping_pong[0])])[0]).loops
    assert 1 / 7 < loops("cycle")[0] < 2
    # It takes some 60 branches, one after another.
    assert replica_price("bhb_loop", loops).best[0] > 30 * loops("cycle")[0]


def test_the_tax_graph_has_the_bills_lines(ping_pong):
    folder, _, lines = ping_pong
    weights = load_profiles(folder, "tax")["default"].weights
    for name in {"verw", "pti", "rsb-fill", "retpoline"} & set(lines):
        drawn_ns = sum(ns for stack, ns in weights.items() if stack[-1].name == f"[{name}]")
        # No stack leads to the thunks that run with interrupts masked.
        masked_ns = sum(f["cost_ns"] for f in lines[name]["functions"] if f["name"] == MASKED)
        assert drawn_ns == pytest.approx((lines[name]["cost_ns"] or 0) - masked_ns, rel=0.25)


def test_a_run_time_mode_is_run_both_ways_and_no_recording_is_left(kerntax, need_mode, tmp_path):
    need_mode("ibpb")
    scratch = set(Path(tempfile.gettempdir()).glob("kerntax-bill-*"))
    options = "--mode", "ibpb", "--runs", 6, "--cpus", ONE_CPU, "--passes", "bare,ledger", "--json"
    result = kerntax("bill", *options, "--", WORKLOADS / "ping_pong", ROUND_TRIPS)
    bill, lines = only_bill(result)
    assert bill["mode"] == "ibpb" and lines["ibpb"]["basis"] == "measured"
    assert lines["ibpb"]["count"] == pytest.approx(2 * ROUND_TRIPS, rel=0.1)
    assert set(Path(tempfile.gettempdir()).glob("kerntax-bill-*")) <= scratch


def test_a_running_process_is_billed_for_its_bare_rate_of_entries(root, kerntax):
    with subprocess.Popen([WORKLOADS / "syscalls", "1000000000"]) as process:
        try:
            options = "--duration", "2s", "--passes", "bare,ledger", "--json"
            bill, _ = only_bill(kerntax("bill", "-p", process.pid, *options))
        finally:
            process.kill()
    assert bill["attached"] and [one["name"] for one in bill["processes"]] == ["syscalls"]
    assert bill["entry_ns"] > 0.4 * bill["cpu_ns"]
