"""The counters pass, through software events and a stand-in for the PMU."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.live.conftest import CPUS, ONE_CPU, PROGRAMS, WORKLOADS, needs_two_cpus
from tests.live.run_lines import SANITIZED, once, with_mounts, written

FAULTS = WORKLOADS / "page_faults"
PRIME = 10_007
START_UP = 1000  # more faults than a few small programs take to start


@pytest.fixture
def counted(recorder, tmp_path_factory):
    def run(events, *command, options=(), **keywords):
        folder = tmp_path_factory.mktemp("counted")
        options = [*once(folder), "--counters", events, *options]
        recorder(*options, "--", *command, program=SANITIZED, **keywords)
        return written(folder)

    return run


@pytest.fixture(scope="module")
def with_pmu(tmp_path_factory):
    library = tmp_path_factory.mktemp("pmu") / "pmu.so"
    source = Path(__file__).with_name("stand_in_pmu.c")
    subprocess.run(["cc", "-shared", "-fPIC", "-o", library, source], check=True)
    return {**os.environ, "LD_PRELOAD": str(library), "ASAN_OPTIONS": "verify_asan_link_order=0"}


def test_faults_agree_with_the_known_number_and_with_perf_stat(counted):
    result = counted("faults,page-faults:u,page-faults:k", FAULTS, PRIME)
    bare, run = result.runs
    assert (bare["pass"], run["pass"]) == ("bare", "counters")
    assert "counters" not in bare
    assert not {"counters-scaled", "counters-left-out"} & set(result.warnings)
    counts = run["counters"]
    assert counts["page-faults"] == counts["page-faults:u"] + counts["page-faults:k"]
    assert PRIME < counts["page-faults:u"] < PRIME + 100
    command = ["perf", "stat", "-x,", "-e", "page-faults", FAULTS, str(PRIME)]
    by_perf = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert abs(counts["page-faults"] - int(by_perf.split(",")[0])) <= 10


def test_switches_are_counted_in_both_processes(counted):
    result = counted("cs", WORKLOADS / "ping_pong", PRIME, options=["--cpus", ONE_CPU])
    assert 2 * PRIME - 2 <= result.values("counters")[0]["context-switches"] < 3 * PRIME


@pytest.mark.parametrize("daemon", ["", "&"], ids=["foreground", "daemon"])
def test_the_tree_counts_and_its_server_only_during_the_run(counted, tmp_path, daemon):
    os.mkfifo(tmp_path / "ask")
    os.mkfifo(tmp_path / "answer")
    server = f"{FAULTS} 20011; touch up; read x < ask; {FAULTS} 5003; echo > answer; sleep 99"
    options = ["--server", f"({server}) {daemon}", "--ready", "rm up"]
    options += ["--prepare", f"{FAULTS} 20011", "--background", f"while :; do {FAULTS} 9999; done"]
    client = f"{FAULTS} {PRIME} & {FAULTS} {PRIME}; echo > ask; read x < answer; wait"
    result = counted("faults", "sh", "-c", client, options=options, cwd=tmp_path)
    assert 0 < result.values("counters")[0]["page-faults"] - 2 * PRIME - 5003 < START_UP
    assert "counters-scaled" not in result.warnings


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ([], [["cycles:u", "instructions:u", "branch-misses:u"]]),
        (["--counters", "cycles:uk,instructions:k"], [["cycles", "instructions:k"]]),
        (["--counters", "none"], []),
        (["--passes", "bare"], []),
        (["--passes=bare", "--counters=auto"], [["cycles:u", "instructions:u", "branch-misses:u"]]),
    ],
)
def test_with_a_pmu_the_events_that_exist_count_in_user_mode(
    recorder, tmp_path, with_pmu, options, expected
):
    words = ["-o", tmp_path, "--runs=1", "--warmup=0", "--no-calibration", *options, "--", "true"]
    recorder(*words, program=SANITIZED, env=with_pmu)
    assert [list(counts) for counts in written(tmp_path).values("counters")] == expected


def test_an_event_that_the_machine_lacks_is_an_error(recorder, tmp_path, with_pmu):
    words = ["--check", "-o", tmp_path, "--counters", "cycles,dTLB-load-misses", "--", "true"]
    result = recorder(*words, status=1, program=SANITIZED, env=with_pmu)
    assert "cannot count dTLB-load-misses:u" in result.stderr


@needs_two_cpus
def test_a_multiplexed_count_is_scaled_or_left_out(counted, with_pmu):
    if Path("/sys/devices/cpu_atom").exists():
        pytest.skip("hardware lacks cores of a single kind")
    here, there = CPUS[:2]

    def count(faults_here, faults_there):
        script = f"taskset -c {here} {FAULTS} {faults_here}; {FAULTS} {faults_there}"
        keywords = {"options": ["--cpus", there], "env": {**with_pmu, "PMU_CPU": str(here)}}
        return counted("cycles,faults", "sh", "-c", script, **keywords)

    most = count(60_000, 30_000)
    assert most.values("counters")[0]["cycles:u"] > 60_000 + START_UP
    assert "counters-scaled" in most.warnings
    little = count(1, 90_000)
    assert list(little.values("counters")[0]) == ["page-faults"]
    assert "cycles:u" in little.warnings["counters-left-out"]


@needs_two_cpus
def test_both_kinds_of_core_are_added_up(root, tmp_path, with_pmu):
    for kind, cpu in zip(("cpu_core", "cpu_atom"), CPUS, strict=False):
        (tmp_path / kind).mkdir()
        (tmp_path / kind / "type").write_text(f"{100 + cpu}\n")
    script = f"taskset -c {CPUS[1]} {FAULTS} 30011; {FAULTS} {PRIME}"
    options = [*once(tmp_path / "out"), "--counters=cycles,faults:u", "--cpus", CPUS[0]]
    mounts = {"/sys/bus/event_source/devices": tmp_path}
    command = with_mounts(mounts, SANITIZED, *options, "--", "sh", "-c", script)
    subprocess.run(command, env=with_pmu, check=True)
    (counts,) = written(tmp_path / "out").values("counters")
    assert counts["cycles:u"] == counts["page-faults:u"] > 30011 + PRIME


def test_counts_that_a_setuid_program_cut_short_are_left_out(counted, tmp_path):
    program = Path(shutil.copy(PROGRAMS / "events", tmp_path))
    shutil.chown(program, "nobody")
    program.chmod(0o4755)
    result = counted("faults", program, "compute", 300_000_000)
    assert not any(result.values("counters"))
    assert "setuid" in result.warnings["counters-left-out"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--counters", "cycels"], "'cycels' is no event"),
        (["--counters", "faults,"], "'' is no event"),
        (["--counters", "faults:p"], "may end in :u, :k or :uk"),
        (["--counters", "cs:u"], "not counted by mode"),
        (["--counters", "faults,page-faults"], "page-faults twice"),
        (["--counters", "none", "--passes", "counters"], "nothing to count"),
    ],
)
def test_bad_lists_are_refused(recorder, tmp_path, options, message):
    assert message in recorder("--check", "-o", tmp_path, *options, "--", "true", status=2).stderr
