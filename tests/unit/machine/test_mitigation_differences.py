"""What differs beyond the kernel's reports: tasks' own state, CPU features and configs."""

import gzip
from dataclasses import replace

import pytest

from kerntax.explain.guards import check_pair
from kerntax.explain.status import describe
from kerntax.machine import read_machine
from kerntax.machine.mitigations.boots import check_took_effect, name_for
from kerntax.machine.mitigations.changes import Conditions, find_changes
from kerntax.machine.mitigations.detect import assess, in_force, unknown_text
from kerntax.machine.mitigations.kernel_config import ConfigChange, config_changes
from kerntax.model.mitigations.tasks import ThreadGroup, in_another_mode
from tests.unit.machines import ASKED_IBPB, ASKED_NOTHING, ASKED_SSBD, PLAIN, RETPOLINES, reporting

SSBD = "SSBD, which makes loads wait for earlier stores' addresses"


def workload(*threads, mode="default", status=ASKED_NOTHING):
    return Conditions(mode, [PLAIN], status, threads=[threads])


def workers(ssbd=0, ibpb=0, name="work", role="command", count=4):
    return ThreadGroup(role, name, count, ssbd, ibpb)


def differing(before, after, statuses=(None, None)):
    return find_changes(
        Conditions("a", [before], statuses[0]), Conditions("b", [after], statuses[1])
    )


@pytest.mark.parametrize(
    ("before", "after", "summary"),
    [
        ([workers()], [workers(ssbd=4)], SSBD),
        ([workers(ssbd=1)], [workers()], f"without {SSBD} (in some threads)"),
        (
            [workers(), workers(role="server")],
            [workers(), workers(ssbd=4, role="server")],
            f"{SSBD} (in the server only)",
        ),
        ([workers(ssbd=1)], [workers(ssbd=4)], "SSBD: in every thread instead of in some threads"),
        ([workers(ssbd=1)], [workers(ssbd=3)], "SSBD in other threads (work)"),
        (
            [workers(ssbd=4), workers(name="io")],
            [workers(), workers(ssbd=4, name="io")],
            "SSBD in other threads (io, work)",
        ),
    ],
)
def test_the_threads_own_state_is_a_difference(before, after, summary):
    difference, notices = check_pair(workload(*before), workload(*after))
    assert (difference.summary, difference.suspects("user", "user")) == (summary, ("ssbd",))
    assert notices == ()


def test_one_request_brings_both_ibpb_and_stibp():
    difference = find_changes(workload(workers()), workload(workers(ibpb=4)))
    assert difference.mitigations == {"ibpb", "stibp"}


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (workload(workers(ssbd=4)), workload(workers(ssbd=4), mode="ssbd", status=ASKED_SSBD)),
        (workload(workers(ssbd=4)), workload(workers(ssbd=4, name="another"))),
        (workload(workers(ssbd=50, count=100)), workload(workers(ssbd=47, count=98))),
        (workload(workers(ssbd=4)), workload(status=ASKED_SSBD)),
    ],
)
def test_a_mitigation_that_both_workloads_have_is_no_difference(before, after):
    difference, notices = check_pair(before, after)
    assert (difference.summary, [n.code for n in notices]) == ("no mitigation", ["modes-identical"])


@pytest.mark.parametrize(("mode", "status"), [("ssbd", ASKED_SSBD), ("ibpb", ASKED_IBPB)])
def test_a_workload_that_turns_its_mode_off_again(mode, status):
    undone = workload(workers(), mode=mode, status=status)
    difference, notices = check_pair(workload(workers()), undone)
    assert difference.mitigations == set()
    assert [notice.code for notice in notices] == ["modes-identical", "mode-ineffective"]
    assert f"turned {mode.upper()} off again" in notices[1].message


def test_ssbd_until_exec_reads_as_vulnerable():
    status = {"Speculation_Store_Bypass": "vulnerable"}
    assert "ssbd" in in_force(PLAIN, status)
    assert "ssbd" not in in_force(reporting(spec_store_bypass="Vulnerable"), status)


