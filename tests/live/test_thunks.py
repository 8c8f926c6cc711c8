"""Programs that were built with thunks are billed for them, and the right functions pay."""

import shutil
import subprocess

import pytest

from kerntax.explain.prices.thunks import thunk_costs
from kerntax.machine.mitigations.detect import variants_in_force
from kerntax.recording import load_modes
from tests.live.conftest import PROGRAMS

THUNKED, UNTHUNKED = PROGRAMS / "thunked", PROGRAMS / "unthunked"
RETURN, BRANCH, FURTHER = 16, 32, 64
CALL = "e8 10 00 00 00"


@pytest.fixture(scope="module")
def recorded(recorder, tmp_path_factory):
    def record(*command, passes="bare,sample"):
        folder = tmp_path_factory.mktemp("thunks") / "out"
        options = f"--passes={passes}", "--runs=1", "--warmup=0", "--frequency=4999"
        recorder("-o", folder, *options, "--", *command)
        (mode,) = load_modes([(None, folder)])
        return mode

    return record


@pytest.fixture(scope="module")
def calibrated(recorded):
    return recorded(THUNKED, "branches", 8_000_000, passes="bare,ledger,sample")


def costs(mode, space, *calibrations):
    return {c.mitigation: c for c in thunk_costs(mode, calibrations) if c.space == space}


def cpu_ns(mode):
    return mode.runs_of("bare")["cpu_ns"].mean()


def test_a_program_that_is_all_thunks_is_billed_for_most_of_its_time(calibrated, recorded):
    assert cpu_ns(calibrated) > 2 * cpu_ns(recorded(UNTHUNKED, "branches", 8_000_000))
    found = costs(calibrated, "user")
    assert found.keys() == {"retpoline", "rethunk"}
    assert 0.3 < sum(cost.cost_ns for cost in found.values()) / cpu_ns(calibrated) < 1.01
    for cost in found.values():
        assert cost.cost_ns_ci[0] <= cost.cost_ns <= cost.cost_ns_ci[1]
        assert cost.by_process == pytest.approx({"thunked": cost.cost_ns})


def test_the_function_that_branches_pays_and_not_its_targets(calibrated):
    for cost in costs(calibrated, "user").values():
        assert dict(cost.payers)["branches"] > 0.9 * cost.cost_ns


def test_the_function_that_is_returned_to_pays(calibrated, recorded):
    mode = recorded(THUNKED, "returns", 15_000_000)
    cost = costs(mode, "user", calibrated)["rethunk"]
    assert dict(cost.payers)["is_returned_to"] > 0.9 * cost.cost_ns
    uncalibrated = costs(mode, "user")["rethunk"]
    assert uncalibrated.cost_ns is None and "no factor" in uncalibrated.note


def test_thunks_that_the_cpu_hides_cost_little(calibrated, recorded):
    mode = recorded(THUNKED, "hidden", 1_500_000)
    assert sum(cost.cost_ns for cost in costs(mode, "user", calibrated).values()) < cpu_ns(mode) / 4


def test_a_program_without_thunks_has_no_line(calibrated, recorded):
    assert not costs(recorded(UNTHUNKED, "branches", 40_000_000), "user", calibrated)


def test_the_kernels_retpolines_are_paid_by_their_callers(calibrated, recorded):
    if variants_in_force(calibrated.first.machine).get("retpoline") != "":
        pytest.skip("hardware lacks the need for retpolines")
    mode = recorded(shutil.which("dd"), "if=/dev/zero", "of=/dev/null", "bs=1", "count=400000")
    cost = costs(mode, "kernel", calibrated)["retpoline"]
    assert 0.002 < cost.cost_ns / cpu_ns(mode) < 0.4
    assert {"vfs_read", "vfs_write"} <= dict(cost.payers).keys()
    assert not {"read_zero", "write_null"} & {name for name, _ in cost.payers[:2]}


def test_report_and_flame_state_the_cost(calibrated, kerntax, tmp_path):
    folder = calibrated.first.path
    assert "retpoline (in programs)" in kerntax("report", folder).stdout
    drawn = kerntax("flame", folder, "-o", tmp_path / "out.svg").stderr
    assert "rethunk (in programs) costs" in drawn
    assert "What thunks cost" in (tmp_path / "out.svg").read_text()


def test_where_samples_land():
    cases = {
        f"{CALL} |": 0,
        f"{CALL} 48 89 c3 |": RETURN,  # mov %rax, %rbx
        f"{CALL} 48 89 c3 5d |": RETURN | FURTHER,
        f"{CALL} 48 89 c3 5d 5b |": 0,
        f"{CALL} 48 89 | c3": 0,
        f"{CALL} 85 c0 0f 85 00 01 00 00 |": RETURN,  # test and jne are one
        f"{CALL} 48 8b 84 24 00 01 00 00 |": RETURN,  # mov 0x100(%rsp), %rax
        f"{CALL} 48 b8 01 02 03 04 05 06 07 08 |": RETURN,  # movabs
        f"{CALL} 66 c7 03 01 00 |": RETURN,  # movw $1, (%rbx)
        f"{CALL} c5 fb 11 45 f8 |": RETURN,  # vmovsd %xmm0, -8(%rbp)
        f"{CALL} f0 ff 03 |": 0,  # lock incl
        f"{CALL} fb 90 |": 0,  # sti
        f"{CALL} 0f 05 |": 0,  # syscall
        "41 ff 54 24 08 31 c0 |": RETURN,  # call *8(%r12)
        "@ 0f 1f 44 00 00 |": BRANCH,
        "@ f3 0f 1e fa 55 |": BRANCH | FURTHER,  # endbr64; push
        "0f 1f 44 00 00 |": 0,
        "0f ae e8 | 41 ff d3": BRANCH,  # lfence; call *%r11
        "0f ae e8 | 48 89 c3": 0,
    }
    printed = subprocess.check_output([PROGRAMS / "landings"], input="\n".join(cases), text=True)
    assert dict(zip(cases, map(int, printed.split()), strict=True)) == cases
