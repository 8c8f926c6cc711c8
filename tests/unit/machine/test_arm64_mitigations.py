"""What is in force on arm64, where the kernel's reports leave much out."""

import re
from dataclasses import replace

import pytest

from kerntax.explain.status import describe
from kerntax.machine.mitigations.arm64 import bhb_loop
from kerntax.machine.mitigations.boots import check_took_effect, name_for
from kerntax.machine.mitigations.changes import Conditions, find_changes
from kerntax.machine.mitigations.detect import assess, in_force
from kerntax.machine.mitigations.ladder import plan_ladder
from kerntax.render.markdown import render_markdown
from kerntax.reports.status import status_blocks
from tests.unit.machines import (
    ASKED_SSBD,
    BOOTING,
    KASLR_FORCES_KPTI,
    NEOVERSE_N1,
    PLAIN,
    X86_WORDS,
    reporting,
)

WITH_KASLR = {"CONFIG_UNMAP_KERNEL_AT_EL0": "y", "CONFIG_RANDOMIZE_BASE": "y"}
NO_KPTI = replace(NEOVERSE_N1, boot_log=BOOTING, cmdline="kpti=0")
NO_BHB = reporting(NEOVERSE_N1, spectre_v2="Mitigation: CSV2, but not BHB")
NO_SSBD = reporting(NEOVERSE_N1, spec_store_bypass="Vulnerable")
OFF = replace(reporting(NO_BHB, spec_store_bypass="Vulnerable"), cmdline="mitigations=off")
ALL_OFF = replace(OFF, boot_log=BOOTING, cmdline="mitigations=off kpti=0")
CORTEX_A72 = reporting(NEOVERSE_N1, spectre_v2="Mitigation: Branch predictor hardening, BHB")


@pytest.mark.parametrize(
    ("log", "cmdline", "config", "state"),
    [
        (BOOTING + KASLR_FORCES_KPTI, "ro", {}, "active"),
        (KASLR_FORCES_KPTI, "ro", {}, "active"),
        (BOOTING, "kpti=1", {}, "not-affected"),  # as on ThunderX, which cannot have it
        ("CPU features: detected: CRC32 instructions", "ro", WITH_KASLR, "unknown"),
        (None, "mitigations=off", WITH_KASLR, "unknown"),
        (None, "pti=on", WITH_KASLR, "unknown"),
        (None, "kpti=0 kpti=On", WITH_KASLR, "active"),
        (None, "kpti=y kpti=off", WITH_KASLR, "not-affected"),
        (None, "kpti=1 kpti=maybe -- kpti=0", WITH_KASLR, "active"),
        (None, "nokaslr", WITH_KASLR, "not-affected"),
        (None, "ro", {"CONFIG_UNMAP_KERNEL_AT_EL0": "y"}, "not-affected"),
        (None, "kpti=1", {"CONFIG_RANDOMIZE_BASE": "y"}, "not-affected"),
    ],
)
def test_kpti_on_a_cpu_without_meltdown(log, cmdline, config, state):
    machine = replace(NEOVERSE_N1, boot_log=log, cmdline=cmdline, config=config)
    assert assess(machine)["pti"].state == state


@pytest.mark.parametrize(
    ("machine", "cmdline", "acting"),
    [
        (NEOVERSE_N1, "ro", {"kernel-ssbd"}),
        (NEOVERSE_N1, "ssbd=force-on", {"kernel-ssbd", "ssbd"}),
        (NEOVERSE_N1, "ssbd=force-on ssbd=kernel", {"kernel-ssbd"}),
        (NO_SSBD, "ssbd=force-on", set()),
    ],
)
def test_the_kernel_has_ssbd_whenever_a_task_could(machine, cmdline, acting):
    assert in_force(replace(machine, cmdline=cmdline)) - {"pti", "bhb"} == acting


def test_a_tasks_ssbd_is_not_blamed_for_kernel_code():
    sides = Conditions("default", [NEOVERSE_N1]), Conditions("ssbd", [NEOVERSE_N1], ASKED_SSBD)
    changes = find_changes(*sides)
    assert (changes.suspects("user", "user"), changes.suspects("syscall", "read")) == (
        ("ssbd",),
        (),
    )


