"""Boot-time mitigations on real kernels. Each kernel boots once in each mode, for all the tests."""

import json
import re
import shutil

import numpy as np
import pandas as pd
import pytest

from kerntax import open_recording
from tests.conftest import ROOT

pytestmark = pytest.mark.alone

BUILD = ROOT / "build"
PROGRAMS = [
    BUILD / "kerntax-record",
    *(BUILD / "programs" / name for name in ("timed_entries", "short_ticks")),
    *(BUILD / "workloads" / name for name in ("page_faults", "ping_pong")),
]
SYSCALLS, FEW_FAULTS, FAULTS = 8000, 500, 2000
IMMUNE_CPU = "EPYC"
# A boot is made again if the host starved it. On a quiet one, starting the program stretches a run
# by 1.1 with KPTI and by 1.5 without.
MOST_STRETCH = {"default": 1.45, "nopti": 2.5}
ATTEMPTS = 3

# No recording is told its mode.
RECORD = "kerntax-record --warmup 0"
MEASURE = f"""
{RECORD} -o calls --passes bare,ledger --runs 11 -- timed_entries {SYSCALLS} {FEW_FAULTS}
{RECORD} -o faults --passes bare,ledger --runs 11 --no-calibration -- page_faults {FAULTS}
{RECORD} -o ticks --passes bare --runs 9 --tick marker -- short_ticks
"""
SAMPLE = f"{RECORD} -o sampled --passes sample --runs 1 --frequency 499 -- ping_pong 8000\n"
CALLS_ONLY = f"{RECORD} -o calls --passes bare --runs 5 -- timed_entries {SYSCALLS} {FEW_FAULTS}\n"
BOOTS = {
    "default": (MEASURE + SAMPLE, {}),
    "nopti": (MEASURE, {"arguments": ["nopti"]}),
    "off": (CALLS_ONLY + SAMPLE, {"arguments": ["mitigations=off"]}),
    "immune": (CALLS_ONLY, {"cpu": IMMUNE_CPU}),
    "forced": (CALLS_ONLY, {"cpu": IMMUNE_CPU, "arguments": ["pti=on"]}),
}


def self_timed(folder, pass_name):
    """The runs of `timed_entries`, with the times that it printed."""
    recording = open_recording(folder / "calls")
    runs = recording.runs[recording.runs["pass"] == pass_name]
    printed = [[*map(float, recording.output(run).split())] for run in runs.index]
    return runs.join(pd.DataFrame(printed, runs.index, ["call_ns", "fault_ns"]))


def stretch(folder):
    """How much longer runs took than their batches did. A guest cannot see that QEMU waited."""
    runs = self_timed(folder, "ledger")
    undisturbed_ns = SYSCALLS * runs["call_ns"] + FEW_FAULTS * runs["fault_ns"]
    return (runs["time_ns"] / undisturbed_ns).median()


@pytest.fixture(scope="module")
def booted(each_kernel, bare_guest):
    """`booted(name)` is the folder of that boot's recordings."""
    results = {}

    def get(name):
        if name not in results:
            script, options = BOOTS[name]
            for _ in range(ATTEMPTS):
                folder = bare_guest(each_kernel, script, programs=PROGRAMS, **options).results
                if name not in MOST_STRETCH or stretch(folder) < MOST_STRETCH[name]:
                    break
            if (folder / "faults").exists():  # a calibration takes longer than the runs do
                shutil.copy(folder / "calls/calibration.jsonl", folder / "faults")
            results[name] = folder
        return results[name]

    return get


@pytest.fixture(scope="module")
def kpti(booted, kerntax):
    """KPTI on against off, for each workload."""

    def document(workload):
        folders = (booted(name) / workload for name in ("nopti", "default"))
        return json.loads(kerntax("compare", "--json", *folders).stdout)

    return {workload: document(workload) for workload in ("calls", "faults")}


def causes_of(document):
    [comparison] = document["comparisons"]
    return {(cause["kind"], cause["name"]): cause for cause in comparison["causes"]}


def codes(document):
    return {warning["code"] for warning in document["warnings"]}


def test_a_recording_is_named_after_what_was_in_force(kpti):
    [comparison] = kpti["calls"]["comparisons"]
    assert (kpti["calls"]["baseline"], comparison["mode"]) == ("nopti", "default")
    assert comparison["differs"]["mitigations"] == ["pti"]
    assert {"emulated", "single-boot"} <= codes(kpti["calls"])
    assert not {"kernel-differs", "modes-identical", "mode-ineffective"} & codes(kpti["calls"])


def test_syscall_entry_leads_a_syscall_heavy_workload_and_names_pti(kpti):
    [comparison] = kpti["calls"]["comparisons"]
    first = comparison["causes"][0]
    assert comparison["verdict"] == "slower"
    assert (first["kind"], first["name"], first["mitigations"]) == ("entry", "syscall", ["pti"])
    assert SYSCALLS <= first["count"] <= SYSCALLS + 100


