"""arm64 kernels from the command line to the report, and their modes on the real kernel."""

import json
import re

import pytest

from kerntax import open_recording
from kerntax.machine.mitigations.boots import check_took_effect, name_for
from kerntax.machine.mitigations.detect import in_force
from kerntax.model.modes import parse_mode
from tests.conftest import ROOT
from tests.guest.bare import FAST_BOOT
from tests.unit.machines import X86_WORDS

BUILD = ROOT / "build/arm64"
CALLS = 10007


@pytest.mark.alone
def test_kpti_is_put_down_to_kernel_entries(arm64_kernel, kerntax, tmp_path):
    out, quick = tmp_path / "out", f"quick={' '.join(FAST_BOOT)}"
    text = kerntax(
        *("run", "--kernel", arm64_kernel.image, "--guest-cpus", 1, "--guest-memory", "1G"),
        *("--mode", f"nokpti+{quick}", "--mode", f"kpti+{quick}", "--boots", 1),
        *("--pairing", "slices", "--passes", "bare,ledger", "--runs", 3, "--warmup", 0, "-o", out),
        # A dynamic program, which only this root has.
        *("--guest-root", BUILD / "sysroot", "--prepare", "/lib/aarch64-linux-gnu/libc.so.6"),
        *("--", BUILD / "workloads/syscalls", CALLS),
    ).stdout
    assert "KPTI's page-table switch" in text

    result = json.loads(kerntax("compare", "--json", out).stdout)
    (comparison,) = result["comparisons"]
    assert comparison["differs"]["mitigations"] == ["pti"]
    # A guest books its waits for a busy host to user code, so the causes' order is not tested.
    entry = next(cause for cause in comparison["causes"] if cause["kind"] == "entry")
    assert (entry["name"], entry["more_events_ns"]) == ("syscall", pytest.approx(0, abs=1e6))
    assert CALLS <= entry["count"] < CALLS + 100
    (line,) = comparison["by_mitigation"]
    assert (line["mitigation"], line["direct_ns"] > 0.9 * entry["delta_ns"]) == ("pti", True)
    classes = {one["name"]: one for one in comparison["by_class"]}
    assert classes["entry"]["delta_ns"] > 2 * classes["entry"]["baseline_ns"]
    assert "tlb" not in classes
    codes = {one["code"] for one in result["warnings"]}
    assert "emulated" in codes
    assert not codes & {"mode-ineffective", "mitigations-unknown", "no-kvm"}

    bill = json.loads(kerntax("bill", "--json", out).stdout)["bills"][-1]
    assert {line["mitigation"]: (line["basis"], line["turn_off"]) for line in bill["lines"]} == {
        "pti": ("measured", "kpti=0"),
        "bhb": ("replica", "nospectre_bhb"),
        "kernel-ssbd": ("unpriced", "ssbd=force-off"),
    }
    page = re.sub(r"(?s)<(script|style).*?</\1>", "", (out / "report.html").read_text())
    for shown in text, page:
        assert re.findall(X86_WORDS, shown) == []


@pytest.mark.parametrize(
    ("mode", "name", "acting"),
    [
        (
            "nokpti+nospectre_bhb+ssbd-force-on",
            "nokpti+nospectre_bhb+ssbd-force-on",
            {"ssbd", "kernel-ssbd"},
        ),
        ("off", "partly-off", {"pti"}),  # which KASLR keeps
    ],
    ids=["switches", "off"],
)
def test_a_mode_is_checked_against_the_kernel(arm64_kernel, bare_guest, mode, name, acting):
    script = f"""
    kerntax-record -o out --passes bare --runs 1 --warmup 0 --no-calibration --mode {mode} -- true
    kerntax-record -o other --mode nopti -- true || echo refused
    """
    arguments = parse_mode(mode).kernel_arguments
    outcome = bare_guest(
        arm64_kernel, script, programs=[BUILD / "kerntax-record"], arguments=arguments
    )
    assert re.search(r"no mode 'nopti' on arm64.*\nrefused", outcome.output)
    machine = open_recording(outcome.results / "out").machine
    assert (name_for(machine), in_force(machine), machine.emulated) == (name, acting, True)
    assert bool(check_took_effect(mode, machine)) == (name != mode)