@pytest.mark.parametrize(
    ("machine", "cmdline", "name"),
    [
        (NEOVERSE_N1, "nopti spectre_v2=off mds=off ssbd=kernel", "default"),
        (NEOVERSE_N1, "kpti=on", "kpti"),
        (NO_KPTI, "kpti=off", "nokpti"),
        (NO_BHB, "nospectre_bhb", "nospectre_bhb"),
        (NO_SSBD, "ssbd=force-off", "ssbd-force-off"),
        (NEOVERSE_N1, "ssbd=force-on", "ssbd-force-on"),
        (reporting(CORTEX_A72, spectre_v2="Vulnerable"), "nospectre_v2", "nospectre_v2"),
        (OFF, OFF.cmdline, "partly-off"),
        (ALL_OFF, ALL_OFF.cmdline, "off+nokpti"),
        (PLAIN, "kpti=0 nospectre_bhb", "default"),
    ],
)
def test_a_boot_is_named_in_its_own_architectures_modes(machine, cmdline, name):
    assert name_for(replace(machine, cmdline=cmdline)) == name


@pytest.mark.parametrize(
    ("mode", "worked", "failed", "reason"),
    [
        ("kpti", NEOVERSE_N1, NO_KPTI, "CONFIG_UNMAP_KERNEL_AT_EL0"),
        ("nokpti", NO_KPTI, NEOVERSE_N1, "forced ON by KASLR"),
        ("nospectre_bhb", NO_BHB, NEOVERSE_N1, "still in force: bhb"),
        ("nospectre_v2", NEOVERSE_N1, CORTEX_A72, "still in force: bp-hardening"),
        ("ssbd-force-off", NO_SSBD, NEOVERSE_N1, "still in force: kernel-ssbd"),
        ("ssbd-force-on", replace(NEOVERSE_N1, cmdline="ssbd=force-on"), NO_SSBD, "firmware"),
        ("off", ALL_OFF, OFF, "use off+nokpti"),
    ],
)
def test_each_mode_is_checked(mode, worked, failed, reason):
    assert check_took_effect(mode, worked) == []
    (notice,) = check_took_effect(mode, failed)
    assert reason in notice.message
    assert not re.search(X86_WORDS, notice.message)


@pytest.mark.parametrize(
    ("machine", "steps"),
    [
        (NEOVERSE_N1, "default nokpti nospectre_bhb"),
        (replace(NEOVERSE_N1, boot_log=None), "default nokpti nospectre_bhb"),
        (replace(NEOVERSE_N1, cmdline="kpti=1"), "kpti nokpti nospectre_bhb"),
        (CORTEX_A72, "default nokpti nospectre_bhb ssbd-force-off"),
        (ALL_OFF, ""),
    ],
)
def test_the_ladder(machine, steps):
    *upper, last = plan_ladder(machine)
    assert " ".join(mode.name.rpartition("+")[2] for mode in upper) == steps
    assert last.kernel_arguments == ("mitigations=off", "kpti=0")


@pytest.mark.parametrize(
    ("cpu", "loop"),
    [
        ("0x41 part 0xd0c", (24, True)),
        ("0xc0 part 0xac3", (11, True)),
        ("0x41 part 0xd4f", (132, False)),
        ("0x41 part 0xd05/0xd41", (32, False)),
        ("0x41 part 0xd84", None),
        ("0x61 part 0xd0c", None),
    ],
)
def test_the_loop_goes_by_the_cpu(cpu, loop):
    assert bhb_loop(replace(NEOVERSE_N1, cpu_signature=f"implementer {cpu} variant 0x1")) == loop


def test_status_gives_arm64s_own_switches():
    page = render_markdown(status_blocks(describe(CORTEX_A72))).replace("\\", "")
    for argument, mode in ("kpti=0", "nokpti"), ("ssbd=force-off", "ssbd-force-off"):
        assert f"{argument} (--mode {mode})" in page
    assert "nospectre_v2 (--mode nospectre_v2); also drops bhb" in page
    assert not re.search(X86_WORDS, page)
