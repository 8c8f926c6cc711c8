from dataclasses import replace

import pytest

from kerntax.explain.guards import check_pair
from kerntax.machine import Machine
from kerntax.machine.mitigations.changes import Conditions
from kerntax.machine.mitigations.kernel_config import ConfigChange
from tests.unit.machines import ASKED_IBPB, ASKED_SSBD, KPTI, OFF, PLAIN, RETPOLINES, reporting


def check(before, after):
    difference, notices = check_pair(Conditions("a", [before]), Conditions("b", [after]))
    return difference, {notice.code: notice.message for notice in notices}


def codes(baseline, other):
    return [notice.code for notice in check_pair(baseline, other)[1]]


def test_a_run_time_mode_differs_in_one_mitigation_and_warns_of_nothing():
    machine = replace(PLAIN, smt_active=False)
    difference, notices = check_pair(
        Conditions("default", [machine]), Conditions("ibpb", [machine], ASKED_IBPB)
    )
    assert difference.summary == "IBPB on every switch of address space"
    assert difference.suspects("switch", "mm") == ("ibpb",)
    assert difference.suspects("syscall", "read") == ()
    assert difference.refill() == {"ibpb": ("predictors",)}
    assert notices == ()


def test_many_changes_are_listed_by_name():
    difference, _ = check(KPTI, OFF)
    assert difference.summary == "pti, retpoline, rsb-fill, swapgs off"
    assert difference.suspects("entry", "syscall") == ("pti",)


def test_a_change_of_variant_is_a_difference():
    loop, bit = (
        reporting(spectre_v2=f"{RETPOLINES}; BHI: {how}")
        for how in ("SW loop, KVM: SW loop", "BHI_DIS_S")
    )
    assert check(loop, bit)[0].summary == "BHI protection: BHI_DIS_S instead of clearing loop"
    assert check(PLAIN, loop)[0].suspects("syscall", "read") == ()
    assert check(PLAIN, bit)[0].suspects("syscall", "read") == ("bhi",)


@pytest.mark.parametrize("flag", ["pcid", "invpcid"])
def test_pcid_is_put_down_to_kpti_only_under_kpti(flag):
    for machine, blamed in ((KPTI, {"pti"}), (PLAIN, set())):
        difference, notices = check(machine, replace(machine, flags=machine.flags - {flag}))
        assert difference.mitigations == blamed
        assert difference.summary.startswith(f"{flag.upper()} off")
        assert notices == {}


@pytest.mark.parametrize(
    ("change", "code", "shown"),
    [
        ({"build_id": "bb" * 20}, "kernel-differs", "6.12.0 (build bbbbbbbbbbbb)"),
        ({"build_id": None, "release": "6.1.0"}, "kernel-differs", "6.1.0"),
        ({"microcode": "0x11"}, "microcode-differs", "0x11"),
        ({"cpu_model": "Other CPU"}, "cpu-differs", "Other CPU"),
        ({"online": "0-1"}, "cpu-differs", "0-1"),
        ({"smt_active": False, "online": "0-1"}, "smt-differs", "b had off"),
        ({"governors": {0: "powersave"}}, "governor-differs", "powersave"),
        ({"clocksource": "hpet"}, "clocksource-differs", "hpet"),
        ({"boot_id": "second"}, "single-boot", "a and b had one boot each"),
    ],
)
def test_each_guard_fires_alone(change, code, shown):
    _, notices = check(KPTI, replace(PLAIN, **change))
    assert list(notices) == [code]
    assert shown in notices[code]


def test_what_is_not_known_is_no_difference():
    assert check(KPTI, replace(PLAIN, microcode=None, build_id=None, clocksource=None))[1] == {}


def test_only_the_governors_of_the_cpus_in_use_count():
    mixed = replace(PLAIN, governors={**PLAIN.governors, 3: "powersave"})
    assert codes(Conditions("a", [KPTI], cpus="0-1"), Conditions("b", [mixed], cpus="0, 1")) == []
    assert codes(Conditions("a", [KPTI], cpus="3"), Conditions("b", [mixed], cpus="3")) == [
        "governor-differs"
    ]


def test_different_commands():
    sides = (
        Conditions("a", [KPTI], command=["x", "1"]),
        Conditions("b", [PLAIN], command=("x", "2")),
    )
    assert codes(*sides) == ["command-differs"]


def test_two_kernels_with_kpti_never_on():
    old = replace(PLAIN, config={"CONFIG_HZ": "250", "CONFIG_X86": "y"})
    config = {"CONFIG_HZ": "1000", "CONFIG_X86": "y", "CONFIG_MITIGATION_RETHUNK": "y"}
    new = replace(PLAIN, build_id="bb" * 20, config=config)
    difference, notices = check_pair(Conditions("nopti", [old]), Conditions("pti", [new]))
    assert [n.code for n in notices] == ["kernel-differs", "modes-identical", "mode-ineffective"]
    assert "CONFIG_HZ 250 to 1000" in notices[0].message
    assert difference.mitigations == set()
    assert difference.config == (
        ConfigChange("CONFIG_MITIGATION_RETHUNK", None, "y"),
        ConfigChange("CONFIG_HZ", "250", "1000"),
    )


def test_single_boot_counts_boots_and_not_recordings():
    def side(machine, *boots):
        return Conditions("a", [replace(machine, boot_id=boot) for boot in boots])

    assert codes(side(KPTI, "1", "2"), side(PLAIN, "3", "4")) == []
    assert codes(side(KPTI, "1", "2"), side(PLAIN, "3", "3")) == ["single-boot"]


def test_a_label_that_pools_unlike_boots():
    pooled = [KPTI, replace(PLAIN, microcode="0x11")]
    found = codes(Conditions("a", pooled), Conditions("b", pooled, ASKED_SSBD))
    assert found == ["microcode-differs", "boots-differ", "boots-differ"]


def test_emulation_is_said_once():
    before, after = (replace(machine, hypervisor="TCGTCGTCGTCG") for machine in (KPTI, PLAIN))
    assert codes(Conditions("a", [before]), Conditions("b", [after])) == ["emulated"]


@pytest.mark.parametrize(
    "other", [reporting(spectre_v2="Mitigation: Magic"), reporting(novel="Vulnerable"), Machine()]
)
def test_unknown_states_are_neither_blamed_nor_called_identical(other):
    difference, notices = check(PLAIN, other)
    assert difference.mitigations == set()
    assert "mitigations-unknown" in notices
    assert "modes-identical" not in notices


def test_the_same_unknown_text_on_both_sides_is_no_doubt():
    unsure = {"srbds": "Unknown: Dependent on hypervisor status", "novel": "Mitigation: Hope"}
    assert check(reporting(KPTI, **unsure), reporting(OFF, **unsure))[1] == {}


def test_timing_files_have_no_machine_to_warn_about():
    difference, notices = check_pair(Conditions("a", []), Conditions("b", []))
    assert (difference.summary, notices) == ("not known", ())