def with_kpti(machine, without=()):
    return replace(machine, flags=machine.flags - set(without) | {"pti"})


def test_kpti_takes_fred_away():
    fred = replace(PLAIN, flags=PLAIN.flags | {"fred"})
    difference = differing(fred, with_kpti(fred, without=["fred"]))
    assert difference.summary == "pti, swapgs on; FRED off"
    assert difference.changes[-1].text == "FRED off, which KPTI rules out"


@pytest.mark.parametrize(
    ("changes", "lost"),
    [
        ({}, True),
        ({"release": "6.12.0", "config": {"CONFIG_BROADCAST_TLB_FLUSH": "y"}}, True),
        ({"release": "6.12.0"}, False),
        ({"cmdline": "tlbi=ipi"}, False),
        ({"cpuid_features": frozenset()}, False),
        ({"cpuid_features": None}, False),
    ],
)
def test_kpti_takes_invlpgb_away_where_it_was_in_use(changes, lost):
    epyc = replace(PLAIN, **{"release": "6.16.3", "cpuid_features": {"invlpgb"}} | changes)
    difference = differing(epyc, with_kpti(epyc))
    assert difference.summary.endswith("; INVLPGB off, which KPTI rules out") == lost
    assert difference.mitigations == {"pti"}


@pytest.mark.parametrize(
    ("changes", "report", "statuses", "cheaper"),
    [
        ({}, "Mitigation: Safe RET", (ASKED_IBPB, ASKED_IBPB), True),
        ({}, "Mitigation: Safe RET", (ASKED_NOTHING, ASKED_NOTHING), False),
        ({}, "Vulnerable: Safe RET, no microcode", (ASKED_IBPB, ASKED_IBPB), False),
        ({"cpu_signature": "AuthenticAMD family 23"}, "Mitigation: Safe RET", None, False),
        ({"hypervisor": "KVM", "cpuid_features": set()}, "Mitigation: Safe RET", None, False),
        ({"hypervisor": "KVM", "cpuid_features": {"sbpb"}}, "Mitigation: Safe RET", None, True),
    ],
)
def test_without_safe_ret_ibpb_becomes_sbpb(changes, report, statuses, cheaper):
    zen = replace(PLAIN, **{"cpu_signature": "AuthenticAMD family 25 model 1"} | changes)
    boots = (reporting(zen, spec_rstack_overflow=text) for text in (report, "Vulnerable"))
    difference = differing(*boots, statuses or (ASKED_IBPB, ASKED_IBPB))
    assert difference.summary.endswith("; the cheaper SBPB in the place of IBPB") == cheaper
    assert difference.suspects("switch", "mm") == ("rethunk", "ibpb")[: 1 + cheaper]


@pytest.mark.parametrize("stale", ["Mitigation: IBRS", "Mitigation: Enhanced IBRS"])
def test_spectre_v2_overrules_a_stale_retbleed_report(stale):
    machine = replace(reporting(retbleed=stale), cmdline="spectre_v2=retpoline")
    assert not in_force(machine) & {"ibrs", "eibrs"}
    assert (name_for(machine), check_took_effect("noibrs", machine)) == ("noibrs", [])
    assert in_force(reporting(machine, spectre_v2="Mitigation: Magic")) & {"ibrs", "eibrs"}


WITH_EBPF = replace(
    reporting(spectre_v2="Vulnerable: eIBRS with unprivileged eBPF"),
    flags=PLAIN.flags | {"ibpb"},
    cpu_signature="GenuineIntel family 6",
)


@pytest.mark.parametrize(
    ("status", "cmdline", "state"),
    [
        ("conditional enabled", "", "opt-in"),
        ("conditional enabled", "spectre_v2_user=prctl,ibpb", "active"),
        ("always disabled", "", "active"),
        ("always enabled", "", "off"),
        ("", "", "unknown"),
    ],
)
def test_a_tasks_status_tells_of_ibpb_where_the_report_is_cut_short(status, cmdline, state):
    described = describe(replace(WITH_EBPF, cmdline=cmdline), {"SpeculationIndirectBranch": status})
    states = {entry.assessment.name: entry.assessment.state for entry in described.entries}
    assert (states["ibpb"], states["stibp"], described.inherited) == (state, "off", ())