def test_faults_lead_a_fault_heavy_workload(kpti):
    causes = causes_of(kpti["faults"])
    entry, handler = causes.pop(("entry", "fault")), causes.pop(("fault", "minor"))
    assert FAULTS <= entry["count"] <= FAULTS + 100
    assert entry["delta_ns"] + handler["delta_ns"] > max(c["delta_ns"] for c in causes.values())
    assert entry["delta_ns"] > 10 * causes["entry", "syscall"]["delta_ns"]


def test_a_compute_loop_changes_far_less(booted):
    def in_compute_ticks(name):  # the host's speed differs by half from one boot to the next
        ticks = open_recording(booted(name) / "ticks").ticks()
        calls, faults, compute = ticks["time_ns"].to_numpy().reshape(-1, 3).T
        return np.median([calls / compute, faults / compute], axis=1)

    assert (in_compute_ticks("default") > 1.5 * in_compute_ticks("nopti")).all()


def test_entry_costs_are_the_size_that_the_workload_timed_itself(booted, kpti):
    def own_timings(name):
        runs = self_timed(booted(name), "bare")
        return runs["call_ns"].median(), runs["fault_ns"].median()

    call_ns, fault_ns = (
        on - off for on, off in zip(own_timings("default"), own_timings("nopti"), strict=True)
    )
    causes = causes_of(kpti["calls"])
    assert 0.6 < causes["entry", "syscall"]["each_ns"] / call_ns < 1.6
    # The program cannot time a fault's entry apart from its handler, but it is the same crossing
    # as a syscall's, and most of what a fault gains.
    assert 0.25 < causes["entry", "fault"]["each_ns"] / fault_ns < 1.3
    # Uncorrected, the probes' own slowdown under KPTI would be as large as the entry's.
    assert abs(causes["syscall", "getuid"]["each_ns"]) < 0.6 * call_ns


def test_an_estimate_ranks_the_workloads_and_has_the_right_size(booted, kpti, kerntax):
    recordings = (f"{name}={booted('nopti') / name}" for name in ("faults", "calls"))
    result = kerntax(
        "estimate", "--json", *recordings, "--calibration", booted("default") / "calls"
    )
    calls, faults = json.loads(result.stdout)["estimates"]
    assert (calls["workload"], faults["workload"]) == ("calls", "faults")
    assert (calls["terms"][0]["name"], faults["terms"][0]["name"]) == ("syscalls", "faults")
    for one in calls, faults:
        low, high = one["extra_ns"]
        assert one["emulated"]
        assert low / 2 < kpti[one["workload"]]["comparisons"][0]["cpu_delta_ns"] < high * 2


def test_retpoline_thunks_are_sampled_by_default_and_absent_when_off(booted, kerntax):
    def weights(name):
        folded = kerntax("flame", booted(name) / "sampled", "--folded", "-o", "-").stdout
        lines = [line.rpartition(" ") for line in folded.splitlines()]
        thunks = [n for stack, _, n in lines if re.search(r"__x86_indirect_\w*thunk[^;]*$", stack)]
        in_kernel = [n for stack, _, n in lines if "do_syscall_64" in stack]
        return sum(map(float, thunks)), sum(map(float, in_kernel))

    assert weights("default")[0] > 0
    thunks, in_kernel = weights("off")
    assert in_kernel > 0
    assert thunks == 0


def test_boots_recorded_by_hand_form_a_ladder_in_any_order(booted, kerntax):
    folders = [booted(name) / "calls" for name in ("nopti", "off", "default")]
    document = json.loads(kerntax("compare", "--json", *folders).stdout)
    ladder = document["ladder"]
    first, second = ladder["steps"]
    assert (ladder["top"], ladder["bottom"], first["label"]) == ("default", "off", "pti")
    assert "retpoline" in second["label"]
    assert first["cost_ns"] > 3 * abs(second["cost_ns"])
    assert first["comparison"]["causes"][0]["mitigations"] == ["pti"]
    assert second["total_ns"] == pytest.approx(ladder["top_ns"] - ladder["bottom_ns"])
    (with_kpti,) = (one for one in document["comparisons"] if one["mode"] == "default")
    (price,) = with_kpti["by_mitigation"]
    assert price["turned_on"] == ["pti"] and price["direct_ns"] > 0


def test_kpti_is_detected_when_forced_on_an_immune_cpu(booted, kerntax):
    folders = [booted(name) / "calls" for name in ("immune", "forced")]
    assert open_recording(folders[1]).machine.vulnerabilities["meltdown"] == "Not affected"
    [comparison] = json.loads(kerntax("compare", "--json", *folders).stdout)["comparisons"]
    assert (comparison["mode"], comparison["differs"]["mitigations"]) == ("pti", ["pti"])
    assert comparison["min_pct"] > 100
