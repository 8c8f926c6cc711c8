from dataclasses import replace

import pytest

from kerntax.machine import Machine
from kerntax.machine.mitigations.boots import check_took_effect, name_for
from kerntax.machine.mitigations.detect import assess, in_force, unknown_text
from kerntax.machine.mitigations.ladder import label_step, plan_ladder
from kerntax.machine.mitigations.switches import way_off
from tests.unit.machines import (
    ASKED_IBPB,
    ASKED_NOTHING,
    ASKED_SSBD,
    KPTI,
    OFF,
    PLAIN,
    RETPOLINES,
    SKYLAKE,
    reporting,
)

EIBRS = "Mitigation: Enhanced / Automatic IBRS"
ATTEMPTED = "Vulnerable: Clear CPU buffers attempted, no microcode"
ZEN2 = reporting(
    retbleed="Mitigation: untrained return thunk; SMT enabled with STIBP protection",
    spec_rstack_overflow="Mitigation: Safe RET",
    spectre_v2="Mitigation: Retpolines; IBPB: conditional; STIBP: always-on; RSB filling",
)


@pytest.mark.parametrize(
    ("file", "text", "name", "state"),
    [
        ("mds", f"{ATTEMPTED}; SMT vulnerable", "verw", "active"),
        ("mmio_stale_data", "Mitigation: Clear CPU buffers; SMT vulnerable", "verw", "guests-only"),
        ("reg_file_data_sampling", "Vulnerable: No microcode", "verw", "off"),
        ("tsx_async_abort", "Mitigation: TSX disabled", "verw", "off"),
        ("tsa", "Mitigation: Clear CPU buffers: VM", "verw", "guests-only"),
        ("tsa", "Mitigation: Clear CPU buffers: user/kernel boundary", "verw", "active"),
        ("tsa", ATTEMPTED, "verw", "off"),
        ("spec_rstack_overflow", "Vulnerable: Safe RET, no microcode", "rethunk", "active"),
        ("spec_rstack_overflow", "Vulnerable: Microcode, no safe RET", "rethunk", "off"),
        ("spec_rstack_overflow", "Mitigation: IBPB", "entry-ibpb", "active"),
        ("spec_rstack_overflow", "Mitigation: IBPB on VMEXIT only", "entry-ibpb", "guests-only"),
        ("retbleed", "Mitigation: Stuffing", "call-depth", "active"),
        ("indirect_target_selection", "Mitigation: Vulnerable, KVM: Not affected", "its", "off"),
        ("spectre_v2", EIBRS, "ibrs", "off"),
        ("spectre_v2", f"{EIBRS} + Retpolines", "retpoline", "active"),
        ("spectre_v2", f"{RETPOLINES}; IBRS_FW; PBRSB-eIBRS: SW sequence", "eibrs", "off"),
        ("spectre_v2", f"{RETPOLINES}; BHI: Retpoline", "bhi", "off"),
        ("spectre_v2", f"{EIBRS}; BHI: Vulnerable, KVM: SW loop", "bhi", "guests-only"),
        ("spectre_v2", f"{RETPOLINES} - vulnerable module loaded", "rsb-fill", "active"),
        ("spectre_v2", "Vulnerable: eIBRS with unprivileged eBPF", "eibrs", "active"),
        ("spectre_v2", "Vulnerable: eIBRS with unprivileged eBPF", "bhi", "unknown"),
        ("spec_store_bypass", "Mitigation: Speculative Store Bypass disabled", "ssbd", "active"),
        ("srbds", "Unknown: Dependent on hypervisor status", "srbds", "unknown"),
    ],
)
def test_what_a_report_proves(file, text, name, state):
    machine = reporting(**{file: text})
    assert assess(machine)[name].state == state
    assert unknown_text(machine) == {}


def test_nothing_is_in_force_with_mitigations_off():
    assert in_force(OFF, ASKED_NOTHING) == set()


def test_forced_kpti_is_seen_where_meltdown_reads_not_affected():
    assert "pti" not in in_force(PLAIN)
    assert "pti" in in_force(replace(PLAIN, flags=PLAIN.flags | {"pti"}))


def test_a_guest_clears_buffers_for_tsa_without_the_microcode():
    assert "verw" in in_force(replace(reporting(tsa=ATTEMPTED), hypervisor="KVMKVMKVM"))


def test_a_task_gets_what_it_asked_for():
    base = in_force(PLAIN)
    assert base == in_force(PLAIN, ASKED_NOTHING) == {"retpoline", "rsb-fill", "swapgs"}
    assert in_force(PLAIN, ASKED_SSBD) - base == {"ssbd"}
    assert in_force(PLAIN, ASKED_IBPB) - base == {"ibpb", "stibp"}


def test_there_is_no_stibp_without_smt():
    assert in_force(replace(PLAIN, smt_active=False), ASKED_IBPB) - in_force(PLAIN) == {"ibpb"}
    assert in_force(ZEN2) - in_force(replace(ZEN2, smt_active=False)) == {"stibp"}


def test_unknown_text_is_kept_and_casts_doubt_only_on_its_subject():
    machine = reporting(spectre_v2=f"{RETPOLINES}; BHI: Magic; XYZ: on", novel="Mitigation: Hope")
    assert unknown_text(machine) == {
        "novel": ("Mitigation: Hope",),
        "spectre_v2": ("BHI: Magic", "XYZ: on"),
    }
    states = {name: assessment.state for name, assessment in assess(machine).items()}
    assert (states["retpoline"], states["ibrs"], states["bhi"]) == ("active", "off", "unknown")