@pytest.mark.parametrize("status", ["conditional disabled", "always disabled"])
def test_ibpb_differs_where_the_report_is_cut_short(status):
    statuses = ASKED_NOTHING, {"SpeculationIndirectBranch": status}
    difference = differing(WITH_EBPF, WITH_EBPF, statuses)
    assert (difference.mitigations, difference.undecided) == ({"ibpb"}, ())


def test_vmscape_by_clearing_the_branch_history():
    machine = reporting(vmscape="Mitigation: Clear BHB before exit to userspace")
    assert (assess(machine)["vmscape"].state, unknown_text(machine)) == ("guests-only", {})


def test_only_the_clearing_loop_of_bhi_leaves_predictors_cold():
    for how, cold in ("SW loop", {"bhi": ("predictors",)}), ("BHI_DIS_S", {}):
        assert differing(PLAIN, reporting(spectre_v2=f"{RETPOLINES}; BHI: {how}")).refill() == cold


@pytest.fixture
def kernel(tmp_path):
    def configured(release, options):
        lines = (
            f"# CONFIG_{option[1:]} is not set" if option[0] == "-" else f"CONFIG_{option}=y"
            for option in ("X86", *options.split())
        )
        (tmp_path / "proc").mkdir(exist_ok=True)
        (tmp_path / "proc/config.gz").write_bytes(gzip.compress("\n".join(lines).encode()))
        return replace(read_machine(tmp_path), release=release)

    return configured


def test_renamed_options_are_the_same_options(kernel):
    old = (
        "SPECULATION_MITIGATIONS PAGE_TABLE_ISOLATION RETPOLINE RETHUNK CPU_UNRET_ENTRY SLS "
        "CALL_DEPTH_TRACKING CPU_IBPB_ENTRY CPU_IBRS_ENTRY CPU_SRSO GDS_FORCE_MITIGATION"
    )
    new = "CPU_MITIGATIONS " + " ".join(
        f"MITIGATION_{name}"
        for name in (
            *("PAGE_TABLE_ISOLATION", "RETPOLINE", "RETHUNK", "UNRET_ENTRY", "SLS"),
            *("CALL_DEPTH_TRACKING", "IBPB_ENTRY", "IBRS_ENTRY", "SRSO", "GDS_FORCE"),
        )
    )
    assert config_changes(kernel("6.8", old), kernel("6.9", new)) == ()
    without = new.replace("MITIGATION_SLS", "-MITIGATION_SLS")
    assert config_changes(kernel("6.8", old), kernel("6.9", without)) == (
        ConfigChange("CONFIG_MITIGATION_SLS", "y", None),
    )


def test_an_option_that_a_version_lacks_is_not_called_off(kernel):
    always_on = "GDS L1TF MMIO_STALE_DATA RETBLEED SPECTRE_V1 SPECTRE_V2 SRBDS SSB TAA"
    added = " ".join(f"MITIGATION_{bug}" for bug in always_on.split())
    old = kernel("6.1", "-SMP SLAB")
    new = kernel("6.12", f"SMP {added} -MITIGATION_MDS MITIGATION_ITS -X86_FRED")
    assert config_changes(old, new) == (
        ConfigChange("CONFIG_MITIGATION_MDS", "y", None),
        ConfigChange("CONFIG_SMP", None, "y"),
        ConfigChange("CONFIG_MITIGATION_ITS", "absent", "y"),
        ConfigChange("CONFIG_SLAB", "y", "absent"),
    )


def test_in_another_mode_a_workload_keeps_what_it_asks_for_by_itself():
    own = [workers(ssbd=1)]
    assert in_another_mode(own, ASKED_NOTHING, ASKED_IBPB) == [workers(ssbd=1, ibpb=4)]
    assert in_another_mode([workers(ssbd=4)], ASKED_SSBD, ASKED_NOTHING) == [workers()]
