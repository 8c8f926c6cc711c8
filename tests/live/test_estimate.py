"""`kerntax estimate` on recordings from the running kernel."""

import json
import shutil
import subprocess

import numpy as np
import pytest

from kerntax.explain.prices.demand import demand_of
from kerntax.explain.prices.loops import LIBRARY_BLOCKS
from kerntax.recording import load_modes
from tests.live.conftest import ONE_CPU, PROGRAMS, WORKLOADS

ROUND_TRIPS = 5000


@pytest.fixture(scope="module")
def folders(recorder, need_mode, tmp_path_factory):
    need_mode("ibpb")
    base = tmp_path_factory.mktemp("estimate")
    recordings = {
        "switching": ("--", WORKLOADS / "ping_pong", ROUND_TRIPS),
        "computing": ("--", WORKLOADS / "store_load", 20_000_000),
        "both": ("--mode", "default", "--mode", "ibpb", "--", "true"),
        "ibpb": ("--mode", "ibpb", "--", "true"),
        "uncalibrated": ("--mode", "ibpb", "--no-calibration", "--", "true"),
    }
    for name, words in recordings.items():
        recorder("-o", base / name, "--cpus", ONE_CPU, "--runs=3", "--passes=bare,ledger", *words)
    return base


def moved_to_another_cpu(folder, target):
    shutil.copytree(folder, target)
    cpuinfo = target / "machine/proc/cpuinfo"
    cpuinfo.write_text(cpuinfo.read_text().replace("model name\t: ", "model name\t: Other "))
    return target


def test_the_workload_that_switches_is_hit_hardest(folders, kerntax):
    words = ("estimate", "computing", "switching", "--calibration", "both")
    first, second = json.loads(kerntax(*words, "--json", cwd=folders).stdout)["estimates"]
    assert (first["workload"], first["mode"], first["baseline"]) == ("ping_pong", "ibpb", "default")
    switches = next(term for term in first["terms"] if term["name"] == "mm_switches")
    assert switches["count"] > ROUND_TRIPS
    assert "ibpb" in switches["mitigations"]
    assert first["extra_ns"][0] <= first["best_ns"] <= first["extra_ns"][1]
    assert {term["name"]: term["basis"] for term in first["terms"]}["switch_refill"] == "modelled"
    assert first["rates"]["mm_switches"] > 10 * second["rates"]["mm_switches"]
    assert "Hit hardest by ibpb" in kerntax(*words, cwd=folders).stdout


def test_the_library_loop_has_about_as_much_code_as_the_model_takes_it_to_have():
    counted = int(subprocess.check_output(PROGRAMS / "library_blocks"))
    assert counted == pytest.approx(LIBRARY_BLOCKS, rel=0.15)


def test_samples_tell_a_tight_loop_from_an_interpreter(recorder, tmp_path):
    script = "for my $n (1..60000) { my %h = (a => $n); join ',', sort split //, sprintf '%x', $n }"
    both = f'{WORKLOADS}/store_load 50000000; perl -e "$0"'
    options = "--runs=1", "--warmup=0", "--passes=ledger,sample", "--frequency=5000"
    recorder("-o", tmp_path / "out", *options, "--", "sh", "-c", both, script)
    demands = demand_of(load_modes([(None, tmp_path / "out")])[0]).processes
    tight, varied = (
        demands[name].user_code.blocks_per_turn(1, np.ones(1))[0] for name in ("store_load", "perl")
    )
    assert tight < 50 < 100 < varied


def test_a_calibration_of_the_same_mode_predicts_nothing(folders, kerntax):
    result = kerntax("estimate", "switching", "--calibration", "computing", "--json", cwd=folders)
    document = json.loads(result.stdout)
    assert document["estimates"][0]["extra_ns"] == [0, 0]
    assert "modes-identical" in {warning["code"] for warning in document["warnings"]}


def test_another_machine_is_refused_unless_it_calibrated_both_modes(folders, kerntax, tmp_path):
    one, both = (moved_to_another_cpu(folders / n, tmp_path / n) for n in ("ibpb", "both"))
    words = ("estimate", folders / "switching", "--json", "--calibration")
    assert "difference between the machines" in kerntax(*words, one, status=2).stderr
    warnings = json.loads(kerntax(*words, both).stdout)["warnings"]
    assert {"other-machine", "cpu-differs"} <= {warning["code"] for warning in warnings}


def test_another_core_type_is_refused_unless_it_calibrated_both_modes(folders, kerntax, tmp_path):
    for name in "ibpb", "both":
        path = shutil.copytree(folders / name, tmp_path / name) / "calibration.jsonl"
        path.write_text(path.read_text().replace('"cpu_kind":"', '"cpu_kind":"other'))
    words = ("estimate", folders / "switching", "--json", "--calibration")
    assert "--cpus" in kerntax(*words, tmp_path / "ibpb", status=2).stderr
    warnings = json.loads(kerntax(*words, tmp_path / "both").stdout)["warnings"]
    assert "other-machine" in {warning["code"] for warning in warnings}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("switching", "kerntax record --mode"),
        ("switching --calibration uncalibrated", "--no-calibration"),
        ("uncalibrated --calibration both", "--no-calibration"),
        ("switching --calibration both --mode off", "Choose from default, ibpb"),
        ("switching --calibration both --baseline off", "which has default"),
        ("switching --calibration nowhere", "does not exist"),
    ],
)
def test_what_is_missing_is_named(folders, kerntax, line, message):
    assert message in kerntax("estimate", *line.split(), cwd=folders, status=2).stderr