def test_a_known_phrase_inside_an_unknown_one_proves_nothing():
    assert assess(reporting(spectre_v2="Mitigation: IBRS turbo"))["ibrs"].state == "unknown"


def test_an_endless_report_is_unknown_as_a_whole():
    text = RETPOLINES + "; x" * 40
    assert unknown_text(reporting(spectre_v2=text)) == {"spectre_v2": (text,)}


def test_no_reports_mean_unknown_and_not_off():
    assert {assessment.state for assessment in assess(Machine()).values()} == {"unknown"}


def test_the_switch_is_the_one_for_this_cpu():
    def switch(name, machine):
        return way_off(name, assess(machine), machine)

    assert switch("verw", SKYLAKE).arguments == ("mds=off", "mmio_stale_data=off")
    assert switch("ibrs", SKYLAKE).brings == ("retpoline",)
    assert switch("rethunk", ZEN2).arguments == ("retbleed=off", "spec_rstack_overflow=off")
    assert switch("retpoline", ZEN2).drops == ("ibpb", "stibp", "rsb-fill")
    assert switch("pti", replace(KPTI, arch="arm64")).arguments == ("kpti=0",)


@pytest.mark.parametrize(
    ("machine", "cmdline", "name"),
    [
        (KPTI, "ro quiet", "default"),
        (KPTI, "mitigations=auto,no_guest_host spectre_v2=auto -- nopti", "default"),
        (OFF, "mitigations=off nopti mds=off nospectre_v1", "off"),
        (OFF, "ro", "off"),
        (OFF, "pti=on mitigations=off", "off"),
        (replace(OFF, flags=KPTI.flags), "pti=on mitigations=off", "off+pti"),
        (PLAIN, "pti=off", "nopti"),
        (KPTI, "nopti", "default"),
        (replace(KPTI, flags=frozenset({"pti"})), "nopcid", "nopcid"),
        (reporting(mds="Vulnerable; SMT vulnerable"), "nopti mds=off", "nopti+noverw"),
        (SKYLAKE, "mds=off", "mds-off"),
        (OFF, "nospectre_v2 spectre_v2=retpoline", "noibrs+noretpoline"),
        (PLAIN, "mitigations=auto,nosmt spectre-v2-user=on", "nosmt+spectre_v2_user-on"),
        (PLAIN, "mitigations=off spectre_v2=on", "partly-off+spectre_v2-on"),
        (PLAIN, "mds=../../x", "mds-..-..-x"),
    ],
)
def test_a_boot_is_named_after_what_took_effect(machine, cmdline, name):
    assert name_for(replace(machine, cmdline=cmdline)) == name


@pytest.mark.parametrize(
    ("mode", "machine", "task", "said"),
    [
        ("nopti", PLAIN, None, None),
        ("nopti", KPTI, None, "still in force: pti"),
        ("pti", PLAIN, None, "KPTI was off"),
        ("off+pti", OFF, None, "overrule pti=on"),
        ("off+pti", replace(OFF, flags=KPTI.flags), None, None),
        ("off", reporting(OFF, gather_data_sampling="Mitigation: Microcode (locked)"), None, None),
        ("noverw", SKYLAKE, None, "still in force: verw"),
        ("nopcid", PLAIN, None, "still have pcid"),
        ("ssbd", PLAIN, ASKED_NOTHING, "SSBD was not in force"),
        ("ssbd+mine", PLAIN, ASKED_SSBD, None),
    ],
)
def test_a_mode_that_did_not_take_effect_is_noticed(mode, machine, task, said):
    notices = check_took_effect(mode, machine, task)
    assert [(n.code, said in n.message) for n in notices] == [("mode-ineffective", True)] * bool(
        said
    )


@pytest.mark.parametrize(
    ("machine", "steps"),
    [
        (SKYLAKE, ["nopti", "noverw", "noibrs", "noretpoline"]),
        (ZEN2, ["norethunk", "stibp-off", "noretpoline"]),
        (
            reporting(
                spectre_v2=f"{EIBRS}; IBPB: conditional; BHI: SW loop, KVM: SW loop",
                indirect_target_selection="Mitigation: Aligned branch/return thunks",
            ),
            ["nobhi", "norethunk", "noibrs", "noretpoline"],
        ),
    ],
)
def test_a_ladder_is_cumulative_and_removes_what_a_switch_swaps_in(machine, steps):
    middle = ["+".join(steps[: count + 1]) for count in range(len(steps))]
    assert [mode.name for mode in plan_ladder(machine)] == ["default", *middle, "off"]


def test_a_ladder_starts_where_the_machine_is():
    forced = replace(PLAIN, flags=KPTI.flags, cmdline="pti=on")
    assert [mode.kernel_arguments for mode in plan_ladder(forced)[:2]] == [("pti=on",), ("nopti",)]
    assert [mode.name for mode in plan_ladder(OFF)] == ["off"]


def test_a_step_is_labelled_by_what_changed():
    assert label_step({"rsb-fill", "retpoline", "verw"}, {"verw"}) == "retpoline, rsb-fill"
    assert label_step({"ibrs"}, {"retpoline"}) == "ibrs (replaced by retpoline)"
    assert label_step(set(), {"pti"}) == "pti turned on"
    assert label_step({"pti"}, {"pti"}) == "no change"
