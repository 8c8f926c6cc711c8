"""Machines for the tests of detection, ladders and guards, in the kernel's own words."""

from dataclasses import replace

from kerntax.machine import Machine

SWAPGS = "Mitigation: usercopy/swapgs barriers and __user pointer sanitization"
NO_SWAPGS = "Vulnerable: __user pointer sanitization and usercopy barriers only; no swapgs barriers"
RETPOLINES = "Mitigation: Retpolines; IBPB: conditional; STIBP: conditional; RSB filling"
IMMUNE = dict.fromkeys(
    [
        *("meltdown", "mds", "tsx_async_abort", "mmio_stale_data", "retbleed", "srbds", "l1tf"),
        *("spec_rstack_overflow", "indirect_target_selection", "gather_data_sampling"),
    ],
    "Not affected",
)

PLAIN = Machine(
    vulnerabilities=IMMUNE
    | {
        "spectre_v1": SWAPGS,
        "spectre_v2": RETPOLINES,
        "spec_store_bypass": "Mitigation: Speculative Store Bypass disabled via prctl",
    },
    release="6.12.0",
    build_id="aa" * 20,
    boot_id="first",
    cmdline="ro quiet",
    arch="x86",
    cpu_model="Some CPU",
    microcode="0x10",
    flags=frozenset({"fpu", "pcid", "invpcid"}),
    online="0-3",
    smt_active=True,
    governors=dict.fromkeys(range(4), "performance"),
    clocksource="tsc",
)


def reporting(base=PLAIN, **reports):
    return replace(base, vulnerabilities={**base.vulnerabilities, **reports})


KPTI = replace(reporting(meltdown="Mitigation: PTI"), flags=PLAIN.flags | {"pti"})
SKYLAKE = reporting(
    KPTI,
    spectre_v2="Mitigation: IBRS; IBPB: conditional; STIBP: conditional; RSB filling",
    retbleed="Mitigation: IBRS",
    mds="Mitigation: Clear CPU buffers; SMT vulnerable",
    mmio_stale_data="Mitigation: Clear CPU buffers; SMT vulnerable",
)
OFF = replace(
    reporting(
        meltdown="Vulnerable",
        spectre_v1=NO_SWAPGS,
        spectre_v2="Vulnerable; IBPB: disabled; STIBP: disabled; BHI: Vulnerable",
        spec_store_bypass="Vulnerable",
        l1tf="Mitigation: PTE Inversion; VMX: vulnerable",
    ),
    cmdline="ro mitigations=off",
)

ASKED_IBPB = {"SpeculationIndirectBranch": "conditional disabled"}
ASKED_SSBD = {"Speculation_Store_Bypass": "thread mitigated"}
ASKED_NOTHING = {
    "Speculation_Store_Bypass": "thread vulnerable",
    "SpeculationIndirectBranch": "conditional enabled",
}
