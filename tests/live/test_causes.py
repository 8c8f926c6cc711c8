"""Attribution on the live kernel: real modes, and planted costs of known size."""

import json
from statistics import median

import pytest

from tests.live.conftest import ONE_CPU, PROGRAMS, WORKLOADS, needs_two_cpus

pytestmark = pytest.mark.alone

PINNED = ["--cpus", ONE_CPU]


@pytest.fixture
def run_modes(kerntax, need_mode, tmp_path):
    def run(mode, *command):
        need_mode(mode)
        options = ["--mode", "default", "--mode", mode, "--runs", 20, "--passes", "bare,ledger"]
        printed = kerntax(
            "run", "--json", "-o", tmp_path / "out", *options, *PINNED, "--", *command
        )
        (comparison,) = json.loads(printed.stdout)["comparisons"]
        return comparison

    return run


def test_a_ping_pong_under_ibpb_is_charged_to_its_switches(run_modes):
    result = run_modes("ibpb", WORKLOADS / "ping_pong", 5000)
    assert result["verdict"] == "slower"
    in_kernel = [cause for cause in result["causes"] if cause["kind"] != "user"]
    assert in_kernel[0]["kind"] == "switch"
    assert "ibpb" in in_kernel[0]["mitigations"]  # with SMT, the mode also brings STIBP
    (barrier,) = (cause for cause in in_kernel if cause["name"] == "mm")
    assert barrier["mitigations"] == ["ibpb"]
    assert barrier["count"] == pytest.approx(10000, rel=0.02)
    assert barrier["costlier_events_ns"] > 10 * abs(barrier["more_events_ns"])
    assert not any(cause["mitigations"] for cause in in_kernel if cause["kind"] != "switch")

    sizes = [cause["delta_ns"] for cause in result["causes"]]
    assert sizes == sorted(sizes, reverse=True)
    assert result["unexplained_ns"] == pytest.approx(result["cpu_delta_ns"] - sum(sizes))
    assert abs(result["unexplained_ns"]) < 0.5 * result["cpu_delta_ns"]

    (price,) = result["by_mitigation"]
    assert "ibpb" in price["turned_on"] and price["clear"]
    assert price["direct_ns"] + price["indirect_ns"] == pytest.approx(result["cpu_delta_ns"])
    assert price["direct_ns"] > 0.5 * barrier["delta_ns"]
    classes = {one["name"]: one["delta_ns"] for one in result["by_class"]}
    assert sum(classes.values()) == pytest.approx(sum(sizes))
    assert classes["switch"] > 5 * abs(classes["fault"])


def test_a_store_load_loop_under_ssbd_is_charged_to_user_code(run_modes):
    result = run_modes("ssbd", WORKLOADS / "store_load", 20_000_000)
    assert result["verdict"] == "slower"
    first, *others = result["causes"]
    assert (first["kind"], first["basis"], first["mitigations"]) == ("user", "residual", ["ssbd"])
    # Only what is beyond a cause's margin is claimed. Interrupts come with time, whatever it is
    # spent on, and a hypervisor can make them a tenth of it.
    surely_ns = [
        max(cause["delta_ns_ci"][0], -cause["delta_ns_ci"][1], 0)
        for cause in others
        if not {cause["kind"], cause["name"]} & {"irq", "softirq"}
    ]
    assert surely_ns and first["delta_ns"] > 5 * sum(surely_ns)


@pytest.fixture
def compare_commands(record, kerntax):
    def run(*commands, options=PINNED):
        settings = {"options": options, "passes": "bare,ledger", "runs": 7, "calibrate": True}
        recordings = [record(*command, **settings) for command in commands]
        document = json.loads(kerntax("compare", "--json", *(r.path for r in recordings)).stdout)
        return recordings, document

    return run


def test_twice_the_faults_is_more_events_and_no_mitigation(compare_commands):
    _, document = compare_commands(*((WORKLOADS / "page_faults", n) for n in (20011, 40022)))
    (result,) = document["comparisons"]
    first = result["causes"][0]
    # Whether the handler or the way to it costs more depends on the mitigations in force.
    assert (first["kind"], first["name"]) in {("fault", "minor"), ("entry", "fault")}
    assert first["count"] - first["baseline_count"] == pytest.approx(20011, abs=10)
    assert first["more_events_ns"] > abs(first["costlier_events_ns"])
    assert not any(cause["mitigations"] for cause in result["causes"])
    assert "command-differs" in {warning["code"] for warning in document["warnings"]}


def test_no_trivial_syscall_takes_negative_time(compare_commands):
    _, document = compare_commands(*((PROGRAMS / "planted", "trivial", n) for n in (0, 1)))
    causes = {cause["name"]: cause for cause in document["comparisons"][0]["causes"]}
    for name in "getppid", "getpid", "getuid", "umask":
        assert causes[name]["count"] - causes[name]["baseline_count"] == 10000
        # The truth is all but 0, so one margin alone would be passed once in 40 times.
        low, high = causes[name]["delta_ns_ci"]
        assert high + (high - low) > 0


def test_four_times_the_ticks_is_no_extra_cpu_time(compare_commands):
    commands = ((WORKLOADS / "tick_sim", "compute", ticks) for ticks in (100, 400))
    _, document = compare_commands(*commands, options=[*PINNED, "--tick", "marker"])
    (result,) = document["comparisons"]
    assert abs(result["cpu_delta_ns"]) < result["baseline_cpu_ns"]


# The states that each planted cost belongs in.
PLANTED = {
    "user": ["user"],
    "entry": ["entry syscall"],
    "syscall": ["syscall read"],
    "fault": ["fault minor", "entry fault"],
    "irq": ["irq local_timer", "entry irq"],
    "softirq": ["softirq net_rx"],
    # Part of a switch is the reload of registers on the way back to user mode.
    "switch": ["switch", "syscall sched_yield", "user"],
    "tlb": ["tlb ipi_sent"],
    "blocked": ["blocked clock_nanosleep"],
    "runqueue": ["runqueue rival"],
}


@pytest.mark.parametrize(
    "kind", [pytest.param(k, marks=needs_two_cpus) if k == "tlb" else k for k in PLANTED]
)
def test_a_planted_cost_is_reported_at_its_size(compare_commands, kind):
    commands = ((PROGRAMS / "planted", kind, planted) for planted in (0, 1))
    recordings, document = compare_commands(*commands, options=[] if kind == "tlb" else PINNED)
    without, planted = (
        median(int(one.output(run)) for run in one.runs.index[one.runs["pass"] == "bare"])
        for one in recordings
    )
    (result,) = document["comparisons"]
    truth_ns = planted - without

    def interval(*states):
        causes = result["causes"] + result["waits"]
        chosen = [c for c in causes if f"{c['kind']} {c['name']}".startswith(states)]
        return [sum(cause["delta_ns_ci"][end] for cause in chosen) for end in (0, 1)]

    # The two recordings are not paired, and the machine's speed wanders by half between runs.
    low, high = interval(*PLANTED[kind])
    assert low < 2 * truth_ns and high > 0.5 * truth_ns
    # In a virtual machine, nearly all of an interrupt is the hypervisor's, outside the handler.
    assert interval(PLANTED[kind][0])[1] > (0 if kind == "irq" else 0.15 * truth_ns)
