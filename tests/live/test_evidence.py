"""Operations, energy, counters and a background, from `kerntax run` to its report."""

import json
import shutil
import time
from datetime import UTC, datetime

import numpy as np
import pytest

from kerntax import open_recording
from tests.live.conftest import ONE_CPU, PROGRAMS

JOULES_A_PAGE = 500e-6
METER_WATTS = 62.5


def log_watts(path, start_s, end_s):
    """Written afterwards, since a logger that a busy machine stalls would leave gaps."""
    moments = (datetime.fromtimestamp(at, UTC) for at in np.arange(start_s, end_s, 0.01))
    path.write_text("".join(f"{moment.isoformat()},{METER_WATTS}\n" for moment in moments))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("evidence")


@pytest.fixture(scope="module")
def found(need_mode, kerntax, folder):
    """A program that runs for a fixed time beside a rival."""
    need_mode("ssbd")
    zone = folder / "powercap/intel-rapl:0"
    zone.mkdir(parents=True)
    for name, text in {"name": "package-0", "energy_uj": 1, "max_energy_range_uj": 2**48}.items():
        (zone / name).write_text(f"{text}\n")
    rival = shutil.copy(PROGRAMS / "metered_seconds", folder / "rival")
    start_s = time.time()
    result = kerntax(
        *("run", "--json", "-o", folder / "out", "--mode", "default", "--mode", "ssbd"),
        *("--runs", 6, "--warmup", 0, "--passes", "bare,ledger", "--cpus", ONE_CPU),
        *("--ops-pattern", "did ([0-9]+)", "--powercap", zone.parent),
        *("--counters", "page-faults", "--background", f"{rival} nap"),
        *("--", PROGRAMS / "metered_seconds", 200, zone / "energy_uj"),
    )
    log_watts(folder / "meter.csv", start_s, time.time())
    return json.loads(result.stdout)["comparisons"][0]


def assert_one_and_two_an_operation(baseline_faults, faults, found):
    """Start-up adds a few dozen, which weigh more where a busy machine allows few operations."""
    assert 1 <= baseline_faults / found["baseline_ops"] < 1.5
    assert 2 <= faults / found["baseline_ops"] < 3


def test_a_fixed_time_is_compared_per_operation(found, folder):
    assert found["unit"] == "op"
    bare = open_recording(folder / "out").runs.query("`pass` == 'bare'")
    each_ns = (bare["time_ns"] / bare["ops"]).groupby(bare["mode"]).mean()
    assert [found["baseline_mean_ns"], found["mean_ns"]] == pytest.approx(each_ns.tolist())
    faults = next(c for c in found["causes"] if (c["kind"], c["name"]) == ("fault", "minor"))
    assert_one_and_two_an_operation(faults["baseline_count"], faults["count"], found)


def test_the_planted_energy_of_an_operation_comes_back(found):
    energy = found["energy"]
    assert (energy["source"], energy["domains"]) == ("powercap", ["package-0"])
    assert energy["baseline_mean_j"] == pytest.approx(JOULES_A_PAGE)
    assert energy["mean_j"] == pytest.approx(2 * JOULES_A_PAGE)
    assert (energy["verdict"], energy["unit"]) == ("more", "op")


def test_a_software_counter_is_for_equal_work(found):
    (faults,) = found["counters"]
    assert_one_and_two_an_operation(faults["baseline_mean"], faults["mean"], found)


def test_the_background_and_its_preemptions_are_named(found, folder):
    assert "rival" in found["background"]
    (rival,) = (task for task in found["preemptions"] if task["name"] == "rival")
    assert min(rival["baseline_count"], rival["count"]) >= 1
    assert min(rival["baseline_time_ns"], rival["time_ns"]) > 1000
    assert ("runqueue", "rival") in [(wait["kind"], wait["name"]) for wait in found["waits"]]
    page = (folder / "out/report.html").read_text()
    assert all(part in page for part in ("In the background", "preempted by", "500 uJ"))


def test_a_meter_s_log_is_matched_with_the_runs_by_the_clock(found, folder, kerntax):
    result = kerntax("compare", "--json", "--watt-log", folder / "meter.csv", folder / "out")
    energy = json.loads(result.stdout)["comparisons"][0]["energy"]
    assert energy["source"] == "watt-log"
    assert (energy["baseline_watts"], energy["watts"]) == pytest.approx((METER_WATTS,) * 2, 1e-4)
